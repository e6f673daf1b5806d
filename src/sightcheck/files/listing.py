"""The files in a folder that the user named."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sightcheck.core.errors import SightcheckError, log, some

TABLE_SUFFIXES = (".jsonl", ".json", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet")

_CLUTTER = (".", "~$", "__", "dataset_info")  # hidden files, Excel's locks, Hugging Face's notes
_COULD_HOLD_ROWS = (
    *TABLE_SUFFIXES,
    ".txt",
    ".xls",
    ".ods",
    ".pkl",
    ".eval",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
)
_DEPTH = 6  # folders


def files_under(folder: Path) -> list[Path]:
    """The files that could hold rows: a folder's own by name, then those of its subfolders."""
    try:
        return list(_walk(folder, _DEPTH))
    except OSError as error:
        raise SightcheckError(f"{folder} cannot be listed: {error}. Check its rights.") from error


def tables_among(files: Sequence[Path], folder: Path) -> list[Path]:
    if tables := [file for file in files if _ends_in(file.name, TABLE_SUFFIXES)]:
        return tables
    raise SightcheckError(f"{folder} holds no table ({', '.join(TABLE_SUFFIXES)}). Check the path.")


def outermost(files: Sequence[Path]) -> list[Path]:
    """Those with none in a folder above them: what lies below a table is mostly an older one."""
    folders = {file.parent for file in files}
    return [file for file in files if folders.isdisjoint(file.parent.parents)]


def warn_left_out(folder: Path, files: Sequence[Path], wanted: str) -> None:
    if files:
        names = some((file.relative_to(folder) for file in files), 20)
        log.warning("In %s, these were not read as %s: %s.", folder, wanted, names)


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(_CLUTTER)]
    files = (e.name for e in entries if _ends_in(e.name, _COULD_HOLD_ROWS) and not e.is_dir())
    yield from (folder / name for name in sorted(files))
    for name in sorted(entry.name for entry in entries if depth and entry.is_dir()):
        if os.access(folder / name, os.R_OK):
            yield from _walk(folder / name, depth - 1)
        else:
            yield folder / name  # so that it is named as left out


def _ends_in(name: str, suffixes: tuple[str, ...]) -> bool:
    return name.lower().removesuffix(".gz").endswith(suffixes)
