"""95% intervals for a metric, and paired tests of a difference, from bootstrap draws."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from sightcheck.core.metric import Values
from sightcheck.core.result import Difference, Estimate
from sightcheck.metrics.seeds import Pooled, with_seeds
from sightcheck.metrics.student import critical_value, two_sided_p
from sightcheck.metrics.tally import Evaluation, Resampling, Where

ALPHA = 0.05
_NORMAL = 1.959964
_MISS = 0.2  # how often a "detectable" difference may still go undetected


def estimate(found: Evaluation, bounds: tuple[float, float], resampling: Resampling) -> Estimate:
    """The percentile interval, stretched as Student's t is for few clusters."""
    value = found.value
    if not math.isfinite(value):
        return Estimate(None)
    freedom = resampling.freedom(_support(found))
    draws = found.draws[np.isfinite(found.draws)]
    if freedom < 1 or not len(draws):
        return _bounded(value, *bounds, bounds)
    stretch = critical_value(ALPHA, freedom) / _NORMAL
    ends = value + (np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2]) - value) * stretch
    low, high = _allow_for_unseen(value, float(ends[0]), float(ends[1]), bounds, freedom)
    return _bounded(value, low, high, bounds)


def difference(
    base: Pooled, other: Pooled, bounds: tuple[float, float], resampling: Resampling
) -> Difference:
    """A t test on the paired draws. Its verdict is left to the caller, who knows of other tests."""
    values = [e.value if math.isfinite(e.value) else None for e in (base, other)]
    if None in values:
        return Difference(values[0], values[1])
    delta = other.value - base.value
    span = bounds[1] - bounds[0]
    changed = _any(
        np.not_equal(base.columns.get(key, 0), other.columns.get(key, 0))
        for key in {*base.columns, *other.columns}
    )
    supports = _support(base), _support(other)
    freedom = min(map(resampling.freedom, supports))  # a ratio may rest on few clusters of one side
    draws = other.draws - base.draws
    draws = draws[np.isfinite(draws)]
    low, high, p, detectable = -span, span, 1.0, math.inf
    if freedom >= 1 and len(draws):
        over_images = float(draws.var()) if changed.any() else 0.0
        error, freedom = with_seeds(over_images, freedom, base, other)
        margin = critical_value(ALPHA, freedom) * error
        in_either = resampling.freedom(_any(supports))
        low, high = _allow_for_unseen(
            delta, delta - margin, delta + margin, (-span, span), in_either
        )
        base_falls, base_rises = _doubt(base, other, bounds, resampling)
        other_falls, other_rises = _doubt(other, base, bounds, resampling)
        low = min(low, delta - math.hypot(base_rises, other_falls))
        high = max(high, delta + math.hypot(base_falls, other_rises))
        # If only k clusters differ, all leaning one way by chance has probability 2 / 2^k.
        p = max(
            two_sided_p(delta / error, freedom) if error else 0, 2.0 ** (1 - int(changed.sum()))
        )
        p = min(p, 1.0) if delta else 1.0
        if p >= ALPHA or low <= 0 <= high:  # the interval and the test never disagree
            low, high, p = min(low, 0.0), max(high, 0.0), max(p, ALPHA)
        detectable = (high - low) / 2 + critical_value(2 * _MISS, freedom) * error
    ends = _bounded(delta, low, high, (-span, span))
    smallest = detectable if detectable < span else None
    return Difference(base.value, other.value, delta, ends.low, ends.high, p, smallest)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected so that the chance of any false alarm among them stays at ALPHA."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[position])
        corrected[position] = min(highest, 1.0)
    return corrected


def _allow_for_unseen(
    value: float, low: float, high: float, bounds: tuple[float, float], freedom: int
) -> tuple[float, float]:
    """Widen an interval by the share of clusters that a sample this small may have missed.

    A bootstrap of 20 right answers says 100% to 100%. But if 17% of all answers were wrong, 20
    right ones would still come up 2.5% of the time.
    """
    if math.isinf(bounds[1] - bounds[0]):
        return bounds if high - low <= 1e-5 * abs(value) else (low, high)
    unseen = _unseen(freedom + 1)
    return min(low, value + unseen * (bounds[0] - value)), max(
        high, value + unseen * (bounds[1] - value)
    )


def _doubt(
    side: Evaluation, rival: Evaluation, bounds: tuple[float, float], resampling: Resampling
) -> tuple[float, float]:
    """How far one side's own unseen clusters could lower and raise its value.

    Precision from three yeses, all right, has no variance in any draw. So wherever a side rests
    on only some of the clusters, it gets the allowance of a sample that small. A mean over
    slices gets each slice's share of it.
    """
    if math.isinf(bounds[1] - bounds[0]):
        return 0.0, 0.0
    parts = {where for where, _ in side.columns}
    shares = []
    for where in parts:
        ours, theirs = _support(side, where), _support(rival, where)
        if (theirs & ~ours).any():
            shares.append(_unseen(max(resampling.freedom(ours), 0) + 1) / len(parts))
    unseen = math.hypot(*shares)
    return unseen * (side.value - bounds[0]), unseen * (bounds[1] - side.value)


def _unseen(clusters: int) -> float:
    return float(1 - (ALPHA / 2) ** (1 / clusters))


def _support(found: Evaluation, where: Where | None = None) -> NDArray[np.bool_]:
    """The clusters that add something to a metric, or to its part in one slice."""
    return _any(c != 0 for (part, _), c in found.columns.items() if where in (None, part))


def _bounded(value: float, low: float, high: float, bounds: tuple[float, float]) -> Estimate:
    ends = float(min(max(low, bounds[0]), value)), float(max(min(high, bounds[1]), value))
    return Estimate(value, *(end if math.isfinite(end) else None for end in ends))


def _any(masks: Iterable[NDArray[np.bool_] | Values]) -> NDArray[np.bool_]:
    return np.asarray(reduce(np.logical_or, masks, np.zeros(1, bool)), bool)
