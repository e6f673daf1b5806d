"""The items behind an output folder, so that its answers can be scored again without the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sightcheck.core.benchmark import Dataset, Item
from sightcheck.core.media import ClipFile, ImageFile
from sightcheck.core.result import Outcome, Result
from sightcheck.files import journal
from sightcheck.files.atomic import write_jsonl
from sightcheck.files.folder import log_folder, read_result
from sightcheck.files.image_finder import IMAGE_SUFFIXES

ALBUM = "report.thumbnails"

_EXTRA = "extra.jsonl"


@dataclass(frozen=True)
class Stored:
    result: Result
    dataset: Dataset


def write_extra(folder: Path, items: Sequence[Item]) -> None:
    """What marking needs of each item besides what items.jsonl has."""
    if rows := [{"id": item.id, "extra": item.extra} for item in items if item.extra]:
        write_jsonl(folder / _EXTRA, rows)
    else:
        (folder / _EXTRA).unlink(missing_ok=True)


def stored_folder(answers: Path, benchmark: str) -> Path | None:
    """The benchmark's place in the output folder that `answers` names, if it has a result."""
    folder = log_folder(answers, benchmark) if answers.exists() else None
    if folder is None or folder.resolve().name != benchmark:
        return None
    exported = answers.is_dir() and folder not in (answers, answers / benchmark)
    return folder if (folder / "result.json").is_file() and not exported else None


def open_stored(answers: Path, benchmark: str) -> Stored | None:
    if (folder := stored_folder(answers, benchmark)) is None:
        return None
    result = read_result(folder)
    extra = {row.get("id"): row.get("extra") for row in journal.read(folder / _EXTRA)}
    items = [_item(outcome, extra.get(outcome.id)) for outcome in result.items]
    return Stored(result, Dataset(items, result.edition, own_data=result.own_data))


def _item(outcome: Outcome, extra: object) -> Item:
    """A folder without extra.jsonl has the same facts in each outcome's detail."""
    path = Path(outcome.medium or "")
    is_clip = path.suffix and path.suffix.lower() not in IMAGE_SUFFIXES
    medium = (ClipFile(path) if is_clip else ImageFile(path)) if outcome.medium else None
    known = extra if isinstance(extra, dict) else outcome.detail
    question = outcome.question
    return Item(
        outcome.id,
        outcome.cluster,
        question,
        question,
        outcome.truth,
        medium,
        outcome.slices,
        known,
    )
