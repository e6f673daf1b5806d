"""A column of a paper's table, as a benchmark declares it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    metric: str
    title: str
    by: str | None = None  # a slice dimension: the column is repeated for each of its values
    values: tuple[str, ...] = ()  # those values in papers' order; any others follow
    percent: bool = False  # a share, which papers print times 100
