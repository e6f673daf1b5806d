"""A medium and a question, turned into a model's inputs by its own processor."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import transformers
from PIL import Image
from transformers.utils.chat_template_utils import _get_template_variables
from transformers.video_utils import VideoMetadata

from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.core.media import SAMPLE_RATE, Clip, Picture
from sightcheck.core.model import MediaKind
from sightcheck.models.hf.checkpoint import Checkpoint, describe
from sightcheck.models.hf.options import PROCESSOR

Medium = Picture | Clip | None

_PARTS = {
    "images_kwargs": "image_processor",
    "videos_kwargs": "video_processor",
    "audio_kwargs": "_audio_processor",
}
# The benchmark chooses the frames, and we choose the form of the output.
_NOT_THE_USERS = {"do_sample_frames", "fps", "num_frames", "video_metadata", "return_tensors"}
_TILING = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")
_PIXEL_LIMITS = {"min_pixels": "shortest_edge", "max_pixels": "longest_edge"}
_TICKS = 1000  # a second; frame times reach a processor as frame numbers at this rate


class Prompter:
    def __init__(self, checkpoint: Checkpoint, arguments: Mapping[str, Any]) -> None:
        self._processor = processor = checkpoint.read(transformers.AutoProcessor)
        self.tokenizer = getattr(processor, "tokenizer", processor)
        if not isinstance(self.tokenizer, transformers.PreTrainedTokenizerBase):
            raise SightcheckError(
                f"{checkpoint.name} has no tokenizer. Save its processor into the same folder."
            )
        added = self.tokenizer.added_tokens_decoder.values()
        self._control_tokens = [str(token) for token in added if token.special and str(token)[1:]]
        self._image_token_id = getattr(checkpoint.config, "image_token_id", None)
        self._parts = {
            kind: part
            for kind, name in _PARTS.items()
            if (part := getattr(processor, name, None)) is not None
        }
        if getattr(checkpoint.config, "audio_config", True) is None:
            self._parts.pop("audio_kwargs", None)  # a family's processor, but a model without ears
        self._arguments: dict[str, dict[str, Any]] = {kind: {} for kind in self._parts}
        self._variables: dict[str, Any] = {}
        for key, value in arguments.items():
            self._set(key, value)
        self.takes = self._media_taken()
        if arguments:
            self._try_out(arguments)

    @property
    def preprocessors(self) -> list[Any]:
        """The parts of the processor that work on pixels."""
        return [part for part in self._parts.values() if hasattr(part, "preprocess")]

    def encode(self, medium: Medium, prompt: str) -> Any:
        """The inputs of one request, as a batch of one on the CPU."""
        if medium is not None and not self.takes:
            raise ValueError("this model takes only text")
        for token in self._control_tokens:
            # "<image>" in a caption is only text: a zero-width space keeps it from being a token.
            prompt = prompt.replace(token, f"{token[0]}\u200b{token[1:]}")
        if not self._processor.chat_template:
            return self._encode_bare(medium, prompt)
        options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True}
        content: Any = prompt
        arguments: dict[str, Any] = {}
        if self._processor is not self.tokenizer:
            shown, arguments["processor_kwargs"] = self._show(medium)
            content = [*shown, _text(prompt)]
        return self._processor.apply_chat_template(
            [{"role": "user", "content": content}],
            return_tensors="pt",
            **{**options, **arguments, **self._variables},
        )

    def _encode_bare(self, medium: Medium, prompt: str) -> Any:
        if medium is None:
            return self.tokenizer(prompt, return_tensors="pt")
        if not isinstance(medium, Picture):
            raise ValueError("a model without a chat template takes one image, not frames")
        given = {"images": medium.pixels, "return_tensors": "pt", **self._copy_arguments()}
        if self._image_token_id is None:
            return self._processor(text=prompt, **given)
        with suppress(ValueError):  # some processors add the image's placeholder, some demand it
            inputs = self._processor(text=prompt, **given)
            if self._image_token_id in inputs["input_ids"]:
                return inputs
        return self._processor(text=f"{self._processor.image_token}\n{prompt}", **given)

    def _show(self, medium: Medium) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """The medium as parts of a message, and the processor's arguments for them."""
        arguments = self._copy_arguments()
        if medium is None:
            return [], arguments
        if isinstance(medium, Picture):
            return [{"type": "image", "image": medium.pixels}], arguments
        shown: list[dict[str, Any]] = []
        if "videos_kwargs" in self._parts:
            least = getattr(self._parts["videos_kwargs"], "temporal_patch_size", None) or 1
            video = _at_least(least, medium)
            shown.append({"type": "video", "video": list(video.frames)})
            arguments["videos_kwargs"].update(video_metadata=[_metadata(video)])
            arguments["do_sample_frames"] = False
            # Many processors round the times to whole seconds, or do not pass them on at all.
            times = ", ".join(f"{time:.2f}" for time in medium.times)
            shown.append(_text(f"The frames are at {times} seconds.\n"))
        else:
            for time, frame in zip(medium.times, medium.frames, strict=True):
                shown += [_text(f"Frame at {time:.2f} s:"), {"type": "image", "image": frame}]
            # Tiles would multiply every frame's tokens, soon past the model's context.
            for key in _keys(self._parts["images_kwargs"]).intersection(_TILING):
                arguments["images_kwargs"].setdefault(key, False)
        if medium.sound is not None and "sound" in self.takes:
            shown.append({"type": "audio", "audio": medium.sound})
        return shown, arguments

    def _copy_arguments(self) -> dict[str, Any]:
        return {kind: dict(arguments) for kind, arguments in self._arguments.items()}

    def _media_taken(self) -> frozenset[MediaKind]:
        takes: set[MediaKind] = {"image"} if "images_kwargs" in self._parts else set()
        if takes and self._processor.chat_template:
            takes.add("frames")
            if getattr(self._parts.get("audio_kwargs"), "sampling_rate", None) == SAMPLE_RATE:
                takes.add("sound")
        return frozenset(takes)

    def _set(self, key: str, value: Any) -> None:
        """Give an argument to whatever reads it: a part, the processor itself, or the template."""
        processor = self._processor
        own = {"chat_template"}
        if processor is not self.tokenizer:
            own |= inspect.signature(type(processor)).parameters.keys() & vars(processor).keys()
            own -= set(processor.get_attributes())
        variables = self._template_variables()
        known = own.union(variables, *map(_keys, self._parts.values()))
        if key not in known:
            names = [PROCESSOR + name for name in sorted(known)]
            raise unknown("model argument", PROCESSOR + key, names)
        if key in own:
            setattr(processor, key, value)
        elif key in variables:
            self._variables[key] = value
        for kind, part in self._parts.items():
            if key not in _keys(part):
                continue
            arguments = self._arguments[kind]
            if key in _PIXEL_LIMITS and _PIXEL_LIMITS[key] in dict(part.size or {}):
                # On its own, either limit would make Qwen's processors forget the other.
                arguments["size"] = {**arguments.get("size", dict(part.size))}
                arguments["size"][_PIXEL_LIMITS[key]] = value
            else:
                # Some parts read only their attributes, and some processors override those.
                arguments[key] = value
                setattr(part, key, value)

    def _template_variables(self) -> set[str]:
        template = self._processor.chat_template
        template = template.get("default") if isinstance(template, dict) else template
        ours = {"messages", "add_generation_prompt", *self.tokenizer.special_tokens_map}
        return set(_get_template_variables(template)) - ours

    def _try_out(self, arguments: Mapping[str, Any]) -> None:
        try:
            self.encode(Picture(Image.new("RGB", (96, 64))) if self.takes else None, "What?")
        except Exception as error:
            given = ", ".join(f"{PROCESSOR}{key}={value!r}" for key, value in arguments.items())
            raise SightcheckError(f"The processor refuses {given}: {describe(error)}") from error


def _keys(part: Any) -> set[str]:
    return set(getattr(getattr(part, "valid_kwargs", None), "__annotations__", ())) - _NOT_THE_USERS


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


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
