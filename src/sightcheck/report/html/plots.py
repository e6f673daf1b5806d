"""Figures as rows on a shared axis. The templates draw them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sightcheck.core.result import Difference, Estimate, Result, Scale
from sightcheck.report.paper import INCOMPLETE, interval, with_arrow

MOST_SLICES = 40
_MOST_STEPS = 4
_MOST_BARS = 10

Results = Mapping[int, Result]  # of one benchmark, by the run's position in the report


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]

    @classmethod
    def covering(cls, values: Iterable[float | None]) -> "Axis":
        known = [value for value in values if value is not None and math.isfinite(value)]
        low, high = min(known, default=0.0), max(known, default=0.0)
        if math.isclose(low, high):
            low, high = (min(low, 0), max(high, 0)) if low else (0, 1)
        power = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
        step = next(
            n * power for n in (1, 2, 2.5, 5, 10, 20) if n * power * _MOST_STEPS >= high - low
        )
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls([n * step for n in range(first, last + 1)])

    def at(self, value: float) -> str:
        """Where a value lies, as a length in SVG."""
        return f"{self.percent(value):.1f}%"

    def percent(self, value: float) -> float:
        return 100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class PlotLine:
    label: str
    run: int
    estimate: Estimate
    text: str
    aside: str  # the interval, or the counts behind a bar


@dataclass(frozen=True)
class Plot:
    title: str
    axis: Axis
    rows: Sequence[PlotLine]


@dataclass(frozen=True)
class Breakdown:
    dimension: str
    plots: Sequence[Plot]  # one a metric
    left_out: int


def score_plots(results: Results) -> list[Plot]:
    plots = []
    for name, scale in _scales(results).items():
        rows = [_row("", n, r, name, r.metrics) for n, r in results.items() if name in r.metrics]
        # Alone, an interval is seen against the whole scale; several are seen against each other.
        whole = (scale.low, scale.high) if len(results) == 1 else ()
        plots.append(Plot(with_arrow(name, scale.better), _axis(rows, *whole), rows))
    return plots


def breakdowns(results: Results) -> list[Breakdown]:
    dimensions = dict.fromkeys(name for result in results.values() for name in result.slices)
    return [_breakdown(results, dimension) for dimension in dimensions]


def _breakdown(results: Results, dimension: str) -> Breakdown:
    slices = {n: result.slices.get(dimension, {}) for n, result in results.items()}
    values = list(dict.fromkeys(value for found in slices.values() for value in found))
    plots = []
    for name, scale in _scales(results).items():
        rows = [
            _row(value, n, results[n], name, found[value])
            for value in values[:MOST_SLICES]
            for n, found in slices.items()
            if name in found.get(value, {})
        ]
        if any(row.estimate.value is not None for row in rows):
            plots.append(Plot(with_arrow(name, scale.better), _axis(rows), rows))
    return Breakdown(dimension, plots, len(values[MOST_SLICES:]))


def errors_by_object(results: Results) -> list[Plot]:
    """For each run, the objects that it most often answers wrongly about."""
    rows = {}
    for run, result in results.items():
        about = [(name, o) for o in result.items if isinstance(name := o.detail.get("object"), str)]
        asked = Counter(name for name, outcome in about if outcome.correct is not None)
        wrong = Counter(name for name, outcome in about if outcome.correct is False)
        rows[run] = most_often(run, wrong, asked)
    return on_one_axis(rows)


def most_often(run: int, times: Counter[str], of: Counter[str]) -> list[PlotLine]:
    return [
        PlotLine(name, run, Estimate(times[name]), f"{times[name]:,}", f"of {of[name]:,}")
        for name in sorted(times, key=lambda name: (-times[name], name))[:_MOST_BARS]
    ]


def on_one_axis(runs: Mapping[int, Sequence[PlotLine]]) -> list[Plot]:
    axis = Axis.covering([0, *(row.estimate.value for rows in runs.values() for row in rows)])
    return [Plot("", axis, rows) for rows in runs.values() if rows]


def around_zero(difference: Difference) -> Axis:
    reach = max(abs(end or 0) for end in (difference.low, difference.delta, difference.high)) or 1
    return Axis([-reach, 0, reach])


def _scales(results: Results) -> dict[str, Scale]:
    return {name: scale for result in results.values() for name, scale in result.scales.items()}


def _row(
    label: str, run: int, result: Result, metric: str, among: Mapping[str, Estimate]
) -> PlotLine:
    scale, found = result.scales[metric], among[metric]
    text = scale.show(found.value) + INCOMPLETE * (not result.complete)
    return PlotLine(label, run, found, text, interval(scale, found))


def _axis(rows: Iterable[PlotLine], *also: float | None) -> Axis:
    estimates = (row.estimate for row in rows)
    return Axis.covering([*also, *(end for e in estimates for end in (e.low, e.value, e.high))])
