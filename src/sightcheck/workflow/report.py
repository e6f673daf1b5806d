"""The HTML report and the figures of one output folder or several."""

from collections.abc import Sequence
from pathlib import Path

from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.core.result import Comparison, Run
from sightcheck.files.atomic import encode, replacing
from sightcheck.files.folder import open_runs
from sightcheck.report.veil import Veil
from sightcheck.scoring.compare import compare_where_possible


def write_report(folders: Sequence[Path], path: Path) -> None:
    """The page of folders whose results have just been written."""
    runs = open_runs(list(folders), unfinished=True)  # so that the baseline stays the baseline
    write_page(runs, *compare_where_possible(runs), path, just_scored=True)


def write_page(
    runs: Sequence[Run],
    comparisons: Sequence[Comparison],
    reasons: Sequence[str],
    path: Path,
    just_scored: bool = False,
) -> None:
    from sightcheck.report.html import html_pieces  # Jinja and Pillow are slow to import
    from sightcheck.report.html.album import Album

    shown = [run for run in runs if run.results]
    album = Album(shown, path)
    if just_scored:
        album.drop_changed()
    with replacing(path) as file:
        file.writelines(map(encode, html_pieces(shown, comparisons, reasons, album)))


def draw_figure(
    runs: Sequence[Run],
    comparisons: Sequence[Comparison],
    kinds: Sequence[str],
    metrics: Sequence[str],
    path: Path,
) -> None:
    """The charts of these kinds, or every one that the runs allow."""
    from sightcheck.report.charts import charts
    from sightcheck.report.figures import write_figure

    known = [name for run in runs for result in run.results.values() for name in result.metrics]
    known += [name for comparison in comparisons for name in comparison.metrics]
    if strange := [name for name in metrics if name not in known]:
        raise unknown("metric", strange[0], dict.fromkeys(known))
    possible = charts(*Veil(runs).over((runs, comparisons)), metrics)
    if not possible:
        raise SightcheckError(
            "There is nothing to draw. A figure needs two runs that can be compared, a sweep, or a "
            "result with a curve."
        )
    offered = dict.fromkeys(chart.kind for chart in possible)
    if lacking := [kind for kind in kinds if kind not in offered]:
        raise unknown("plot for these runs", lacking[0], offered)
    write_figure([chart for chart in possible if not kinds or chart.kind in kinds], path)
