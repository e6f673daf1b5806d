"""POPE on A-OKVQA's and GQA's images, whose objects a segmentation model (SEEM) found."""

from collections.abc import Sequence
from pathlib import Path

from sightcheck.benchmarks.pope.base import REPOSITORY, PopeSet, tables
from sightcheck.core.download import Download
from sightcheck.files import sources


class PopeAokvqa(PopeSet):
    """POPE's questions on A-OKVQA's images, which are COCO's."""

    name, title, order = "pope_aokvqa", "POPE A-OKVQA", 22
    tables = tables(title)
    known_editions = {"seem": ("95cc57f5", "da789231", "2d69d6d8")}
    landmarks = {1: "a building", 7: "a floor", 19: "a cake", 25: "a laptop", 601: "a kite"}

    def files(self) -> Sequence[Download]:
        return _files(
            "aokvqa",
            adversarial="2ddd3bdfa0df7a77a2cb1765ed06ac5ed190b5a093aa405b96986e862e8cdac1",
            popular="2ae5bedee3450cda52f9b033942c7b04a3917a86a110e859a66c1e41934c6ffd",
            random="f06eecde6d6ef4a00b95a7bbb510490708a09a6a67d952b59b8bdd33ac2c7200",
        )


class PopeGqa(PopeSet):
    """POPE's questions on GQA's images."""

    name, title, order = "pope_gqa", "POPE GQA", 23
    tables = tables(title)
    known_editions = {"seem": ("4a1355ed", "963d38a6", "5065e865")}
    landmarks = {1: "a bird", 7: "a baseball bat", 13: "a toilet", 601: "a sky", 901: "a horse"}

    def files(self) -> Sequence[Download]:
        return _files(
            "gqa",
            adversarial="74e01b41d8308e2392e3b8d961167496ff3901c01100265d931a7a392f138a7a",
            popular="dd03f06a458dd216e83233160fbf6628af9c63c84b11e99599f4fc0304b3361d",
            random="6ce488eade3770185034939fabfe742fa32ed369011c8d9c3ac77bc0c85abd94",
        )

    def image_folder(self) -> Path:
        return sources.data_folder() / "gqa" / "images"

    def by_hand(self) -> str:
        return (
            "Unpack https://downloads.cs.stanford.edu/nlp/data/gqa/images.zip, the whole of GQA, "
            f"so that its .jpg files are in {self.image_folder()}, or name yours with --images."
        )


def _files(images: str, **hashes: str) -> list[Download]:
    names = {f"{images}_pope_seem_{split}.json": sha256 for split, sha256 in hashes.items()}
    return [
        sources.github(*REPOSITORY, f"output/seem/{images}/{name}", f"pope_{images}/{name}", sha256)
        for name, sha256 in names.items()
    ]
