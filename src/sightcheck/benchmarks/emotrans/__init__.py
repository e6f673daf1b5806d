"""EmoTrans (Hu et al. 2026): whether, how and why emotions change in video, and what comes next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.emotrans import (
    figures,
    forms,
    labels,
    meld,
    parts,
    prompts,
    questions,
    rationales,
    sent,
)
from sightcheck.benchmarks.emotrans.cells import TASKS
from sightcheck.benchmarks.kit import confidence, matching
from sightcheck.benchmarks.kit.loading import Made
from sightcheck.benchmarks.kit.prompts import Template
from sightcheck.benchmarks.kit.standard import Standard
from sightcheck.core.benchmark import (
    Alternative,
    Answer,
    Dataset,
    Item,
    Marking,
    Setup,
)
from sightcheck.core.column import Column
from sightcheck.core.detail import Detail
from sightcheck.core.form import Form
from sightcheck.core.judging import Judge
from sightcheck.core.metric import Metric
from sightcheck.core.protocol import DEFAULT_PROTOCOL, Judging, Protocol
from sightcheck.core.result import Outcome
from sightcheck.core.settings import setting
from sightcheck.files.rows import Row
from sightcheck.files.stored import Stored
from sightcheck.metrics.bertscore import BertScorer
from sightcheck.reading import VERSION
from sightcheck.reading.emotions import read_people


@dataclass(frozen=True)
class EmotionReader:
    exact: bool = False  # only the seven names count as labels
    sentence_bleu: bool = False


@dataclass(frozen=True)
class EmoTransSettings(matching.MatchSettings):
    tasks: str = setting(",".join(TASKS), "the tasks to ask and score")
    bertscore_model: str | None = setting(
        "FacebookAI/roberta-large", "BERTScore's encoder, or none"
    )
    bertscore_layer: int | None = setting(None, "its layer; known for the usual encoders")
    template_ecd: Path | None = setting(None, "a template for ECD alone")
    template_esi: Path | None = setting(None, "a template for ESI alone")
    template_etr: Path | None = setting(None, "a template for ETR alone")
    template_nep: Path | None = setting(None, "a template for NEP alone")
    template_erc: Path | None = setting(None, "a template for ERC alone")


class EmoTrans(Standard[EmoTransSettings]):
    """Emotions changing in video with sound: whether, from what to what, why, and what next."""

    name, title, order = "emotrans", "EmoTrans", 500
    suites = ("emotion",)
    tables = {
        "emotrans": [
            Column("ecd", "ECD"),
            Column("esi", "ESI"),
            Column("nep", "NEP"),
            Column("avg", "Avg"),
            Column("bertscore", "BERTScore"),
            Column("rouge_l", "ROUGE-L"),
            Column("bleu4", "BLEU-4"),
            Column("llm_score", "LLM score"),
        ]
    }
    glossary = {
        "ECD": "emotion change detection",
        "ESI": "emotion state identification",
        "ETR": "emotion transition reasoning",
        "NEP": "next emotion prediction",
        "ERC": "emotion recognition in one utterance",
    }
    Settings = EmoTransSettings
    protocols = {
        DEFAULT_PROTOCOL: Protocol(EmotionReader(), VERSION),
        "exact": Protocol(EmotionReader(exact=True), VERSION),
        "emobench": Protocol(EmotionReader(sentence_bleu=True), VERSION),
    }
    published = "emobench"
    max_new_tokens = 192
    judging: Judging = "optional"
    rated = ("llm_score",)
    tasks = TASKS
    data_options = ("tasks", "bertscore_model", "bertscore_layer")
    commands = [meld.COMMAND]
    unknown = "its id is not in the data"
    rules: Protocol[EmotionReader]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.judging = self.settings.judging(self.judging)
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
        return given.label is not None and all(map(given.row.has, ("task", "people", "video")))

    def fits(self, given: AnswerRow, item: Item) -> bool:
        """Where the data has no question, the wording is ours, and another tool's will differ."""
        return item.question in prompts.QUESTIONS.values() or super().fits(given, item)

    def wanted(self, item: Item) -> bool:
        return "task" not in item.extra or super().wanted(item)

    def template(self, item: Item) -> Template | None:
        return self._templates.get(item.extra.get("task", "")) or super().template(item)

    def prompted(self, item: Item) -> Item:
        """A template may leave out only what is the same for all the questions it serves."""
        if (template := self.template(item)) is None:
            return item
        task, people = item.extra["task"], item.extra["people"]
        is_ours = item.question == prompts.QUESTIONS[task]
        has_one_task = task in self._templates or len(self.chosen_tasks) == 1
        needed = ("question",) * (not (is_ours and has_one_task))
        needed += ("people",) * (is_ours and len(people) > 1)
        blanks = prompts.blanks(task, item.question, people)
        return replace(item, prompt=template.filled(blanks, needed))

    def form(self, item: Item) -> Form:
        own_question = "" if item.question in prompts.QUESTIONS.values() else item.question
        return forms.form(item, item.prompt if self.template(item) else own_question)

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        return ()  # the published protocol differs only in BLEU-4, and BERTScore is dear

    @classmethod
    def spell(cls, answer: Any, detail: Detail) -> Any:
        if detail.get("task") in ("ECD", "ESI") and isinstance(answer, Mapping):
            return {person: labels.in_words(label) for person, label in answer.items()}
        return answer

    @classmethod
    def full_detail(cls, outcome: Outcome) -> Mapping[str, Any]:
        return {**outcome.detail, **labels.derived(outcome)}

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        items = [item for item, _ in answered]
        readings = [parts.Reading(*pair, self._read(*pair)) for pair in answered]
        explained = [(r.item, r.people) for r in readings if r.item.extra["task"] == "ETR"]
        etr = Marking([])
        if explained:
            etr = rationales.mark(explained, self._scorer, judge, self.rules.reader.sentence_bleu)
        labelled = self._labelled([r for r in readings if r.item.extra["task"] != "ETR"], judge)
        etr_marks, label_marks = iter(etr.marks), iter(labelled.marks)
        tasks = [item.extra["task"] for item in items]
        marks = [next(etr_marks if task == "ETR" else label_marks) for task in tasks]
        notes = [*sent.notes(answer for _, answer in answered), *etr.notes, *labelled.notes]
        confusion = labels.confusion(zip(items, marks, strict=True))
        return Marking(
            marks,
            skipped={**figures.skipped(marks, {*tasks}, self.chosen_tasks), **etr.skipped},
            notes=[*notes, *_uncut(items)],
            tables={"confusion": confusion, **labelled.tables},
            omitted=[*labelled.omitted, *figures.omitted(tasks)],
        )

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        return figures.at_best(outcome.counts) if right else {}

    def unparsed(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> list[bool]:
        def is_unparsed(item: Item, answer: Answer) -> bool:
            reading = parts.Reading(item, answer, self._read(item, answer))
            if item.extra["task"] == "ETR":  # its marks take BERTScore, and no judge reads for it
                return len(reading.people) < len(item.truth)
            return self._labelled([reading], judge).marks[0].status == "unparsed"

        return [is_unparsed(*pair) for pair in answered]

    def metrics(self) -> Sequence[Metric]:
        by_task = figures.by_task(self.rules.reader.sentence_bleu)
        auroc, ece, brier = confidence.metrics(auroc=True)
        return [
            Metric("avg", figures.average),
            *(metric for metrics in by_task.values() for metric in metrics),
            *(auroc, ece, replace(brier, bounds=(0, 2))),  # as most parts have seven labels
        ]

    def variant(self) -> Mapping[str, str]:
        all_its_own = {*TASKS} - {*self.chosen_tasks} <= {"ERC"}
        chosen = {} if all_its_own else dict(super().variant())
        if self.settings.match:
            chosen["match"] = "judge"
        if self._scorer and self._scorer.layer:
            chosen["bertscore"] = f"{self._scorer.model}@{self._scorer.layer}"
        return chosen

    def unavailable(self, items: Sequence[Item]) -> Mapping[str, str]:
        if not any(item.extra["task"] == "ETR" for item in items):
            return {}
        return rationales.unavailable(self._scorer, self.rules.reader.sentence_bleu)

    def rubric(self) -> str:
        return prompts.RUBRIC + (matching.MATCHING if self.settings.match else "")

    def judge_calls(self, items: Sequence[Item]) -> int:
        judged = (item for item in items if self.settings.match or item.extra["task"] == "ETR")
        return sum(len(forms.truths(item)) for item in judged)

    @cached_property
    def _templates(self) -> dict[str, Template]:
        paths = {task: getattr(self.settings, f"template_{task.lower()}") for task in TASKS}
        return {task: Template.read(path) for task, path in paths.items() if path}

    def _read(self, item: Item, answer: Answer) -> dict[str, Any]:
        task, people, cut_off = item.extra["task"], item.extra["people"], answer.finish == "cut_off"
        return read_people(task, answer.text, people, self.rules.reader.exact, cut_off=cut_off)

    def _labelled(self, readings: Sequence[parts.Reading], judge: Judge | None) -> Marking:
        if judge and self.settings.match:
            parts.match(readings, judge)
        majority = labels.majority_answers(reading.item for reading in readings)
        marks = [
            parts.with_verdicts(
                labels.mark(r.item, r.people, majority[r.item.extra["task"]]), r.verdicts
            )
            for r in readings
        ]
        return parts.with_confidence(readings, marks)


def _uncut(items: Sequence[Item]) -> list[str]:
    count = sum(item.extra["task"] == "NEP" and "until" not in item.extra for item in items)
    note = f"{count:,} NEP questions have no `until`, so their clips must end before the change."
    return [note] if count else []
