"""Sweeps, training steps and a benchmark's own curves, as lines on two axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sightcheck.core.result import Run
from sightcheck.report.charts import Chart, Series, charts
from sightcheck.report.html.plots import Axis
from sightcheck.report.paper import INCOMPLETE


@dataclass(frozen=True)
class CurvePlot:
    chart: Chart
    x: Axis
    y: Axis
    names: Sequence[str]  # of the places on x, where those are not numbers
    colours: Mapping[str, int]  # by series or level: a run's own, where it is one

    def across(self, x: float | str) -> float:
        return self.x.percent(self.names.index(x) if isinstance(x, str) else x)

    def down(self, y: float) -> float:
        return 100 - self.y.percent(y)

    def x_ticks(self) -> list[tuple[float, str]]:
        if self.names:
            return [(self.across(name), name) for name in self.names]
        return [(self.across(tick), f"{tick:g}") for tick in self.x.ticks]

    def line(self, series: Series) -> str:
        return " ".join(
            f"{self.across(point.x):.1f},{self.down(point.y.value or 0):.1f}"
            for point in series.points
        )


def curve_plots(runs: Sequence[Run], benchmark: str) -> list[CurvePlot]:
    having = [r for r in runs if benchmark in r.results]
    found = charts([replace(r, results={benchmark: r.results[benchmark]}) for r in having], ())
    own = {run.group or run.name: n for n, run in reversed([*enumerate(runs)])}
    return [_plot(chart, own) for chart in found if any(s.points for s in chart.series)]


def _plot(chart: Chart, of_runs: Mapping[str, int]) -> CurvePlot:
    points = [point for series in chart.series for point in series.points]
    names = list(dict.fromkeys(point.x for point in points if isinstance(point.x, str)))
    numbers = (point.x for point in points if not isinstance(point.x, str))
    x = Axis([-0.5, len(names) - 0.5]) if names else Axis.covering(numbers)
    heights = [end for point in points for end in (point.y.low, point.y.value, point.y.high)]
    y = Axis.covering([*heights, *(level for _, level in chart.levels)])
    labels = dict.fromkeys([*(s.name for s in chart.series), *(name for name, _ in chart.levels)])
    colours = [of_runs.get(label.removesuffix(INCOMPLETE), -1) for label in labels]
    if -1 in colours or len({colour % 6 for colour in colours}) < len(colours):
        colours = [*range(len(labels))]
    return CurvePlot(chart, x, y, names, dict(zip(labels, colours, strict=True)))
