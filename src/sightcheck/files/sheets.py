"""Reads and writes xlsx workbooks."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.escape import unescape

from sightcheck.core import limits
from sightcheck.core.errors import SightcheckError, log, some
from sightcheck.files.atomic import replacing
from sightcheck.files.grids import HEADER_SEARCH, Line, first_like, header_fit
from sightcheck.files.text import too_large

# What XML cannot hold, and the start of anything that looks like its escape, _x0007_.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def sheet_grid(path: Path, file: IO[bytes], known: Collection[str]) -> Iterator[Line]:
    """The rows of the workbook's one sheet that looks like a table of ours."""
    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > limits.UNPACKED_BYTES:
            raise too_large(path, "its unpacked size in bytes", limits.UNPACKED_BYTES)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which do not matter here
            sheets: list[Any] = openpyxl.load_workbook(file, True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # some writers state a wrong size
        tables = [sheet for sheet in sheets if _has_header(sheet, known)]
        tables = tables or [sheet for sheet in sheets if _top(sheet)][:1] or sheets[:1]
        if len(tables) > 1:
            titles = ", ".join(sheet.title for sheet in tables)
            raise SightcheckError(f"{path} has several tables ({titles}). Keep one to a file.")
        others = [sheet for sheet in sheets if sheet is not tables[0] and _top(sheet)]
        for sheet in others:
            if stray := first_like(_top(sheet), _top(tables[0])[1:]):
                raise SightcheckError(
                    f"{path}: row {stray} of the sheet {sheet.title} looks like a row of the table "
                    f"in {tables[0].title}. Put all rows on one sheet, or delete the other."
                )
        if others:
            titles = some(sheet.title for sheet in others)
            log.warning("%s: the sheet %s was read, and not %s.", path, tables[0].title, titles)
        for number, cells in enumerate(tables[0].iter_rows(values_only=True), 1):
            yield number, [unescape(cell) if isinstance(cell, str) else cell for cell in cells]
    except (zipfile.BadZipFile, KeyError, IndexError, ValueError, TypeError, SyntaxError) as error:
        raise SightcheckError(
            f"{path} is not a whole xlsx workbook ({error}). Save it again, or unpack the archive."
        ) from error


def write_sheet(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write a workbook in which text stays text: "=1+1" is no formula."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda m: f"_x{ord(m[0]):04X}_", value))
        text.data_type = "s"
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
    with replacing(path) as file:
        book.save(file)


def _has_header(sheet: Any, known: Collection[str]) -> bool:
    return any(header_fit(cells, known) >= 2 for _, cells in _top(sheet))


def _top(sheet: Any) -> list[Line]:
    """The first rows that hold anything."""
    filled = (line for line in enumerate(sheet.values, 1) if any(line[1]))
    return list(islice(filled, HEADER_SEARCH))
