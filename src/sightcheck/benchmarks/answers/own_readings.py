"""Tells a file's labels from what its author's script made of the replies.

Both go by the name `answer`. Taken for the truth, a script's reading makes any model perfect.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from sightcheck.benchmarks.answers.reply_field import LABELS
from sightcheck.benchmarks.answers.rows import BINARY, AnswerRow
from sightcheck.core.thought import without_thought
from sightcheck.files.rows import as_text, column

_TRUTHS = tuple(name for name in LABELS if not name.startswith(("label", "answer")))
_A_READING = re.compile("pred|parsed|extracted|modelanswer|filteredresps")
_MARKS = ("correct", "is_correct")
_OPPOSITES = {"yes": re.compile(r"\bnot?\b|n't\b"), "no": re.compile(r"\byes\b")}
_LETTER = re.compile(r"\b(?:[B-H]\b|A\b(?! [a-z]))")
_SLIPS = 0.02  # the share of plain replies that a crude script misreads
_TOO_GOOD = 20  # right answers, with next to no wrong one


def with_sure_labels(rows: list[AnswerRow], has_data: bool) -> tuple[list[AnswerRow], bool]:
    """The rows less labels that only follow the replies, and whether that leaves them without."""
    first = rows[0]
    name = next((n for n in LABELS if n != first.field and first.row.has(n)), None)
    if name not in ("label", "answer") or name in first.row.mapped:
        return rows, False
    if first.row.has(*_TRUTHS):
        if not _agreeing(rows):
            return rows, False
        truths = [replace(given, label=given.row.get(*_TRUTHS)) for given in rows]
        return (truths if all(map(_closed_label, truths)) else rows), False
    if name == "answer" and _agreeing(rows) >= (1 if has_data else _enough(rows)):
        return [replace(given, label=None) for given in rows], True
    return rows, False


def _enough(rows: Sequence[AnswerRow]) -> float:
    """How many agreeing rows are too good to be true, given the file's other fields."""
    given = rows[0]
    if marks := [as_text(r.row.get(*_MARKS)).lower() for r in rows if r.row.has(*_MARKS)]:
        wrong = sum(mark in ("false", "0", "no") for mark in marks)
        return 1 if wrong > _SLIPS * len(marks) else float("inf")  # the author's own marks decide
    if any(_A_READING.search(column(name)) for name in given.row.names):
        return float("inf")  # the reading has a field of its own
    return 2 if "raw" in column(given.field) else _TOO_GOOD


def _agreeing(rows: Sequence[AnswerRow]) -> int:
    """How many replies plainly hold their label; 0 if more than a few plainly hold another."""
    agreeing = against = 0
    for given in rows:
        label, reply = _closed_label(given), without_thought(given.answer.text)
        if label in _OPPOSITES:
            holds, other = label in reply.lower(), _OPPOSITES[label].search(reply.lower())
        elif label:
            holds, other = label.upper() in _LETTER.findall(reply), _LETTER.search(reply)
        else:
            continue
        agreeing += holds
        against += bool(other) and not holds
    return agreeing if against <= _SLIPS * (agreeing + against) else 0


def _closed_label(given: AnswerRow) -> str | None:
    """Its label, if that is yes, no or an option's letter."""
    label = as_text(given.label).strip(" .").lower()
    label = BINARY.get(label, label)
    return label if label in _OPPOSITES or _LETTER.fullmatch(label.upper()) else None
