"""Where each object lies, from a file in COCO's instances format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from sightcheck.core import limits
from sightcheck.core.errors import SightcheckError
from sightcheck.files.image_keys import ImageKeys
from sightcheck.files.json_records import read_json

Mask = NDArray[np.bool_]  # rows by columns


class Outlines:
    def __init__(self, path: Path) -> None:
        self._path, coco = path, read_json(path)
        self._found: dict[tuple[str, str], list[dict[str, Any]]] = {}
        with self._whole():
            names = {i["id"]: str(i.get("file_name", i["id"])) for i in coco["images"]}
            self._keys = ImageKeys(names.values())
            keys = {number: self._keys.key(name) for number, name in names.items()}
            self._sizes = {keys[i["id"]]: (i["width"], i["height"]) for i in coco["images"]}
            classes = {c["id"]: str(c["name"]).lower() for c in coco["categories"]}
            for each in coco["annotations"]:
                where = keys[each["image_id"]], classes[each["category_id"]]
                self._found.setdefault(where, []).append(each)

    def mask(self, image: Path, name: str, boxes: bool) -> Mask | None:
        """Every instance of a class. One that has no segmentation is given by its box."""
        key = self._keys.key(str(image))
        if not (instances := self._found.get((key, name))):
            return None
        with self._whole():
            width, height = map(int, self._sizes[key])
            if width * height > limits.IMAGE_PIXELS:
                raise ValueError(f"{image.name} is said to be {width} by {height} pixels")
            mask = np.zeros((height, width), bool)
            for instance in instances:
                shape = None if boxes else instance.get("segmentation")
                if isinstance(shape, dict):
                    mask |= _from_runs(shape["counts"], width, height)
                else:
                    mask |= _from_polygons(shape or [_corners(*instance["bbox"])], width, height)
        return mask if mask.any() else None

    @contextmanager
    def _whole(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise SightcheckError(
                f"{self._path} is not COCO's instances ({type(error).__name__}: {error}). It needs "
                "categories, images with their sizes, and annotations with a segmentation or bbox."
            ) from error


def _corners(x: float, y: float, width: float, height: float) -> list[float]:
    return [x, y, x + width, y, x + width, y + height, x, y + height]


def _from_polygons(polygons: Sequence[Sequence[float]], width: int, height: int) -> Mask:
    canvas = Image.new("1", (width, height))
    for polygon in polygons:
        ImageDraw.Draw(canvas).polygon(list(polygon), fill=1)
    return np.asarray(canvas)


def _from_runs(counts: str | Sequence[int], width: int, height: int) -> Mask:
    """Lengths of background and object in turn, down each column."""
    runs = _unpacked(counts) if isinstance(counts, str) else counts
    if sum(runs) != width * height:
        raise ValueError(f"a mask has {sum(runs):,} pixels, and its image {width * height:,}")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T


def _unpacked(text: str) -> list[int]:
    """Signed numbers at five bits a character. From the fourth, each adds to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
