"""ECD, ESI and NEP questions from MELD (Poria et al. 2019), whose clips hold one utterance each.

Two consecutive utterances of one speaker, joined, make a clip whose emotion is known on both
sides of a known moment.
"""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sightcheck.benchmarks.emotrans import cells
from sightcheck.core.command import Command
from sightcheck.core.errors import MediaError, SightcheckError, log, some
from sightcheck.files.atomic import replacing, write_jsonl
from sightcheck.files.progress import progress
from sightcheck.files.rows import Row, identifier
from sightcheck.files.tables import read_rows
from sightcheck.files.video import Decoder
from sightcheck.reading.emotions import LABELS, label_of

_LONGEST_PAUSE = 5.0  # seconds; across a longer one, the change could have come at any time
_SPEAKER = {"A": "the person who is speaking"}
# MELD's punctuation is Windows-1252 that was read as Latin-1: an apostrophe is U+0092.
_CONTROL = re.compile("Â?([\x80-\x9f])|Â([‘’“”…–—])")


@dataclass(frozen=True)
class _Utterance:
    dialogue: int
    number: int
    speaker: str
    emotion: str
    text: str
    span: tuple[float, float] | None  # in the episode

    @property
    def name(self) -> str:
        return f"dia{self.dialogue}_utt{self.number}"


def import_meld(table: Path, clips: Path, out: Path) -> int:
    """Write the questions to `out`, and the joined clips to a folder beside it."""
    if not clips.is_dir():
        raise SightcheckError(f"{clips} is not a folder. Name MELD's clips with --clips.")
    pairs = list(_pairs([_utterance(row) for row in read_rows(table)]))
    folder = f"{out.stem}-clips"
    rows: list[dict[str, Any]] = []
    missing, damaged = [], []
    with closing(Decoder(timeout=120)) as decoder, progress("MELD", len(pairs), "clips") as advance:
        for first, second in pairs:
            paths = [clips / f"{utterance.name}.mp4" for utterance in (first, second)]
            if absent := [path.name for path in paths if not path.exists()]:
                missing += absent
            else:
                try:
                    joined, meeting = decoder.join(*paths)
                except MediaError as error:
                    damaged.append(str(error))
                else:
                    video = f"{folder}/{first.name}-{second.number}.mp4"
                    with replacing(out.parent / video) as file:
                        file.write(joined)
                    rows += _questions(first, second, video, meeting)
            advance(1)
    if missing:
        log.warning("Left out for %d missing clips: %s", len(missing), some(missing, 20))
    if damaged:
        log.warning("Left out for %d damaged clips:\n%s", len(damaged), "\n".join(damaged))
    if not rows:
        raise SightcheckError(
            f"{table} has no two consecutive utterances of one speaker with both clips in {clips}. "
            "Name the folder that holds this table's diaN_uttN.mp4 files."
        )
    write_jsonl(out, rows)
    return len(rows)


def _utterance(row: Row) -> _Utterance:
    numbers = [identifier(row.need(name)) for name in ("Dialogue_ID", "Utterance_ID")]
    if not all(number.isdecimal() for number in numbers):
        raise row.error("its Dialogue_ID and Utterance_ID must be whole numbers. Mend the row.")
    if (emotion := label_of(row.need("Emotion"))) is None:
        raise row.error(f"its emotion is {row.need('Emotion')!r}. Give one of {', '.join(LABELS)}.")
    span = None
    if row.get("StartTime") is not None and row.get("EndTime") is not None:
        try:
            start, end = (cells.seconds(row.get(name), name) for name in ("StartTime", "EndTime"))
        except ValueError as fault:
            raise row.error(str(fault)) from None
        span = start, end
    text = _CONTROL.sub(
        lambda found: found[2] or found[1].encode("latin-1").decode("cp1252", "ignore"),
        row.text("Utterance") or "",
    )
    return _Utterance(int(numbers[0]), int(numbers[1]), row.need("Speaker"), emotion, text, span)


def _pairs(utterances: list[_Utterance]) -> Iterator[tuple[_Utterance, _Utterance]]:
    """No utterance is used twice, so that the clips are independent draws for the intervals."""
    first = None
    for second in sorted(utterances, key=lambda utterance: (utterance.dialogue, utterance.number)):
        if first and _follows(first, second):
            yield first, second
            first = None
        else:
            first = second


def _follows(first: _Utterance, second: _Utterance) -> bool:
    if (first.dialogue, first.number + 1) != (second.dialogue, second.number):
        return False
    # Where the clips overlap, the first would show NEP the start of the second.
    pause = second.span[0] - first.span[1] if first.span and second.span else 0
    return first.speaker == second.speaker and 0 <= pause <= _LONGEST_PAUSE


def _questions(
    first: _Utterance, second: _Utterance, video: str, meeting: float
) -> list[dict[str, Any]]:
    changed = first.emotion != second.emotion
    shared = {
        "dataset": "MELD",
        "video": video,
        "people": _SPEAKER,
        "transcript": [{"text": first.text, "end": meeting}, {"text": second.text}],
    }
    tasks: dict[str, dict[str, Any]] = {
        "ECD": {"answer": int(changed), "change_times": [meeting] if changed else []},
        "ESI": {"answer": [first.emotion, second.emotion] if changed else first.emotion},
        "NEP": {"answer": second.emotion, "until": meeting},
    }
    return [
        {"id": f"{Path(video).stem}-{task.lower()}", "task": task, **shared, **fields}
        for task, fields in tasks.items()
    ]


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="CSV")
    parser.add_argument("--clips", type=Path, required=True, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")


def _run(args: Namespace) -> str:
    return f"Wrote {import_meld(args.table, args.clips, args.out):,} questions to {args.out}"


COMMAND = Command("import-meld", "make emotion questions from MELD", _add_arguments, _run)
