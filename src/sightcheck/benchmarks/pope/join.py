"""Joins answers to POPE's questions, whose ids repeat across splits and differ by edition."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.joins import collect, refuse, same_question, unique
from sightcheck.benchmarks.pope.questions import (
    edition,
    item_id,
    locate,
    make_item,
    real_image,
    split_in_name,
)
from sightcheck.benchmarks.yes_no import yes_or_no
from sightcheck.core.benchmark import Answer, Dataset, Item, Setup
from sightcheck.core.errors import log
from sightcheck.files.image_finder import ImageFinder
from sightcheck.files.rows import identifier

Placed = tuple[str | None, str, AnswerRow]  # a row's split, its id there, and the row

_NO_SUBSET = 1000  # answers in a split: more are a run on the real thing
_EDITIONS = {
    2910: "the 8,910-question edition (LLaVA's)",
    3000: "the 9,000-question edition",
}


def join(dataset: Dataset, rows: Sequence[AnswerRow]) -> dict[str, Answer]:
    items = {item.id: item for item in dataset.items}
    if all(row.id is None for row in rows):
        files = (list(part) for _, part in groupby(rows, key=lambda row: row.row.source))
        return collect(pair for part in files for pair in _by_position(dataset.items, part))
    placed = list(_place(rows, items))
    mend = _edition_hint(placed, len(rows))
    pairs = [(item_id(split, number), row) for split, number, row in placed]
    refuse([row for key, row in pairs if key not in items], len(pairs), "its id is unknown", mend)
    if strays := [(items[key], row) for key, row in pairs if not _fits(row, items[key])]:
        item = strays[0][0]
        cause = f"the data asks {item.question!r} of image {item.cluster}, label {item.truth}, "
        refuse([row for _, row in strays], len(pairs), cause + "and this row does not", mend)
    answers = collect(pairs)
    random = [row for split, _, row in placed if split == "random"]
    # With no question to check, only their number and LLaVA's numbering tell the editions apart.
    if random and all(row.question is None for row in random) and "random/3000" in items:
        llava = len(random) == 2910 or len(random[0].id or "") == 8
        if llava and answers.keys().isdisjoint(f"random/{n}" for n in range(2911, 3001)):
            refuse(
                random,
                len(pairs),
                "the data's random split has 3,000 questions",
                _looks_like(_EDITIONS[2910]),
            )
    return answers


def from_labels(rows: Sequence[AnswerRow], setup: Setup) -> tuple[Dataset, dict[str, Answer]]:
    """The questions and answers of a file that carries its own labels."""
    finder = ImageFinder(setup)
    made = []
    for split, number, row in _place(rows, {}):
        image = real_image(row.image, row.id)
        medium = finder.named(row.image) if image and row.image else None
        label = yes_or_no(row.row, row.label)
        cluster = image or f"question {number}"
        made.append((row, make_item(split, number, cluster, row.question or "", label, medium)))
    items = unique((row.row, item) for row, item in made)
    sizes = Counter(item.slices.get("split") for item in items)
    if short := [size for size in sizes.values() if _NO_SUBSET < size < min(_EDITIONS)]:
        log.warning(
            "A split has %d answers, and POPE's have 3,000. --data finds the missing.", short[0]
        )
    notes = []
    if items[0].cluster.startswith("question "):
        notes = [
            "The file does not say which questions share an image, so the intervals treat them as "
            "independent and may be too narrow. Name the questions with --data."
        ]
    return Dataset(items, edition(items), notes), collect((item.id, row) for row, item in made)


def _place(rows: Sequence[AnswerRow], items: Mapping[str, Item]) -> Iterator[Placed]:
    """Give each row its split: the one it names, else its file's, else the one that it fits."""
    splits = {item.slices.get("split") for item in items.values()}
    unplaced: dict[str, list[Placed]] = {}
    offsets = False
    for position, row in enumerate(rows, 1):
        if row.id is None and (items or rows[0].id is not None):
            raise row.row.error("it has no id, while other rows do. Fill it in.")
        named, number = locate(row.row, row.id or str(position))
        offsets |= number != row.id and "/" not in (row.id or "/")
        if splits == {None}:
            yield None, number, row
        elif named:
            yield from ((split, number, row) for split in named)
        else:
            unplaced.setdefault(row.row.source, []).append((None, number, row))
    for source, placed in unplaced.items():
        split = "adversarial" if offsets else split_in_name(source)
        if split is not None or len(splits) == 1:
            yield from ((split or next(iter(splits)), number, row) for _, number, row in placed)
            continue
        numbered = placed[0][2].row.has("doc_id")
        one_split = not numbered and (
            not items or any(_fitting(placed, items, s) == len(placed) for s in splits)
        )
        parts = [placed] if one_split else _parts(placed)
        for count, part in enumerate(parts, 1):
            split = _fitting_split(part, items) if items else None
            split = split or (f"part {count}" if len(parts) > 1 else None)
            yield from ((split, number, row) for _, number, row in part)


def _parts(placed: list[Placed]) -> list[list[Placed]]:
    """Splits written one after another: a new one begins where an id comes again."""
    positions = [
        identifier(row.row.get("doc_id") or 0) if row.row.has("doc_id") else str(n)
        for n, (_, _, row) in enumerate(placed)
    ]
    parts: list[list[Placed]] = [[]]
    seen: dict[str, str] = {}  # each id of the present part, and its position
    for position, entry in sorted(
        zip(positions, placed, strict=True), key=lambda p: p[0].zfill(12)
    ):
        if seen.setdefault(entry[1], position) != position:
            parts.append([])
            seen = {entry[1]: position}
        parts[-1].append(entry)
    return parts


def _fitting(part: Sequence[Placed], items: Mapping[str, Item], split: str | None) -> int:
    found = ((items.get(item_id(split, number)), row) for _, number, row in part)
    return sum(item is not None and _fits(row, item) for item, row in found)


def _fitting_split(part: Sequence[Placed], items: Mapping[str, Item]) -> str | None:
    splits = dict.fromkeys(item.slices.get("split") for item in items.values())
    (best, most), (other, fewer) = Counter(
        {s: _fitting(part, items, s) for s in splits}
    ).most_common(2)
    if most == fewer == len(part):
        raise part[0][2].row.error(
            f"these answers fit both the {best} and the {other} split. Add a category field, put "
            "the split in the file's name, or name that split's file with --data."
        )
    return best


def _fits(row: AnswerRow, item: Item) -> bool:
    image = real_image(row.image, row.id)
    return (
        same_question(row, item)
        and (image is None or image == item.cluster or item.cluster.startswith("sha:"))
        and (row.label is None or yes_or_no(row.row, row.label) == item.truth)
    )


def _edition_hint(placed: Sequence[Placed], rows: int) -> str:
    random = [number for split, number, _ in placed if split == "random"]
    looks = _EDITIONS.get(len(set(random)))
    if rows == 5127:
        looks = "VLMEvalKit's 5,127 rows (POPE.tsv)"
    elif looks is None and any("imange" in (row.question or "") for _, _, row in placed):
        looks = _EDITIONS[2910]
    return _looks_like(looks) if looks else ""


def _looks_like(edition: str) -> str:
    return f"They look like answers to {edition}: name those questions with --data."


def _by_position(items: Sequence[Item], rows: Sequence[AnswerRow]) -> list[tuple[str, AnswerRow]]:
    split = split_in_name(rows[0].row.source)
    items = [item for item in items if item.slices.get("split") == split] or items
    if len(rows) != len(items):
        raise rows[0].row.error(
            f"rows without ids are paired by position, but there are {len(rows):,} answers for "
            f"{len(items):,} questions. Add a question_id, or name the right --data."
        )
    for item, row in zip(items, rows, strict=True):
        if not _fits(row, item):
            raise row.row.error(
                f"it has no id, and is not the question at its position ({item.question!r}). "
                "Add a question_id, or keep the questions' order."
            )
    if rows[0].question is None:
        log.warning("The answers have neither ids nor questions, so their order is unchecked.")
    return [(item.id, row) for item, row in zip(items, rows, strict=True)]
