"""The page, put together from its templates."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sightcheck.core.plugins import known_class
from sightcheck.core.result import NO_DIFFERENCE, Comparison, Run
from sightcheck.core.version import __version__
from sightcheck.report.html import plots
from sightcheck.report.html.captions import caption_plots
from sightcheck.report.html.cards import tag, words
from sightcheck.report.html.samples import gather
from sightcheck.report.html.thumbnails import Budget
from sightcheck.report.paper import ARROWS, interval, paper_tables, with_arrow
from sightcheck.report.plain import printable

_PACKAGE = "sightcheck.report.html"


@dataclass(frozen=True)
class Matrix:
    task: str
    run: int
    labels: Sequence[str]
    rows: Sequence[Sequence[int]]  # by true label; a last column may count the unparsed


@dataclass(frozen=True)
class Section:
    """One benchmark, in every run that has it."""

    name: str
    title: str
    results: plots.Results
    comparisons: Sequence[Comparison]
    matrices: Sequence[Matrix]
    other_tables: Sequence[tuple[int, str, Any]]


def render_html(
    runs: Sequence[Run], comparisons: Sequence[Comparison], notes: Sequence[str]
) -> str:
    """`notes` are the reasons why runs could not be compared."""
    benchmarks = {
        name: {n: run.results[name] for n, run in enumerate(runs) if name in run.results}
        for name in dict.fromkeys(name for run in runs for name in run.results)
    }
    style, script = _asset("report.css"), _asset("cards.js") + _asset("browser.js")
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = (
        _environment(runs)
        .get_template("page.html")
        .render(
            overview=paper_tables(runs),
            notes=notes,
            sections=[_section(name, results, comparisons) for name, results in benchmarks.items()],
            samples=gather(benchmarks, Budget()),
            style=style,
            script=script,
            policy=policy,
        )
    )
    return printable(page)


def _environment(runs: Sequence[Run]) -> Environment:
    environment = Environment(
        loader=PackageLoader(_PACKAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(words=words, thousands="{:,}".format)
    environment.globals.update(
        runs=runs,
        plots=plots,
        interval=interval,
        with_arrow=with_arrow,
        caption_plots=caption_plots,
        tag=tag,
        version=__version__,
        ARROWS=ARROWS,
        NO_DIFFERENCE=NO_DIFFERENCE,
    )
    return environment


def _section(name: str, results: plots.Results, comparisons: Sequence[Comparison]) -> Section:
    matrices, others = [], []
    for run, result in results.items():
        for title, table in result.tables.items():
            if found := _matrices(run, table):
                matrices += found
            elif table:
                others.append((run, title, table))
    ours = [comparison for comparison in comparisons if comparison.benchmark == name]
    return Section(name, known_class(name).title or name, results, ours, matrices, others)


def _matrices(run: int, table: Any) -> list[Matrix]:
    """A table's confusion matrices by task, or none if it holds anything else."""
    found = []
    for task, entry in table.items() if isinstance(table, Mapping) else ():
        match entry:
            case {"labels": [*labels], "matrix": [*rows]} if _fits(len(labels), rows):
                found.append(Matrix(task, run, labels, rows))
            case _:
                return []
    return found


def _fits(labels: int, rows: Sequence[Any]) -> bool:
    return 0 < len(rows) == labels and all(
        isinstance(row, list)
        and len(row) in (labels, labels + 1)
        and all(isinstance(count, int) for count in row)
        for row in rows
    )


def _asset(name: str) -> str:
    return (files(_PACKAGE) / "assets" / name).read_text(encoding="utf-8")


def _hash(inlined: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inlined.encode()).digest()).decode()}'"
