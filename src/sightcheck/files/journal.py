"""A JSONL file that is appended to line by line, and survives being cut off at any byte."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sightcheck.core.errors import SightcheckError
from sightcheck.files.atomic import cannot_write, json_line


def append(path: Path, rows: Iterable[Any]) -> None:
    """Hand rows to the system at once, so that killing the process cannot lose them."""
    data = b"".join(map(json_line, rows))
    try:
        with path.open("a+b") as file:
            if file.tell():
                file.seek(-1, 2)
                data = data if file.read(1) == b"\n" else b"\n" + data
            file.write(data)
    except OSError as error:
        raise cannot_write(path, error) from error


def read(path: Path) -> list[dict[str, Any]]:
    """The rows. A line that is not one becomes {"damaged": line}, unless it is a torn last one."""
    try:
        lines = path.read_bytes().splitlines(keepends=True)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise SightcheckError(f"{path} cannot be read: {error.strerror}.") from error
    rows = []
    for line in lines:
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict):
            rows.append(row)
        elif line.strip() and line.endswith(b"\n"):
            rows.append({"damaged": line.decode(errors="replace")})
    return rows
