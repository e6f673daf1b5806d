"""Corrects a family of comparisons for their number, and puts each difference in a word."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sightcheck.core.metric import Better
from sightcheck.core.result import NO_DIFFERENCE, Comparison, Difference
from sightcheck.metrics.intervals import ALPHA, holm

Differences = dict[str, Difference]


def with_verdicts(family: Sequence[Comparison]) -> list[Comparison]:
    """A metric is corrected across the comparisons; in slices, across a dimension's values too."""
    better = {name: scale.better for c in family for name, scale in c.scales.items()}
    overall = [dict(c.metrics) for c in family]
    sliced = [
        {
            dimension: {v: dict(m) for v, m in values.items()}
            for dimension, values in c.slices.items()
        }
        for c in family
    ]
    _correct(overall, better)
    for dimension in {dimension for slices in sliced for dimension in slices}:
        _correct([m for slices in sliced for m in slices.get(dimension, {}).values()], better)
    return [
        replace(comparison, metrics=metrics, slices=slices)
        for comparison, metrics, slices in zip(family, overall, sliced, strict=True)
    ]


def _correct(tests: Sequence[Differences], better: Mapping[str, Better]) -> None:
    for name, direction in better.items():
        tested = [(m, p) for m in tests if name in m and (p := m[name].p) is not None]
        for (metrics, _), p in zip(tested, holm([p for _, p in tested]), strict=True):
            verdict = _verdict(metrics[name], p, direction)
            metrics[name] = replace(metrics[name], p=p, verdict=verdict)


def _verdict(found: Difference, p: float, better: Better) -> str:
    if p >= ALPHA or not found.delta:
        return NO_DIFFERENCE
    direction = "higher" if found.delta > 0 else "lower"
    return direction if better == "neither" else "better" if direction == better else "worse"
