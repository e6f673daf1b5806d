"""What a model reads for each request about one medium: a prompt for it, and for each view."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sightcheck.core.media import Picture
from sightcheck.models.decoders import LoadedDecoder
from sightcheck.models.hf.media import Medium
from sightcheck.models.hf.memo import equal
from sightcheck.models.hf.runner import Runner


@dataclass(frozen=True, eq=False)
class Shown:
    """A medium or a view of it. Equal ones are one object, so that each is encoded once."""

    medium: Medium
    pixels: dict[str, Any] = field(default_factory=dict)  # in place of what the processor gives


@dataclass(frozen=True, eq=False)
class Prompt:
    """Equal ones are one object, so that each is prefilled once."""

    shown: Shown
    inputs: dict[str, Any]
    ids: list[int]


class Views:
    def __init__(self, runner: Runner, medium: Medium) -> None:
        self._runner, self.medium = runner, medium
        self._distinct = [Shown(medium)]
        self._of_decoder: dict[LoadedDecoder, list[Shown]] = {}
        self._prompts: dict[tuple[Shown, str, bool], Prompt] = {}

    def prompts(self, text: str, think: bool, decoder: LoadedDecoder | None) -> list[Prompt]:
        """The medium's own comes first."""
        own = self._prompt(self._distinct[0], text, think)
        if decoder is None or not decoder.has_views:
            return [own]
        if decoder not in self._of_decoder:
            self._of_decoder[decoder] = [self._known(view) for view in _views(decoder, own)]
        return [own, *(self._prompt(view, text, think) for view in self._of_decoder[decoder])]

    def _prompt(self, shown: Shown, text: str, think: bool) -> Prompt:
        if (shown, text, think) not in self._prompts:
            if shown.pixels:
                inputs = self._prompt(self._distinct[0], text, think).inputs | shown.pixels
            else:
                inputs = self._runner.encode(shown.medium, text, think)
            self._prompts[shown, text, think] = Prompt(
                shown, inputs, inputs["input_ids"][0].tolist()
            )
        return self._prompts[shown, text, think]

    def _known(self, view: Shown) -> Shown:
        for known in self._distinct:
            if equal(_content(known), _content(view)):
                return known
        self._distinct.append(view)
        return view


def _content(shown: Shown) -> tuple[Any, ...]:
    medium = shown.medium
    return medium and (
        medium.pixels if isinstance(medium, Picture) else medium.frames
    ), shown.pixels


def _views(decoder: LoadedDecoder, own: Prompt) -> list[Shown]:
    medium = own.shown.medium
    assert medium is not None
    frames = [medium.pixels] if isinstance(medium, Picture) else medium.frames
    # The seed comes from the image, since all its questions share the views.
    by_frame = [decoder.views(frame, zlib.crc32(frame.tobytes())) for frame in frames]
    views = []
    for view in zip(*by_frame, strict=True):
        if view[0] is None:
            views.append(Shown(None))
        elif callable(view[0]):
            views.append(Shown(medium, _changed(own.inputs, view[0])))
        elif isinstance(medium, Picture):
            views.append(Shown(Picture(view[0])))
        else:
            views.append(Shown(replace(medium, frames=view)))
    return views


def _changed(inputs: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    pixels = {name: change(inputs[name].clone()) for name in inputs if "pixel_values" in name}
    if not pixels:
        raise ValueError("this model's processor gives no pixel_values to make a view from")
    if any(getattr(pixels[name], "shape", None) != inputs[name].shape for name in pixels):
        raise ValueError("a view made from the pixel values must be a tensor of the same shape")
    return pixels
