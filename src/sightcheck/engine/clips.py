"""What a model gets of a clip: frames, and its sound or a transcript, up to `until`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from sightcheck.core.errors import SightcheckError, log, require
from sightcheck.core.media import SAMPLE_RATE, Clip, ClipFile
from sightcheck.core.model import MediaKind
from sightcheck.files.video import Decoder
from sightcheck.models.whisper import Whisper

DEFAULT_FRAMES = 8

_PREAMBLE = "Transcript of the speech in the clip: {}\n\n"
_A_DAY = 86_400
_REWRITTEN_FPS = 5  # of a file that a control makes from frames


@dataclass(frozen=True)
class VideoOptions:
    frames: int | None = None  # from each clip; DEFAULT_FRAMES if `fps` is not given either
    fps: float | None = None
    sound: bool = True  # false also keeps transcripts back
    transcriber: str | None = None  # a Whisper model
    timeout: float = 120  # seconds to decode one clip

    def __post_init__(self) -> None:
        if self.frames is not None and self.fps is not None:
            raise SightcheckError("Give --frames or --fps, not both.")
        if self.frames is not None and not (isinstance(self.frames, int) and self.frames > 0):
            raise SightcheckError(f"--frames {self.frames} is not valid: give 1 or more.")
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise SightcheckError(f"--fps {self.fps} is not valid: give a number above 0.")
        if not 0 < self.timeout <= _A_DAY:
            raise SightcheckError(
                f"--decode-timeout {self.timeout} is not valid: "
                f"give seconds above 0 and up to {_A_DAY:,}."
            )
        if self.transcriber and not self.sound:
            raise SightcheckError("--transcriber needs the sound that --no-sound turns off.")


@dataclass(frozen=True)
class View:
    clip: Clip
    preamble: str  # goes before each prompt, as it is
    sent: dict[str, Any]  # plain JSON, stored with each answer


class ClipSampler:
    """Turns clips into what one model takes."""

    def __init__(self, options: VideoOptions, takes: frozenset[MediaKind]) -> None:
        self._options = options
        self._count = None if options.fps else options.frames or DEFAULT_FRAMES
        self._whole = "file" in takes
        self._hears = options.sound and "sound" in takes
        transcriber = None if self._hears else options.transcriber
        self._whisper = Whisper(transcriber) if transcriber else None
        self._decoder = Decoder(options.timeout)
        self._warned = False
        self.identity: dict[str, Any] = {
            "frames": self._count,
            "fps": options.fps,
            "file": self._whole,
            "sound": "sent" if self._hears else "transcript" if options.sound else "off",
            "transcriber": transcriber,
        }

    def check(self) -> None:
        """Name a missing extra or an unknown Whisper model. Loads no weights."""
        require("av", "video")
        if self._whisper:
            self._whisper.check()

    def load(self) -> None:
        """Call this before decoding on a thread: transformers cannot load two models at once."""
        if self._whisper:
            self._whisper.load()

    def views(self, files: Sequence[ClipFile]) -> list[View]:
        """One view per clip. The clips share one file and one edit, and are decoded once."""
        untils = list(dict.fromkeys(file.until for file in files))
        rewritten = self._whole and files[0].edit
        clips, has_sound = self._decoder.decode(
            files[0].path,
            untils,
            count=self._count,
            rate=self._options.fps or (_REWRITTEN_FPS if rewritten else None),
            sound=self._hears or self._whisper is not None,
            file=self._whole,
            sound_in_file=self._hears,
        )
        cuts = {
            until: (clip if self._hears else replace(clip, sound=None), self._heard(clip))
            for until, clip in zip(untils, clips, strict=True)
        }
        return [self._view(file, *cuts[file.until], has_sound) for file in files]

    def close(self) -> None:
        self._decoder.close()

    def _heard(self, clip: Clip) -> str | None:
        if self._whisper is None or clip.sound is None:
            return None
        return self._whisper.transcribe(clip.sound)

    def _view(self, file: ClipFile, clip: Clip, heard: str | None, has_sound: bool) -> View:
        clip, times = _edited(clip, file.edit)
        sent: dict[str, Any] = {
            "frames": [] if self._whole else times,  # a file goes in their place
            "sound": 0 if clip.sound is None else round(len(clip.sound) / SAMPLE_RATE, 3),
            "transcript": None,
            "transcript_source": None,
            "file": clip.file is not None,
        }
        if heard is not None:
            sent.update(transcript=heard, transcript_source=self._options.transcriber)
        elif self._options.sound and clip.sound is None and file.transcript:
            sent.update(_data_transcript(file))
        if has_sound and clip.sound is None:
            sent["sound_withheld"] = self._why_no_sound(sent["transcript"] is not None)
        preamble = _PREAMBLE.format(sent["transcript"]) if sent["transcript"] else ""
        return View(clip, preamble, sent)

    def _why_no_sound(self, transcribed: bool) -> str:
        if not self._options.sound:
            return "sound was turned off"
        if self._hears:
            return "the sound track is empty"
        if not transcribed and not self._warned:
            self._warned = True
            log.warning(
                "The clips have sound, but this model takes none and will answer without it. "
                "--transcriber openai/whisper-small gives it the words; --no-sound accepts this."
            )
        return "the model takes no sound"


def _edited(clip: Clip, edit: str) -> tuple[Clip, list[float]]:
    """The clip as a control shows it, and when each of its frames really was."""
    if not edit:
        return clip, list(clip.times)
    middle = len(clip.frames) // 2
    chosen = slice(middle, middle + 1) if edit == "still" else slice(None, None, -1)
    frames, true = clip.frames[chosen], clip.times[chosen]
    times, file = tuple(sorted(true)), None  # times that ran backwards would give it away
    if clip.file is not None:
        from sightcheck.files.video_write import Mp4Writer

        writer = Mp4Writer(clip.sound)
        spans = pairwise((0.0, *times[1:], clip.duration))
        for frame, span in zip(frames, spans, strict=True):
            writer.add(frame, *span)
        file = writer.finish()
    return replace(clip, frames=frames, times=times, file=file), list(true)


def _data_transcript(file: ClipFile) -> dict[str, str]:
    """The part of the data's transcript that is known to be over by `until`."""
    until = file.until
    if until is not None and all(speech.end is None for speech in file.transcript):
        return {"transcript_withheld": "it has no times, so it cannot be cut at `until`"}
    spoken = [
        speech.text
        for speech in file.transcript
        if until is None or (speech.end is not None and speech.end <= until)
    ]
    return {"transcript": "\n".join(spoken), "transcript_source": "data"}
