"""Paired comparisons of runs on the same items."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sightcheck.core.benchmark import Setup
from sightcheck.core.errors import SightcheckError, log, some
from sightcheck.core.metric import Better
from sightcheck.core.plugins import benchmark_class
from sightcheck.core.result import NO_DIFFERENCE, Comparison, Difference, Outcome, Result, Run
from sightcheck.metrics.intervals import ALPHA, difference, holm
from sightcheck.metrics.tally import Counts, Resampling, Tally

Pairs = Sequence[tuple[Outcome, Outcome]]


def compare_runs(
    base: Run, others: Sequence[Run], intersect: bool = False, seed: int = 0
) -> list[Comparison]:
    for other in others:
        if not base.results.keys() & other.results.keys():
            raise SightcheckError(
                f"{base.name} has {some(base.results, 6)} and {other.name} has "
                f"{some(other.results, 6)}: there is no benchmark to compare."
            )
        if alone := sorted(base.results.keys() ^ other.results.keys()):
            log.warning("Only one of %s and %s has %s.", base.name, other.name, some(alone, 6))
    return [
        comparison
        for name in base.results
        for comparison in _judged(
            [_compare(name, base, o, intersect, seed) for o in others if name in o.results]
        )
    ]


def compare_where_possible(runs: Sequence[Run]) -> tuple[list[Comparison], list[str]]:
    """Each later run against the first, and the reason wherever that cannot be done."""
    comparisons, reasons = [], []
    for name in runs[0].results:
        family = []
        for other in (run for run in runs[1:] if name in run.results):
            try:
                family.append(_compare(name, runs[0], other, intersect=False, seed=0))
            except SightcheckError as error:
                reasons.append(f"Not compared. {error}")
        comparisons += _judged(family)
    return comparisons, reasons


def _compare(name: str, base: Run, other: Run, intersect: bool, seed: int) -> Comparison:
    first, second = base.results[name], other.results[name]
    who = f"{name}: {base.name} and {other.name}"
    _check_scoring(who, first, second)
    pairs = _pairs(who, first, second, intersect)
    benchmark = benchmark_class(name)(Setup(protocol=first.protocol, options=first.options))
    sides = _counts(pairs)
    resampling = Resampling([*sides[0], *sides[1]], benchmark.strata, seed)
    tallies = [Tally(side, resampling, benchmark.cluster_counts) for side in sides]
    metrics = {
        m.name: difference(tallies[0].evaluate(m), tallies[1].evaluate(m), m.bounds, resampling)
        for m in benchmark.metrics()
        if m.name in first.metrics and m.name in second.metrics
    }
    warnings = []
    if len(pairs) < max(len(first.items), len(second.items)):
        warnings.append(
            f"Compared on the {len(pairs):,} items that both answered, of {len(first.items):,} "
            f"and {len(second.items):,}."
        )
    if all(a.response == b.response for a, b in pairs):
        warnings.append("The two runs gave identical answers. Check that the change took effect.")
    return Comparison(
        benchmark=name,
        base=base.name,
        other=other.name,
        metrics=metrics,
        scales={metric: first.scales[metric] for metric in metrics},
        items=len(pairs),
        complete=first.complete and second.complete,
        settings=_differing(base.settings.get(name, {}), other.settings.get(name, {})),
        warnings=[*warnings, *benchmark.caveats(metrics)],
    )


def _check_scoring(who: str, first: Result, second: Result) -> None:
    differing = _differing(first.scoring, second.scoring)
    if None in differing.get("served", ()):  # a judge that was never needed named no model
        del differing["served"]
    if differing:
        parts = (f"{key} {a or 'none'} against {b or 'none'}" for key, (a, b) in differing.items())
        raise SightcheckError(
            f"{who} were scored differently: {'; '.join(parts)}. Score one again as the other was."
        )


def _pairs(who: str, first: Result, second: Result, intersect: bool) -> Pairs:
    ours, theirs = (
        {o.id: o for o in result.items if o.status in ("ok", "unparsed")}
        for result in (first, second)
    )
    shared = [(outcome, theirs[key]) for key, outcome in ours.items() if key in theirs]
    pairs = [(a, b) for a, b in shared if a.same_item(b)]
    if 2 * len(pairs) < len(shared):  # the ids are unrelated, and the matches are coincidences
        pairs = []
    if not pairs or (not intersect and not len(pairs) == len(ours) == len(theirs)):
        groups = {
            "answered only in the first": [key for key in ours if key not in theirs],
            "answered only in the second": [key for key in theirs if key not in ours],
            "with another question or truth": [a.id for a, b in shared if not a.same_item(b)],
        }
        listed = "; ".join(f"{len(k):,} {what} ({some(k)})" for what, k in groups.items() if k)
        mend = (
            f"`compare --intersect` uses the {len(pairs):,} they share."
            if pairs
            else "None is shared."
        )
        raise SightcheckError(f"{who} are not on the same items: {listed or 'no answers'}. {mend}")
    return pairs


def _counts(pairs: Pairs) -> list[list[Counts]]:
    """Both sides in the same clusters: one's file may not say which questions share an image."""
    sides = list(zip(*pairs, strict=True))
    coarser = min(sides, key=lambda side: len({outcome.cluster for outcome in side}))
    return [
        [Counts(like.cluster, o.slices, o.counts) for like, o in zip(coarser, side, strict=True)]
        for side in sides
    ]


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    a, b = _flat(first), _flat(second)
    return {key: (a.get(key), b.get(key)) for key in a | b if a.get(key) != b.get(key)}


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
        )
    return flat


def _judged(family: Sequence[Comparison]) -> list[Comparison]:
    """Correct each metric's p-values for the number of runs tested, and put them in words."""
    metrics = [dict(comparison.metrics) for comparison in family]
    for name in {name for found in metrics for name in found}:
        tested = {n: p for n, m in enumerate(metrics) if name in m and (p := m[name].p) is not None}
        for n, p in zip(tested, holm(list(tested.values())), strict=True):
            verdict = _verdict(metrics[n][name], p, family[n].scales[name].better)
            metrics[n][name] = replace(metrics[n][name], p=p, verdict=verdict)
    return [replace(c, metrics=found) for c, found in zip(family, metrics, strict=True)]


def _verdict(found: Difference, p: float, better: Better) -> str:
    if p >= ALPHA or not found.delta:
        return NO_DIFFERENCE
    direction = "higher" if found.delta > 0 else "lower"
    return direction if better == "neither" else "better" if direction == better else "worse"
