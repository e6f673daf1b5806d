"""POPE's questions, from its JSON files, VLMEvalKit's TSV or Hugging Face's parquet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from sightcheck.benchmarks.joins import unique
from sightcheck.benchmarks.yes_no import yes_or_no
from sightcheck.core.benchmark import Dataset, Item, Setup
from sightcheck.core.download import Download
from sightcheck.core.media import ImageFile
from sightcheck.core.questions import without_instruction
from sightcheck.files import sources
from sightcheck.files.image_finder import ImageFinder, image_name, is_embedded
from sightcheck.files.rows import Row, identifier, image_key
from sightcheck.files.tables import read_rows, table_files

SPLITS = ("random", "popular", "adversarial")
_ID = ("question_id", "id", "index")
_SHORT_NAMES = {"pope_pop": "popular", "pope_adv": "adversarial"}  # lmms-eval's tasks
_LLAVA_OFFSETS = {1: "random", 2: "popular"}  # in tens of millions; adversarial has none


def default_files() -> list[Download]:
    ours, theirs = sources.pope_questions(), sources.vlmevalkit_table("POPE.tsv")
    return [theirs] if theirs.path.is_file() and not ours[0].path.is_file() else ours


def load(setup: Setup, instruction: str) -> Dataset:
    files = table_files(setup.data) if setup.data else sources.obtain(*default_files())
    # LLaVA keeps a file without labels beside the three with them.
    files = [file for file in files if split_in_name(str(file))] or files
    finder = ImageFinder(setup)
    items = unique(pair for file in files for pair in _items(file, setup, finder, instruction))
    return Dataset(items, edition(items))


def edition(items: Sequence[Item]) -> str:
    sizes = Counter(item.slices.get("split") for item in items)
    whole = sizes["popular"] == sizes["adversarial"] == 3000 and sizes["random"] in (2910, 3000)
    return str(len(items)) if whole else ""


@lru_cache(maxsize=64)
def split_in_name(path: str) -> str | None:
    """The split in a file's name, or that is its folder's name."""
    file = Path(path)
    named = _splits_in(file.name) or [name for name in SPLITS if name == file.parent.name.lower()]
    return named[0] if len(named) == 1 else None


def locate(row: Row, number: str) -> tuple[list[str], str]:
    """The splits that a row itself says it is in, and its id within them."""
    if "/" in number:
        split, _, rest = number.rpartition("/")
        if split in SPLITS:
            return [split], rest
        if split.startswith("part "):  # from one of our logs, whose splits had no names
            return [], rest
    named = row.text("category", "split")
    splits = [*_splits_in(named)] if named else []
    if len(number) == 8 and number.isdecimal():
        offset, within = divmod(int(number), 10_000_000)
        if (
            within < 100_000
            and offset in _LLAVA_OFFSETS
            and splits in ([], [_LLAVA_OFFSETS[offset]])
        ):
            return [_LLAVA_OFFSETS[offset]], str(within)
    return splits, number


@lru_cache(maxsize=256)
def _splits_in(text: str) -> tuple[str, ...]:
    words = re.findall("pope_(?:pop|adv)(?![a-z])|[a-z]+", text.lower())
    return tuple(
        dict.fromkeys(s for word in words if (s := _SHORT_NAMES.get(word, word)) in SPLITS)
    )


def item_id(split: str | None, number: str) -> str:
    return f"{split}/{number}" if split else number


def real_image(name: str | None, number: str | None) -> str | None:
    """The key of a row's image, unless it is VLMEvalKit's copy, named after the row."""
    if name is None or ("/POPE/" in name.replace("\\", "/") and image_key(name) == number):
        return None
    return image_key(name)


def make_item(
    split: str | None,
    number: str,
    cluster: str,
    question: str,
    label: str,
    medium: ImageFile | None,
    instruction: str = "",
) -> Item:
    question = without_instruction(question)
    prompt = f"{question}\n{instruction}".strip()
    slices = {"split": split} if split else {}
    return Item(item_id(split, number), cluster, question, prompt, label, medium, slices)


def _items(
    file: Path, setup: Setup, finder: ImageFinder, instruction: str
) -> Iterator[tuple[Row, Item]]:
    holders: dict[str, ImageFile | None] = {}  # in a TSV, a row may point to another's image
    for position, row in enumerate(read_rows(file, setup.fields), 1):
        label = yes_or_no(row, row.get("label", "answer"))
        question = row.need("question", "text")
        given = row.get(*_ID)
        if given is None:
            given = row.need(*_ID) if row.has(*_ID) else position
        splits, number = locate(row, identifier(given))
        name = image_name(row)
        if is_embedded(row.raw("image")):
            medium = holders[number] = finder.of(row)
            name = row.text("image_source")
        elif name is None:
            raise row.lacks("image")
        elif holders and identifier(name) in holders:
            medium, name = holders[identifier(name)], None
        else:
            medium = finder.named(name)
        cluster = image_key(name) if name else f"sha:{medium.path.name if medium else number}"
        places: Sequence[str | None] = splits
        for split in places or [split_in_name(row.source)]:
            yield row, make_item(split, number, cluster, question, label, medium, instruction)
