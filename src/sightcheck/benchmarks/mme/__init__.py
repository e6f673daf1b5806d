"""MME (Fu et al. 2023): 14 tasks, two yes/no questions per image."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from sightcheck.benchmarks import all_right, yes_no
from sightcheck.benchmarks.mme import layouts, questions
from sightcheck.benchmarks.mme.tasks import COGNITION, PERCEPTION, TASKS
from sightcheck.core.benchmark import Answer, AnswerSource, Benchmark, Dataset, Item, Mark, Marking
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.errors import some
from sightcheck.core.judging import Judge
from sightcheck.core.metric import Metric, Sums, Values, mean, ratio
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.reading import VERSION
from sightcheck.reading import published_yes_no as published

_RULES: dict[str, yes_no.Rule] = {
    "official": published.mme_official,
    "vlmevalkit": published.vlmevalkit,
}
_SUMS = {"total": TASKS, "perception": PERCEPTION, "cognition": COGNITION}


@dataclass(frozen=True)
class MmeSettings:
    instruction: str | None = setting(None, 'a line that replaces "Please answer yes or no."')


class Mme(Benchmark[MmeSettings]):
    """Perception and cognition in 14 tasks, with two yes/no questions an image."""

    name, title, order = "mme", "MME", 30
    suites = ("hallucination", "hallucination-all")
    tables = {
        "main": [Column("total", "MME")],
        "mme": [
            Column("score", "Score", "task", (*TASKS,)),
            Column("perception", "Perception"),
            Column("cognition", "Cognition"),
            Column("total", "Total"),
        ],
    }
    Settings = MmeSettings
    protocols = {"sightcheck": VERSION} | dict.fromkeys([*_RULES], 1)
    published = "official"
    max_new_tokens = 32
    strata = "task"

    def load(self) -> Dataset:
        return self._dataset

    @cached_property
    def _dataset(self) -> Dataset:
        path = self.setup.data or sources.obtain(*self.files())[0]
        return questions.load(path, self.setup, self.settings.instruction)

    def join(self, answers: AnswerSource) -> tuple[Dataset, dict[str, Answer]]:
        rows = layouts.read_mme_answers(answers, self.setup.fields)
        if self.setup.data is None and rows[0].label is not None:
            return questions.from_labels(rows, self.setup)
        return self._dataset, questions.join(self._dataset, rows)

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        marks = []
        for item, answer in answered:
            parsed = yes_no.read(self.protocol, _RULES, item, answer)
            counts = all_right.item_counts(item, parsed == item.truth)
            marks.append(Mark("ok" if parsed else "unparsed", parsed, parsed == item.truth, counts))
        present = {item.slices["task"] for item, _ in answered}
        skipped = {
            name: f"needs {len(tasks)} tasks, and {len(absent)} are absent: {some(absent)}"
            for name, tasks in _SUMS.items()
            if (absent := [task for task in tasks if task not in present])
        }
        return Marking(marks, skipped)

    def metrics(self) -> Sequence[Metric]:
        return [
            *(_sum_of(name, tasks) for name, tasks in _SUMS.items()),
            Metric("score", _mean_task_score, (0, 200)),
            mean("accuracy", "right", "answers"),
        ]

    def cluster_counts(self, counts: Mapping[str, Values]) -> Mapping[str, Values]:
        return all_right.cluster_counts(counts)

    def files(self) -> Sequence[Download]:
        return (sources.vlmevalkit_table("MME.tsv"),)

    def adopt(self, dataset: Dataset) -> Dataset | None:
        return dataset

    def export(self, answered: Sequence[tuple[Item, Answer]], folder: Path) -> None:
        layouts.write_official(answered, folder / "official")


def _task_score(sums: Sums) -> Values:
    return 100 * (ratio(sums["right"], sums["answers"]) + ratio(sums["all_right"], sums["whole"]))


def _mean_task_score(sums: Sums) -> Values:
    tasks = list(sums.by("task").values()) or [sums]
    return np.asarray(np.mean([_task_score(task) for task in tasks], axis=0))


def _sum_of(name: str, tasks: Collection[str]) -> Metric:
    def total(sums: Sums) -> Values:
        present = sums.by("task")
        if any(task not in present for task in tasks):
            return sums["answers"] * np.nan
        return np.asarray(np.sum([_task_score(present[task]) for task in tasks], axis=0))

    return Metric(name, total, (0, 200 * len(tasks)), sliced=False)
