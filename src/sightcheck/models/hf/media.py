"""How a processor is shown an image or a clip."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from transformers.video_utils import VideoMetadata

from sightcheck.core.media import SAMPLE_RATE, Clip, Picture
from sightcheck.core.model import MediaKind
from sightcheck.models.hf.processing import Processing

Medium = Picture | Clip | None

_TILING = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")
_TICKS = 1000  # a second; frame times reach a processor as frame numbers at this rate


def text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def show(
    medium: Medium, processing: Processing, hears: bool
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The medium as parts of a message, and the processor's arguments for them."""
    arguments = processing.arguments()
    if medium is None:
        return [], arguments
    if isinstance(medium, Picture):
        return [{"type": "image", "image": medium.pixels}], arguments
    shown: list[dict[str, Any]] = []
    if "videos_kwargs" in processing.parts:
        least = getattr(processing.parts["videos_kwargs"], "temporal_patch_size", None) or 1
        video = _at_least(least, medium)
        shown.append({"type": "video", "video": list(video.frames)})
        arguments["videos_kwargs"].update(video_metadata=[_metadata(video)])
        span = max(medium.times) - min(medium.times)
        if span and "Omni" in type(processing.processor).__name__:  # it ignores the metadata
            arguments["videos_kwargs"].update(fps=(len(medium.times) - 1) / span)
        arguments["do_sample_frames"] = False
        # Many processors round the times to whole seconds, or do not pass them on at all.
        times = ", ".join(f"{time:.2f}" for time in medium.times)
        shown.append(text_part(f"The frames are at {times} seconds.\n"))
    else:
        for time, frame in zip(medium.times, medium.frames, strict=True):
            shown += [text_part(f"Frame at {time:.2f} s:"), {"type": "image", "image": frame}]
        # Tiles would multiply every frame's tokens, soon past the model's context.
        for key in processing.keys_of("images_kwargs").intersection(_TILING):
            arguments["images_kwargs"].setdefault(key, False)
    if medium.sound is not None and hears:
        shown.append({"type": "audio", "audio": medium.sound})
    return shown, arguments


def sample_media(takes: frozenset[MediaKind]) -> Iterator[Medium]:
    """Made-up media, unlike enough that any setting of a processor should show on one of them."""
    if not takes:
        yield None
        return
    dice = np.random.default_rng(0)
    image = Image.fromarray(dice.integers(0, 256, (64, 96, 3), dtype=np.uint8))
    yield Picture(image)
    if "frames" in takes:
        sound = dice.uniform(-1, 1, SAMPLE_RATE).astype(np.float32)
        yield Clip((image, image.rotate(180)), (0.25, 0.75), 1.0, sound)
    for size in ((640, 480), (400, 1700), (2400, 1800)):
        yield Picture(image.resize(size))


def _at_least(count: int, clip: Clip) -> Clip:
    """Models that read frames in pairs repeat an odd last one, but some refuse a single frame."""
    lacking = max(count - len(clip.frames), 0)
    frames = clip.frames + clip.frames[-1:] * lacking
    return replace(clip, frames=frames, times=clip.times + clip.times[-1:] * lacking)


def _metadata(clip: Clip) -> Any:
    return VideoMetadata(
        total_num_frames=max(round(clip.duration * _TICKS), 1),
        fps=_TICKS,
        duration=clip.duration,
        frames_indices=[round(time * _TICKS) for time in clip.times],
        width=clip.frames[0].width,
        height=clip.frames[0].height,
    )
