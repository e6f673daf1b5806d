"""AMBER (Wang et al. 2023): descriptions and yes/no questions, scored with no judge."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.amber import descriptions
from sightcheck.benchmarks.amber.release import Release, downloads
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.answers.reply_field import LABELS
from sightcheck.benchmarks.kit import evening, yes_no
from sightcheck.benchmarks.kit.annotations import listed_objects
from sightcheck.benchmarks.kit.captions import is_yes_no
from sightcheck.benchmarks.kit.loading import ID
from sightcheck.benchmarks.kit.matching import MatchSettings
from sightcheck.benchmarks.kit.prompts import Template
from sightcheck.benchmarks.kit.yes_no import YesNo, script, yes_or_no
from sightcheck.core.benchmark import Answer, AnswerSource, Dataset, Item, Mark, Marking
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.core.form import Form
from sightcheck.core.judging import Judge
from sightcheck.core.metric import SHARE, Metric, Sums, Values, mean, mean_over, ratio
from sightcheck.core.protocol import DEFAULT_PROTOCOL
from sightcheck.core.questions import bare
from sightcheck.core.result import Difference, Outcome
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.image_finder import ImageFinder
from sightcheck.files.rows import Row, identifier
from sightcheck.reading import published_yes_no as published

_TYPES = ("existence", "attribute", "relation")
_SLICES: Mapping[str, Mapping[str, str]] = {
    "generative": {},
    "discriminative-hallucination": {"type": "existence"},
    **{
        f"discriminative-attribute-{kind}": {"type": "attribute", "attribute": kind}
        for kind in ("state", "number", "action")
    },
    "discriminative-relation": {"type": "relation"},
    "relation": {"type": "relation"},
}
_KIND = ("type", "task_type", "category")
_SIZES = {"generative": 1004, "discriminative": 14216}
_TITLES = {"chair": "CHAIR", "cover": "Cover", "hal": "Hal", "cog": "Cog", "accuracy": "Acc."}
_TITLES |= {"precision": "P", "recall": "R", "f1": "F1", "amber_score": "AMBER Score"}
_PROMPT = "Describe this image."


@dataclass(frozen=True)
class AmberSettings(MatchSettings):
    half: Literal["generative", "discriminative"] | None = setting(
        None, "only the descriptions (generative) or only the questions (discriminative)"
    )
    prompt: str | None = setting(None, "what asks for a description, in place of the query")
    instruction: str | None = setting(None, "a line after each yes/no question")
    vectors: Literal["3.8", "3.5"] = setting("3.8", "the version of spaCy's vectors: 3.8 or 3.5")


class Amber(YesNo[AmberSettings]):
    """Descriptions, and yes/no questions about objects, attributes and relations."""

    name, title, order = "amber", "AMBER", 32
    suites = ("hallucination-all",)
    tables = {
        "main": [Column(name, f"AMBER {_TITLES[name]}") for name in ("chair", "cover", "f1")],
        "amber": [Column(name, title) for name, title in _TITLES.items()],
        "amber-types": [Column(n, _TITLES[n], "type", _TYPES) for n in ("accuracy", "f1")],
    }
    glossary = {
        "Cover": "true objects named",
        "Hal": "descriptions with a hallucination",
        "Cog": "tempting absent objects named",
    }
    Settings = AmberSettings
    protocols = yes_no.OURS | {
        "official": script(published.amber_official),
        "avisc": script(published.amber_avisc),
        "halva": script(published.amber_halva),
        "vlmevalkit": script(published.vlmevalkit),
    }
    published = "official"
    presets = {
        "lmms-eval": Template("Describe this image", 2048),
        "vlmevalkit": Template("{question}\nPlease answer yes or no.", 2048),
    }

    def files(self) -> Sequence[Download]:
        return [*downloads().values()]

    def by_hand(self) -> str:
        return (
            "Unpack https://drive.google.com/file/d/1MaCHgtupcZUjf007anNl4_MV0o4DjXvl so that "
            f"AMBER_1.jpg and the rest lie in {sources.data_folder() / 'amber' / 'images'}"
        )

    def rows(self, path: Path) -> Iterable[Row]:
        read = super().rows
        return (row for file in self._release.queries() for row in read(file))

    def default_data(self) -> Sequence[Path]:
        return self._release.queries()

    @cached_property
    def finder(self) -> ImageFinder:
        setup = replace(self.setup, data=self.setup.data or self.files()[1].path)
        return ImageFinder(replace(setup, images=setup.images or self._release.images()))

    def item(self, row: Row) -> Item:
        number = identifier(row.need(*ID))
        known = row if row.has(*_KIND) and row.has("truth", *LABELS) else None
        known = known or self._release.annotation(row, number)
        if (slices := _SLICES.get(kind := known.need(*_KIND).lower())) is None:
            raise known.error(str(unknown("type", kind, _SLICES)))
        asked = (row.need if self.setup.needs_media else row.text)("query", "question", "text")
        if slices:
            question, label = bare(asked or ""), yes_or_no(known, known.get("truth", *LABELS))
            prompt = f"{question}\n{self.settings.instruction or ''}".strip()
            return Item(number, "", question, prompt, label, slices=slices)
        if not known.has("hallu"):
            raise known.lacks("hallu")
        objects, targets = listed_objects(known, "truth", *LABELS), listed_objects(known, "hallu")
        extra = {"targets": targets, **self._release.vocabulary(known, [*objects, *targets])}
        prompt = self.settings.prompt or asked or _PROMPT
        return Item(number, "", "", prompt, objects, extra=extra, max_new_tokens=512)

    def dataset(self, items: list[Item]) -> Dataset:
        halves = [_half(item) for item in items]
        return Dataset(
            items, own_data=any(halves.count(h) not in (0, n) for h, n in _SIZES.items())
        )

    def wanted(self, item: Item) -> bool:
        return self.settings.half in (None, _half(item))

    def select(self, dataset: Dataset) -> Dataset:
        if not any(map(self.wanted, dataset.items)):
            raise SightcheckError(f"The data has no {self.settings.half} half. Leave out `half`.")
        return super().select(dataset)

    def template(self, item: Item) -> Template | None:
        """lmms-eval has the descriptions alone. Any other template is for the questions."""
        describes = self.settings.preset == "lmms-eval"
        return super().template(item) if describes != bool(item.slices) else None

    def has_labels(self, given: AnswerRow) -> bool:
        labelled = given.row.has("hallu", "truth") or (given.label and is_yes_no(given.question))
        return bool(labelled) and (given.row.text(*_KIND) or "").lower() in _SLICES

    def image_key(self, given: AnswerRow) -> str | None:
        key = super().image_key(given)
        return f"amber_{key}" if key and f"amber_{key}" in self.index.by_image else key

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        return super().locate([replace(given, id=self._number(given)) for given in rows])

    def in_order(self, rows: Sequence[AnswerRow]) -> Sequence[Item]:
        items = self.load().items
        halves = ([item for item in items if _half(item) == half] for half in _SIZES)
        return next((half for half in halves if len(half) == len(rows)), items)

    def fits(self, given: AnswerRow, item: Item) -> bool:
        if item.slices:
            return super().fits(given, item)
        listed = listed_objects(given.row, "truth", "target")
        same_image = item.image is None or super().fits(replace(given, label=None), item)
        return same_image and listed in ([], item.truth) and not is_yes_no(given.question)

    def expected(self, pairs: Sequence[joins.Pair], source: AnswerSource) -> Dataset:
        """Either half is whole without the other."""
        dataset, begun = self.load(), {self.settings.half, *(_half(item) for item, _ in pairs)}
        return replace(dataset, items=[item for item in dataset.items if _half(item) in begun])

    def form(self, item: Item) -> Form | None:
        return super().form(item) if item.slices else None

    def object_asked(self, item: Item) -> str | None:
        return super().object_asked(item) if item.slices.get("type") == "existence" else None

    def judge_calls(self, items: Sequence[Item]) -> int:
        return super().judge_calls([item for item in items if item.slices])

    def counts(self, item: Item, parsed: str | None) -> Mapping[str, float]:
        return {**super().counts(item, parsed), "said_no": int(parsed == "no")}

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        asked = super().mark([pair for pair in answered if pair[0].slices], judge)
        verdicts = iter(asked.marks)
        marks: list[Mark] = [
            next(verdicts) if item.slices else descriptions.mark(item, answer, self._vectors)
            for item, answer in answered
        ]
        described = [metric.name for metric in descriptions.METRICS]
        if not asked.marks:
            absent = [m.name for m in self.metrics()[1:] if m.name not in described]
        else:
            absent = described if len(asked.marks) == len(marks) else []
        skipped = {"amber_score": "it needs both halves"} if absent else {}
        notes = [*asked.notes]
        if self.protocol == self.published and any(m.status == "unparsed" for m in asked.marks):
            notes.append(
                "AMBER's script takes only the exact words Yes and No, so papers convert answers "
                "first, as --protocol avisc and --protocol halva do."
            )
        return Marking(marks, skipped, notes, asked.tables, [*asked.omitted, *absent])

    def metrics(self) -> Sequence[Metric]:
        """No is the positive class."""
        chair, accuracy = descriptions.METRICS[0].formula, mean("accuracy", "right", "answers")
        return [
            Metric("amber_score", lambda s: (100 - chair(s) + _f1(s)) / 2, sliced=False),
            *descriptions.METRICS,
            accuracy,
            Metric("precision", _precision, size=lambda s: s["said_no"]),
            Metric("recall", lambda s: 100 * ratio(s["right"] - s["tp"], _labelled_no(s))),
            Metric("f1", _f1),
            Metric("avg_accuracy", mean_over("type", accuracy.formula), sliced=False),
            mean("yes_ratio", "said_yes", "answers", SHARE, "neither"),
            *yes_no.bias_metrics(sliced=False),
        ]

    def variant(self) -> Mapping[str, str]:
        return {"vectors": self._vectors} if self._vectors else {}

    def explain(self, differences: Mapping[str, Difference]) -> str:
        if "f1" not in differences:
            return ""
        return super().explain({"f1": differences["f1"], **differences})

    def amount_said(self, outcome: Outcome) -> float:
        return super().amount_said(outcome) if outcome.slices else evening.amount_said(outcome)

    def evened_counts(self, outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
        even = super().evened_counts if outcomes[0].slices else evening.evened_counts
        return even(outcomes)

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        return super().counts_if(outcome, right) if outcome.slices else evening.counts_if(right)

    @cached_property
    def _release(self) -> Release:
        return Release(self.setup.data)

    @property
    def _vectors(self) -> str | None:
        return None if self.protocol == DEFAULT_PROTOCOL else self.settings.vectors

    def _number(self, given: AnswerRow) -> str | None:
        """A row's id. A description can do without: it is its image's only one."""
        if given.row.has("question_id", "id", "custom_id", "qid"):
            return given.id
        if not given.image and type(position := given.row.get("doc_id")) is int:
            return str(position + 1) if given.row.has("amber_chair") else None
        on_image = self.index.asked(given, self.image_key(given))
        alike = [item for item in on_image if bool(item.slices) == is_yes_no(given.question)]
        return alike[0].id if len(alike) == 1 else given.id


def _half(item: Item) -> str:
    return "discriminative" if item.slices else "generative"


def _labelled_no(sums: Sums) -> Values:
    return sums["answers"] - sums["tp"] - sums["fn"]


def _precision(sums: Sums) -> Values:
    return 100 * ratio(sums["right"] - sums["tp"], sums["said_no"])


def _f1(sums: Sums) -> Values:
    return 200 * ratio(sums["right"] - sums["tp"], sums["said_no"] + _labelled_no(sums))
