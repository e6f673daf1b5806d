"""MMBench's rows as items and back, and their rotations."""

from dataclasses import replace
from typing import Any

from sightcheck.core.benchmark import Item
from sightcheck.files.rows import Row, as_text, identifier

ROTATION = 1_000_000  # what each rotation adds to a question's index
_LETTERS = "ABCDE"


def as_item(row: Row) -> Item:
    index = identifier(row.need("index", "question_id", "id"))
    group = identifier(_cell(row, "g_index") or index)
    if not (index.isdecimal() and group.isdecimal() and len(index + group) < 30):
        raise row.error(f"its index is {index!r}. Give a whole number.")
    options, truth = options_of(row), letter(row.get("answer", "label"))
    if len(options) < 2:
        raise row.error("it has fewer than two options. Give them in the columns A, B, C and D.")
    split = (_cell(row, "split") or "").lower()
    if truth is None and split != "test":
        raise row.error("it has no answer. Give its letter, or set its split to test.")
    if truth is not None and truth not in options:
        raise row.error(f"its answer is {truth!r}. Make it one of {', '.join(options)}.")
    slices = {name: v.lower() for name in ("category", "l2_category") if (v := _cell(row, name))}
    extra = {"options": options, "hint": _cell(row, "hint"), "split": split or None}
    cluster = group if _cell(row, "g_index") else str(int(index) % ROTATION)
    return Item(index, cluster, row.need("question"), "", truth, None, slices, extra)


def as_row(item: Item) -> dict[str, Any]:
    """An item in the data set's own columns, less the image."""
    return {
        "index": int(item.id),
        "g_index": int(item.cluster),
        "question": item.question,
        "hint": item.extra.get("hint"),
        **{letter: item.extra["options"].get(letter) for letter in _LETTERS},
        "answer": item.truth,
        "category": item.slices.get("category"),
        "l2-category": item.slices.get("l2_category"),
        "split": item.extra.get("split"),
    }


def options_of(row: Row) -> dict[str, str]:
    last = max((n for n, letter in enumerate(_LETTERS) if _cell(row, letter)), default=-1)
    return {letter: text for letter in _LETTERS[: last + 1] if (text := row.text(letter))}


def letter(cell: Any) -> str | None:
    found = as_text(cell).strip(" ().").upper()
    return None if found in ("", "NAN") else found


def number(item: Item) -> float:
    return int(item.id) if item.id.isdecimal() else float("inf")


def rotations(item: Item) -> list[Item]:
    letters, texts = list(item.extra["options"]), list(item.extra["options"].values())
    return [
        replace(
            item,
            id=str(int(item.id) + turn * ROTATION),
            truth=item.truth and letters[(letters.index(item.truth) + turn) % len(letters)],
            extra={**item.extra, "options": {x: texts[n - turn] for n, x in enumerate(letters)}},
        )
        for turn in range(len(letters))
    ]


def _cell(row: Row, name: str) -> str | None:
    text = row.text(name)
    return None if text == "nan" else text  # lmms-eval's spelling of an empty cell
