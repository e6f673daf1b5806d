"""From a benchmark's files to its items, each with its image and its prompt."""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from sightcheck.benchmarks.joins import unique
from sightcheck.benchmarks.kit.prompts import PromptSettings, Template
from sightcheck.core.benchmark import Benchmark, Dataset, Item, Setup
from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.core.media import ImageFile
from sightcheck.files import sources
from sightcheck.files.image_finder import ImageFinder, image_name, is_embedded
from sightcheck.files.image_keys import ImageKeys, folders
from sightcheck.files.rows import Row, base_name, column, identifier, image_key
from sightcheck.files.tables import read_rows, table_files

S = TypeVar("S", bound=PromptSettings)

Made = tuple[Row, Item]

ID = ("question_id", "id", "index")
UNCLUSTERED = "question "  # begins the cluster of a question whose image is not known


class Loading(Benchmark[S]):
    """Reads `--data`, or else `files()`. A benchmark says how a row becomes an item."""

    Settings: ClassVar[type[Any]] = PromptSettings
    presets: ClassVar[Mapping[str, Template]] = {}
    needed_blanks: ClassVar[tuple[str, ...]] = ("question",)
    images_optional: ClassVar[bool] = False  # some questions are asked without one
    tasks: ClassVar[Sequence[str]] = ()  # what its option `tasks` chooses from

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if self.settings.preset and self.settings.preset not in self.presets:
            raise unknown(f"{self.name} preset", self.settings.preset, self.presets)
        self.chosen_tasks = _chosen(self.tasks, getattr(self.settings, "tasks", None))

    @abstractmethod
    def item(self, row: Row) -> Item:
        """A row's item. Its medium and image are filled in later, as is an empty cluster."""

    def rows(self, path: Path) -> Iterable[Row]:
        return (row for file in table_files(path) for row in read_rows(file, self.setup.fields))

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        """For items that depend on more than their own row."""
        return ((row, self.item(row)) for row in rows)

    def image(self, row: Row) -> str | None:
        """The name of a row's image, unless it is VLMEvalKit's copy, named after the row."""
        name = image_name(row)
        if name and self.title and "/" in name.replace("\\", "/") and row.has("index"):
            titles = self.title, *map(str.upper, self.answers_of)
            copy = "".join(folders(name)[-1:]).startswith(titles)
            return None if copy and image_key(name) == identifier(row.get("index")) else name
        return name

    def image_folder(self) -> Path | None:
        """Where its images belong in the data folder, unless they are COCO's or in its tables."""
        return None

    def dataset(self, items: list[Item]) -> Dataset:
        """For what only the whole shows, such as the edition."""
        return Dataset(items)

    def wanted(self, item: Item) -> bool:
        """Whether the user's options select the item."""
        task = item.extra.get("task") or item.slices.get("task")
        return not self.tasks or task in self.chosen_tasks

    def variant(self) -> Mapping[str, str]:
        some_only = len(self.chosen_tasks) < len(self.tasks)
        return {"tasks": ",".join(self.chosen_tasks)} if some_only else {}

    def blanks(self, item: Item) -> Mapping[str, str]:
        """What a template can name."""
        return {"question": item.question}

    def template(self, item: Item) -> Template | None:
        return self._template

    def load(self) -> Dataset:
        return self._selected

    @cached_property
    def everything(self) -> tuple[Dataset, ImageKeys]:
        """The data, wanted or not, and the keys of its images."""
        paths = [self.setup.data] if self.setup.data else self.default_data()
        made, keys = self.make(row for path in paths for row in self.rows(path))
        if not made:
            raise SightcheckError(f"There are no questions in {paths[0]}. Check the path.")
        dataset = self.dataset(unique(made))
        if not self.setup.data:
            dataset = replace(dataset, own_data=any(map(sources.is_changed, self.files())))
        return dataset, keys

    def default_data(self) -> Sequence[Path]:
        if downloads := self.files():
            return sources.obtain(*downloads)
        return [sources.locate(self.name)]

    @cached_property
    def finder(self) -> ImageFinder:
        return ImageFinder(self.setup, self.image_folder())

    def make(self, rows: Iterable[Row]) -> tuple[list[Made], ImageKeys]:
        made = list(self.items([*self._unpacked(rows)]))
        # In a TSV, a row may give the index of the row that holds its image.
        held = {identifier(r.get(*ID)): f for r, _ in made if is_embedded(f := r.get("image"))}
        names = [None if held and image_name(row) in held else self.image(row) for row, _ in made]
        keys = ImageKeys(filter(None, names))
        placed = []
        spellings: dict[tuple[str, str], str] = {}  # a slice keeps its first, whatever the case
        for (row, item), name in zip(made, names, strict=True):
            medium = item.medium or self._medium(row, name, held)
            image = item.image or (name and keys.key(name))
            unnamed = f"sha:{medium.path.name}" if medium else UNCLUSTERED + item.id.split("/")[-1]
            cluster = item.cluster or image or unnamed
            slices = {d: spellings.setdefault((d, _folded(v)), v) for d, v in item.slices.items()}
            item = replace(item, medium=medium, image=image, cluster=cluster, slices=slices)
            placed.append((row, item))
        return placed, keys

    def select(self, dataset: Dataset) -> Dataset:
        """The wanted items, with their prompts."""
        items = [self.prompted(item) for item in dataset.items if self.wanted(item)]
        if not items:
            raise SightcheckError(
                f"The data has no {' or '.join(self.chosen_tasks)} question. Change --tasks."
            )
        return replace(dataset, items=items)

    def prompted(self, item: Item) -> Item:
        if (template := self.template(item)) is None:
            return item
        prompt = template.filled(self.blanks(item), self.needed_blanks)
        tokens = template.max_new_tokens or item.max_new_tokens
        return replace(item, prompt=prompt, max_new_tokens=tokens)

    @cached_property
    def _selected(self) -> Dataset:
        return self.select(self.everything[0])

    @cached_property
    def _template(self) -> Template | None:
        if self.settings.template:
            return Template.read(self.settings.template)
        return self.presets.get(self.settings.preset or "")

    def _unpacked(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Rows are kept, and the images in them must not be."""
        for row in rows:
            if is_embedded(row.get("image")):
                (row.mapped if "image" in row.mapped else row.cells)["image"] = self.finder.of(row)
            yield row

    def _medium(self, row: Row, name: str | None, held: Mapping[str, Any]) -> ImageFile | None:
        cell = row.get("image")
        if isinstance(
            found := cell if is_embedded(cell) else held.get(identifier(cell)), ImageFile
        ):
            return found
        found = self.finder.named(name, base_name(name) == image_name(row)) if name else None
        if self.setup.needs_media and not (found and found.path.is_file()):
            if identifier(cell).isdecimal() and row.has("index"):
                raise row.error(f"its image is in row {cell}, which is absent. Keep that row too.")
            if found is None and not self.images_optional:
                raise row.lacks("image")
        return found


def is_unclustered(item: Item) -> bool:
    """Whether nothing is known of the questions that share its image."""
    return item.cluster == UNCLUSTERED + item.id.split("/")[-1]


@lru_cache(maxsize=1024)
def _folded(value: str) -> str:
    return unicodedata.normalize("NFKC", value).casefold()


def _chosen(tasks: Sequence[str], named: str | None) -> list[str]:
    if named is None:
        return [*tasks]
    names = [name for name in re.split(r"[,\s]+", named) if name] or [""]
    if strange := [name for name in names if column(name) not in map(column, tasks)]:
        raise unknown("task", strange[0], tasks)
    return [task for task in tasks if column(task) in map(column, names)]
