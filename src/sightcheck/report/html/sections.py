"""What the page shows of each benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sightcheck.core.plugins import known_class
from sightcheck.core.result import Comparison, Result, Run
from sightcheck.report.html.cards import cell_tags
from sightcheck.report.html.curves import CurvePlot, curve_plots
from sightcheck.report.html.plots import Results
from sightcheck.report.layout import data_title


@dataclass(frozen=True)
class Matrix:
    task: str
    run: int
    labels: Sequence[str]
    rows: Sequence[Sequence[int]]  # by true label; a last column may count the unparsed
    listed: set[str]  # the tags of the cells whose samples are known

    @property
    def answers(self) -> Sequence[str]:
        return [*self.labels, "unparsed"][: len(self.rows[0])]


@dataclass(frozen=True)
class Section:
    """One benchmark, in every run that has it."""

    name: str
    title: str
    glossary: Mapping[str, str]
    results: Results
    comparisons: Sequence[Comparison]
    curves: Sequence[CurvePlot]
    matrices: Sequence[Matrix]
    other_tables: Sequence[tuple[int, str, Any]]


def sections(runs: Sequence[Run], comparisons: Sequence[Comparison]) -> list[Section]:
    names = dict.fromkeys(name for run in runs for name in run.results)
    return [_section(name, runs, [c for c in comparisons if c.benchmark == name]) for name in names]


def _section(name: str, runs: Sequence[Run], comparisons: Sequence[Comparison]) -> Section:
    results = {n: _detailed(run.results[name]) for n, run in enumerate(runs) if name in run.results}
    matrices, others = [], []
    for run, result in results.items():
        for title, table in result.tables.items():
            if found := _matrices(run, result, table):
                matrices += found
            elif table and title != "curves":
                others.append((run, title, table))
    title, glossary = data_title([*results.values()]), known_class(name).glossary
    curves = curve_plots(runs, name)
    return Section(name, title, glossary, results, comparisons, curves, matrices, others)


def _detailed(result: Result) -> Result:
    full = known_class(result.benchmark).full_detail
    items = [
        o if (found := full(o)) == o.detail else replace(o, detail=found) for o in result.items
    ]
    return replace(result, items=items)


def _matrices(run: int, result: Result, table: Any) -> list[Matrix]:
    """A table's confusion matrices by task, or none if it holds anything else."""
    found = []
    for task, entry in table.items() if isinstance(table, Mapping) else ():
        match entry:
            case {"labels": [*labels], "matrix": [*rows]} if _fits(len(labels), rows):
                listed = set[str]().union(*map(cell_tags, result.items))
                found.append(Matrix(task, run, labels, rows, listed))
            case _:
                return []
    return found


def _fits(labels: int, rows: Sequence[Any]) -> bool:
    return 0 < len(rows) == labels and all(
        isinstance(row, list)
        and len(row) == len(rows[0]) in (labels, labels + 1)
        and all(isinstance(count, int) for count in row)
        for row in rows
    )
