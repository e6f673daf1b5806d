"""A medium and a question, turned into a model's inputs by its own processor."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import transformers

from sightcheck.core.errors import SightcheckError
from sightcheck.core.media import SAMPLE_RATE, Clip, Picture
from sightcheck.core.model import MediaKind
from sightcheck.models import llava
from sightcheck.models.hf.media import Medium, sample_media, show, text_part
from sightcheck.models.hf.memo import equal
from sightcheck.models.hf.options import PROCESSOR, Options
from sightcheck.models.hf.origin import Origin, describe
from sightcheck.models.hf.processing import Processing

_SURELY_HEARD = 30 * SAMPLE_RATE  # Whisper's window, past which some processors cut a sound
_INSTEAD = {"do_pad": " To pad as LLaVA-1.5 does, give pad_to_square=true."}


class Prompter:
    def __init__(
        self, origin: Origin, arguments: Mapping[str, Any], system: str | None, options: Options
    ) -> None:
        self._original, self._config = origin.processor(), origin.config
        self.tokenizer = getattr(self._original, "tokenizer", self._original)
        if not isinstance(self.tokenizer, transformers.PreTrainedTokenizerBase):
            raise SightcheckError(
                f"{origin.name} has no tokenizer. Save its processor into the same folder."
            )
        added = self.tokenizer.added_tokens_decoder.values()
        self._control_tokens = [str(token) for token in added if token.special and str(token)[1:]]
        self.arguments = dict(arguments)
        if options.authors_setup and llava.lacks_template(self._config, self._original):
            self.arguments.setdefault("chat_template", llava.TEMPLATE)
        self._processing = Processing(self._original, self._config, self.arguments)
        self.takes = self._media_taken()
        self.system: str | None = None
        self.pads = False
        if options.pad_to_square and not self.takes:
            raise SightcheckError(f"{origin.name} takes no images, so pad_to_square has no effect.")
        if arguments:
            self._try_out(arguments)
        if options.authors_setup:
            system, self.pads = llava.authors_setup(
                self._config, self._processing.processor, system
            )
        if options.pad_to_square is not None:
            self.pads = options.pad_to_square
        self._refuse_idle()
        if system:
            self._set_system(system, origin.name)

    @property
    def preprocessors(self) -> list[Any]:
        """The parts of the processor that work on pixels."""
        return [part for part in self._processing.parts.values() if hasattr(part, "preprocess")]

    def encode(self, medium: Medium, prompt: str, think: bool = True) -> dict[str, Any]:
        """The inputs of one request, as a batch of one on the CPU."""
        inputs = self._encode(medium, prompt, think)
        sound = medium.sound if isinstance(medium, Clip) and "sound" in self.takes else None
        if isinstance(medium, Clip) and sound is not None and len(sound) > _SURELY_HEARD:
            shorter = replace(medium, sound=sound[:-SAMPLE_RATE])
            if equal(inputs, self._encode(shorter, prompt, think)):
                raise ValueError(
                    f"the processor would drop the end of {len(sound) // SAMPLE_RATE} s of sound: "
                    "give --no-sound, or shorter clips"
                )
        return inputs

    def _encode(self, medium: Medium, prompt: str, think: bool) -> dict[str, Any]:
        processing, processor = self._processing, self._processing.processor
        if medium is not None and not self.takes:
            raise ValueError("this model takes only text")
        if self.pads and medium is not None:
            medium = llava.padded(medium, processing.parts["images_kwargs"].image_mean)
        prompt, system = self._as_text(prompt), self._as_text(self.system or "")
        if not processor.chat_template:
            return dict(self._encode_bare(medium, f"{system} {prompt}" if system else prompt))
        options: dict[str, Any] = {"add_generation_prompt": True, "return_dict": True}
        if not think and self._has_thinking_switch:
            options["enable_thinking"] = False
        turns: dict[str, Any] = {"system": system, "user": prompt}
        if processor is not processing.tokenizer:
            shown, options["processor_kwargs"] = show(medium, processing, "sound" in self.takes)
            turns = {"system": system and [text_part(system)], "user": [*shown, text_part(prompt)]}
        messages = [
            {"role": role, "content": turns[role]} for role in turns if system or role == "user"
        ]
        options = {"tokenize": True, **options, **processing.variables}
        return dict(processor.apply_chat_template(messages, return_tensors="pt", **options))

    @cached_property
    def _has_thinking_switch(self) -> bool:
        return "enable_thinking" in self._processing.template_variables()

    def _as_text(self, text: str) -> str:
        for token in self._control_tokens:
            # "<image>" in a caption is only text: a zero-width space keeps it from being a token.
            text = text.replace(token, f"{token[0]}\u200b{token[1:]}")
        return text

    def _encode_bare(self, medium: Medium, prompt: str) -> Any:
        if medium is None:
            return self.tokenizer(prompt, return_tensors="pt")
        if not isinstance(medium, Picture):
            raise ValueError("a model without a chat template takes one image, not frames")
        processor = self._processing.processor
        given = {"images": medium.pixels, "return_tensors": "pt", **self._processing.arguments()}
        if (placeholder := getattr(self._config, "image_token_id", None)) is None:
            return processor(text=prompt, **given)
        with suppress(ValueError):  # some processors add the image's placeholder, some demand it
            inputs = processor(text=prompt, **given)
            if placeholder in inputs["input_ids"]:
                return inputs
        return processor(text=f"{processor.image_token}\n{prompt}", **given)

    def _media_taken(self) -> frozenset[MediaKind]:
        parts = self._processing.parts
        takes: set[MediaKind] = {"image"} if "images_kwargs" in parts else set()
        if takes and self._processing.processor.chat_template:
            takes.add("frames")
            if getattr(parts.get("audio_kwargs"), "sampling_rate", None) == SAMPLE_RATE:
                takes.add("sound")
        return frozenset(takes)

    def _try_out(self, arguments: Mapping[str, Any]) -> None:
        try:
            self.encode(next(sample_media(self.takes)), "What?")
        except Exception as error:
            given = ", ".join(f"{PROCESSOR}{key}={value!r}" for key, value in arguments.items())
            raise SightcheckError(f"The processor refuses {given}: {describe(error)}") from error

    def _refuse_idle(self) -> None:
        """A value that is merely the default may stay, so another one is tried too."""
        for key in self._processing.doubtful:
            value = self.arguments[key]
            without = {name: given for name, given in self.arguments.items() if name != key}
            trials = [without]
            if isinstance(value, int | float):
                trials.append(
                    {**without, key: not value if isinstance(value, bool) else value // 2}
                )
            if all(map(self._encodes_alike_with, trials)):
                raise SightcheckError(
                    f"{PROCESSOR}{key}={value} has no effect on this model's inputs. "
                    f"Drop it.{'' if self.pads else _INSTEAD.get(key, '')}"
                )

    def _encodes_alike_with(self, arguments: Mapping[str, Any]) -> bool:
        other = copy.copy(self)
        other._processing = Processing(self._original, self._config, arguments)
        with suppress(Exception):  # if only one of the two can encode a medium, they differ
            return all(
                equal(self.encode(medium, "What?"), other.encode(medium, "What?"))
                for medium in sample_media(self.takes)
            )
        return False

    def _set_system(self, system: str, name: str) -> None:
        without = self.encode(None, "What?")
        self.system = system
        mend = "Put the text in the prompt, or give --model-arg processor.chat_template=TEMPLATE."
        try:
            ignored = equal(self.encode(None, "What?"), without)
        except Exception as error:
            raise SightcheckError(
                f"The chat template of {name} refuses a system message: {describe(error)} {mend}"
            ) from error
        if ignored:
            raise SightcheckError(f"The chat template of {name} drops a system message. {mend}")
