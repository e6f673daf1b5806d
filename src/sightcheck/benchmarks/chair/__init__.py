"""CHAIR (Rohrbach et al. 2018): which objects in a caption are not in the image?"""

import math
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from sightcheck.benchmarks.chair import length
from sightcheck.benchmarks.chair.truth import S, Truth
from sightcheck.benchmarks.chair.vocabulary import (
    OFFICIAL,
    OPERA,
)
from sightcheck.benchmarks.kit import describing, evening
from sightcheck.core.benchmark import Alternative, Answer, Dataset, Item, Mark, Marking
from sightcheck.core.column import Column
from sightcheck.core.hashing import digest
from sightcheck.core.judging import Judge
from sightcheck.core.metric import UNBOUNDED, Metric, Sums, Values, mean, ratio
from sightcheck.core.protocol import DEFAULT_PROTOCOL, Protocol
from sightcheck.core.result import Difference, Outcome
from sightcheck.reading import VERSION
from sightcheck.reading.clean import visible
from sightcheck.reading.language import is_english
from sightcheck.reading.published_objects import PublishedReader
from sightcheck.reading.sentences import drop_unfinished, sentence_spans

_COLUMNS = [
    Column("chair_s", "CHAIR_S"),
    Column("chair_i", "CHAIR_I"),
    Column("recall", "Recall"),
    Column("length", "Length"),
]


class Chair(Truth[S]):
    """Objects that a long caption names and the image does not hold."""

    name, title, order = "chair", "CHAIR", 10
    suites: ClassVar[tuple[str, ...]] = ("hallucination", "hallucination-all")
    tables = {
        "main": _COLUMNS,
        "chair": [
            *_COLUMNS,
            Column("precision", "Precision"),
            Column("f1", "F1"),
            Column("length_tokens", "Len"),
        ],
    }
    protocols = {
        DEFAULT_PROTOCOL: Protocol(None, VERSION),
        "opera": Protocol(OPERA),
        "official": Protocol(OFFICIAL),
    }
    published = "opera"

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        marks = [self.mark_caption(item, answer) for item, answer in answered]
        skipped = {}
        if not any(answer.finish for _, answer in answered):
            skipped["cut_off"] = "nothing says why each caption ended"
        curves = length.curves(zip((answer.text for _, answer in answered), marks, strict=True))
        return Marking(marks, skipped, tables={"curves": curves} if curves else {})

    def metrics(self) -> Sequence[Metric]:
        tokens = mean("length_tokens", "tokens", "captions", UNBOUNDED, "neither")
        return [
            mean("chair_s", "false_captions", "captions", better="lower"),
            mean("chair_i", "false_mentions", "mentions", better="lower"),
            mean("chair_sentences", "false_sentences", "sentences", better="lower"),
            mean("recall", "objects_named", "objects"),
            mean("precision", "objects_named", "classes_named"),
            Metric("f1", _f1),
            mean("length", "words", "captions", UNBOUNDED, "neither"),
            *([tokens] if self.rules.reader else []),
            mean("cut_off", "cut_off", "endings_known", better="neither"),
        ]

    def paired_counts(self, outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
        return length.matched_counts(outcomes)

    def paired_metrics(self) -> Sequence[Metric]:
        return [
            mean("chair_s_matched", "matched_false_captions", "matched_captions", better="lower"),
            mean("chair_i_matched", "matched_false_mentions", "matched_mentions", better="lower"),
        ]

    def amount_said(self, outcome: Outcome) -> float:
        return evening.amount_said(outcome)

    def evened_counts(self, outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
        return evening.evened_counts(outcomes)

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        return evening.counts_if(right)

    def explain(self, differences: Mapping[str, Difference]) -> str:
        return length.explain(differences)

    def variant(self) -> Mapping[str, str]:
        words = {} if self.vocabulary is None else {"words": digest(self.vocabulary)[:6]}
        words |= {"extends": "coco"} if self.settings.extend else {}
        return words | ({"unfinished": "dropped"} if self.settings.drop_unfinished else {})

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        at_hand = self.settings.synonyms or self.synonyms().path.is_file()
        if not at_hand or self.settings.extend or dataset.items[0].extra.get("classes"):
            return
        others = [
            name for name, found in self.protocols.items() if found.reader and name != self.protocol
        ]
        if not self.rules.reader:
            titles = {self.published: f"The published protocol ({self.published})"}
        else:
            titles = {
                name: f"Papers use two scripts, up to 3 points apart. The other ({name})"
                for name in others
            }
        for name, title in titles.items():
            twin = type(self)(replace(self.setup, protocol=name))
            yield Alternative(title, twin, twin.as_read_here(dataset), answers)

    def caption(self, answer: Answer) -> str:
        return answer.text if self.rules.reader else visible(answer.text)

    def mark_caption(self, item: Item, answer: Answer) -> Mark:
        reader, truth = self.reader(item.extra.get("classes", ())), set(item.truth)
        text = self.caption(answer)
        if self.settings.drop_unfinished:
            text = drop_unfinished(text)
        if not self.rules.reader:
            text = describing.said(text, item, answer)
        mentions = reader.mentions(text)
        true = [mention.name in truth for mention in mentions]
        if self.rules.reader:
            is_read = bool(text.strip()) or answer.finish != "cut_off"
        elif mentions and self.settings.synonyms and not is_english(text):
            is_read = True  # The user's vocabulary is in the caption's language.
        else:
            is_read = describing.is_read(text, mentions, true)
        if not is_read:
            return describing.unread(len(truth))
        names = {mention.name for mention in mentions}
        false = [mention.start for mention in mentions if mention.name not in truth]
        sentences = sentence_spans(text)
        counts = {
            "sentences": len(sentences),
            "false_sentences": len({bisect(sentences, (start, math.inf)) for start in false}),
            "objects": len(truth),
            "objects_named": len(truth & names),
            "classes_named": len(names),
            "endings_known": int(answer.finish is not None),
            "cut_off": int(answer.finish == "cut_off"),
        }
        if isinstance(reader, PublishedReader):
            counts["tokens"] = len(reader.terms(text))
        return describing.mark(text, answer, mentions, true, counts)


def _f1(sums: Sums) -> Values:
    return 200 * ratio(sums["objects_named"], sums["classes_named"] + sums["objects"])
