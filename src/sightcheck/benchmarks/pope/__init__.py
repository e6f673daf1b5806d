"""POPE (Li et al. 2023): is this object in the image?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from sightcheck.benchmarks import yes_no
from sightcheck.benchmarks.answers import read_answers
from sightcheck.benchmarks.pope import questions
from sightcheck.benchmarks.pope.join import from_labels, join
from sightcheck.core.benchmark import Answer, AnswerSource, Benchmark, Dataset, Item, Mark, Marking
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.judging import Judge
from sightcheck.core.metric import SHARE, Metric, Sums, Values, ratio
from sightcheck.core.settings import setting
from sightcheck.reading import VERSION
from sightcheck.reading import published_yes_no as published

_RULES: dict[str, yes_no.Rule] = {
    "official": published.pope_official,
    "exact": published.pope_exact,
    "vlmevalkit": published.vlmevalkit,
}


@dataclass(frozen=True)
class PopeSettings:
    instruction: str = setting(
        "Answer the question using a single word or phrase.", "the line after each question"
    )


class Pope(Benchmark[PopeSettings]):
    """Yes/no questions about objects that are, or are not, in the image."""

    name, title, order = "pope", "POPE", 20
    suites = ("hallucination", "hallucination-all")
    tables = {
        "main": [Column("f1", "POPE F1", percent=True)],
        "pope": [
            Column(m, t, "split", questions.SPLITS, percent=True)
            for m, t in (
                ("accuracy", "Accuracy"),
                ("precision", "Precision"),
                ("recall", "Recall"),
                ("f1", "F1"),
            )
        ],
    }
    Settings = PopeSettings
    protocols = {"sightcheck": VERSION} | dict.fromkeys([*_RULES, "vcd"], 1)
    published = "official"
    max_new_tokens = 32

    def load(self) -> Dataset:
        return self._dataset

    @cached_property
    def _dataset(self) -> Dataset:
        return questions.load(self.setup, self.settings.instruction)

    def join(self, answers: AnswerSource) -> tuple[Dataset, dict[str, Answer]]:
        rows = read_answers(answers, self.setup.fields, self.name)
        if self.setup.data is None and rows[0].label is not None:
            return from_labels(rows, self.setup)
        return self._dataset, join(self._dataset, rows)

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        rules: dict[str, dict[str, yes_no.Rule]] = {
            label: {**_RULES, "vcd": partial(published.pope_vcd, label=label)}
            for label in ("yes", "no")
        }
        read = (yes_no.read(self.protocol, rules[i.truth], i, answer) for i, answer in answered)
        pairs = zip(read, answered, strict=True)
        return Marking([_mark(self.protocol, parsed, item.truth) for parsed, (item, _) in pairs])

    def metrics(self) -> Sequence[Metric]:
        return [
            Metric("f1", _over_splits(_f1), SHARE),
            Metric("accuracy", _over_splits(lambda s: ratio(s["right"], s["answers"])), SHARE),
            Metric("precision", _over_splits(lambda s: ratio(s["tp"], s["tp"] + s["fp"])), SHARE),
            Metric("recall", _over_splits(lambda s: ratio(s["tp"], s["tp"] + s["fn"])), SHARE),
            Metric(
                "yes_ratio",
                _over_splits(lambda s: ratio(s["said_yes"], s["answers"])),
                SHARE,
                "neither",
            ),
            Metric("f1_pooled", _f1, SHARE, sliced=False),
        ]

    def adopt(self, dataset: Dataset) -> Dataset | None:
        return dataset

    def files(self) -> Sequence[Download]:
        return questions.default_files()


@cache
def _mark(protocol: str, parsed: str | None, label: str) -> Mark:
    correct = parsed == label
    # Unparsed is the wrong answer, except that VLMEvalKit's F1 takes it for a no.
    taken_for_no = parsed is None and protocol == "vlmevalkit"
    counts = {
        "answers": 1,
        "right": int(correct),
        "said_yes": int(parsed == "yes"),
        "tp": int(correct and label == "yes"),
        "fp": int(not correct and label == "no" and not taken_for_no),
        "fn": int(not correct and label == "yes"),
    }
    return Mark("ok" if parsed else "unparsed", parsed, correct, counts)


def _f1(sums: Sums) -> Values:
    return ratio(2 * sums["tp"], 2 * sums["tp"] + sums["fp"] + sums["fn"])


def _over_splits(formula: Callable[[Sums], Values]) -> Callable[[Sums], Values]:
    def mean(sums: Sums) -> Values:
        splits = list(sums.by("split").values()) or [sums]
        return np.asarray(np.mean([formula(split) for split in splits], axis=0))

    return mean
