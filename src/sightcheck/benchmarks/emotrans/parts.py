"""What is marked part by part: a judge's matching of unread people, and probabilities."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sightcheck.benchmarks.emotrans import forms, prompts
from sightcheck.benchmarks.kit import confidence, matching
from sightcheck.core.benchmark import Answer, Item, Mark, Marking
from sightcheck.core.judging import Judge, Verdict
from sightcheck.reading.emotions import read_people


@dataclass
class Reading:
    item: Item
    answer: Answer
    people: dict[str, Any]  # what was read, by person
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by part


def match(readings: Sequence[Reading], judge: Judge) -> None:
    """Add the people whom the rules could not read and the judge can."""
    asked = [
        (reading, name, _unread(reading, question))
        for reading in readings
        if matching.says_something(reading.answer.text)
        for who in reading.item.extra["people"]
        if who not in reading.people
        for name, question in forms.questions(reading.item, who).items()
    ]
    labels: dict[int, dict[str, str]] = {}
    found = matching.match([unread for *_, unread in asked], judge)
    for (reading, name, _), (label, verdict) in zip(asked, found, strict=True):
        reading.verdicts[name] = verdict
        labels.setdefault(id(reading), {})[name] = label or ""
    for reading in (reading for reading in readings if reading.verdicts):
        reply, extra = forms.assemble(reading.item, labels[id(reading)]), reading.item.extra
        reading.people |= read_people(extra["task"], reply, extra["people"])


def with_verdicts(mark: Mark, verdicts: Mapping[str, Verdict]) -> Mark:
    if not verdicts:
        return mark
    detail = mark.detail.copy()
    detail["verdicts"] = [{"person": name, **found.shown()} for name, found in verdicts.items()]
    if failed := [found for found in verdicts.values() if found.value is None]:
        return Mark("failed", detail=detail, error=failed[0].error)
    return replace(mark, detail=detail)


def with_confidence(readings: Sequence[Reading], marks: Sequence[Mark]) -> Marking:
    """Each part counts as one prediction. AUROC is of ECD's yes."""
    counts = [Counter[str]() for _ in marks]
    given = [_probabilities(reading) for reading in readings]
    ranked = []
    for reading, by_part, own in zip(readings, given, counts, strict=True):
        truths = forms.truths(reading.item)
        for name, by_label in by_part.items():
            own.update(confidence.counts(by_label, truths[name]))
            if "yes" in by_label:
                ranked.append((own, (by_label["yes"], truths[name] == "yes")))
    ranks = confidence.rank_counts([scored for _, scored in ranked])
    for (own, _), rank in zip(ranked, ranks, strict=True):
        own.update(rank)
    marked = [
        replace(m, counts={**m.counts, **own}, detail={**m.detail, "probabilities": by_part})
        if by_part
        else m
        for m, own, by_part in zip(marks, counts, given, strict=True)
    ]
    known = sum(map(bool, given))
    note = f"Only {known:,} of {len(marks):,} answers came with probabilities."
    return Marking(
        marked,
        notes=[note] * (0 < known < len(marks)),
        tables=confidence.tables(counts),
        omitted=confidence.NAMES if not known else () if ranked else ("auroc",),
    )


def _unread(reading: Reading, question: str) -> matching.Unread:
    extra = reading.item.extra
    options = {label: label for label in forms.options(extra["task"])}
    asked = f"People:\n{prompts.listed(extra['people'])}\n{question}"
    return matching.Unread(asked, options, reading.answer.text)


def _probabilities(reading: Reading) -> dict[str, dict[str, float]]:
    if not isinstance(given := reading.answer.record.get("probabilities"), Mapping):
        return {}
    labels = forms.options(reading.item.extra["task"])
    found = {n: confidence.by_label(given.get(n), labels) for n in forms.truths(reading.item)}
    return {name: by_label for name, by_label in found.items() if by_label}
