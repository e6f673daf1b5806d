"""Frames and sound from a file, placed by their timestamps. Headers are not believed.

FFmpeg can hang on a bad file, so only the child process of `video.Decoder` calls this.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.logging
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Transpose

from sightcheck.core import limits
from sightcheck.core.errors import MediaError
from sightcheck.core.media import SAMPLE_RATE

Sound = NDArray[np.float32]

# Formats that hold their own media, and no way to open anything: a playlist or a concat list
# could otherwise name any file or URL.
_CONFINED = {
    "format_whitelist": "mov,matroska,avi,flv,mpegts,mpeg,ogg,asf,mxf,nut,ivf,gif,yuv4mpegpipe",
    "protocol_whitelist": "none",
    "max_pixels": str(limits.IMAGE_PIXELS),
}

# By the signs of the display matrix's rotating part.
_UPRIGHT = {
    (-1, 0, 0, 1): Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Transpose.ROTATE_180,
    (0, -1, 1, 0): Transpose.ROTATE_90,
    (0, 1, -1, 0): Transpose.ROTATE_270,
    (0, 1, 1, 0): Transpose.TRANSPOSE,
    (0, -1, -1, 0): Transpose.TRANSVERSE,
}

_SOUND_JITTER = SAMPLE_RATE // 500  # a longer wait between two packets is a gap


@dataclass(frozen=True)
class Survey:
    times: list[float]  # of every frame, in order
    length: float
    origin: float  # the timestamp that a player shows as zero
    has_sound: bool
    sound: Sound | None


@dataclass(frozen=True)
class Shot:
    """A decoded frame, on screen from `time` to `end`."""

    frame: av.VideoFrame
    time: float
    end: float
    pixel_shape: Fraction

    def picture(self, height: int | None = None) -> Image:
        """As a player shows it, and at most `height` pixels high."""
        width = max(1, round(self.frame.width * self.pixel_shape))
        picture: Image = self.frame.to_image(width=width)  # type: ignore[no-untyped-call]
        if (matrix := self.frame.side_data.get("DISPLAYMATRIX")) is not None:
            turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]] / 65536
            if (upright := _UPRIGHT.get(tuple(np.sign(turn.round(1))))) is not None:
                picture = picture.transpose(upright)
        if height:
            picture.thumbnail((picture.width, height))
        return picture


def survey(path: Path, sound: bool) -> Survey:
    """Read through the file without decoding its pictures."""
    with _opened(path) as (container, video):
        origin = (container.start_time or 0) / av.time_base
        audio = container.streams.best("audio")
        track = _Track(origin) if sound and audio is not None else None
        times, length, latest = [], 0.0, -math.inf
        for packet in _packets(container, [video, audio] if track else [video]):
            if track and packet.stream is audio:
                track.add(packet.decode())
            elif packet.size and not packet.is_discard:
                stamp = packet.dts if packet.pts is None or _only_ordered(container) else packet.pts
                if stamp is None:
                    raise ValueError("a frame has no timestamp")
                time = float(stamp * packet.time_base) - origin
                if packet.dts is not None:
                    if packet.dts < latest:
                        raise ValueError("its timestamps run backwards")
                    latest = packet.dts
                times.append(time)
                length = max(length, time + float((packet.duration or 0) * packet.time_base))
                _check_length(length)
        if not times:
            raise ValueError("it has no frames")
        times.sort()
        if length <= times[-1] + 1e-6:  # the format does not say how long a frame lasts
            length += 1 / float(video.guessed_rate or 25)
        return Survey(times, length, origin, audio is not None, track.sound() if track else None)


def shots(path: Path, clip: Survey) -> Iterator[Shot]:
    """Every frame, in order of time."""
    with _opened(path) as (container, video):
        shape = video.sample_aspect_ratio or Fraction(1)
        shape = shape if 1 / 4 <= shape <= 4 else Fraction(1)
        in_order = iter(clip.times) if _only_ordered(container) else None
        held, since = None, -math.inf
        for packet in _packets(container, [video]):
            for frame in packet.decode():
                if frame.is_corrupt:
                    raise ValueError("a frame is damaged")
                if in_order:
                    time = next(in_order, clip.length)
                elif frame.pts is not None:
                    time = max(frame.time - clip.origin, 0.0)
                else:
                    continue  # the frame before it stays on screen
                if time > since:
                    if held is not None:
                        yield Shot(held, since, time, shape)
                    held, since = frame, time
        if held is not None and since < clip.length:
            yield Shot(held, since, clip.length, shape)


def _only_ordered(container: Any) -> bool:
    """AVI stores no times of display, and FFmpeg's guesses at them can be late or shuffled."""
    return bool(container.format.name == "avi")


class _Track:
    """Mono sound. Gaps stay as silence, since closing one would bring later sound early."""

    def __init__(self, origin: float) -> None:
        self._origin = origin
        self._pieces: list[NDArray[Any]] = []
        self._samples = 0
        self._shape: tuple[str, str, int] | None = None
        self._resampler = self._new_resampler()

    def add(self, frames: Iterable[av.AudioFrame]) -> None:
        for frame in frames:
            shape = (frame.format.name, frame.layout.name, frame.sample_rate)
            if self._shape not in (None, shape):
                self._place(self._resampler.resample(None))
                self._resampler = self._new_resampler()
            self._shape = shape
            self._place(self._resampler.resample(frame))

    def sound(self) -> Sound | None:
        self._place(self._resampler.resample(None))
        return np.concatenate(self._pieces) / np.float32(32768) if self._samples else None

    @staticmethod
    def _new_resampler() -> av.AudioResampler:
        # To whole numbers, because only then does FFmpeg scale a downmix so that it cannot clip.
        return av.AudioResampler("s16", "mono", SAMPLE_RATE)

    def _place(self, frames: Iterable[av.AudioFrame]) -> None:
        for frame in frames:
            time = 0.0 if frame.time is None else frame.time - self._origin
            _check_length(max(time, self._samples / SAMPLE_RATE))
            gap = round(time * SAMPLE_RATE) - self._samples
            silence = np.zeros(gap if gap > _SOUND_JITTER else 0, np.int16)
            self._pieces += [silence, frame.to_ndarray()[0].copy()]
            self._samples += len(silence) + frame.samples


class _TooLong(Exception):
    pass


def _check_length(seconds: float) -> None:
    if seconds > limits.CLIP_SECONDS:
        raise _TooLong


def _packets(container: Any, streams: list[Any]) -> Iterator[Any]:
    packets = container.demux()  # all of them: the damage may be in any
    while True:
        with av.logging.Capture() as complaints:
            batch = list(itertools.islice(packets, 16))
        # Matroska's reader tells of a cut-off file only in the log.
        if any(packet.is_corrupt for packet in batch) or "prematurely" in str(complaints):
            raise ValueError("it is cut short or damaged")
        if not batch:
            return
        yield from (packet for packet in batch if packet.stream in streams)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The container and its video stream. Whatever goes wrong inside becomes a MediaError."""
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise MediaError(f"{path} is over {limits.FILE_BYTES >> 30} GiB. Cut it into clips.")
        with (
            path.open("rb") as file,
            av.logging.Capture() as complaints,
            av.open(file, "r", options=_CONFINED, metadata_errors="replace") as container,
        ):
            if "prematurely" in str(complaints):
                raise ValueError("it is cut short or damaged")
            video: Any = container.streams.best("video")
            if video is None or video.codec_context is None:
                raise ValueError("it has no picture that FFmpeg can decode")
            video.codec_context.options = {"max_pixels": _CONFINED["max_pixels"]}
            yield container, video
    except _TooLong:
        limit = f"{limits.CLIP_SECONDS:,} seconds"
        raise MediaError(f"{path} is longer than {limit}. Cut it into clips.") from None
    except FileNotFoundError:
        raise MediaError(f"{path} is missing. Give the clips' folder with --images.") from None
    except (av.FFmpegError, OSError, ValueError, MemoryError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "it needs too much memory"
        raise MediaError(f"{path} does not decode as video ({cause}). Replace the file.") from None
