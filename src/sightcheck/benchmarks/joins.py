"""Joins answer rows to items, with every check made."""

from collections.abc import Iterable
from typing import Any

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.core.benchmark import Answer, Item
from sightcheck.core.questions import asks, gist
from sightcheck.files.rows import Row, identifier


def collect(pairs: Iterable[tuple[str, AnswerRow]]) -> dict[str, Answer]:
    """Answers by item id. A row may be repeated, or retried after a failure, but not changed."""
    kept: dict[str, AnswerRow] = {}
    for key, given in pairs:
        earlier = kept.setdefault(key, given)
        if earlier.answer.finish == "failed":
            kept[key] = given
        elif given.answer.finish != "failed" and given.answer.text != earlier.answer.text:
            raise given.row.error(
                f"{key} was answered differently at {earlier.row.where} "
                f"({earlier.answer.text[:40]!r}, now {given.answer.text[:40]!r}). Keep one."
            )
    return {key: given.answer for key, given in kept.items()}


def join_by_id(items: Iterable[Item], rows: Iterable[AnswerRow]) -> dict[str, Answer]:
    """The join for benchmarks whose ids are unique and need no decoding."""
    known = {identifier(item.id): item.id for item in items}
    rows = list(rows)
    refuse([row for row in rows if row.id not in known], len(rows), "its id is not in the data")
    return collect((known[row.id], row) for row in rows if row.id is not None)


def refuse(strays: list[AnswerRow], total: int, cause: str, mend: str = "") -> None:
    """Raise if any rows do not belong to the data, naming the first and counting the rest."""
    if strays and strays[0].id is None and strays[0].image is None:
        raise strays[0].row.lacks("id")
    if strays:
        raise strays[0].row.error(
            f"{cause} ({strays[0].id or strays[0].image}). {len(strays):,} of {total:,} answers "
            f"do not fit. {mend or 'Name the data that was asked with --data.'}"
        )


def same_question(given: AnswerRow, item: Item) -> bool:
    return given.question is None or asks(given.question, item.question)


def unique(items: Iterable[tuple[Row, Item]]) -> list[Item]:
    """Items without repeats. Two different items under one id are bad input."""
    kept: dict[str, tuple[str, Item]] = {}
    for row, item in items:
        where, first = kept.setdefault(item.id, (row.where, item))
        if first is not item and _content(first) != _content(item):
            raise row.error(
                f"the id {item.id} is also that of another question ({where}). "
                "Give each question its own id, or name one file."
            )
    return [item for _, item in kept.values()]


def _content(item: Item) -> tuple[Any, ...]:
    return gist(item.question), item.cluster, item.truth, item.extra
