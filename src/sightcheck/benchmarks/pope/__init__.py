"""POPE (Li et al. 2023): is this object in the image?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.pope import builder, editions, relabelling
from sightcheck.benchmarks.pope.base import REPOSITORY, PopeSet, tables
from sightcheck.core.benchmark import Alternative, Answer, Dataset, Setup
from sightcheck.core.download import Download
from sightcheck.files import sources

_SHA256 = {
    "adversarial": "420b3407db1fa9f1187a805dca41cb7b97fd91504e6c2179706188c107fb8ef8",
    "popular": "72c1a8ad45d0c13514f5f22598261df41d3b533854d29682e924db50ed8aa753",
    "random": "ac25245170b975a5bdf9080b23fd431dfe6be458bc038259c1f4f09a6bef7994",
}


class Pope(PopeSet):
    """Yes/no questions about objects that are, or are not, in the image."""

    name, title, order = "pope", "POPE", 20
    suites = ("hallucination", "hallucination-all")
    tables = tables(title)
    commands = [builder.COMMAND]
    known_editions = editions.COCO
    landmarks = {1: "a snowboard", 7: "a truck", 13: "a person", 601: "a tv", 901: "a vase"}

    def files(self) -> Sequence[Download]:
        names = {f"coco_pope_{split}.json": sha256 for split, sha256 in _SHA256.items()}
        ours = [
            sources.github(*REPOSITORY, f"output/coco/{n}", f"pope/{n}", s)
            for n, s in names.items()
        ]
        theirs = sources.vlmevalkit_table("VLMEval/POPE.tsv", "c12f5acb142f2ef1f85a26ba2fbe41d5")
        return [theirs] if theirs.path.is_file() and not ours[0].path.is_file() else ours

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        located = list(super().locate(rows))
        random = _random(located)
        is_newer = self.everything[0].edition.startswith("9000")
        if is_newer and len(rows) > 1 and editions.is_older(random):
            cause = "the data's random split has 3,000 questions"
            joins.refuse(random, len(rows), cause, editions.hint(random, len(rows)))
        return located

    def mend(self, rows: Sequence[AnswerRow]) -> str:
        return editions.hint(_random(super().locate(rows)), len(rows))

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        yield from super().alternatives(dataset, answers)
        files = [download.path for download in relabelling.files()]
        if all(file.is_file() for file in files):
            sources.obtain(*relabelling.files())  # which checks them
            corrected = relabelling.Corrected(Pope(Setup(files[0].parent)).load().items)
            found = zip(dataset.items, corrected.find(dataset.items) or (), strict=False)
            items = [replace(old, truth=new.truth) for old, new in found if new]
            yield Alternative("RePOPE's relabelling", self, Dataset(items), answers)


def _random(located: Iterable[joins.Located]) -> list[AnswerRow]:
    return [given for item, given in located if item and item.slices.get("split") == "random"]
