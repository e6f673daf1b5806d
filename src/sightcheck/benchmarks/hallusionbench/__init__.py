"""HallusionBench (Guan et al. 2024): one question on an image, on edits of it, and on none."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.answers.reply_field import LABELS
from sightcheck.benchmarks.hallusionbench import verdicts
from sightcheck.benchmarks.hallusionbench.verdicts import has_image
from sightcheck.benchmarks.kit import confidence, groups, matching, yes_no
from sightcheck.benchmarks.kit.matching import MatchSettings
from sightcheck.benchmarks.kit.prompts import Template
from sightcheck.benchmarks.kit.yes_no import YesNo, script, yes_or_no
from sightcheck.core.benchmark import (
    Alternative,
    Answer,
    AnswerSource,
    Dataset,
    Item,
    Marking,
    Setup,
)
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError
from sightcheck.core.judging import Judge
from sightcheck.core.metric import SHARE, Metric, Sums, Values, mean
from sightcheck.core.protocol import Judging, Protocol
from sightcheck.core.result import Outcome
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.rows import Row, column, identifier
from sightcheck.reading import published_yes_no as published
from sightcheck.reading.clean import visible

_PLACE = ("category", "subcategory", "visual_input", "set_id", "figure_id", "question_id")
_INDEX = re.compile(r"(V[DS])_([a-z]+)_([012])_(\d+)_(\d+)_(\d+)")  # the same, as one id
_WITHOUT_ORIGINAL = {("chart", "3"), ("chart", "4")}  # the VS sets whose first image is an edit
_JUDGED = Protocol[Any](None)
_TITLES = {"a_acc": "aAcc", "f_acc": "fAcc", "q_acc": "qAcc", "easy": "Easy", "hard": "Hard"}


@dataclass(frozen=True)
class HallusionSettings(MatchSettings):
    image_free: bool = setting(True, "also ask the 178 questions that have no image")


class Hallusion(YesNo[HallusionSettings]):
    """Yes/no questions on illusions, charts and maps, and on edited copies of them."""

    name, title, order = "hallusionbench", "HallusionBench", 36
    suites = ("hallucination-all",)
    tables = {
        "main": [Column("a_acc", "Hallusion aAcc")],
        "hallusionbench": [Column(name, title) for name, title in _TITLES.items()],
    }
    glossary = {
        "aAcc": "questions answered rightly",
        "fAcc": "figures with every question right",
        "qAcc": "questions right on every version of the figure",
        "VD": "needs the image",
        "VS": "the image only helps",
    }
    Settings = HallusionSettings
    protocols = yes_no.OURS | {
        "official": _JUDGED,
        "lmms-eval": _JUDGED,
        "vlmevalkit": script(published.vlmevalkit),
    }
    published = "official"
    presets = {"lmms-eval": Template("{question}", 128)}
    max_new_tokens = 256
    judging: Judging = "optional"
    rated = ("a_acc",)
    images_optional = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if self.rules is _JUDGED and setup.needs_media:
            self.judging = "required"
        self._reads = self.protocol == "vlmevalkit" or (
            bool(self.settings.match) and self.rules is not _JUDGED
        )

    def files(self) -> Sequence[Download]:
        if self.setup.needs_media and not (self.setup.images or self.image_folder().is_dir()):
            dataset = "lmms-lab-encoder/HallusionBench", "cd417161857aefb23d878d42cf1bb53aa9dd646f"
            parts = (f"data/{part}-00000-of-00001.parquet" for part in ("image", "non_image"))
            return [sources.hugging_face(*dataset, part) for part in parts]
        questions = sources.github(
            "tianyi-lab/HallusionBench",
            "744007c232c292942c7f80eb61edb2465482da31",
            "HallusionBench.json",
            "hallusionbench/HallusionBench.json",
            "ca6e0fb677dd56e5fb0e2700d06c58d01f8a6ae66e0f1773b2ac48c0a095d051",
        )
        return [questions]

    def image_folder(self) -> Path:
        return sources.data_folder() / "hallusionbench" / "images"

    def item(self, row: Row) -> Item:
        category, subcategory, shown, number, figure, pair = place = _place(row)
        question, label = row.need("question"), row.get(*LABELS)
        reference = row.text("gt_answer_details")
        return Item(
            "_".join(place),
            f"{category}_{subcategory}_{number}",  # a set holds whole figures and whole pairs
            question,
            question,
            None if label is None and reference else yes_or_no(row, label),
            slices={"category": category, "subcategory": f"{category}_{subcategory}"},
            extra={
                "reference": reference,
                "groups": {"pair": pair, "hard" if shown == "2" else "easy": pair}
                | ({} if shown == "0" else {"figure": figure}),
            },
        )

    def image(self, row: Row) -> str | None:
        category, subcategory, shown, number, figure, _ = _place(row)
        return None if shown == "0" else f"{category}/{subcategory}/{number}_{figure}.png"

    def wanted(self, item: Item) -> bool:
        all_rows = self.settings.image_free and self.protocol not in ("lmms-eval", "vlmevalkit")
        return all_rows or has_image(item)

    def select(self, dataset: Dataset) -> Dataset:
        if not any(map(self.wanted, dataset.items)):
            raise SightcheckError("No question has an image. Use the default protocol and options.")
        items = groups.with_sizes(super().select(dataset).items)
        whole = sum(map(has_image, items)) == 951 and len(items) in (951, 1129)
        return replace(dataset, items=items, edition=str(len(items)), own_data=not whole)

    def answer_rows(self, source: AnswerSource) -> list[AnswerRow]:
        return [verdicts.with_verdict(given) for given in super().answer_rows(source)]

    def has_labels(self, given: AnswerRow) -> bool:
        return given.label is not None or given.row.has("gt_answer_details")

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        return ((self.index.by_id.get("_".join(_place(given.row))), given) for given in rows)

    def expected(self, pairs: Sequence[joins.Pair], source: AnswerSource) -> Dataset:
        """The questions with images are whole without the others."""
        dataset = self.load()
        if any(not has_image(item) for item, _ in pairs):
            return dataset
        return replace(dataset, items=[item for item in dataset.items if has_image(item)])

    def counts(self, item: Item, parsed: str | None) -> Mapping[str, float]:
        return verdicts.counts(item, parsed == item.truth)

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        in_groups = {name: int(not right) for name in outcome.counts if name.endswith("/wrong")}
        return {**super().counts_if(outcome, right), **in_groups}

    def cluster_counts(self, counts: Mapping[str, Values]) -> Mapping[str, Values]:
        return groups.cluster_counts(counts)

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        has_verdicts = any(answer.record.get("verdict") for _, answer in answered)
        if judge and not self._reads:
            marking = self._judged(answered, judge)
        elif has_verdicts and not self._reads:
            marking = self._stored(answered)
        elif self.rules is _JUDGED or any(item.truth is None for item, _ in answered):
            why = "the protocol" if self.rules is _JUDGED else "a file without gt_answer"
            raise SightcheckError(
                f"For hallusionbench, {why} needs verdicts. Add --judge SPEC, or name the field "
                "that holds them with --field verdict=NAME."
            )
        else:
            marking = super().mark(answered, judge)
        if all(item.truth for item, _ in answered):
            return marking
        return replace(marking, skipped=dict.fromkeys(("yes_diff", "fp_ratio"), "no gt_answer"))

    def metrics(self) -> Sequence[Metric]:
        main = [
            mean("a_acc", "right", "answers"),
            groups.all_right("f_acc", "figure"),
            groups.all_right("q_acc", "pair"),
        ]

        def overall(sums: Sums) -> Values:
            return (main[0].formula(sums) + main[1].formula(sums) + main[2].formula(sums)) / 3

        return [
            *main,
            Metric("overall", overall),
            *(groups.all_right(kind, kind) for kind in ("easy", "hard")),
            mean("yes_diff", "lean", "answers", (-1.0, 1.0), "neither"),
            mean("fp_ratio", "wrong_on_no", "wrong", SHARE, "neither"),
            *confidence.metrics(auroc=True),
        ]

    def rubric(self) -> str:
        return matching.MATCHING if self._reads else verdicts.RUBRIC

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        return ()  # the published protocol needs a judge

    def _judged(self, answered: Sequence[tuple[Item, Answer]], judge: Judge) -> Marking:
        notes = ["The judge's prompt is worded by sightcheck, not by HallusionBench's authors."]
        if any("verdict" in answer.record for _, answer in answered):
            notes.append("The file's own verdicts were not used, since a judge was named.")
        has_words = visible if self.rules is _JUDGED else matching.says_something
        marking = self.with_confidence(answered, verdicts.judged(answered, judge, has_words))
        return replace(marking, notes=[*notes, *marking.notes])

    def _stored(self, answered: Sequence[tuple[Item, Answer]]) -> Marking:
        """The published scripts take every verdict as it stands."""
        notes = []
        if self.rules is _JUDGED:
            marks = [verdicts.stored(item, answer) for item, answer in answered]
            if lost := verdicts.outages(answered):
                notes.append(f"The script counts {len(lost):,} {verdicts.OUTAGE}")
        else:
            marks = verdicts.checked(answered)
        return Marking(marks, notes=notes, omitted=confidence.NAMES, variant={"judge": "stored"})


def _place(row: Row) -> Sequence[str]:
    if index := _INDEX.fullmatch(row.text("index", "id", "custom_id", "question_id") or ""):
        return index.groups()
    category, subcategory = row.need("category").upper(), column(row.need("subcategory"))
    number, figure, pair = (identifier(row.need(name)) for name in _PLACE[3:])
    shown = identifier(row.get("visual_input")) or _shown(category, subcategory, number, figure)
    written = "_".join([category, subcategory, shown, number, figure, pair])
    if not (index := _INDEX.fullmatch(written)):
        raise row.error(
            f"its {', '.join(_PLACE)} are {written}. Give VD or VS, a name such as chart, one of "
            "0, 1 and 2, and three whole numbers."
        )
    return index.groups()


def _shown(category: str, subcategory: str, number: str, figure: str) -> str:
    """A row's visual_input follows from its place: 0 for no image, 1 the original, 2 an edit."""
    if category == "VD":
        return "1" if figure == "0" else "2"
    has_original = (subcategory, number) not in _WITHOUT_ORIGINAL
    return "0" if figure == "0" else "1" if figure == "1" and has_original else "2"
