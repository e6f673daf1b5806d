"""One reader for every table: JSON of any shape, CSV, TSV, xlsx and parquet, gzipped or not.

The format is told from the content, since names lie: many `.json` files are JSONL.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, Any

from sightcheck.core.errors import SightcheckError, require
from sightcheck.core.fields import Fields
from sightcheck.files.grids import delimited_grid, grid_records
from sightcheck.files.json_records import Record, json_records
from sightcheck.files.listing import files_under, outermost, tables_among, warn_left_out
from sightcheck.files.rows import Row, column, distinct
from sightcheck.files.text import open_bytes, read_lines

IN_MEMORY = "the rows given"  # what messages call rows that come from no file

# Names that mark a header row, and tell a record from an object that wraps records.
_FIELD_NAMES = """
    id index question_id image_id doc_id image image_path file_name video question prompt text
    label answer response prediction caption category split task objects utterance speaker emotion
    qid custom_id pred output model_answer model_output gt_answer ground_truth
"""
_FENCE = ("```",)
_REMARKS = (*_FENCE, "#", "//")
_JSON_START = re.compile(r'\{|\[\s*(?:[\[\]{"\d]|$)')


def read_rows(
    source: Path | Iterable[Mapping[str, Any]], fields: Fields | None = None
) -> Iterator[Row]:
    """The rows of a file, one at a time, or of mappings in memory."""
    fields = fields or Fields()
    if isinstance(source, Path):
        known = {column(name) for name in (*_FIELD_NAMES.split(), *fields.values())}
        name, records = str(source), _file_records(source, known)
    else:
        name, records = IN_MEMORY, _memory_records(source)
    empty = True
    for place, cells in records:
        if cells:
            empty = False
            yield Row(cells, name, place, fields)
    if empty:
        raise SightcheckError(f"There are no rows in {name}. Check that it is the right one.")


def table_files(path: Path) -> list[Path]:
    """A file itself, or the tables in a folder; those of its subfolders if it has none."""
    if not path.is_dir():
        return [path]
    tables = tables_among(files_under(path), path)
    used = outermost(tables)
    warn_left_out(path, [file for file in tables if file not in used], "tables of this set")
    return used


def _memory_records(rows: Iterable[Mapping[str, Any]]) -> Iterator[Record]:
    for number, cells in enumerate(rows, 1):
        if not isinstance(cells, Mapping):
            raise SightcheckError(
                f"Row {number} is a {type(cells).__name__}. "
                'Give each row as a mapping, such as {"id": 1, "response": "Yes"}.'
            )
        yield f"row {number}", cells


def _file_records(path: Path, known: Collection[str]) -> Iterator[Record]:
    with open_bytes(path) as file:
        magic = file.read(4)
        file.seek(0)
        if magic == b"PK\x03\x04":
            if path.suffix == ".eval":
                raise SightcheckError(f"{path} is packed. Run `inspect log convert --to json`.")
            from sightcheck.files.sheets import sheet_grid  # openpyxl is slow to import

            yield from grid_records(path, sheet_grid(path, file, known), known)
        elif magic == b"PAR1":
            yield from _parquet_records(path, file)
        elif magic == b"\xd0\xcf\x11\xe0" or magic.startswith(b"\x80"):
            raise SightcheckError(f"{path} is an xls file or a pickle. Save it as xlsx or JSONL.")
        else:
            yield from _text_records(path, known)


def _text_records(path: Path, known: Collection[str]) -> Iterator[Record]:
    lines = read_lines(path)
    top = []
    for line in lines:
        top.append(line)
        if line.strip() and not line.startswith(_REMARKS):
            break
    if top and _JSON_START.match(top[-1].strip()):
        return json_records(path, _blanking(chain(top, lines), _REMARKS), known)
    if not any(line.strip() for line in top):
        return iter(())
    return grid_records(
        path, delimited_grid(path, _blanking(chain(top, lines), _FENCE), known), known
    )


def _blanking(lines: Iterator[str], starts: tuple[str, ...]) -> Iterator[str]:
    """Blank the lines that start so, up to the first row and at the very end. Numbers hold."""
    held, has_begun = "", False
    for line in lines:
        if held:
            yield held
        is_remark = line.startswith(starts)
        held = line if is_remark and has_begun else ""
        has_begun = has_begun or not (is_remark or line.isspace())
        if not held:
            yield "\n" if is_remark else line


def _parquet_records(path: Path, file: IO[bytes]) -> Iterator[Record]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        # Small batches, since a row can hold an image.
        table = parquet.ParquetFile(file, buffer_size=1 << 20)
        names = distinct(table.schema_arrow.names)
        batches = (
            zip(*(values.to_pylist() for values in batch.columns), strict=True)
            for batch in table.iter_batches(batch_size=64)
        )
        for number, cells in enumerate(chain.from_iterable(batches), 1):
            yield f"row {number}", dict(zip(names, cells, strict=True))
    except arrow.ArrowException as error:
        raise SightcheckError(f"{path} is not whole parquet ({error}). Copy it again.") from error
