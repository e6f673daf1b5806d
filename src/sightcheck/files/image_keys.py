"""Which image a name stands for: "12", "12.jpg" and "val/12.jpg" may be one, or two."""

import re
from collections.abc import Iterable
from pathlib import Path

from sightcheck.core.errors import SightcheckError
from sightcheck.files.rows import base_name, image_key

_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?\d{12}(?:\.\w+)?", re.IGNORECASE)


def folders(name: str) -> list[str]:
    return [part for part in name.strip().replace("\\", "/").split("/")[:-1] if part.strip(".")]


def is_coco_name(name: str) -> bool:
    """Such a name means one image wherever it lies."""
    return bool(_COCO_NAME.fullmatch(base_name(name)))


def may_be_one(name: str, other: str) -> bool:
    """Whether two paths with one file name agree on its folders, as far as both give any."""
    short, long = sorted((folders(name), folders(other)), key=len)
    rest = iter(long)
    return all(part in rest for part in short) or (is_coco_name(name) and is_coco_name(other))


class ImageKeys:
    """Keys for the images that some data names: the bare name, or the path among namesakes."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names: dict[str, list[str]] = {}
        for name in dict.fromkeys(names):
            namesakes = self._names.setdefault(image_key(name), [])
            if not any(_same(name, other) for other in namesakes):
                namesakes.append(name)
        # Where all images lie in one folder, another tool may well call that folder otherwise.
        self._by_folder = len({(*folders(n),) for ns in self._names.values() for n in ns}) > 1

    def key(self, name: str) -> str:
        """The key of the image meant; one that no image has, if the data does not have it."""
        bare = image_key(name)
        namesakes = self._names.get(bare, [])
        if not namesakes or (len(namesakes) == 1 and not self._by_folder):
            return bare
        meant = [other for other in namesakes if _same(name, other)]
        meant = meant or [other for other in namesakes if may_be_one(name, other)]
        if len(meant) > 1:
            meant = [other for other in meant if base_name(other) == base_name(name)] or meant
        if len(meant) > 1:
            raise SightcheckError(
                f"The image {name} could be {meant[0]} or {meant[1]}. Name it with its folder."
            )
        return _path(meant[0] if meant else name) if not meant or namesakes[1:] else bare


def _same(name: str, other: str) -> bool:
    """Whether the names are beyond doubt one image's: they differ at most in having a suffix."""
    suffixes = {Path(base_name(n).removesuffix(".0")).suffix.lower() for n in (name, other)} - {""}
    return may_be_one(name, other) and (
        (folders(name) == folders(other) and len(suffixes) < 2) or is_coco_name(name)
    )


def _path(name: str) -> str:
    return "/".join([*folders(name), base_name(name)])
