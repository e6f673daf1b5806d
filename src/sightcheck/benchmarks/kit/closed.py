"""Questions with a few allowed answers: read, matched by a judge if unread, and counted."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from sightcheck.benchmarks.kit import all_right, confidence, matching
from sightcheck.benchmarks.kit.matching import MatchSettings, Unread
from sightcheck.benchmarks.kit.standard import Standard
from sightcheck.core.benchmark import Answer, Item, Mark, Marking, Setup
from sightcheck.core.detail import Detail
from sightcheck.core.form import Form
from sightcheck.core.judging import Judge, Verdict
from sightcheck.core.metric import Values
from sightcheck.core.result import Outcome

S = TypeVar("S", bound=MatchSettings)


class Closed(Standard[S]):
    Settings: ClassVar[type[Any]] = MatchSettings
    max_new_tokens = 32
    positive: ClassVar[str | None] = None  # the label that AUROC ranks by, if there are two

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.judging = self.settings.judging(self.judging)

    @abstractmethod
    def options(self, item: Item) -> Mapping[str, str]:
        """Each label that the item allows, and its words."""

    @abstractmethod
    def read(self, item: Item, answer: Answer) -> str | None:
        """The label that an answer gives, by the protocol's reader."""

    def counts(self, item: Item, parsed: str | None) -> Mapping[str, float]:
        return {"answers": 1, "right": int(parsed == item.truth), **all_right.part(item)}

    def detail(self, item: Item) -> Detail:
        return {}

    def form(self, item: Item) -> Form | None:
        return Form(tuple(label.capitalize() for label in self.options(item)))

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        # Some published rules would take a refusal's silence for a yes.
        read = [None if a.finish == "refused" else self.read(item, a) for item, a in answered]
        marks = [self._mark(item, parsed) for (item, _), parsed in zip(answered, read, strict=True)]
        if judge and self.settings.match is not False:
            unread = {
                n: Unread(item.question, self.options(item), answer.text)
                for n, (item, answer) in enumerate(answered)
                if read[n] is None and matching.says_something(answer.text)
            }
            for n, matched in zip(unread, matching.match([*unread.values()], judge), strict=True):
                marks[n] = self._mark_matched(answered[n][0], *matched)
        return self.with_confidence(answered, marks)

    def cluster_counts(self, counts: Mapping[str, Values]) -> Mapping[str, Values]:
        return all_right.cluster_counts(counts)

    def true_label(self, outcome: Outcome) -> str | None:
        return outcome.truth if isinstance(outcome.truth, str) else None

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        return {"right": int(right)} if outcome.counts else {}

    def rubric(self) -> str:
        return matching.MATCHING

    def _mark(self, item: Item, parsed: str | None) -> Mark:
        if item.truth is None:
            return Mark("ok" if parsed else "unparsed", parsed, detail=self.detail(item))
        counts = self.counts(item, parsed)
        return Mark(
            "ok" if parsed else "unparsed", parsed, parsed == item.truth, counts, self.detail(item)
        )

    def _mark_matched(self, item: Item, label: str | None, verdict: Verdict) -> Mark:
        detail: Detail = {**self.detail(item), "verdicts": [verdict.shown()]}
        if verdict.value is None:
            return Mark("failed", detail=detail, error=verdict.error)
        return replace(self._mark(item, label), detail=detail)

    def with_confidence(
        self, answered: Sequence[tuple[Item, Answer]], marks: list[Mark]
    ) -> Marking:
        known = {
            n: by_label
            for n, (item, answer) in enumerate(answered)
            if (given := answer.record.get("probabilities"))
            and (by_label := confidence.by_label(given, self.options(item)))
        }
        for n, by_label in known.items():
            marks[n] = replace(marks[n], detail={**marks[n].detail, "probabilities": by_label})
        truths = {n: answered[n][0].truth for n in known if marks[n].counts}
        if not truths:
            return Marking(marks, omitted=confidence.NAMES)
        more = {n: confidence.counts(known[n], truth) for n, truth in truths.items()}
        if yes := self.positive:
            ranks = confidence.rank_counts([(known[n][yes], t == yes) for n, t in truths.items()])
            more = {n: more[n] | rank for n, rank in zip(truths, ranks, strict=True)}
        for n, counts in more.items():
            marks[n] = replace(marks[n], counts={**marks[n].counts, **counts})
        note = f"Only {len(known):,} of {len(marks):,} answers came with probabilities."
        notes = [note] if len(known) < len(marks) else []
        return Marking(marks, notes=notes, tables=confidence.tables(more.values()))
