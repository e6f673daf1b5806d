"""EmoTrans (Hu et al. 2026): whether, how and why emotions change in video, and what comes next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.emotrans import labels, meld, prompts, questions, rationales, sent
from sightcheck.benchmarks.emotrans.cells import TASKS
from sightcheck.benchmarks.kit.loading import Made
from sightcheck.benchmarks.kit.prompts import PromptSettings
from sightcheck.benchmarks.kit.standard import Standard
from sightcheck.core.benchmark import (
    Alternative,
    Answer,
    Dataset,
    Item,
    Mark,
    Marking,
    Setup,
)
from sightcheck.core.column import Column
from sightcheck.core.detail import Detail
from sightcheck.core.judging import Judge
from sightcheck.core.metric import SHARE, Metric, Sums, Values, mean, ratio
from sightcheck.core.protocol import DEFAULT_PROTOCOL, Protocol
from sightcheck.core.settings import setting
from sightcheck.files.rows import Row
from sightcheck.files.stored import Stored
from sightcheck.metrics.bertscore import BertScorer
from sightcheck.metrics.text import corpus_bleu
from sightcheck.reading import VERSION
from sightcheck.reading.emotions import read_people


@dataclass(frozen=True)
class EmotionReader:
    exact: bool = False  # only the seven names count as labels
    sentence_bleu: bool = False


@dataclass(frozen=True)
class EmoTransSettings(PromptSettings):
    tasks: str = setting(",".join(TASKS), "the tasks to ask and score")
    bertscore_model: str | None = setting(
        "FacebookAI/roberta-large", "BERTScore's encoder, or none"
    )
    bertscore_layer: int | None = setting(None, "its layer; known for the usual encoders")


class EmoTrans(Standard[EmoTransSettings]):
    """Emotions changing in video with sound: whether, from what to what, why, and what next."""

    name, title, order = "emotrans", "EmoTrans", 500
    suites = ("emotion",)
    tables = {
        "emotrans": [
            Column("ecd", "ECD", about="emotion change detection"),
            Column("esi", "ESI", about="emotion state identification"),
            Column("nep", "NEP", about="next emotion prediction"),
            Column("avg", "Avg"),
            Column("bertscore", "BERTScore"),
            Column("rouge_l", "ROUGE-L"),
            Column("bleu4", "BLEU-4"),
            Column("llm_score", "LLM score"),
        ]
    }
    Settings = EmoTransSettings
    protocols = {
        DEFAULT_PROTOCOL: Protocol(EmotionReader(), VERSION),
        "exact": Protocol(EmotionReader(exact=True), VERSION),
        "emobench": Protocol(EmotionReader(sentence_bleu=True), VERSION),
    }
    published = "emobench"
    max_new_tokens = 192
    judging = "optional"
    rated = ("llm_score",)
    tasks = TASKS
    data_options = ("tasks", "bertscore_model", "bertscore_layer")
    commands = [meld.COMMAND]
    unknown = "its id is not in the data"
    rules: Protocol[EmotionReader]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        encoder = self.settings.bertscore_model
        wanted = encoder and encoder.lower() != "none" and "ETR" in self.chosen_tasks
        self._scorer = BertScorer(str(encoder), self.settings.bertscore_layer) if wanted else None

    def rows(self, path: Path) -> Iterable[Row]:
        return questions.rows(path, self.setup.fields)

    def item(self, row: Row) -> Item:
        return questions.item(row, self.setup.images)

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        return questions.checked_items(rows, self.setup, self.chosen_tasks)

    def image(self, row: Row) -> str | None:
        return None

    def dataset(self, items: list[Item]) -> Dataset:
        return questions.dataset(
            items, "+".join(sorted({i.extra["dataset"] for i in items if self.wanted(i)}))
        )

    def restore(self, stored: Stored) -> Dataset:
        items = [
            replace(i, extra={"times": i.extra.get("true_times"), **i.extra})
            for i in stored.dataset.items
        ]
        return questions.dataset(items, stored.dataset.edition.removesuffix("subset").strip("-"))

    def has_labels(self, given: AnswerRow) -> bool:
        return False

    def fits(self, given: AnswerRow, item: Item) -> bool:
        """Where the data has no question, the wording is ours, and another tool's will differ."""
        return item.question in prompts.QUESTIONS.values() or super().fits(given, item)

    def wanted(self, item: Item) -> bool:
        return "task" not in item.extra or super().wanted(item)

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        return ()  # the published protocol differs only in BLEU-4, and BERTScore is dear

    @classmethod
    def spell(cls, answer: Any, detail: Detail) -> Any:
        if detail.get("task") in ("ECD", "ESI") and isinstance(answer, Mapping):
            return {person: labels.in_words(label) for person, label in answer.items()}
        return answer

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        items = [item for item, _ in answered]
        exact = self.rules.reader.exact
        read = [
            (item, read_people(item.extra["task"], answer.text, item.extra["people"], exact))
            for item, answer in answered
        ]
        explained = [pair for pair in read if pair[0].extra["task"] == "ETR"]
        etr = Marking([])
        if explained:
            etr = rationales.mark(explained, self._scorer, judge, self.rules.reader.sentence_bleu)
        etr_marks, majority = iter(etr.marks), labels.majority_answers(items)
        marks = [
            next(etr_marks)
            if (task := item.extra["task"]) == "ETR"
            else labels.mark(item, readings, majority[task])
            for item, readings in read
        ]
        return Marking(
            marks,
            skipped={**self._skipped(items, marks), **etr.skipped},
            notes=[*sent.notes(answer for _, answer in answered), *etr.notes, *_uncut(items)],
            tables={"confusion": labels.confusion(zip(items, marks, strict=True))},
        )

    def metrics(self) -> Sequence[Metric]:
        by_task = self._metrics_by_task()
        return [Metric("avg", _average), *(metric for task in by_task.values() for metric in task)]

    def variant(self) -> Mapping[str, str]:
        parts = dict(super().variant())
        if self._scorer and self._scorer.layer:
            parts["bertscore"] = f"{self._scorer.model}@{self._scorer.layer}"
        return parts

    def unavailable(self, items: Sequence[Item]) -> Mapping[str, str]:
        if not any(item.extra["task"] == "ETR" for item in items):
            return {}
        return rationales.unavailable(self._scorer, self.rules.reader.sentence_bleu)

    def rubric(self) -> str:
        return prompts.RUBRIC

    def judge_calls(self, items: Sequence[Item]) -> int:
        return sum(len(item.truth) for item in items if item.extra["task"] == "ETR")

    def _metrics_by_task(self) -> dict[str, list[Metric]]:
        sentence_bleu = mean("bleu4", "bleu4", "etr_people", SHARE)
        return {
            "ECD": [*_accuracies("ecd"), Metric("change_point_f1", _change_point_f1, SHARE)],
            "ESI": _accuracies("esi"),
            "NEP": _accuracies("nep"),
            "ETR": [
                mean("bertscore", "bertscore", "etr_people", SHARE),
                mean("rouge_l", "rouge_l", "etr_people", SHARE),
                sentence_bleu
                if self.rules.reader.sentence_bleu
                else Metric("bleu4", corpus_bleu, SHARE),
                mean("llm_score", "llm_score", "judged", (1.0, 5.0)),
            ],
        }

    def _skipped(self, items: Sequence[Item], marks: Sequence[Mark]) -> dict[str, str]:
        skipped = {}
        if not any(mark.counts.get("times_true") for mark in marks):
            skipped["change_point_f1"] = "the data has no change times"
        elif not any(mark.counts.get("times_predicted") for mark in marks):
            skipped["change_point_f1"] = "no answer gives a time"
        present = {item.extra["task"] for item in items}
        for task, metrics in self._metrics_by_task().items():
            if task not in present:
                chosen = task in self.chosen_tasks
                reason = f"no {task} question was answered" if chosen else f"--tasks omits {task}"
                skipped |= {metric.name: reason for metric in metrics}
        if not present >= {"ECD", "ESI", "NEP"}:
            skipped["avg"] = "needs ECD, ESI and NEP"
        return skipped


def _accuracies(task: str) -> list[Metric]:
    baseline = mean(f"{task}_baseline", f"{task}_majority_right", f"{task}_questions")
    return [
        mean(task, f"{task}_right", f"{task}_questions"),
        replace(baseline, better="neither", sliced=False),
        mean(f"{task}_per_person", f"{task}_people_right", f"{task}_people"),
    ]


def _average(sums: Sums) -> Values:
    ecd, esi, nep = (
        ratio(sums[f"{t}_right"], sums[f"{t}_questions"]) for t in ("ecd", "esi", "nep")
    )
    return 100 * (ecd + esi + nep) / 3


def _change_point_f1(sums: Sums) -> Values:
    return ratio(2 * sums["times_matched"], sums["times_true"] + sums["times_predicted"])


def _uncut(items: Sequence[Item]) -> list[str]:
    count = sum(item.extra["task"] == "NEP" and "until" not in item.extra for item in items)
    note = f"{count:,} NEP questions have no `until`, so their clips must end before the change."
    return [note] if count else []
