"""Records from grids of cells (CSV, TSV, a sheet), whose header may lie under a title."""

import csv
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sightcheck.core import limits
from sightcheck.core.errors import SightcheckError
from sightcheck.files.json_records import Record
from sightcheck.files.rows import as_text, column, distinct

Line = tuple[int, Sequence[Any]]  # its number, and its cells

HEADER_SEARCH = 20  # rows
_DELIMITERS = ("\t", ",", ";", "|")


def header_fit(cells: Sequence[Any], known: Collection[str]) -> int:
    """How many different cells are names of fields."""
    names = {column(cell) for cell in cells if isinstance(cell, str) and len(cell) < 80}
    return sum(name in known for name in names)


def grid_records(path: Path, grid: Iterable[Line], known: Collection[str]) -> Iterator[Record]:
    filled = (line for line in grid if _width(line[1]))
    top = list(islice(filled, HEADER_SEARCH))
    if not top:
        return
    # A data row can hold a word such as "answer", so two names are as good as any number.
    start = max(range(len(top)), key=lambda n: (min(header_fit(top[n][1], known), 2), -n))
    if not header_fit(top[start][1], known):
        start = max(range(len(top)), key=lambda n: (_width(top[n][1]), -n))
    header_number, header = top[start]
    names = distinct(text.strip() if column(text) else "" for text in map(as_text, header))
    if stray := first_like(top[:start], top[start + 1 :]):
        raise SightcheckError(
            f"{path}, row {stray}: it looks like a row of the table, but lies above the header "
            f"(row {header_number}). Move it below, or delete it."
        )
    for number, cells in chain(top[start + 1 :], filled):
        if _width(cells[len(names) :]):
            raise SightcheckError(
                f"{path}, row {number}: {len(cells)} cells under a header of {len(names)}. "
                "Put quotes round text that holds the separator."
            )
        if list(cells) != list(header):  # files joined with cat repeat their header
            record = dict.fromkeys(names, "")
            record.update((n, c) for n, c in zip(names, cells, strict=False) if c is not None)
            record.pop("", None)
            yield f"row {number}", record


def first_like(lines: Iterable[Line], table: Iterable[Line]) -> int | None:
    """The number of the first line that could be a row of the table, as against a title or note."""
    shapes = {_shape(cells) for _, cells in table if _width(cells) > 1}
    return next((number for number, cells in lines if _shape(cells) in shapes), None)


def delimited_grid(path: Path, lines: Iterator[str], known: Collection[str]) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    top = list(islice(lines, HEADER_SEARCH))
    starts = [line[:10_000] for line in top]

    def fit(delimiter: str) -> tuple[int, int]:
        names = max(header_fit(start.split(delimiter), known) for start in starts)
        return names, min(start.count(delimiter) for start in starts if start.strip())

    reader = csv.reader(chain(top, lines), delimiter=max(_DELIMITERS, key=fit), strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise SightcheckError(
            f'{path}, row {number}: {error}. Put quotes round the whole cell and double each " '
            "inside it, or save the table as JSONL."
        ) from error


def _width(cells: Sequence[Any]) -> int:
    return sum(cell is not None and cell != "" and not str(cell).isspace() for cell in cells)


def _shape(cells: Sequence[Any]) -> tuple[tuple[int, bool, bool], ...]:
    """Which cells are filled, and whether each has digits and letters."""
    texts = (as_text(cell).strip() for cell in cells)
    return tuple(
        (place, any(map(str.isdigit, text)), any(map(str.isalpha, text)))
        for place, text in enumerate(texts)
        if text
    )
