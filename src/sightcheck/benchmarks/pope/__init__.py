"""POPE (Li et al. 2023): is this object in the image?"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.answers.reply_field import LABELS
from sightcheck.benchmarks.kit import yes_no
from sightcheck.benchmarks.kit.loading import Made
from sightcheck.benchmarks.kit.matching import MatchSettings
from sightcheck.benchmarks.kit.prompts import Template
from sightcheck.benchmarks.kit.yes_no import YesNo, YesNoReader, script, yes_or_no
from sightcheck.benchmarks.pope import builder, editions, splits
from sightcheck.core.benchmark import Dataset, Item
from sightcheck.core.column import Column
from sightcheck.core.command import Command
from sightcheck.core.download import Download
from sightcheck.core.errors import log
from sightcheck.core.metric import SHARE, Metric, mean_over
from sightcheck.core.protocol import Protocol
from sightcheck.core.questions import bare, without_instruction
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.rows import Row
from sightcheck.files.tables import read_rows, table_files
from sightcheck.reading import published_yes_no as published

REPOSITORY = "RUCAIBox/POPE", "3df3ba1b110ecce25696989577fad583b67d4239"
BY_SPLIT = [
    Column(metric, metric.capitalize(), "split", splits.SPLITS, percent=True)
    for metric in ("accuracy", "precision", "recall", "f1")
]

_INSTRUCTION = "Answer the question using a single word or phrase."
_NO_SUBSET = range(1001, 2500)  # answers in a split: a run on the real thing that was cut short
_SHA256 = {
    "adversarial": "420b3407db1fa9f1187a805dca41cb7b97fd91504e6c2179706188c107fb8ef8",
    "popular": "72c1a8ad45d0c13514f5f22598261df41d3b533854d29682e924db50ed8aa753",
    "random": "ac25245170b975a5bdf9080b23fd431dfe6be458bc038259c1f4f09a6bef7994",
}


@dataclass(frozen=True)
class PopeSettings(MatchSettings):
    instruction: str | None = setting(_INSTRUCTION, "the line after each question, or none")


class Pope(YesNo[PopeSettings]):
    """Yes/no questions about objects that are, or are not, in the image."""

    name, title, order = "pope", "POPE", 20
    suites: ClassVar[tuple[str, ...]] = ("hallucination", "hallucination-all")
    tables = {"main": [Column("f1", "POPE F1", percent=True)], "pope": BY_SPLIT}
    commands: ClassVar[Sequence[Command]] = [builder.COMMAND]
    Settings = PopeSettings
    protocols = yes_no.OURS | {
        "official": script(published.pope_official),
        "exact": script(published.pope_exact),
        "vlmevalkit": script(published.vlmevalkit, unparsed="no"),
        "vcd": Protocol(
            YesNoReader(lambda answer, item: published.pope_vcd(answer.text, item.truth))
        ),
    }
    published = "official"
    presets = {
        "lmms-eval": Template(f"{{question}}\n{_INSTRUCTION}", 128),
        "vlmevalkit": Template("{question} Please answer yes or no.", 2048),
    }
    known_editions: ClassVar[Mapping[str, Sequence[str]]] = editions.COCO

    def files(self) -> Sequence[Download]:
        names = {f"coco_pope_{split}.json": sha256 for split, sha256 in _SHA256.items()}
        ours = [
            sources.github(*REPOSITORY, f"output/coco/{n}", f"pope/{n}", s)
            for n, s in names.items()
        ]
        theirs = sources.vlmevalkit_table("VLMEval/POPE.tsv", "c12f5acb142f2ef1f85a26ba2fbe41d5")
        return [theirs] if theirs.path.is_file() and not ours[0].path.is_file() else ours

    def rows(self, path: Path) -> Iterable[Row]:
        """LLaVA keeps a file without labels beside the three with them."""
        files = table_files(path)
        labelled = [f for f in files if next(read_rows(f, self.setup.fields)).has(*LABELS)]
        for file in files:
            if labelled and file not in labelled:
                log.warning("%s has no labels, so it is not used.", file)
            else:
                yield from read_rows(file, self.setup.fields)

    def item(self, row: Row) -> Item:
        label = yes_or_no(row, row.get(*LABELS))
        # A file of labels alone is enough to score answers that hold their questions.
        asked = (row.need if self.setup.needs_media else row.text)("question", "text") or ""
        question = bare(asked) if row.has("response") else without_instruction(asked)
        prompt = question and f"{question}\n{self.settings.instruction or ''}".strip()
        return Item("", "", question, prompt, label)

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        for row, split, number in splits.of_questions(rows):
            slices = {"split": split} if split else {}
            yield row, replace(self.item(row), id=splits.item_id(split, number), slices=slices)

    def dataset(self, items: list[Item]) -> Dataset:
        edition, known = editions.recognise(items, self.known_editions)
        return Dataset(items, edition, own_data=not known)

    def unanswered(self, items: Sequence[Item]) -> Sequence[Item]:
        sizes = Counter(item.slices.get("split") for item in items).values()
        if short := [size for size in sizes if size in _NO_SUBSET]:
            log.warning(
                "A split has %d answers, and POPE's have 3,000. --data finds the missing.", short[0]
            )
        return ()

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        if not any(map(joins.has_id, rows)):
            return super().locate(rows)
        located = list(splits.of_answers(rows, self.index, self._splits, self.fits))
        random = _random(located)
        if self.everything[0].edition == "9000" and len(rows) > 1 and editions.is_older(random):
            cause = "the data's random split has 3,000 questions"
            joins.refuse(random, len(rows), cause, editions.hint(random, len(rows)))
        return located

    def in_order(self, rows: Sequence[AnswerRow]) -> Sequence[Item]:
        split, items = splits.in_name(rows[0].row.source), self.index.items
        return [item for item in items if item.slices.get("split") == split] or items

    def mend(self, rows: Sequence[AnswerRow]) -> str:
        return editions.hint(_random(self.locate(rows)), len(rows))

    def metrics(self) -> Sequence[Metric]:
        over_splits = partial(mean_over, "split")
        return [
            *yes_no.usual_metrics(over_splits),
            Metric("f1_pooled", yes_no.f1, SHARE, sliced=False),
            *yes_no.bias_metrics(over_splits),
        ]

    @cached_property
    def _splits(self) -> list[splits.Split]:
        return list(dict.fromkeys(item.slices.get("split") for item in self.index.items))


def _random(located: Iterable[joins.Located]) -> list[AnswerRow]:
    return [given for item, given in located if item and item.slices.get("split") == "random"]
