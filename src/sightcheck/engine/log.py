"""The answer log. answers.jsonl holds the answers to the present settings; those to any earlier
settings move to earlier.jsonl, and come back if the settings do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from sightcheck.core.benchmark import RECORD, Answer, Item
from sightcheck.core.errors import log
from sightcheck.core.hashing import digest
from sightcheck.core.media import ClipFile
from sightcheck.core.model import Finish
from sightcheck.files import journal
from sightcheck.files.atomic import write_jsonl, write_text
from sightcheck.files.folder import ANSWERS, IDS

EARLIER = "earlier.jsonl"
FINISH_KNOWN = "finish_known"  # false beside an ok that may as well be a cut_off


def known_answers(out: Path) -> dict[str, Answer]:
    """Every answer in an output folder that need not be asked again, by request key."""
    files = [*sorted(out.glob(f"*/{EARLIER}")), *sorted(out.glob(f"*/{ANSWERS}"))]
    return {
        row["key"]: Answer(
            row["response"],
            row["finish"] if row.get(FINISH_KNOWN, True) else None,
            row.get("error"),
            row.get("prompt"),
            {name: row[name] for name in (*RECORD, FINISH_KNOWN) if name in row},
        )
        for file in files
        for row in journal.read(file)
        if isinstance(row.get("key"), str)
        and isinstance(row.get("response"), str)
        and row.get("finish") in get_args(Finish)
        and row["finish"] != "failed"
    }


def append_answer(folder: Path, item: Item, answer: Answer) -> None:
    journal.append(folder / ANSWERS, [_row(item, answer)])


def write_answers(folder: Path, items: Sequence[Item], answers: Mapping[str, Answer]) -> None:
    """Make the log these answers in this order, setting aside whatever else it held."""
    write_text(folder / IDS, "".join(f"{item.id}\n" for item in items))
    rows = [_row(item, answers[item.id]) for item in items if item.id in answers]
    held = journal.read(folder / ANSWERS)
    current = {_identity(row) for row in rows} if held else set()
    if aside := [r for r in held if r.get("finish") != "failed" and _identity(r) not in current]:
        earlier = {_identity(row): row for row in (*journal.read(folder / EARLIER), *aside)}
        write_jsonl(folder / EARLIER, earlier.values())
        log.info("%d answers to other items or settings moved to %s.", len(aside), folder / EARLIER)
    write_jsonl(folder / ANSWERS, rows)


def _identity(row: Mapping[str, Any]) -> str:
    return digest([row.get(name) for name in ("id", "key", "response", "damaged")])


def _row(item: Item, answer: Answer) -> dict[str, Any]:
    kind = "video" if isinstance(item.medium, ClipFile) else "image"
    optional = {
        "finish": answer.finish or ("ok" if "key" in answer.record else None),
        "error": answer.error,
        "question": item.question or None,
        "prompt": answer.prompt,
        kind: str(item.medium.path) if item.medium else None,
        **answer.record,
    }
    response = None if answer.finish == "failed" else answer.text
    return {"id": item.id, "response": response} | {
        k: v for k, v in optional.items() if v is not None
    }
