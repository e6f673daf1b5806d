"""Captions: which images are described, and which image a caption is of."""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.answers.gaps import count_gaps, is_stand_in, stand_ins
from sightcheck.benchmarks.kit.annotations import Annotations, read_coco
from sightcheck.benchmarks.kit.loading import Made
from sightcheck.benchmarks.kit.prompts import PromptSettings, Template
from sightcheck.benchmarks.kit.standard import Standard
from sightcheck.core.benchmark import AnswerSource, Dataset, Item
from sightcheck.core.errors import SightcheckError, log, some
from sightcheck.core.media import ImageFile
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.folder import ANSWERS, IDS, log_folder
from sightcheck.files.image_finder import image_name
from sightcheck.files.image_keys import ImageKeys
from sightcheck.files.rows import Row
from sightcheck.files.tables import read_rows
from sightcheck.files.text import read_lines, read_text

_PROMPT = "Please describe this image in detail."
_YES_NO_QUESTION = re.compile(r"\W*(?:<image>\s*)?(?:is|are|does|do) [^?]*\?", re.IGNORECASE)


@dataclass(frozen=True)
class CaptionSettings(PromptSettings):
    prompt: str = setting(_PROMPT, "what the model is asked")
    ids: Path | None = setting(None, "a list of images, or a caption file, to take the images from")
    sample: int = setting(500, "how many images to draw by seed, when no ids are given")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample < 1:
            raise SightcheckError(f"sample={self.sample} leaves no image. Give 1 or more.")


S = TypeVar("S", bound=CaptionSettings)


class Captions(Standard[S]):
    """An item is an image, and its id the image's key. Items are made as they are needed."""

    max_new_tokens = 512
    presets = {"lmms-eval": Template(_PROMPT, 2048)}
    needed_blanks = ()
    unknown = "its image is unknown"

    @cached_property
    def annotations(self) -> Annotations:
        return Annotations()

    def described(self, item: Item, objects: Sequence[str], captions: Sequence[str]) -> Item:
        """The item with its truth, given what the annotations say of its image."""
        return item

    def item(self, row: Row) -> Item:
        return Item("", "", "", self.settings.prompt, None)

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        names = [image_name(row) or row.need("image_id", "question_id", "id") for row in rows]
        keys = ImageKeys(names)
        for row, name in zip(rows, names, strict=True):
            key = keys.key(name)
            yield row, replace(self.item(row), id=key, cluster=key, medium=self._file(name))

    def has_labels(self, given: AnswerRow) -> bool:
        return False

    def load(self) -> Dataset:
        return self.select(self._dataset(self._listed or self._drawn()))

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        for part in joins.by_file(rows):
            log = Path(part[0].row.source)
            ours = log.name == ANSWERS and log.with_name(IDS).is_file()
            names = [_image_of(given) for given in part]
            keys = self.annotations.keys if self.annotations.objects else ImageKeys(names)
            for given, name in zip(part, names, strict=True):
                key = self._key(name, keys)
                if ours and given.id and not self.annotations.objects:
                    key = given.id
                known = key in self._listed if self._listed else self._is_annotated(key)
                yield self._item(key, name) if known else None, given

    def fits(self, given: AnswerRow, item: Item) -> bool:
        return item.prompt in (given.question or "") or not is_yes_no(given.question)

    def expected(self, pairs: Sequence[joins.Pair], source: AnswerSource) -> Dataset:
        """Those captioned, and those that an id list or the captions' own run adds."""
        names = (self.name, *self.answers_of)
        runs = (log_folder(source, name) for name in names if isinstance(source, Path))
        run = next((run for run in runs if run and (run / IDS).is_file()), None)
        more = self._listed or (read_text(run / IDS).splitlines() if run else [])
        keys = [*(item.id for item, _ in pairs), *more]
        dataset = self._dataset(key for key in keys if not is_stand_in(key))
        absent = sum(map(is_stand_in, more)) if more else count_gaps(given for _, given in pairs)
        return replace(dataset, items=[*dataset.items, *stand_ins(absent, dataset.items)])

    def blanks(self, item: Item) -> Mapping[str, str]:
        return {}

    def _dataset(self, keys: Iterable[str]) -> Dataset:
        keys = dict.fromkeys(keys)
        if strays := [key for key in keys if not self._is_annotated(key)]:
            raise SightcheckError(
                f"The data has no objects for the images {some(strays)}. "
                "Name their annotations with --data."
            )
        return Dataset([self._item(key, self._names.get(key, key)) for key in keys])

    def _is_annotated(self, key: str) -> bool:
        return key in self.annotations.objects or not self.annotations.objects

    @cached_property
    def _made(self) -> dict[str, Item]:
        """The items so far. Their truth can take reading five human captions each."""
        return {}

    @cached_property
    def _names(self) -> dict[str, str]:
        """The file names of the images that an id list or a folder has named."""
        return {}

    def _item(self, key: str, name: str) -> Item:
        if key not in self._made:
            known = self.annotations
            medium = self._file(known.names.get(key, name))
            item = Item(key, key, "", self.settings.prompt, None, medium)
            self._made[key] = self.described(
                item, known.objects.get(key, ()), known.captions.get(key, ())
            )
        return self._made[key]

    def _file(self, name: str) -> ImageFile | None:
        """A bare number is most often one of COCO's."""
        number = name.removesuffix(".0")
        if not (number.isdecimal() and len(number) <= 12):
            return self.finder.named(name)
        coco = self.finder.named(sources.coco_name(int(number)))
        if coco is None or coco.path.is_file():
            return coco
        own = self.finder.named(number)
        return own if own and own.path.is_file() else coco

    def _key(self, name: str, keys: ImageKeys) -> str:
        key = keys.key(name)
        return key if "." in name.removesuffix(".0") else self.annotations.aliases.get(key, key)

    def _keys_of(self, names: Sequence[str]) -> dict[str, None]:
        keys = self.annotations.keys if self.annotations.objects else ImageKeys(names)
        found = {self._key(name, keys): name for name in names}
        self._names.update(found)
        return dict.fromkeys(found)

    @cached_property
    def _listed(self) -> dict[str, None]:
        return self._keys_of(_read_ids(self.settings.ids)) if self.settings.ids else {}

    def _drawn(self) -> list[str]:
        keys = sorted(self.candidates(), key=lambda key: (len(key), key))
        if not keys:
            raise SightcheckError(
                f"{self.setup.images} holds no image that the data knows. Check --images."
            )
        sample = min(self.settings.sample, len(keys))
        drawn = set(random.Random(self.setup.seed).sample(keys, sample))
        if sample < len(keys):
            log.info("Drew %d of %d images; --option sample=N draws more.", sample, len(keys))
        return [key for key in keys if key in drawn]

    def candidates(self) -> Iterable[str]:
        """The keys of the images to draw from."""
        if self.annotations.objects and self.annotations.names:
            return self.annotations.objects
        # A pickle mixes train2014 with val2014, so the images at hand or val2014's list decide.
        if self.setup.images is None:
            return read_coco(sources.obtain(sources.coco_captions())[0]).names
        places = [place for found in self.finder.by_key.values() for _, place in found]
        known = [key for key in self._keys_of(places) if self._is_annotated(key)]
        chosen = [key for key in known if "_val2014_" in self._names[key]] or known
        if others := sorted(self._names[key] for key in self._names.keys() - set(chosen)):
            log.warning("Left out as unannotated, or not of val2014: %s.", some(others))
        return chosen


def is_yes_no(prompt: str | None) -> bool:
    return bool(_YES_NO_QUESTION.match(prompt or ""))


def _image_of(given: AnswerRow) -> str:
    if (name := given.image or given.id) is None:
        raise given.row.lacks("image_id")
    return name


def _read_ids(path: Path) -> list[str]:
    if path.suffix.lower() in ("", ".txt"):
        lines = (re.split("[,;\t]", line) for line in read_lines(path))
        if not (names := [name.strip() for line in lines for name in line if name.strip()]):
            raise SightcheckError(f"{path} lists no image. Write one id or file name a line.")
        return names
    return [image_name(row) or row.need("id", "question_id", "value") for row in read_rows(path)]
