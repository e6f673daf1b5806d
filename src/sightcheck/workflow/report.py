"""The HTML report of one output folder or several."""

from collections.abc import Sequence
from pathlib import Path

from sightcheck.files.atomic import write_text
from sightcheck.files.folder import open_runs
from sightcheck.scoring.compare import compare_where_possible


def write_report(folders: Sequence[Path], path: Path) -> None:
    from sightcheck.report.html import render_html  # Jinja and Pillow are slow to import

    runs = open_runs(list(folders))
    write_text(path, render_html(runs, *compare_where_possible(runs)))
