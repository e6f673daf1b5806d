"""Small copies of images and clips, each stored once, until a budget is spent."""

import base64
import io
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from sightcheck.core.errors import MediaError, SightcheckError
from sightcheck.files.images import thumbnail
from sightcheck.files.video import film_strip
from sightcheck.report.html.album import Album, Picture

_SIDE = 320
FRAMES, _FRAME_BOX = 6, (320, 240)
_QUALITY = 65
_FULL = {"absent": "left out to keep this report small"}
_CLIP = re.compile(
    r"\.(3gp|asf|avi|flv|ivf|m2?ts|m4v|mkv|mov|mp4|mpe?g|mxf|nut|og[gv]|ts|webm|wmv|y4m)", re.I
)


@dataclass(frozen=True)
class Budget:
    """What the samples may cost. The time is a backstop, for files that are small but slow."""

    text: int = 8_000_000  # bytes in the page
    thumbnails: int = 8_000_000  # bytes in the page
    decoded: int = 100_000_000  # bytes of images and clips read
    seconds: float = 10


class Thumbnails:
    """`media` says of each file how to show it or why not; `sources` holds the pictures."""

    def __init__(self, budget: Budget, album: Album) -> None:
        self.media: list[dict[str, Any]] = []
        self.sources: dict[str, int] = {}
        self._budget, self._album = budget, album
        self._known: dict[tuple[tuple[int, str], ...], int] = {}
        self._stored = self._decoded = 0
        self._seconds = 0.0

    def add(self, paths: Mapping[int, str]) -> int:
        """The position in `media` of an item's image or clip, given each run's path to it."""
        if (key := tuple(paths.items())) not in self._known:
            self._known[key] = len(self.media)
            medium = max(paths.values(), key=os.path.exists)
            shown = (
                self._picture(paths, medium) if self._stored < self._budget.thumbnails else _FULL
            )
            if "source" in shown:
                for run, path in paths.items():
                    self._album.keep(run, path, shown)
                shown = shown | {"source": self._store(shown["source"])}
            self.media.append({"name": Path(medium).name, **shown})
        return self._known[key]

    def _picture(self, paths: Mapping[int, str], medium: str) -> Picture:
        """What was kept comes first: after a move, the path may lead to another file."""
        for run, path in paths.items():
            if kept := self._album.kept(run, path):
                return kept
        try:
            size = Path(medium).stat().st_size
        except (OSError, ValueError):
            return self._album.shown_before(medium) or {"absent": "not found"}
        if self._decoded + size > self._budget.decoded or self._seconds >= self._budget.seconds:
            return _FULL
        self._decoded += size
        start = time.monotonic()
        try:
            return _decoded(Path(medium))
        except MediaError:
            return {"absent": "not decodable"}
        except SightcheckError as error:  # such as PyAV not being installed
            return {"absent": f"not shown ({error})"}
        finally:
            self._seconds += time.monotonic() - start

    def _store(self, source: str) -> int:
        if source not in self.sources:
            self.sources[source] = len(self.sources)
            self._stored += len(source)
        return self.sources[source]


def _decoded(path: Path) -> Picture:
    picture, timing = _strip(path) if _CLIP.fullmatch(path.suffix) else (thumbnail(path, _SIDE), {})
    picture.info.clear()  # Pillow would carry the file's comment over
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=_QUALITY, optimize=True)
    return {"source": base64.b64encode(encoded.getvalue()).decode(), **timing}


def _strip(path: Path) -> tuple[Image.Image, dict[str, float]]:
    """Equal stretches of the clip side by side, so that the strip is its own time axis."""
    clip = film_strip(path, FRAMES, _FRAME_BOX[1])
    clip.frames[0].thumbnail(_FRAME_BOX)
    width, height = clip.frames[0].size
    strip = Image.new("RGB", (FRAMES * (width + 2) - 2, height))
    for cell in range(FRAMES):
        # A frame that stays on screen for several stretches was decoded only once.
        middle = (cell + 0.5) * clip.duration / FRAMES
        shown = max(sum(since <= middle + 0.001 for since in clip.times) - 1, 0)
        strip.paste(clip.frames[shown].resize((width, height)), (cell * (width + 2), 0))
    return strip, {"duration": clip.duration}
