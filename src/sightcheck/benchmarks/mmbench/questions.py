"""MMBench's rows as items, their rotations, and the join of answers to them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sightcheck.benchmarks.all_right import with_cluster_sizes
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.joins import collect, refuse, same_question, unique
from sightcheck.core.benchmark import Answer, Dataset, Item, Setup
from sightcheck.core.errors import log
from sightcheck.core.media import ImageFile
from sightcheck.core.questions import gist
from sightcheck.files.image_finder import ImageFinder, is_embedded
from sightcheck.files.rows import Row, as_text, identifier
from sightcheck.files.tables import read_rows, table_files

ROTATION = 1_000_000  # what each rotation adds to a question's index
_DEV_QUESTIONS, _DEV_ROWS = 1164, 4329  # of version 1.0
_LETTERS = "ABCDE"
_CHINESE = re.compile("[\u4e00-\u9fff]")
_INSTRUCTIONS = {
    "en": "Answer with the option's letter from the given choices directly.",
    "cn": "请直接回答选项字母。",
}


def load(path: Path, setup: Setup, instruction: str | None) -> Dataset:
    finder = ImageFinder(setup)
    images: dict[str, ImageFile | None] = {}
    pointers: dict[str, tuple[str, Row]] = {}  # a rotation names the row that holds its image

    def read() -> Iterator[tuple[Row, Item]]:
        for row in (row for file in _files(path) for row in read_rows(file, setup.fields)):
            item = _item(row, row.get("answer", "label"))
            cell = row.get("image")
            if not is_embedded(cell) and identifier(cell).isdecimal():
                pointers[item.id] = identifier(cell), row
            elif (image := finder.of(row)) is not None or not setup.needs_media:
                images[item.id] = image
            else:
                raise row.lacks("image")
            yield row, item

    items = unique(read())
    for index, (holder, row) in pointers.items():
        if holder not in images and setup.needs_media:
            raise row.error(f"its image is in row {holder}, which is absent. Keep that row too.")
        images[index] = images.get(holder)
    items = [replace(item, medium=images[item.id]) for item in items]
    if len({item.cluster for item in items}) == len(items) and all(
        _number(i) < ROTATION for i in items
    ):
        items = [
            _rotated(item, turn) for item in items for turn in range(len(item.extra["options"]))
        ]
    line = _INSTRUCTIONS[_language(items)] if instruction is None else instruction
    return _dataset([replace(item, prompt=_prompt(item, line)) for item in items])


def from_labels(rows: Sequence[AnswerRow]) -> tuple[Dataset, dict[str, Answer]]:
    """The questions and answers of a file that carries its own options and labels."""
    made = [(given, _item(given.row, given.label)) for given in rows]
    answers = collect((item.id, given) for given, item in made)
    items = unique((given.row, item) for given, item in made)
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(item.cluster, []).append(item)
    for group in groups.values():
        # The published sets leave out one rotation of some questions, but never more.
        lacking = max(2, len(group[0].extra["options"]) - 1) - len(group)
        first = group[0]
        items += [
            replace(first, id=f"{first.cluster}/absent-{n}", truth=None) for n in range(lacking)
        ]
    if len(groups) == _DEV_QUESTIONS and len(answers) < _DEV_ROWS:
        log.warning(
            "MMBench's dev set has %d rows, and only %d are answered.", _DEV_ROWS, len(answers)
        )
    return _dataset(items), answers


def join(dataset: Dataset, rows: Sequence[AnswerRow]) -> dict[str, Answer]:
    items = {item.id: item for item in dataset.items}
    asked = [given.question for given in rows if given.question]
    groups = {int(row.id) % ROTATION for row in rows if row.id and row.id.isdecimal()}
    mend = (
        f"They look like answers to {_language_of(asked) + ' with ' if asked else ''}"
        f"{len(groups):,} questions (v1.0 dev has {_DEV_QUESTIONS:,}), and the data is "
        f"{dataset.edition}: name their edition with --data or --option edition=NAME."
    )
    refuse([row for row in rows if row.id not in items], len(rows), "its index is unknown", mend)
    pairs = [(given.id or "", given) for given in rows]
    strays = [given for key, given in pairs if not _fits(given, items[key])]
    refuse(strays, len(rows), "the data has another question, options or label there", mend)
    return collect(pairs)


def listed(options: Mapping[str, str]) -> str:
    return "\n".join(f"{letter}. {text}" for letter, text in options.items())


def as_row(item: Item) -> dict[str, Any]:
    """An item in the data set's own columns, less the image."""
    return {
        "index": int(item.id),
        "g_index": int(item.cluster),
        "question": item.question,
        "hint": item.extra["hint"],
        **{letter: item.extra["options"].get(letter) for letter in _LETTERS},
        "answer": item.truth,
        "category": item.slices.get("category"),
        "l2-category": item.slices.get("l2_category"),
        "split": item.extra["split"],
    }


def _files(path: Path) -> list[Path]:
    """A Hugging Face folder has the test split beside dev, and only dev has labels."""
    files = table_files(path)
    return [file for file in files if file.name.startswith("dev-")] or files


def _cell(row: Row, name: str) -> str | None:
    text = row.text(name)
    return None if text == "nan" else text  # lmms-eval's spelling of an empty cell


def _options(row: Row) -> dict[str, str]:
    last = max((n for n, letter in enumerate(_LETTERS) if _cell(row, letter)), default=-1)
    return {letter: text for letter in _LETTERS[: last + 1] if (text := row.text(letter))}


def _label(cell: Any) -> str | None:
    letter = as_text(cell).strip(" ().").upper()
    return None if letter in ("", "NAN") else letter


def _item(row: Row, label: Any) -> Item:
    index = identifier(row.need("index", "question_id", "id"))
    group = identifier(_cell(row, "g_index") or index)
    if not (index.isdecimal() and group.isdecimal() and len(index + group) < 30):
        raise row.error(f"its index is {index!r}. Give a whole number.")
    options, truth = _options(row), _label(label)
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


def _number(item: Item) -> float:
    return int(item.id) if item.id.isdecimal() else float("inf")


def _rotated(item: Item, turn: int) -> Item:
    letters, texts = list(item.extra["options"]), list(item.extra["options"].values())
    options = {letter: texts[n - turn] for n, letter in enumerate(letters)}
    truth = item.truth and letters[(letters.index(item.truth) + turn) % len(letters)]
    index = str(int(item.id) + turn * ROTATION)
    return replace(item, id=index, truth=truth, extra={**item.extra, "options": options})


def _prompt(item: Item, instruction: str) -> str:
    lines = (item.extra["hint"], item.question, listed(item.extra["options"]), instruction)
    return "\n".join(line for line in lines if line)


def _fits(given: AnswerRow, item: Item) -> bool:
    options = [gist(text) for text in _options(given.row).values()]
    return (
        same_question(given, item)
        and _label(given.label) in (None, item.truth)
        and options in ([], [gist(text) for text in item.extra["options"].values()])
    )


def _language_of(questions: Sequence[str]) -> str:
    return "cn" if 2 * sum(bool(_CHINESE.search(q)) for q in questions) > len(questions) else "en"


def _language(items: Sequence[Item]) -> str:
    return _language_of([item.question for item in items])


def _dataset(items: Sequence[Item]) -> Dataset:
    first: dict[str, float] = {}
    for item in items:
        first[item.cluster] = min(first.get(item.cluster, ROTATION - 1), _number(item))
    flagged = [
        replace(item, extra={**item.extra, "unrotated": _number(item) == first[item.cluster]})
        for item in items
    ]
    return Dataset(with_cluster_sizes(flagged), f"{_language(items)}{len(first)}")
