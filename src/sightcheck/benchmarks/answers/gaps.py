"""Rows that a log is known to lack: lmms-eval numbers its rows from 0."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sightcheck.benchmarks.answers.rows import AnswerRow
from sightcheck.core.benchmark import Item
from sightcheck.files.rows import identifier

_ABSENT = "absent row "  # begins the id of an item that stands for one
_MOST = 1_000_000


def count_gaps(rows: Iterable[AnswerRow]) -> int:
    by_file: dict[str, set[int]] = {}
    for given in rows:
        if "filteredresps" in given.row.cells:
            number = identifier(given.row.get("doc_id"))
            if not number.isdecimal():
                continue
            if len(number) > len(str(_MOST)) or int(number) > _MOST:
                raise given.row.error(f"its doc_id is over the limit of {_MOST:,}. Remove it.")
            by_file.setdefault(given.row.source, set()).add(int(number))
    logs = list(by_file.values())
    together = set().union(*logs)
    if logs and len(together) == sum(map(len, logs)):  # one log, or the shards of one
        logs = [together]
    return sum(max(numbers) + 1 - len(numbers) for numbers in logs)


def stand_ins(count: int, items: Sequence[Item]) -> list[Item]:
    """Items that nobody answered, and that make the result of `items` incomplete."""
    blank = replace(items[0], question="", truth=None, medium=None, image=None)
    return [replace(blank, id=f"{_ABSENT}{number + 1}") for number in range(count)]


def is_stand_in(item_id: str) -> bool:
    return item_id.startswith(_ABSENT)
