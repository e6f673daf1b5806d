"""Recognises other tools' answer rows."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

from sightcheck.core.benchmark import RECORD, Answer, AnswerSource
from sightcheck.core.errors import SightcheckError, log, some
from sightcheck.core.fields import Fields
from sightcheck.core.model import Finish
from sightcheck.core.questions import gist
from sightcheck.files.folder import ANSWERS, log_folder
from sightcheck.files.image_finder import image_name, is_embedded
from sightcheck.files.rows import Row, as_text, column, identifier
from sightcheck.files.tables import read_rows, table_files

_RESPONSE = (
    *("response", "filtered_resps", "prediction", "caption", "model_output", "model_response"),
    *("model_answer", "pred_answer", "generated_text", "output"),
)
# These hold the response only where nothing better does: as often, they hold the question or label.
_DOUBTFUL = ("text", "pred", "ans", "answer", "value")
_LIKE_A_RESPONSE = re.compile("output|respon|pred|generat|reply|complet")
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


def read_answers(source: AnswerSource, fields: Fields, benchmark: str) -> list[AnswerRow]:
    """The answers in a file, a folder of files, one of our output folders, or rows in memory."""
    parts = _files(source, benchmark) if isinstance(source, Path) else [source]
    return [given for part in parts for given in answer_rows(read_rows(part, fields))]


def answer_rows(table: Iterable[Row]) -> list[AnswerRow]:
    """The rows of one file as answers."""
    rows, holds_images = [], False
    for row in table:
        if "filteredresps" in row.cells:
            _flatten_lmms_eval(row)
        if is_embedded(row.cells.get("image")):
            holds_images = True
            del row.cells["image"]  # rows are kept, and images must not be
        rows.append(row)
    if not rows:
        return []
    texts = [row.text("text") or "" for row in rows] if "text" in rows[0].cells else [""]
    text_is_prompt = _is_prompt(texts)
    holder = _response_field(rows[0], text_is_prompt)
    # A model may echo its question, but then something follows it.
    only_questions = holder == "text" and all(gist(text).endswith("?") for text in texts)
    if only_questions or (holder == "answer" and holds_images):
        raise rows[0].error("this looks like a file of questions. Give the model's answers.")
    _warn_of_gaps(rows)
    return [
        _answer_row(
            row, holder if column(holder) in row.cells else _response_field(row, text_is_prompt)
        )
        for row in rows
    ]


def _answer_row(row: Row, holder: str) -> AnswerRow:
    number = row.get("question_id", "id", "index", "image_id")
    return AnswerRow(
        row,
        _answer(row, row.raw(holder)),
        id=None if number is None else identifier(number),
        question=row.text(*_other_than(holder, _QUESTION)),
        label=row.get(*_other_than(holder, _LABEL)),
        image=image_name(row),
    )


def _files(path: Path, benchmark: str) -> list[Path]:
    if path.is_dir() and (folder := log_folder(path, benchmark)):
        return [folder / ANSWERS]
    if (path / "run.json").is_file():
        raise SightcheckError(f"The run in {path} has no {benchmark} answers. Name another.")
    files = table_files(path)
    # lmms-eval's folder has its scores and every task's log side by side.
    return [f for f in files if benchmark in f.name.partition("_samples_")[2]] or files


def _flatten_lmms_eval(row: Row) -> None:
    for name in ("doc", *_LMMS_EVAL_METRICS):
        if isinstance(inner := row.get(name), Mapping):
            for key, value in inner.items():
                row.cells.setdefault(column(key), value)


@cache
def _other_than(holder: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name != holder)


def _is_prompt(texts: Sequence[str]) -> bool:
    """Whether a `text` field holds what was asked: POPE's rows and many scripts' have it there."""
    one_request = len(set(texts)) == 1 and re.match("(please )?describe", texts[0], re.IGNORECASE)
    return bool(one_request) or all(
        re.match(r"(is|are) there [^?]*\?", text, re.IGNORECASE) or gist(text).endswith("?")
        for text in texts
    )


def _response_field(row: Row, text_is_prompt: bool) -> str:
    if named := [name for name in _RESPONSE if column(name) in row.mapped]:
        return named[0]
    if "response" in row.fields:
        raise row.error(
            f"it has no field {row.fields['response']!r}, only {some(row.cells, 12)}. "
            "Correct --field."
        )
    present = [name for name in (*_RESPONSE, *_DOUBTFUL) if row.has(name)]
    if not present:
        raise row.lacks("response")
    holder = present[1] if present[0] == "text" and text_is_prompt and present[1:] else present[0]
    rivals = [k for k, v in row.cells.items() if _LIKE_A_RESPONSE.search(k) and isinstance(v, str)]
    if holder == "answer" and rivals:
        raise row.error(
            f"the model's answer could be in answer or in {rivals[0]}. "
            "Say which with --field response=NAME."
        )
    return holder


def _warn_of_gaps(rows: Sequence[Row]) -> None:
    """lmms-eval numbers its rows, so a log shows by itself that some are gone."""
    positions = {n for row in rows if type(n := row.cells.get("docid")) is int}
    if positions and (gaps := max(positions) + 1 - len(positions)) > 0:
        log.warning("%s lacks %d rows, going by doc_id.", rows[0].source, gaps)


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
