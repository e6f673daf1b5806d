"""Comparisons for a terminal: the figures, then the sentences."""

from collections.abc import Mapping, Sequence

from sightcheck.core.result import NO_DIFFERENCE, Comparison, Difference, Scale
from sightcheck.report.findings import closing, verdict_text
from sightcheck.report.paper import interval, with_arrow
from sightcheck.report.screen import Screen

_HEADER = ("base", "other", "delta", "95% interval", "p", "detectable", "verdict")
_DETECTABLE = "the smallest true difference this sample would find 4 times in 5."
_UNCHANGED = "the share of its right answers that stay the same under the control."
_SPARE = ("detectable", "p", "unchanged", "base")  # what a narrow terminal goes without, in order


def print_comparisons(screen: Screen, comparisons: Sequence[Comparison], full: bool) -> None:
    """One comparison shows every metric. Several show the primary one, unless all is asked for."""
    for benchmark in dict.fromkeys(comparison.benchmark for comparison in comparisons):
        family = [comparison for comparison in comparisons if comparison.benchmark == benchmark]
        tests = [comparison for comparison in family if full or not comparison.control]
        if full or len(tests) == 1:
            for comparison in tests:
                _every_metric(screen, comparison, full)
        elif tests:
            _primary_metric(screen, tests)
        if controls := [comparison for comparison in family if comparison not in tests]:
            _controls(screen, controls)
        if len(tests) > 1:
            screen.line(f"p and the intervals are corrected for {len(tests)} comparisons.", "dim")
        for sentence in closing(family):
            screen.line(sentence)
        screen.line("")


def _primary_metric(screen: Screen, family: Sequence[Comparison]) -> None:
    first = family[0]
    screen.line(f"{first.benchmark}: {first.primary} against {first.base}, {_size(first)}", "bold")
    rows = []
    for comparison in family:
        name = comparison.primary
        against = f" against {comparison.base}" * (comparison.base != first.base)
        *figures, _, verdict = _cells(comparison.metrics[name], comparison.scales[name])
        rows.append([comparison.other + against + _unlike(comparison, first), *figures, verdict])
    _table(screen, ["condition", *_HEADER[:-2], _HEADER[-1]], rows)


def _controls(screen: Screen, family: Sequence[Comparison]) -> None:
    first = family[0]
    screen.line(f"{first.benchmark}: gain in {first.primary} over controls, {_size(first)}", "bold")
    rows = []
    for comparison in family:
        name, same = comparison.primary, comparison.unchanged
        *figures, _, verdict = _cells(comparison.metrics[name], comparison.scales[name])
        control = comparison.control + _unlike(comparison, first)
        share = "-" if same is None else f"{same:.0%}"
        rows.append([comparison.other, control, *figures, share, verdict])
    header = ["condition", "control", *_HEADER[:-2], "unchanged", _HEADER[-1]]
    if "unchanged" in _table(screen, header, rows):
        screen.line(f"unchanged: {_UNCHANGED}", "dim")


def _unlike(comparison: Comparison, first: Comparison) -> str:
    """How a row departs from its table's title."""
    metric = f" in {comparison.primary}" * (comparison.primary != first.primary)
    return metric + f" {_size(comparison)}" * (_size(comparison) != _size(first))


def _every_metric(screen: Screen, comparison: Comparison, full: bool) -> None:
    def rows(metrics: Mapping[str, Difference], prefix: str = "") -> list[list[str]]:
        scales = comparison.scales
        return [
            [prefix + with_arrow(name, scales[name].better), *_cells(found, scales[name])]
            for name, found in metrics.items()
        ]

    title = f"{comparison.benchmark}: {comparison.other} against {comparison.base}"
    screen.line(f"{title}, {_size(comparison)}", "bold")
    shown = _table(screen, ["metric", *_HEADER], rows(comparison.metrics))
    for dimension, values in comparison.slices.items() if full else ():
        sliced = [row for value, metrics in values.items() for row in rows(metrics, f"{value}: ")]
        _table(screen, [dimension, *_HEADER], sliced)
    if "detectable" in shown:
        screen.line(f"detectable: {_DETECTABLE}", "dim")
    for name, (base, other) in comparison.settings.items():
        screen.line(f"Differs in {name}: {base} -> {other}")


def _table(screen: Screen, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """Prints as many columns as fit, and gives their titles."""
    grid = [header, *rows]
    if not screen.fits(grid):
        grid = [[*row[:-1], row[-1].replace(NO_DIFFERENCE, "undetected")] for row in grid]
    for title in _SPARE:
        if title in grid[0] and not screen.fits(grid):
            position = grid[0].index(title)
            grid = [[*row[:position], *row[position + 1 :]] for row in grid]
    screen.table(grid[0], grid[1:])
    return grid[0]


def _size(comparison: Comparison) -> str:
    seeds = f" and {comparison.seeds} seeds" if (comparison.seeds or 1) > 1 else ""
    return (
        f"on {comparison.items:,} items{seeds}{'' if comparison.complete else ' (INCOMPLETE runs)'}"
    )


def _cells(found: Difference, scale: Scale) -> list[str]:
    p = "-" if found.p is None else "<0.001" if found.p < 0.001 else f"{found.p:.3f}"
    values = scale.show(found.base), scale.show(found.other), scale.show(found.delta, signed=True)
    return [*values, interval(scale, found), p, scale.show(found.detectable), verdict_text(found)]
