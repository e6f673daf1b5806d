"""Small copies of images and clips, each stored once, until a budget is spent."""

import base64
import io
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from sightcheck.core.errors import MediaError, SightcheckError
from sightcheck.files.images import thumbnail
from sightcheck.files.video import film_strip

_SIDE = 320
FRAMES, _FRAME_BOX = 6, (320, 240)
_QUALITY = 65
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

    def __init__(self, budget: Budget) -> None:
        self.media: list[dict[str, Any]] = []
        self.sources: dict[str, int] = {}
        self._budget = budget
        self._known: dict[str, int] = {}
        self._stored = self._decoded = 0
        self._seconds = 0.0

    def add(self, medium: str) -> int:
        """The file's position in `media`."""
        if medium not in self._known:
            self._known[medium] = len(self.media)
            path = Path(medium)
            self.media.append({"name": path.name, **self._shown(path)})
        return self._known[medium]

    def _shown(self, path: Path) -> dict[str, Any]:
        try:
            size = path.stat().st_size
        except (OSError, ValueError):
            return {"absent": "not found"}
        budget = self._budget
        if (
            self._stored >= budget.thumbnails
            or self._decoded + size > budget.decoded
            or self._seconds >= budget.seconds
        ):
            return {"absent": "left out to keep this report small"}
        self._decoded += size
        start = time.monotonic()
        try:
            is_clip = _CLIP.fullmatch(path.suffix)
            picture, timing = _strip(path) if is_clip else (thumbnail(path, _SIDE), {})
            return {"source": self._store(picture), **timing}
        except MediaError:
            return {"absent": "not decodable"}
        except SightcheckError as error:  # such as PyAV not being installed
            return {"absent": f"not shown ({error})"}
        finally:
            self._seconds += time.monotonic() - start

    def _store(self, picture: Image.Image) -> int:
        picture.info.clear()  # Pillow would carry the file's comment over
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=_QUALITY, optimize=True)
        source = base64.b64encode(encoded.getvalue()).decode()
        if source not in self.sources:
            self.sources[source] = len(self.sources)
            self._stored += len(source)
        return self.sources[source]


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
