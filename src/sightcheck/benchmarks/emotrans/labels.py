"""Marks for the tasks that have a right answer: all but ETR."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sightcheck.benchmarks.emotrans.cells import plain
from sightcheck.core.benchmark import Item, Mark
from sightcheck.core.detail import Detail
from sightcheck.core.result import Outcome
from sightcheck.reading.emotions import LABELS

TOLERANCE = 0.5  # seconds between a predicted change and a true one, inclusive


def majority_answers(items: Iterable[Item]) -> dict[str, Any]:
    """For each task, the one answer that, given for everyone, gets the most questions right."""
    tallies: dict[str, Counter[str]] = {}
    for item in items:
        answers = {json.dumps(answer) for answer in item.truth.values()}
        tally = tallies.setdefault(item.extra["task"], Counter())
        tally.update(dict.fromkeys(answers, int(len(answers) == 1)))
    return {task: json.loads(max(sorted(t), key=t.__getitem__)) for task, t in tallies.items()}


def mark(item: Item, readings: Mapping[str, Any], majority: Any) -> Mark:
    task = item.extra["task"]
    name = task.lower()
    answers = {who: plain(task, reading) for who, reading in readings.items()}
    correct = answers == item.truth
    counts = {
        f"{name}_questions": 1,
        f"{name}_right": int(correct),
        f"{name}_majority_right": int(all(truth == majority for truth in item.truth.values())),
        f"{name}_people": len(item.truth),
        f"{name}_people_right": sum(answers.get(who) == true for who, true in item.truth.items()),
    }
    detail = Detail(task=task, people=item.extra["people"], read=answers)
    if "until" in item.extra:
        detail["until"] = item.extra["until"]
    if task == "ECD":
        true = item.extra["times"]
        predicted = {who: list(reading.times) for who, reading in readings.items()}
        detail["true_times"], detail["predicted_times"] = true, predicted
        hits = _time_hits(detail)
        counts |= {
            "times_true": sum(map(len, true.values())),
            "times_predicted": sum(map(len, hits.values())),
            "times_matched": sum(map(sum, hits.values())),
        }
    else:
        counts |= Counter(f"{name}_{count}" for count in _label_counts(item, answers))
    if len(answers) < len(item.truth):
        return Mark("unparsed", None, False, counts, detail)
    return Mark("ok", answers, correct, counts, detail)


def confusion(marked: Iterable[tuple[Item, Mark]]) -> dict[str, Any]:
    """True labels are rows, and the last column is unparsed. ESI counts before and after."""
    tables: dict[str, Any] = {}
    for item, given in marked:
        if (task := item.extra["task"]) == "ETR" or given.status == "failed":
            continue
        labels = _labels(task)
        if task not in tables:
            tables[task] = {"labels": labels, "matrix": [[0] * (len(labels) + 1) for _ in labels]}
        for row, column in _cells(task, item.truth, given.detail["read"]):
            tables[task]["matrix"][row][column] += 1
    return dict(sorted(tables.items()))


def derived(outcome: Outcome) -> Detail:
    """What the report shows that follows from a stored outcome."""
    task, read = outcome.detail.get("task", "ETR"), outcome.detail.get("read")
    if task == "ETR" or read is None:
        return {}
    names = [*_labels(task), "unparsed"]
    cells = [[task, names[true], names[given]] for true, given in _cells(task, outcome.truth, read)]
    return Detail(cells=cells, time_hits=_time_hits(outcome.detail))


def in_words(label: Any) -> Any:
    match label:
        case [before, after]:
            return f"{before} → {after}"
        case 0 | 1:
            return "changed" if label else "stable"
    return label


def _labels(task: str) -> list[str]:
    return ["stable", "changed"] if task == "ECD" else list(LABELS)


def _time_hits(detail: Mapping[str, Any]) -> dict[str, list[bool]]:
    true, predicted = detail.get("true_times", {}), detail.get("predicted_times", {})
    return {who: _hits(predicted[who], true[who]) for who in predicted if who in true}


def _cells(
    task: str, truths: Mapping[str, Any], answers: Mapping[str, Any]
) -> Iterator[tuple[int, int]]:
    """The places of the true and the given label, for each person and moment. Unparsed is -1."""
    for who, truth in truths.items():
        yield from zip(_places(task, truth), _places(task, answers.get(who)), strict=True)


def _label_counts(item: Item, answers: Mapping[str, Any]) -> Iterator[str]:
    for true, given in _cells(item.extra["task"], item.truth, answers):
        yield f"{LABELS[true]}_true"
        if given >= 0:
            yield f"{LABELS[given]}_given"
        if given == true:
            yield f"{LABELS[true]}_hit"


def _places(task: str, answer: Any) -> list[int]:
    if task == "ECD":
        return [-1 if answer is None else answer]
    labels = answer if isinstance(answer, list) else [answer] * (2 if task == "ESI" else 1)
    return [-1 if label is None else LABELS.index(label) for label in labels]


def _hits(predicted: Sequence[float], true: Sequence[float]) -> list[bool]:
    """The most one-to-one pairs. Both are sorted, so the earliest that fits is always best."""
    hits, place = [False] * len(predicted), 0
    reach = TOLERANCE + 1e-9  # 2.2 - 1.7 is just over 0.5 in binary
    for time in true:
        while place < len(predicted) and predicted[place] < time - reach:
            place += 1
        if place < len(predicted) and predicted[place] <= time + reach:
            hits[place], place = True, place + 1
    return hits
