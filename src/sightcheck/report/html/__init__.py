"""One self-contained HTML page for one run or several."""

from sightcheck.report.html.page import render_html

__all__ = ["render_html"]
