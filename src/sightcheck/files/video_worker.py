"""The child process of `video.Decoder`, and the jobs that it does."""

from __future__ import annotations

import faulthandler
import math
import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL.Image import Image

from sightcheck.core import limits
from sightcheck.core.errors import MediaError
from sightcheck.core.media import SAMPLE_RATE, Clip
from sightcheck.files.video_read import Shot, Sound, shots, survey
from sightcheck.files.video_write import Mp4Writer

_STAMP_ROUNDING = 0.001  # FLV and Matroska keep times to the millisecond
_RESAMPLER_REACH = SAMPLE_RATE // 200  # a resampled value blends neighbours less than 5 ms away


@dataclass
class _Cut:
    """The clip up to one moment, as it is gathered."""

    end: float
    step: float  # between the moments at which a frame is taken
    phase: float  # of the first such moment, in steps
    sound: Sound | None
    writer: Mp4Writer | None
    frames: dict[float, Image] = field(default_factory=dict)

    def shows(self, shot: Shot) -> bool:
        return shot.time < self.end - _STAMP_ROUNDING

    def takes(self, shot: Shot) -> bool:
        """Whether the frame is on screen at a moment. The first also covers earlier ones."""
        since = shot.time if self.frames else 0.0
        is_last = shot.end >= self.end - _STAMP_ROUNDING
        return self._moments(self.end if is_last else shot.end) > self._moments(since)

    def _moments(self, before: float) -> int:
        return math.ceil(before / self.step - self.phase - 1e-6)


def decode(
    path: Path,
    untils: Sequence[float | None],
    count: int | None,
    rate: float | None,
    height: int | None,
    sound: bool,
    file: bool,
    sound_in_file: bool,
) -> tuple[list[Clip], bool]:
    clip = survey(path, sound)
    cuts = []
    for until in untils:
        end = min(until or math.inf, clip.length)
        step, phase = (1 / rate, 0.0) if rate else (end / (count or 1), 0.5)
        heard = None if clip.sound is None else _cut_sound(clip.sound, until)
        writer = Mp4Writer(heard if sound_in_file else None) if file else None
        cuts.append(_Cut(end, step, phase, heard, writer))

    pixels = 0
    for shot in shots(path, clip):
        showing = [cut for cut in cuts if cut.shows(shot)]
        if not showing:
            break
        picture = cache(shot.picture)
        for cut in showing:
            if cut.writer:
                cut.writer.add(picture(), shot.time, min(shot.end, cut.end))
            if cut.takes(shot):
                cut.frames[shot.time] = kept = picture(height)
                pixels += kept.width * kept.height
        if pixels > limits.FRAME_PIXELS:
            raise MediaError(
                f"The frames chosen from {path} have more than {limits.FRAME_PIXELS:,} pixels "
                "in all. Lower --frames or --fps."
            )
    return [_decoded(path, cut) for cut in cuts], clip.has_sound


def _cut_sound(sound: Sound, until: float | None) -> Sound:
    if until is None or until * SAMPLE_RATE >= len(sound):
        return sound
    cut = sound[: int(until * SAMPLE_RATE)].copy()
    cut[-_RESAMPLER_REACH:] = 0
    return cut


def _decoded(path: Path, cut: _Cut) -> Clip:
    if not cut.frames:
        raise MediaError(f"{path} has no frame in its first {cut.end:g} seconds. Replace the file.")
    return Clip(
        frames=tuple(cut.frames.values()),
        times=tuple(round(time, 3) for time in cut.frames),
        duration=round(cut.end, 3),
        sound=cut.sound,
        file=cut.writer.finish() if cut.writer else None,
    )


def length(path: Path) -> float:
    return survey(path, sound=False).length


def join(first: Path, second: Path) -> tuple[bytes, float]:
    before, after = survey(first, sound=True), survey(second, sound=True)
    meeting = math.floor(before.length * 1000 + 1e-6) / 1000
    parts = ((first, before, 0.0, meeting), (second, after, meeting, meeting + after.length))
    sound = np.zeros(int((meeting + after.length) * SAMPLE_RATE), np.float32)
    for _, clip, start, end in parts:
        if clip.sound is not None:
            room = sound[math.ceil(start * SAMPLE_RATE) : int(end * SAMPLE_RATE)]
            room[: len(clip.sound)] = clip.sound[: len(room)]
    writer = Mp4Writer(sound if before.has_sound or after.has_sound else None)
    for path, clip, start, end in parts:
        for shot in shots(path, clip):
            writer.add(shot.picture(), start + shot.time, min(start + shot.end, end))
    return writer.finish(), meeting


_JOBS: dict[str, Callable[..., object]] = {"decode": decode, "length": length, "join": join}


def serve() -> None:
    """Answer the pickled requests on standard input, and end as soon as it closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, requests), daemon=True).start()
    replies.write(b".")
    while True:
        replies.flush()
        timeout, folder, job, arguments = requests.get()
        os.chdir(folder)
        # If the parent is gone and FFmpeg spins with the interpreter's lock held, this still fires.
        faulthandler.dump_traceback_later(timeout + 5, exit=True)
        try:
            pickle.dump(_JOBS[job](*arguments), replies)
        except MediaError as error:
            pickle.dump(error, replies)
        faulthandler.cancel_dump_traceback_later()


def _listen(parent: BinaryIO, requests: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            requests.put(pickle.load(parent))
    finally:
        os._exit(0)
