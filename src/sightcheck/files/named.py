"""The files and folders that arguments name, such as a checkpoint, as part of an identity."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sightcheck.core.hashing import digest, file_digest
from sightcheck.core.settings import expand
from sightcheck.files import journal
from sightcheck.files.atomic import write_jsonl
from sightcheck.files.folder import is_output
from sightcheck.files.sources import data_folder

_READ_WHOLE = 1 << 26  # bytes under one argument; beyond that, sizes and times stand for contents

Stamps = dict[str, tuple[int, int]]  # each file's size, and the time when it was last written


class NamedFiles:
    """`owner` stands for the code that gets the arguments.

    What that code writes itself, such as a log, must not make it another model at each run. So
    its first call is watched. Where it writes, only the files that it left alone count from then
    on, and the others keep the state that they had.
    """

    def __init__(self, arguments: Mapping[str, Any], owner: object) -> None:
        self._paths = {text: expand(text).absolute() for text in _texts(arguments)}
        self._owner = digest(owner, arguments)
        self._watched = False
        self._states = {text: self._state(path) for text, path in self._paths.items()}
        found = {text: state for text, state in self._states.items() if state}
        self.identity: dict[str, str] = {"files": digest(found)} if found else {}

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Stands around each call of the owner."""
        paths = {} if self._watched else self._paths
        self._watched = True
        before = {text: _stamps(path) for text, path in paths.items()}
        try:
            yield
        finally:
            for text, path in paths.items():
                if (after := _stamps(path)) != before[text]:
                    state = self._states[text]
                    alone = [name for name in state if after.get(name) == before[text].get(name)]
                    write_jsonl(self._record(path), [{"state": state, "left_alone": alone}])

    def _record(self, path: Path) -> Path:
        return data_folder() / "written" / f"{digest(self._owner, path)}.jsonl"

    def _state(self, path: Path) -> dict[str, Any]:
        stamps = _stamps(path)
        record = next(iter(journal.read(self._record(path))), {})
        if "left_alone" not in record:
            return _contents(path, stamps)
        alone = set(record["left_alone"])
        written = {name: state for name, state in record["state"].items() if name not in alone}
        return written | _contents(path, {name: stamps[name] for name in alone & stamps.keys()})


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)


def _contents(path: Path, stamps: Stamps) -> dict[str, Any]:
    if sum(size for size, _ in stamps.values()) <= _READ_WHOLE:
        with suppress(OSError):  # what cannot be read still has its size and time
            return {name: file_digest(path / name) for name in stamps}
    return dict(stamps)


def _stamps(path: Path) -> Stamps:
    stamps = {}
    for file in _files(path):
        with suppress(OSError):  # it has just been deleted
            status = file.stat()
            stamps[file.relative_to(path).as_posix()] = (status.st_size, status.st_mtime_ns)
    return stamps


def _files(path: Path, within: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Text such as "." or "/" is not taken for a folder of weights."""
    with suppress(OSError, ValueError):  # most text is no path at all
        if path.is_file():
            yield path
        elif path.is_dir() and (real := path.resolve()) not in within:
            if Path.cwd().is_relative_to(real) or (within and is_output(path)):
                return
            for inner in path.iterdir():
                if not inner.name.startswith((".", "__pycache__")):
                    yield from _files(inner, (*within, real))
