"""The HTML report of one output folder or several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sightcheck.core.errors import SightcheckError
from sightcheck.core.result import Comparison, Run
from sightcheck.files.atomic import write_text
from sightcheck.files.folder import open_runs
from sightcheck.scoring.compare import compare_runs


def write_report(folders: Sequence[Path], path: Path) -> None:
    from sightcheck.report.html import render_html  # Jinja and Pillow are slow to import

    runs = open_runs(list(folders))
    write_text(path, render_html(runs, *compare_where_possible(runs)))


def compare_where_possible(runs: Sequence[Run]) -> tuple[list[Comparison], list[str]]:
    """Each later run against the first, and the reason wherever that cannot be done."""
    comparisons, reasons = [], []
    for name, result in runs[0].results.items():
        base = replace(runs[0], results={name: result})
        others = [
            replace(r, results={name: r.results[name]}) for r in runs[1:] if name in r.results
        ]
        try:
            comparisons += compare_runs(base, others)
        except SightcheckError as error:
            reasons.append(f"Not compared. {error}")
    return comparisons, reasons
