"""MMBench (Liu et al. 2023): multiple choice, right only if right in every rotation."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.kit import all_right, confidence
from sightcheck.benchmarks.kit.choice import INSTRUCTION, Choice
from sightcheck.benchmarks.kit.matching import MatchSettings
from sightcheck.benchmarks.kit.prompts import Template
from sightcheck.benchmarks.mmbench import table
from sightcheck.benchmarks.mmbench.table import ROTATION
from sightcheck.core.benchmark import Answer, Dataset, Item, Marking
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.errors import log, some
from sightcheck.core.judging import Judge
from sightcheck.core.metric import Metric, mean
from sightcheck.core.questions import gist
from sightcheck.core.result import Outcome
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.rows import Row
from sightcheck.files.tables import read_rows, table_files

_DEV_QUESTIONS, _DEV_ROWS = 1164, 4329  # of version 1.0, the smallest edition
_CHINESE = re.compile("[\u4e00-\u9fff]")
_INSTRUCTIONS = {"en": INSTRUCTION, "cn": "请直接回答选项字母。"}
_TABLES = {
    "en": ("DEV_EN", "b6caf1133a01c6bb705cf753bb527ed8"),
    "cn": ("DEV_CN", "08b8fc3324a5ed74155350f57be69fbd"),
    "en_v11": ("DEV_EN_V11", "30c05be8f2f347a50be25aa067248184"),
    "cn_v11": ("DEV_CN_V11", "593f9b5f6bea453d870a798b34ae4f37"),
    "test_en_v11": ("TEST_EN_V11", "8d1a704e791df6f5d9fb3ef782b65365"),
    "test_cn_v11": ("TEST_CN_V11", "156e6569f9547afb16603eca16e85373"),
}
_LMMS_EVAL = "{hint} {question} There are several options:\n{options}\n\n"  # in either language
_LMMS_EVAL_CHINESE = Template(_LMMS_EVAL + "请直接使用所提供的选项字母作为答案回答。", 256)


@dataclass(frozen=True)
class MmBenchSettings(MatchSettings):
    edition: Literal["en", "cn", "en_v11", "cn_v11", "test_en_v11", "test_cn_v11"] = setting(
        "en", f"the set to use without --data: {', '.join(_TABLES)}"
    )
    instruction: str | None = setting(None, "the line after the options")


class MmBench(Choice[MmBenchSettings]):
    """Multiple choice in English or Chinese, asked once for each rotation of the options."""

    name, title, order = "mmbench", "MMBench", 40
    suites = ("hallucination", "hallucination-all")
    tables = {"main": [Column("accuracy", "MMBench")]}
    Settings = MmBenchSettings
    presets = {
        "lmms-eval": Template(_LMMS_EVAL + INSTRUCTION, 1024),
        "vlmevalkit": Template(
            "Hint: {hint}\nQuestion: {question}\nOptions:\n{options}\n"
            "Please select the correct answer from the options above.",
            2048,
        ),
    }
    judging = "optional"
    unknown = "its index is unknown"

    def files(self) -> Sequence[Download]:
        name, md5 = _TABLES[edition := self.settings.edition]
        hub = sources.hugging_face(
            "lmms-lab-encoder/MMBench", "main", f"{edition}/dev-00000-of-00001.parquet"
        )
        others = [hub] * (edition in _INSTRUCTIONS)  # only version 1.0 is there
        return [sources.vlmevalkit_table(f"benchmarks/MMBench/MMBench_{name}.tsv", md5, *others)]

    def rows(self, path: Path) -> Iterable[Row]:
        """A Hugging Face folder has the test split beside dev, and only dev has labels."""
        files = table_files(path)
        chosen = [file for file in files if file.name.startswith("dev-")] or files
        if others := [file.name for file in files if file not in chosen]:
            log.warning("Only the dev split is read, and not %s.", some(others))
        return (row for file in chosen for row in read_rows(file, self.setup.fields))

    def item(self, row: Row) -> Item:
        return table.as_item(row)

    def has_labels(self, given: AnswerRow) -> bool:
        return given.row.has("A")

    def dataset(self, items: list[Item]) -> Dataset:
        first: dict[str, float] = {}
        for item in items:
            first[item.cluster] = min(first.get(item.cluster, ROTATION - 1), table.number(item))
        if len(first) == len(items) and all(table.number(item) < ROTATION for item in items):
            items = [turned for item in items for turned in table.rotations(item)]
        language = _language([item.question for item in items])
        line = self.settings.instruction
        items = [
            replace(
                item,
                prompt=self.prompt(item, _INSTRUCTIONS[language] if line is None else line),
                extra={
                    **item.extra,
                    "unrotated": table.number(item) == first[item.cluster],
                    "language": language,
                },
            )
            for item in items
        ]
        known = any(item.slices.get("l2_category") == "coarse_perception" for item in items)
        own = not known or len(first) < _DEV_QUESTIONS
        return Dataset(all_right.with_cluster_sizes(items), f"{language}{len(first)}", own_data=own)

    def template(self, item: Item) -> Template | None:
        if self.settings.preset == "lmms-eval" and item.extra.get("language") == "cn":
            return _LMMS_EVAL_CHINESE
        return super().template(item)

    def unanswered(self, items: Sequence[Item]) -> Sequence[Item]:
        """The published sets leave out one rotation of some questions, but never more."""
        groups: dict[str, list[Item]] = {}
        for item in items:
            groups.setdefault(item.cluster, []).append(item)
        # Where rows are known to be lost, any absent rotation may be one of them.
        excused = 0 if len(groups) == _DEV_QUESTIONS and len(items) < _DEV_ROWS else 1
        return [
            replace(group[0], id=f"{cluster}/absent-{n}", truth=None)
            for cluster, group in groups.items()
            for n in range(max(2, len(self.options(group[0])) - excused) - len(group))
        ]

    def fits(self, given: AnswerRow, item: Item) -> bool:
        options = [*map(gist, table.options_of(given.row).values())]
        return (
            table.letter(given.label) in (None, item.truth)
            and options in ([], [*map(gist, self.options(item).values())])
            and super().fits(given, item)
        )

    def mend(self, rows: Sequence[AnswerRow]) -> str:
        asked = [given.question for given in rows if given.question]
        groups = {int(given.id) % ROTATION for given in rows if given.id and given.id.isdecimal()}
        return (
            f"They look like answers to {_language(asked) + ' with ' if asked else ''}"
            f"{len(groups):,} questions (v1.0 dev has {_DEV_QUESTIONS:,}), and the data is "
            f"{self.load().edition}: name their edition with --data or --option edition=NAME."
        )

    def counts(self, item: Item, parsed: str | None) -> Mapping[str, float]:
        unrotated = {"unrotated": 1, "unrotated_right": int(parsed == item.truth)}
        return {
            **super().counts(item, parsed),
            **(unrotated if item.extra.get("unrotated") else {}),
        }

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        return {name: int(right) for name in ("right", "unrotated_right") if name in outcome.counts}

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        marking = super().mark(answered, judge)
        if answered and all(item.truth is None for item, _ in answered):
            reason = "the data has no labels: use --option edition=test_en_v11, which has them"
            return replace(marking, skipped=dict.fromkeys(("accuracy", "vanilla_accuracy"), reason))
        return marking

    def metrics(self) -> Sequence[Metric]:
        return [
            mean("accuracy", "all_right", "whole"),
            mean("vanilla_accuracy", "unrotated_right", "unrotated"),
            *confidence.metrics(auroc=False),
        ]

    def export(self, answered: Sequence[tuple[Item, Answer]], folder: Path) -> None:
        from sightcheck.files.sheets import write_sheet  # openpyxl is slow to import

        if rows := [table.as_row(item) | {"prediction": a.text} for item, a in answered]:
            write_sheet(folder / "submission.xlsx", [[*rows[0]], *([*r.values()] for r in rows)])


def _language(questions: Sequence[str]) -> str:
    return "cn" if 2 * sum(bool(_CHINESE.search(q)) for q in questions) > len(questions) else "en"
