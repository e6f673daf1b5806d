"""Lifts what tools nest in a row, such as the question and its id, to where lookups find it."""

import re
from functools import lru_cache

from sightcheck.benchmarks.answers.replies import is_chat, last_question
from sightcheck.files.rows import Row, column, parsed

CHATS = ("messages", "conversations", "conversation")

_ASKED = ("question", "prompt", "input")
_NESTING = {"filteredresps", "target", "images", "key", *CHATS}
_ABOUT_THE_ITEM = re.compile(
    "(sample|question|item|extra|data)?(meta|metadata|info)|extra|doc|sample|item"
    "|example|data|record"
)
# What is taken from such a field, and the name that it gets. There, an answer is never the reply.
_OF_THE_ITEM = {
    **{name: name for name in ("questionid", "qid", "id", "question", "category", "split")},
    **{name: name for name in ("image", "imageid", "imagepath", "imagesource", "filename")},
    **dict.fromkeys(("label", "groundtruth", "gtanswer", "gt", "gold", "answer"), "target"),
}


def flatten(row: Row) -> None:
    _flatten_tools(row)
    for name, inner in _about_the_item(row.names):
        held = row.cells.get(name)
        if inner:
            held = {inner: row.cells.pop(name, None) if column(inner) in _OF_THE_ITEM else None}
        elif isinstance(held, str) and held.startswith("{"):
            held = parsed(held)
        if held and isinstance(held, dict):
            named = {column(key): value for key, value in held.items()}
            for theirs, ours in _OF_THE_ITEM.items():
                if theirs in named:
                    row.cells.setdefault(ours, named[theirs])


@lru_cache(maxsize=256)
def _about_the_item(names: tuple[object, ...]) -> list[tuple[str, str]]:
    """Fields such as `metadata`; and with its inner name, each such as `metadata.question_id`."""
    parts = ((column(name), *str(name).partition(".")) for name in names)
    return [
        (name, inner) for name, outer, _, inner in parts if _ABOUT_THE_ITEM.fullmatch(column(outer))
    ]


def _flatten_tools(row: Row) -> None:
    cells = row.cells
    for name in _ASKED:
        if type(cells.get(name)) is list and is_chat(cells[name]):
            cells[name] = last_question(cells[name])
    if _NESTING.isdisjoint(cells):
        return
    if "filteredresps" in cells:  # lmms-eval: the item is in `doc`, or in each metric's field
        if isinstance(text := cells["filteredresps"], str) and text.startswith(("['", '["')):
            listed = parsed(text)  # a log saved again as CSV
            cells["filteredresps"] = listed if listed and len(listed) == 1 else text
        _lift(row, "doc", *(name for name in cells if name != "arguments"))
    elif "target" in cells and "output" in cells:  # Inspect
        _lift(row, "metadata")
    elif isinstance(cells.get("response") or cells.get("error"), dict) and not row.has("id"):
        cells.setdefault("customid", cells.get("key"))  # a line of a Gemini batch
    if type(images := cells.get("images")) is list and len(images) == 1:
        cells.setdefault("image", images[0])
    for name in CHATS:
        if is_chat(cells.get(name)) and not row.has(*_ASKED):
            cells["question"] = last_question(cells[name])


def _lift(row: Row, *names: str) -> None:
    for name in names:
        if type(inner := row.cells.get(name)) is dict:
            for key, value in inner.items():
                row.cells.setdefault(column(key), value)
