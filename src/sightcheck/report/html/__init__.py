"""One self-contained HTML page for one run or several."""

from sightcheck.report.html.page import html_pieces, render_html

__all__ = ["html_pieces", "render_html"]
