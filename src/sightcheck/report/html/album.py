"""The thumbnails that output folders keep, so that a page can be written again without the data."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sightcheck.core.hashing import digest
from sightcheck.core.result import Run
from sightcheck.files import journal
from sightcheck.files.atomic import write_jsonl
from sightcheck.files.folder import REPORT
from sightcheck.files.stored import ALBUM
from sightcheck.files.study import STUDY, read_study

Picture = dict[str, Any]  # the `source`, which is a JPEG in base64, and a clip's `duration`

_DATA = '<script id="data" type="application/json">'


class Album:
    """A study has one file of pictures for all its conditions, and any other run has its own.

    Only the folders whose own page is being written, at `page`, get new pictures.
    """

    def __init__(self, runs: Sequence[Run] = (), page: Path | None = None) -> None:
        self._runs = runs
        self._files = {n: _file_of(run.folder) for n, run in enumerate(runs) if run.folder}
        self._kept = {file: _read(file) for file in set(self._files.values())}
        place = page.parent.resolve() if page else None
        self._growing = {
            self._files[n]
            for n, run in enumerate(runs)
            if run.folder and place in (run.folder.resolve(), self._files[n].parent)
        }

    def kept(self, run: int, medium: str) -> Picture | None:
        if run not in self._files:
            return None
        row = self._kept[self._files[run]].get(digest(medium))
        return row and {name: row[name] for name in ("source", "duration") if name in row}

    def shown_before(self, medium: str) -> Picture | None:
        """A condition that was taken out of its study has its pictures only in its page."""
        return self._in_pages.get(medium)

    def keep(self, run: int, medium: str, picture: Picture) -> None:
        if (file := self._files.get(run)) in self._growing and not self.kept(run, medium):
            row = {"key": digest(medium), "stamp": _stamp(medium), **picture}
            self._kept[file][row["key"]] = row
            journal.append(file, [row])

    def drop_changed(self) -> None:
        """For runs that were just scored: what lies at their paths is what they are about."""
        media = {o.medium for run in self._runs for r in run.results.values() for o in r.items}
        by_key = {digest(medium): medium for medium in media if medium}
        for file in self._growing:
            rows = self._kept[file]
            stamps = {key: _stamp(by_key[key]) for key in rows.keys() & by_key.keys()}
            changed = [key for key, now in stamps.items() if now and now != rows[key].get("stamp")]
            for key in changed:
                del rows[key]
            if changed:
                write_jsonl(file, rows.values())

    @cached_property
    def _in_pages(self) -> dict[str, Picture]:
        found: dict[str, Picture] = {}
        for run in self._runs:
            shown = dict(_shown_in(run.folder / REPORT)) if run.folder else {}
            for outcome in (o for result in run.results.values() for o in result.items):
                if outcome.medium and (key := (outcome.id, Path(outcome.medium).name)) in shown:
                    found.setdefault(outcome.medium, shown[key])
        return found


def _file_of(folder: Path) -> Path:
    folder = folder.resolve()
    listed = read_study(folder.parent) if (folder.parent / STUDY).is_file() else []
    in_study = any(entry.folder == folder.name for entry in listed)
    return (folder.parent if in_study else folder) / ALBUM


def _read(file: Path) -> dict[str, Picture]:
    return {row["key"]: row for row in journal.read(file) if {"key", "source"} <= row.keys()}


def _stamp(medium: str) -> list[int] | None:
    try:
        found = Path(medium).stat()
    except (OSError, ValueError):
        return None
    return [found.st_size, found.st_mtime_ns]


def _shown_in(page: Path) -> Iterator[tuple[tuple[str, str], Picture]]:
    """The pictures of an earlier page, if there is one, by the item's id and the file's name."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        data = json.loads(page.read_text("utf-8").partition(_DATA)[2].partition("</script>")[0])
        for card in (card for cards in data["items"] for card in cards if "medium" in card):
            medium = dict(data["media"][card["medium"]])
            if "source" in medium:
                medium["source"] = data["sources"][medium["source"]]
                yield (card["id"], medium.pop("name")), medium
