"""The rows of one file as answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from sightcheck.benchmarks.answers.layouts import flatten
from sightcheck.benchmarks.answers.replies import failure_in, reply_in
from sightcheck.benchmarks.answers.reply_field import LABELS, NoReplies, reply_fields
from sightcheck.benchmarks.answers.templates import without_prompt
from sightcheck.core.benchmark import RECORD, Answer
from sightcheck.core.errors import log, some
from sightcheck.core.model import Finish
from sightcheck.core.questions import gist
from sightcheck.files.folder import log_folder
from sightcheck.files.image_finder import image_name, is_embedded
from sightcheck.files.rows import Row, as_text, identifier
from sightcheck.files.tables import IN_MEMORY

_IDS = ("question_id", "custom_id", "id", "index", "qid", "image_id")
_QUESTIONS = ("question", "prompt", "input", "text", "query")
_FINISHES = get_args(Finish)
_KEPT = (*RECORD, "finish_known")
BINARY = {"1": "yes", "0": "no", "true": "yes", "false": "no"}
_WRITTEN_BY_TOOLS = ("response", "filteredresps", "prediction")


@dataclass(frozen=True)
class AnswerRow:
    row: Row
    answer: Answer
    id: str | None
    question: str | None
    label: Any  # None unless the file carries the truth too
    image: str | None
    field: str = "response"  # the file's own name for the field that was read


def answer_rows(table: Iterable[Row]) -> list[AnswerRow]:
    """The rows of one file as answers."""
    rows, holds_images = [], False
    for row in table:
        flatten(row)
        if is_embedded(row.cells.get("image")):
            holds_images = True
            del row.cells["image"]  # rows are kept, and images must not be
        rows.append(row)
    if not rows:
        return []
    fields = reply_fields(rows)
    main = next((field for field in fields if field), "response")
    is_ours = log_folder(Path(rows[0].source), "") is not None
    given = [
        _answer_row(row, field or main, is_ours)
        for row, field in zip(rows, fields, strict=True)
        if field or _is_failed_call(row, main)
    ]
    if _are_questions(given, main, holds_images):
        raise NoReplies(rows[0], "this looks like a file of questions. Give the model's answers.")
    return given if is_ours else _spell_out_binary(given)


def _answer_row(row: Row, field: str, is_ours: bool) -> AnswerRow:
    number = row.get(*_IDS)
    question = row.text(*_other_than(field, _QUESTIONS))
    label = row.get(*_other_than(field, LABELS))
    if type(label) is list and len(label) == 1 and not isinstance(label[0], list | dict):
        label = label[0]
    return AnswerRow(
        row,
        _answer(row, field, question, is_ours),
        None if number is None else identifier(number),
        question,
        label,
        image_name(row),
        row.own_name(field),
    )


def _answer(row: Row, field: str, question: str | None, is_ours: bool) -> Answer:
    value, prompt = row.raw(field), row.text("prompt", "input")
    finish = row.cells.get("finish")
    if (is_ours or finish in _FINISHES) and (value is None or isinstance(value, str)):
        record = {name: kept for name in _KEPT if (kept := row.get(name)) is not None}
        if value is None:
            finish = "failed"
        elif finish not in _FINISHES or record.get("finish_known") is False:
            finish = None
        return Answer(value or "", finish, row.text("error"), prompt, record)
    text, finish, error = reply_in(row, value)
    return Answer(without_prompt(text, prompt or question), finish, error, prompt)


@cache
def _other_than(field: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name != field)


def _is_failed_call(row: Row, field: str) -> bool:
    """Of a row without a reply. One that is about no item, such as a line of totals, is none."""
    if failure_in(row.cells):
        return True
    if row.has(*_IDS, *_QUESTIONS, *LABELS) or image_name(row):
        raise row.error(
            f"it has no {row.own_name(field)} as other rows do, only {some(row.names, 12)}. "
            "Fill it in, or remove the row."
        )
    log.warning("%s is no answer, and was left out: it has %s.", row.where, some(row.names, 6))
    return False


def _are_questions(given: Sequence[AnswerRow], field: str, holds_images: bool) -> bool:
    if field == "text":  # A model may echo its question, but then something follows it.
        return all(gist(as_text(row.row.raw(field))).endswith("?") for row in given)
    if field == "answer":
        return holds_images
    is_template = all(row.label and row.answer == Answer("") for row in given)
    return is_template and field not in _WRITTEN_BY_TOOLS and given[0].row.source != IN_MEMORY


def _spell_out_binary(given: list[AnswerRow]) -> list[AnswerRow]:
    """Predictions that are all 0 or 1 stand for no and yes, unless the rows offer options."""
    first = given[0].row
    is_typed = first.source != IN_MEMORY or not isinstance(first.raw(given[0].field), str)
    if not is_typed or first.has("A", "options", "choices", "candidates"):
        return given
    spelled = []
    for row in given:
        if word := BINARY.get(identifier(row.answer.text).lower()):
            row = replace(row, answer=replace(row.answer, text=word))
        elif row.answer.text not in ("", "-1"):
            return given
        spelled.append(row)
    return spelled
