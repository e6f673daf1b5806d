"""Corrects a family of comparisons for their number, and puts each difference in a word."""

import math
from collections.abc import Sequence
from dataclasses import replace

from sightcheck.core.metric import Better
from sightcheck.core.result import NO_DIFFERENCE, UNDECIDED, Comparison, Difference
from sightcheck.metrics.intervals import ALPHA
from sightcheck.metrics.paired import holm
from sightcheck.scoring.contrast import Contrast, Place
from sightcheck.scoring.scrutiny import Finding


def with_verdicts(family: Sequence[Contrast], benchmarks: int = 1) -> list[Comparison]:
    """A metric is corrected across the comparisons; in slices, across a dimension's values too.

    Whether one has regressed is corrected across the `benchmarks` as well.
    """
    together: dict[tuple[str, str], list[tuple[int, Place]]] = {}
    for number, contrast in enumerate(family):
        for place, finding in contrast.findings.items():
            if finding.test.defined:
                together.setdefault((place.metric, place.dimension), []).append((number, place))
    corrected: dict[tuple[int, Place], tuple[float, float]] = {}
    for members in together.values():
        p_values = [family[number].findings[place].test.p for number, place in members]
        corrected |= dict(zip(members, holm(p_values), strict=True))

    comparisons = []
    for number, (comparison, findings) in enumerate(family):
        metrics: dict[str, Difference] = {}
        slices: dict[str, dict[str, dict[str, Difference]]] = {}
        for place, finding in findings.items():
            name, dimension, value = place
            among = slices.setdefault(dimension, {}).setdefault(value, {}) if dimension else metrics
            better = comparison.scales[name].better
            among[name] = _difference(finding, *corrected.get((number, place), (1, ALPHA)), better)
        comparison = replace(comparison, metrics=metrics, slices=slices)
        primary = comparison.primary
        alarm = _alarm(metrics[primary], findings[Place(primary)].silence * len(family))
        regressed = not comparison.control and alarm * benchmarks < ALPHA
        comparisons.append(replace(comparison, regressed=regressed))
    return comparisons


def _difference(finding: Finding, p: float, level: float, better: Better) -> Difference:
    test = finding.test
    base, other = _finite(test.base), _finite(test.other)
    if not test.defined:
        return Difference(base, other, unearned=finding.unearned)
    (low, high), detectable = test.interval(level), test.detectable(level)
    direction = "higher" if test.delta > 0 else "lower"
    if p >= ALPHA:
        verdict = NO_DIFFERENCE
    elif finding.at_worst:
        # The interval covers what the unread answers may have been, and so holds 0.
        worst = finding.at_worst
        ends = worst.interval(level) if worst.defined else (-test.span, test.span)
        low, high, verdict = min(low, ends[0]), max(high, ends[1]), UNDECIDED
        p = worst.p if worst.delta * test.delta > 0 else 1.0
    elif better == "neither" or _is_unearned(finding, direction == better):
        verdict = direction
    else:
        verdict = "better" if direction == better else "worse"
    smallest = detectable if detectable < test.span else None
    return Difference(
        base, other, test.delta, _finite(low), _finite(high), p, smallest, verdict, finding.unearned
    )


def _is_unearned(finding: Finding, other_leads: bool) -> bool:
    """A run that says less and still loses is simply worse."""
    return finding.unearned is not None and (finding.unearned.by == "other") == other_leads


def _alarm(found: Difference, silence: float) -> float:
    """The p of the worst thing that can be said of the other run."""
    if found.unearned and found.unearned.by == "other" and found.verdict in ("higher", "lower"):
        return 0.0
    return min(silence, found.p if found.verdict == "worse" and found.p is not None else 1.0)


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
