"""The page, put together from its template."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from sightcheck.core.result import Comparison, Run
from sightcheck.report.paper import paper_tables
from sightcheck.report.plain import printable


def render_html(
    runs: Sequence[Run], comparisons: Sequence[Comparison], notes: Sequence[str]
) -> str:
    loader = PackageLoader(__package__)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    template = environment.get_template("page.html")
    return printable(template.render(tables=paper_tables(runs), notes=notes))
