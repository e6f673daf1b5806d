"""POPE (Li et al. 2023): is this object in the image?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sightcheck.benchmarks import yes_no
from sightcheck.benchmarks.answers import read_answers
from sightcheck.benchmarks.pope import questions
from sightcheck.benchmarks.pope.join import from_labels, join
from sightcheck.core.benchmark import Answer, AnswerSource, Benchmark, Dataset, Item, Mark, Marking
from sightcheck.core.download import Download
from sightcheck.core.judging import Judge
from sightcheck.core.metric import SHARE, Metric, Sums, Values, ratio
from sightcheck.core.settings import setting
from sightcheck.reading import published_yes_no as published


@dataclass(frozen=True)
class PopeSettings:
    instruction: str = setting(
        "Answer the question using a single word or phrase.", "the line after each question"
    )


class Pope(Benchmark[PopeSettings]):
    """Yes/no questions about objects that are, or are not, in the image."""

    name = "pope"
    Settings = PopeSettings
    protocols = dict.fromkeys(("sightcheck", "official", "exact", "vlmevalkit", "vcd"), 1)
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
        return Marking([self._mark(item, answer) for item, answer in answered])

    def _mark(self, item: Item, answer: Answer) -> Mark:
        rules: dict[str, yes_no.Rule] = {
            "official": published.pope_official,
            "exact": published.pope_exact,
            "vlmevalkit": published.vlmevalkit,
            "vcd": partial(published.pope_vcd, label=item.truth),
        }
        parsed = yes_no.read(self.protocol, rules, item, answer)
        correct = parsed == item.truth
        # Unparsed is the wrong answer, except that VLMEvalKit's F1 takes it for a no.
        wrong_is_yes = item.truth == "no" and (parsed is not None or self.protocol != "vlmevalkit")
        positive = item.truth == "yes"
        counts = {
            "answers": 1,
            "right": int(correct),
            "said_yes": int(parsed == "yes"),
            "tp": int(correct and positive),
            "fp": int(not correct and wrong_is_yes),
            "fn": int(not correct and positive),
        }
        return Mark("ok" if parsed else "unparsed", parsed, correct, counts)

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


def _f1(sums: Sums) -> Values:
    return ratio(2 * sums["tp"], 2 * sums["tp"] + sums["fp"] + sums["fn"])


def _over_splits(formula: Callable[[Sums], Values]) -> Callable[[Sums], Values]:
    def mean(sums: Sums) -> Values:
        splits = list(sums.by("split").values()) or [sums]
        return np.asarray(np.mean([formula(split) for split in splits], axis=0))

    return mean
