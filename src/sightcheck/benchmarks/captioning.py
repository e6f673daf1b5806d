"""What CHAIR and rating share: which images are captioned, and which image a caption is of."""

import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.core.benchmark import AnswerSource, Item, Setup
from sightcheck.core.errors import SightcheckError
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.annotations import Annotations, read_coco
from sightcheck.files.folder import IDS, log_folder
from sightcheck.files.image_finder import ImageFinder, image_name
from sightcheck.files.rows import image_key
from sightcheck.files.tables import read_rows
from sightcheck.files.text import read_lines, read_text

MAX_NEW_TOKENS = 512


@dataclass(frozen=True)
class CaptionSettings:
    prompt: str = setting("Please describe this image in detail.", "what the model is asked")
    ids: Path | None = setting(None, "a list of images, or a caption file, to take the images from")
    sample: int = setting(500, "how many images to draw by seed, when no ids are given")

    def __post_init__(self) -> None:
        if self.sample < 1:
            raise SightcheckError(f"sample={self.sample} leaves no image. Give 1 or more.")


class CaptionImages:
    """The images that can be captioned, by key."""

    def __init__(self, setup: Setup, settings: CaptionSettings, annotations: Annotations) -> None:
        self._setup, self._settings, self._annotations = setup, settings, annotations
        self._finder = ImageFinder(setup)
        self._names = dict(annotations.names)

    def chosen(self) -> list[str]:
        if self._settings.ids is not None:
            return list(dict.fromkeys(map(self._key, _read_ids(self._settings.ids))))
        keys = sorted(self._candidates(), key=lambda key: (len(key), key))
        if not keys:
            raise SightcheckError(
                f"{self._setup.images} holds no image that the data knows. Check --images."
            )
        drawn = set(
            random.Random(self._setup.seed).sample(keys, min(self._settings.sample, len(keys)))
        )
        return [key for key in keys if key in drawn]

    def expected(self, answers: AnswerSource, benchmark: str) -> list[str]:
        """The images that captions should cover, where an id list or their own run says."""
        if self._settings.ids is not None:
            return self.chosen()
        run = log_folder(answers, benchmark) if isinstance(answers, Path) else None
        return read_text(run / IDS).splitlines() if run and (run / IDS).is_file() else []

    def key_of(self, given: AnswerRow) -> str:
        if (name := given.image or given.id) is None:
            raise given.row.lacks("image_id")
        return self._key(name)

    def item(self, key: str, truth: list[str] | None = None) -> Item:
        name = self._names.get(key) or (sources.coco_name(int(key)) if _is_coco(key) else key)
        return Item(key, key, "", self._settings.prompt, truth, self._finder.named(name))

    def _key(self, name: str) -> str:
        key = image_key(name)
        if "." not in name.removesuffix(".0"):
            return self._annotations.aliases.get(key, key)
        self._names.setdefault(key, name)
        return key

    def _candidates(self) -> Iterable[str]:
        annotated = self._annotations.objects
        if annotated and self._annotations.names:
            return annotated
        # chair.pkl mixes train2014 with val2014, so the images at hand or val2014's list decide.
        if self._setup.images is None:
            return read_coco(sources.obtain(sources.coco_captions())[0]).names
        found = {
            k: paths for k, paths in self._finder.by_key.items() if k in annotated or not annotated
        }
        return [key for key, paths in found.items() if "val2014" in paths[0].name] or found


def _is_coco(key: str) -> bool:
    return key.isdecimal() and len(key) <= 12


def _read_ids(path: Path) -> list[str]:
    if path.suffix.lower() in ("", ".txt"):
        return [
            name.strip()
            for line in read_lines(path)
            for name in re.split("[,;\t]", line)
            if name.strip()
        ]
    return [image_name(row) or row.need("id", "question_id", "value") for row in read_rows(path)]
