"""The object that a question asks about, greyed out; and as many pixels greyed elsewhere."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sightcheck.controls.outlines import Mask, Outlines
from sightcheck.core.benchmark import Benchmark, Item
from sightcheck.core.errors import SightcheckError, some
from sightcheck.core.hashing import digest
from sightcheck.core.media import ImageFile

Shown = dict[str, ImageFile]  # by item

_MARGIN = 0.01  # of the longer side: outlines are drawn roughly, and would leave a rim


def masks(
    benchmark: Benchmark[Any], items: Sequence[Item], annotations: Path | None, boxes: bool
) -> tuple[Shown, Shown, list[str]]:
    """Both ways for each question about an object that is there, and notes on those left out."""
    asking: dict[tuple[Path, str], list[str]] = {}
    for item in items:
        name = benchmark.object_asked(item)
        if name and item.truth == "yes" and isinstance(item.medium, ImageFile):
            asking.setdefault((item.medium.path, name), []).append(item.id)
    read = cache(Outlines)
    inside: Shown = {}
    outside: Shown = {}
    left_out: dict[str, list[str]] = {}
    for (image, name), ids in asking.items():
        mask = read(annotations or _beside(image)).mask(image, name, boxes)
        if mask is None:
            left_out.setdefault("the annotations do not outline their object", []).extend(ids)
        elif (mask := _widened(mask)).mean() > 0.5:
            left_out.setdefault("their object covers over half the image", []).extend(ids)
        else:
            twin = _elsewhere(mask, digest(benchmark.setup.seed, image.name, name))
            inside |= dict.fromkeys(ids, ImageFile(image, _png(mask)))
            outside |= dict.fromkeys(ids, ImageFile(image, _png(twin)))
    notes = [
        f"{len(ids):,} questions are not masked, as {why}: {some(ids)}."
        for why, ids in left_out.items()
    ]
    return inside, outside, notes


def _beside(image: Path) -> Path:
    """Where COCO's own layout has the annotations of an image."""
    folder = image.absolute().parent
    path = folder.parent / "annotations" / f"instances_{folder.name}.json"
    if not path.is_file():
        raise SightcheckError(
            f"Masking needs the objects' outlines, and there is no {path}. Name COCO's instances "
            "file with --annotations."
        )
    return path


def _widened(mask: Mask) -> Mask:
    wide = mask.copy()
    for lines in (wide, wide.T):
        for _ in range(round(_MARGIN * max(mask.shape))):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return wide


def _elsewhere(mask: Mask, seed: str) -> Mask:
    """As many pixels, all off the object: those nearest to a random one."""
    rows, columns = np.nonzero(~mask)
    centre = int(seed, 16) % len(rows)
    distances = (rows - rows[centre]) ** 2 + (columns - columns[centre]) ** 2
    count, untied = int(mask.sum()), distances * len(rows) + np.arange(len(rows))
    nearest = np.argpartition(untied, count - 1)[:count]
    twin = np.zeros_like(mask)
    twin[rows[nearest], columns[nearest]] = True
    return twin


def _png(mask: Mask) -> bytes:
    file = io.BytesIO()
    Image.fromarray(mask).save(file, "PNG")
    return file.getvalue()
