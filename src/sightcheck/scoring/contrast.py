"""One group of seeds against another on one benchmark: every difference, as yet uncorrected."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sightcheck.core.benchmark import Benchmark, Setup
from sightcheck.core.errors import SightcheckError, some
from sightcheck.core.metric import Metric
from sightcheck.core.plugins import benchmark_class
from sightcheck.core.result import Comparison, Outcome, Result, Scale
from sightcheck.core.seeds import SeedGroup
from sightcheck.metrics.tally import Tally
from sightcheck.scoring.pairing import Aligned, align, differing
from sightcheck.scoring.scrutiny import Finding, Scrutiny
from sightcheck.scoring.sides import Sides


@dataclass(frozen=True)
class Comparing:
    """The choices that `compare` has."""

    intersect: bool = False
    seed: int = 0
    metric: str | None = None  # the primary one, for the benchmarks that have it
    choose_best: bool = False


class Place(NamedTuple):
    """A metric, over all the items or in one slice."""

    metric: str
    dimension: str = ""
    value: str = ""


class Contrast(NamedTuple):
    comparison: Comparison  # as yet without its differences
    findings: Mapping[Place, Finding]


def benchmark_of(result: Result) -> Benchmark[Any]:
    """The benchmark as it was set up for a result. It reads no file."""
    setup = Setup(protocol=result.protocol, options=result.options)
    return benchmark_class(result.benchmark)(setup)


def contrast(
    name: str, base: SeedGroup, other: SeedGroup, how: Comparing, ids: Collection[str] | None = None
) -> Contrast:
    """`other` minus `base`, on the items with these ids or on all."""
    runs, split = [*base.having(name), *other.having(name)], len(base.having(name))
    results = [run.results[name] for run in runs]
    aligned = align(name, runs, how.intersect, by_id=bool(base.control))
    warnings = [] if base.control else _doubts(aligned, results, split, (base, other))
    if ids is not None:
        aligned = [outcomes for outcomes in aligned if outcomes[0].id in ids]
    benchmark = benchmark_of(results[0])

    def count(outcomes: Sequence[Outcome]) -> list[dict[str, float]]:
        paired = benchmark.paired_counts(outcomes)
        return [{**o.counts, **more} for o, more in zip(outcomes, paired, strict=True)]

    sides = Sides(aligned, split, benchmark, count)
    metrics = _metrics(benchmark, results, sides.tallies(), how.metric)
    scrutiny = Scrutiny(sides)
    findings = {Place(metric.name): scrutiny.finding(metric) for metric in metrics}
    for part in sorted(set.intersection(*(set(tally.slices()) for tally in sides.tallies()))):
        for metric in (metric for metric in metrics if metric.sliced):
            findings[Place(metric.name, *part)] = scrutiny.finding(metric, frozenset({part}))
    grouped = any(run.group for run in runs)
    settings = differing(runs[0].settings.get(name, {}), runs[split].settings.get(name, {}))
    comparison = Comparison(
        benchmark=name,
        base=base.name,
        other=other.name,
        metrics={},
        scales={metric.name: Scale.of(metric) for metric in metrics},
        items=len(aligned),
        complete=base.complete(name) and other.complete(name),
        settings={key: pair for key, pair in settings.items() if not (grouped and key == "seed")},
        warnings=[*warnings, *_on_fewer_items(sides, metrics)],
        seeds=max(split, len(runs) - split) if grouped else None,
        control=base.control,
        unchanged=_unchanged(aligned, split) if base.control else None,
    )
    return Contrast(comparison, findings)


def _on_fewer_items(sides: Sides, metrics: Sequence[Metric]) -> list[str]:
    names: dict[int, list[str]] = {}
    for metric in metrics:
        if left_out := len(sides.left_out(metric)):
            names.setdefault(left_out, []).append(metric.name)
    return [
        f"{count:,} of the {len(sides.aligned):,} items give no {some(listed)} in one run, so they "
        "are left out of that comparison for both."
        for count, listed in names.items()
    ]


def _metrics(
    benchmark: Benchmark[Any],
    results: Sequence[Result],
    tallies: Sequence[Tally],
    first: str | None,
) -> list[Metric]:
    """Those that every run has, or could have had: a folder may be older than a metric."""
    metrics = [
        metric
        for metric in (*benchmark.metrics(), *benchmark.paired_metrics())
        if all(
            metric.name in result.metrics
            or (metric.name not in result.skipped and tally.can_give(metric))
            for result, tally in zip(results, tallies, strict=True)
        )
    ]
    if not metrics:
        raise SightcheckError(f"{benchmark.name}: the runs have no metric in common.")
    return sorted(metrics, key=lambda metric: metric.name != first)


def _doubts(
    aligned: Aligned, results: Sequence[Result], split: int, groups: Sequence[SeedGroup]
) -> list[str]:
    doubts = []
    sizes = [len(result.items) for result in results]
    if len(aligned) < max(sizes):
        doubts.append(
            f"Compared on the {len(aligned):,} items that both answered, of "
            f"{max(sizes[:split]):,} and {max(sizes[split:]):,}."
        )
    said = [[outcome.response for outcome in side] for side in zip(*aligned, strict=True)]
    if all(answers in said[:split] for answers in said[split:]):
        doubts.append("The two runs gave identical answers. Check that the change took effect.")
    for group, seeds in zip(groups, (split, len(results) - split), strict=True):
        if seeds == 1 and len(results) > 2:
            doubts.append(f"{group.name} has one seed, so how its own would vary is not covered.")
    return doubts


def _unchanged(aligned: Aligned, split: int) -> float | None:
    """The share of right answers that the control leaves as they were, seed by seed."""
    same = [
        under.parsed == plain.parsed
        for outcomes in aligned
        for under, plain in zip(outcomes[:split], outcomes[split:], strict=False)
        if plain.correct
    ]
    return sum(same) / len(same) if same else None
