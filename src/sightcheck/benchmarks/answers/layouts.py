"""Lifts what tools nest in a row, such as the question and its id, to where lookups find it."""

from collections.abc import Sequence

from sightcheck.benchmarks.answers.replies import is_chat, last_question
from sightcheck.core.errors import log
from sightcheck.files.rows import Row, column, parsed

CHATS = ("messages", "conversations", "conversation")

_ASKED = ("question", "prompt", "input")
_NESTING = {"filteredresps", "target", "images", "key", *CHATS}


def flatten(row: Row) -> None:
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


def warn_of_gaps(rows: Sequence[Row]) -> None:
    """lmms-eval numbers its rows, so a log shows by itself that some are gone."""
    positions = {n for row in rows if type(n := row.cells.get("docid")) is int}
    if positions and (gaps := max(positions) + 1 - len(positions)) > 0:
        log.warning("%s lacks %d rows, going by doc_id.", rows[0].source, gaps)


def _lift(row: Row, *names: str) -> None:
    for name in names:
        if type(inner := row.cells.get(name)) is dict:
            for key, value in inner.items():
                row.cells.setdefault(column(key), value)
