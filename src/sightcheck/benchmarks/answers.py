"""Recognises other tools' answer rows, and joins them to items with every check made."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

from sightcheck.core.benchmark import RECORD, Answer, AnswerSource, Item
from sightcheck.core.errors import SightcheckError, some
from sightcheck.core.model import Finish
from sightcheck.core.questions import asks, gist
from sightcheck.files.folder import ANSWERS
from sightcheck.files.image_finder import image_name, is_embedded
from sightcheck.files.rows import Row, as_text, column, identifier
from sightcheck.files.tables import read_rows, table_files

_RESPONSE = (
    *("response", "filtered_resps", "prediction", "caption", "pred", "output", "model_answer"),
    *("text", "answer", "value"),
)
_QUESTION = ("question", "prompt", "input", "text")
_LABEL = ("label", "ground_truth", "gt_answer", "gt", "answer", "target")
_LMMS_EVAL_METRICS = (
    *("pope_accuracy", "mme_perception_score", "mme_cognition_score", "submission"),
    "coco_cap_chair_s",
)
_FAILED_CALL = "Failed to obtain answer"


@dataclass(frozen=True)
class AnswerRow:
    row: Row
    answer: Answer
    id: str | None
    question: str | None
    label: Any  # None unless the file carries the truth too
    image: str | None


def read_answers(
    source: AnswerSource, fields: Mapping[str, str], benchmark: str
) -> list[AnswerRow]:
    """The answers in a file, a folder of files, one of our output folders, or rows in memory."""
    parts = _files(source, benchmark) if isinstance(source, Path) else [source]
    found = [answer_row(row) for part in parts for row in read_rows(part, fields)]
    if "response" in fields and "response" not in found[0].row.mapped:
        raise found[0].row.error(
            f"it has no field {fields['response']!r}, only {some(found[0].row.cells, 12)}. "
            "Correct --field."
        )
    if all(row.question is None and gist(row.answer.text).endswith("?") for row in found):
        raise found[0].row.error("this looks like a file of questions. Give the model's answers.")
    return found


def answer_row(row: Row) -> AnswerRow:
    if "filteredresps" in row.cells:
        _flatten_lmms_eval(row)
    if is_embedded(row.cells.get("image")):
        del row.cells["image"]  # rows are kept, and images must not be
    holder = _response_field(row)
    number = row.get("question_id", "id", "index", "image_id")
    return AnswerRow(
        row,
        _answer(row, row.raw(holder)),
        id=None if number is None else identifier(number),
        question=row.text(*_other_than(holder, _QUESTION)),
        label=row.get(*_other_than(holder, _LABEL)),
        image=image_name(row),
    )


def collect(pairs: Iterable[tuple[str, AnswerRow]]) -> dict[str, Answer]:
    """Answers by item id. A row may be repeated, or retried after a failure, but not changed."""
    kept: dict[str, AnswerRow] = {}
    for key, given in pairs:
        earlier = kept.setdefault(key, given)
        if earlier.answer.finish == "failed":
            kept[key] = given
        elif given.answer.finish != "failed" and given.answer.text != earlier.answer.text:
            raise given.row.error(
                f"{key} was answered differently at {earlier.row.place} "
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


def _files(path: Path, benchmark: str) -> list[Path]:
    logs = [log for log in (path / benchmark / ANSWERS, path / ANSWERS) if log.is_file()]
    if not logs and (path / "run.json").is_file():
        raise SightcheckError(f"The run in {path} has no {benchmark} answers. Name another.")
    return logs[:1] or table_files(path)


def _flatten_lmms_eval(row: Row) -> None:
    for name in ("doc", *_LMMS_EVAL_METRICS):
        if isinstance(inner := row.get(name), Mapping):
            for key, value in inner.items():
                row.cells.setdefault(column(key), value)


@cache
def _other_than(holder: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name != holder)


def _response_field(row: Row) -> str:
    if "response" in row.mapped:
        return "response"
    holder = next((name for name in _RESPONSE if column(name) in row.cells), None)
    if holder is None:
        raise row.lacks("response")
    if holder == "text" and "answer" in row.cells and not row.has("question", "prompt"):
        # POPE's own rows have the question in `text`, and scripts add `answer` beside it.
        return "answer" if gist(row.text("text") or "").endswith("?") else holder
    return holder


def _answer(row: Row, value: Any) -> Answer:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, list):
        raise row.error(f"it has {len(value)} responses. Keep one for each question.")
    text = json.dumps(value) if isinstance(value, dict) else as_text(value)
    prompt = row.text("prompt", "input")
    if (finish := row.cells.get("finish")) and finish in get_args(Finish):  # one of our own logs
        record = {name: kept for name in RECORD if (kept := row.get(name)) is not None}
        return Answer(text, finish, row.text("error"), prompt, record)
    if value is None or _FAILED_CALL in text:
        return Answer("", "failed", text or "the response is null", prompt)
    return Answer(text, None, None, prompt)
