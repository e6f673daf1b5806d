"""Paper tables as LaTeX, Markdown or CSV, in which a model's name stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from sightcheck.report.paper import (
    ARROWS,
    INCOMPLETE,
    NOTES,
    UNLIKE,
    Cell,
    Column,
    PaperTable,
    with_arrow,
)
from sightcheck.report.plain import printable

_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    INCOMPLETE: r"$^\dagger$",
    UNLIKE: r"$^\ddagger$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}


def latex(tables: Sequence[PaperTable]) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(char, char) for char in _one_line(text))

    def title(column: Column) -> str:
        text = escape(f"{column.title} {ARROWS[column.better]}")
        return re.sub(r"CHAIR\\_(\w)", r"CHAIR$_\1$", text)

    def cell(found: Cell) -> str:
        style = {1: r"\textbf{%s}", 2: r"\underline{%s}"}.get(found.rank, "%s")
        return style % found.text + escape(found.marks)

    blocks = []
    for table in tables:
        width = len(table.columns)
        lines = [rf"\begin{{tabular}}{{l{'r' * width}}}", r"\toprule"]
        lines += [" & ".join(["Model", *map(title, table.columns)]) + r" \\", r"\midrule"]
        lines += [
            " & ".join([escape(name), *map(cell, cells)]) + r" \\" for name, cells in table.rows
        ]
        lines += [r"\bottomrule"]
        lines += [
            rf"\multicolumn{{{width + 1}}}{{l}}{{\footnotesize {escape(n)}}} \\"
            for n in table.notes
        ]
        blocks.append("\n".join([*lines, r"\end{tabular}", ""]))
    return "% Needs \\usepackage{booktabs}\n" + "\n".join(blocks)


def markdown(tables: Sequence[PaperTable]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", _one_line(text))

    def cell(found: Cell) -> str:
        style = {1: "**%s**", 2: "<u>%s</u>"}.get(found.rank, "%s")
        return style % found.text + found.marks

    blocks = []
    for table in tables:
        titles = (with_arrow(column.title, column.better) for column in table.columns)
        grid = [["Model", *titles], [":--", *["--:"] * len(table.columns)]]
        grid += [[escape(name), *map(cell, cells)] for name, cells in table.rows]
        lines = [f"| {' | '.join(row)} |" for row in grid]
        blocks.append("\n".join([*lines, *(f"\n{escape(note)}" for note in table.notes), ""]))
    return "\n".join(blocks)


def comma_separated(tables: Sequence[PaperTable]) -> str:
    """One table for all, with full digits and each interval's ends."""

    def inert(text: str) -> str:  # a spreadsheet would run a cell that starts like a formula
        line = _one_line(text)
        return "'" + line if line.startswith(("=", "+", "-", "@")) else line

    rows: dict[str, dict[str, object]] = {}
    remarks: dict[str, list[str]] = {}
    for table in tables:
        for name, cells in table.rows:
            row = rows.setdefault(name, {"model": inert(name)})
            for column, cell in zip(table.columns, cells, strict=True):
                found, title = cell.estimate, column.title
                row |= {title: found.value, f"{title} low": found.low, f"{title} high": found.high}
                remarks.setdefault(name, []).extend(f"{title} is {NOTES[m]}" for m in cell.marks)
            remarks[name] += [note for note in table.notes if note[0] not in NOTES]
    file = io.StringIO()
    header = [*dict.fromkeys(key for row in rows.values() for key in row), "notes"]
    writer = csv.DictWriter(file, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows(row | {"notes": " ".join(remarks[name])} for name, row in rows.items())
    return file.getvalue()


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


FORMATS: dict[str, Callable[[Sequence[PaperTable]], str]] = {
    "latex": latex,
    "markdown": markdown,
    "csv": comma_separated,
}
