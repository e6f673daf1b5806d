"""How good a model's probabilities are: AUROC, calibration error and the Brier score."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sightcheck.core.detail import Curve
from sightcheck.core.metric import SHARE, Metric, Sums, Values, mean, ratio

NAMES = ("auroc", "ece", "brier")

_BINS = 10  # of equal width, for calibration
_RANKS = 256  # bins for AUROC


def by_label(given: object, labels: Iterable[str]) -> dict[str, float]:
    """A record's probabilities for these labels, whatever their case. Empty if it has none."""
    pairs = given.items() if isinstance(given, Mapping) else ()
    found = {str(label).lower(): p for label, p in pairs if isinstance(p, int | float)}
    known = {label: float(found.get(label.lower(), 0)) for label in labels}
    return known if sum(known.values()) > 0 else {}


def counts(probabilities: Mapping[str, float], truth: str) -> dict[str, float]:
    """Of the likeliest label. With two labels, the Brier score is the usual one from 0 to 1."""
    best = max(probabilities, key=probabilities.__getitem__)
    place = min(int(probabilities[best] * _BINS), _BINS - 1)
    squares = sum((p - (label == truth)) ** 2 for label, p in probabilities.items())
    return {
        "probabilities": 1,
        "brier": squares / 2 if len(probabilities) == 2 else squares,
        f"bin_{place}": 1,
        f"bin_{place}_confidence": probabilities[best],
        f"bin_{place}_right": int(best == truth),
    }


def rank_counts(scored: Sequence[tuple[float, bool]]) -> list[dict[str, float]]:
    """For each score and whether its label is positive, its bin among them all.

    Neighbours with one label share a bin at no cost to AUROC. It is exact unless more than _RANKS
    bins are left, when neighbouring bins are joined.
    """
    labels: dict[float, set[bool]] = {}
    for score, positive in scored:
        labels.setdefault(score, set()).add(positive)
    ranks, rank, last = {}, -1, set[bool]()
    for score in sorted(labels):
        rank += labels[score] != last or len(last) > 1
        ranks[score], last = rank, labels[score]
    shrink = min(1, _RANKS / (rank + 1)) if scored else 1
    return [{_rank(int(ranks[score] * shrink), positive): 1} for score, positive in scored]


def metrics(auroc: bool) -> list[Metric]:
    return [
        *[Metric("auroc", _auroc, SHARE, sliced=False)] * auroc,
        Metric("ece", _calibration_error, SHARE, "lower", sliced=False, noise=_calibration_noise),
        Metric(
            "brier",
            mean("", "brier", "probabilities", SHARE).formula,
            (0, 2 - auroc),
            "lower",
            False,
        ),
    ]


def tables(all_counts: Iterable[Mapping[str, float]]) -> dict[str, dict[str, Curve]]:
    total: Counter[str] = Counter()
    for own in all_counts:
        total.update(own)
    points = [
        [total[f"bin_{n}_confidence"] / size, total[f"bin_{n}_right"] / size]
        for n in range(_BINS)
        if (size := total[f"bin_{n}"])
    ]
    curve = Curve(x="confidence", y="accuracy", points=points)
    return {"curves": {"calibration": curve}} if points else {}


def _rank(rank: int, positive: bool) -> str:
    return f"rank_{rank}_{'positive' if positive else 'negative'}"


def _auroc(sums: Sums) -> Values:
    positive, negative = (
        np.array([sums[_rank(n, p)] for n in range(_RANKS)]) for p in (True, False)
    )
    below = np.cumsum(negative, axis=0) - negative / 2  # a tie counts as half
    return ratio((positive * below).sum(axis=0), positive.sum(axis=0) * negative.sum(axis=0))


def _gaps(sums: Sums) -> Values:
    """Each bin's confidence less its accuracy, weighted by its share of the answers."""
    gaps = [sums[f"bin_{n}_confidence"] - sums[f"bin_{n}_right"] for n in range(_BINS)]
    return np.array([ratio(gap, sums["probabilities"]) for gap in gaps])


def _calibration_error(sums: Sums) -> Values:
    return np.asarray(np.abs(_gaps(sums)).sum(axis=0))


def _calibration_noise(sums: Sums) -> Values:
    gaps = _gaps(sums)
    return np.asarray(np.abs(gaps - gaps[:, :1]).sum(axis=0))
