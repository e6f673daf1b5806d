"""A medium and a question, turned into the engine's input as `hf:` would turn them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image
from transformers import AutoProcessor
from vllm.renderers import ChatParams

from sightcheck.core.errors import SightcheckError
from sightcheck.core.media import Clip, Picture
from sightcheck.models import llava
from sightcheck.models.vllm.options import Arguments

_TRIED = ("?", False, True)  # a setting that is read changes something at one of these values


@dataclass(frozen=True)
class Chat:
    system: str | None
    variables: Mapping[str, Any]  # of the template
    template: str | None = None  # in place of the checkpoint's
    pad_with: Any = None  # the mean colour
    adds_bos: bool = False
    stops_thinking: bool = False  # the template has a switch for it, which the user left alone
    processor: Mapping[str, Any] = field(default_factory=dict)  # over the engine's own arguments

    @property
    def identity(self) -> dict[str, Any]:
        shown = {
            "system": self.system,
            "chat_template": self.template,
            "pad_to_square": self.pad_with is not None,
            "adds_bos": self.adds_bos,
            "stops_thinking": self.stops_thinking,
        }
        return {name: value for name, value in shown.items() if value}

    def render(
        self, renderer: Any, medium: Picture | Clip | None, text: str, think: bool = True
    ) -> dict[str, Any]:
        if medium and self.pad_with is not None:
            medium = llava.padded(medium, self.pad_with)
        for token in renderer.tokenizer.all_special_tokens:
            # "<image>" in a caption is only text: a zero-width space keeps it from being a token.
            text = text.replace(token, f"{token[0]}\u200b{token[1:]}") if token[1:] else text
        messages = [
            *([{"role": "system", "content": self.system}] if self.system else []),
            {"role": "user", "content": [*_parts(medium), _text(text)]},
        ]
        variables = {"add_generation_prompt": True, **self.variables}
        if self.stops_thinking and not think:
            variables["enable_thinking"] = False
        if self.adds_bos:
            variables["tokenize"] = False  # the template's own tokenizing never adds one
        _, [prompt] = renderer.render_chat(
            [messages],
            ChatParams(self.template, chat_template_kwargs=variables),
            renderer.default_chat_tok_params.with_kwargs(add_special_tokens=self.adds_bos),
            prompt_extras={"mm_processor_kwargs": dict(self.processor)} if self.processor else None,
        )
        return dict(prompt)


def learn_chat(renderer: Any, arguments: Arguments, system: str | None) -> Chat:
    """Find out by trial what the model needs, and refuse the settings that it does not read."""
    config, chat = renderer.model_config, Chat(system, arguments.template)
    if arguments.options.authors_setup and llava.has_its_parts(config.hf_config):
        chat = _as_authors_had_it(chat, config)
    noise = np.random.default_rng(0).integers(0, 256, (64, 96, 3), dtype=np.uint8)
    sample = Picture(Image.fromarray(noise)) if config.is_multimodal_model else None

    def inputs(**changes: Any) -> tuple[list[int], Any]:
        prompt = replace(chat, **changes).render(renderer, sample, "What?", think=False)
        return prompt["prompt_token_ids"], prompt.get("mm_kwargs")

    def matters(**changes: Any) -> bool:
        try:
            return inputs(**changes) != usual
        except Exception:  # noqa: BLE001 - what chokes on a value has read it
            return True

    usual = inputs()
    for key in arguments.template:
        if not any(matters(variables={**chat.variables, key: value}) for value in _TRIED):
            raise SightcheckError(f"template.{key} has no effect on this model's prompt. Drop it.")
    for key in arguments.processor:
        if not any(matters(processor={key: value}) for value in _TRIED):
            raise SightcheckError(f"processor.{key} has no effect on this model's inputs. Drop it.")
    if chat.system and not matters(system=None):
        raise SightcheckError("The chat template drops a system message. Put it in the prompt.")
    # transformers' processors add a BOS that the template leaves out; its tokenizers do not.
    tokens, bos = usual[0], renderer.tokenizer.bos_token_id
    adds_bos = bool(sample) and tokens[0] != bos and inputs(adds_bos=True)[0] == [bos, *tokens]
    has_switch = "enable_thinking" not in chat.variables and inputs(stops_thinking=True) != usual
    return replace(chat, adds_bos=adds_bos, stops_thinking=has_switch)


def _as_authors_had_it(chat: Chat, config: Any) -> Chat:
    processor = AutoProcessor.from_pretrained(config.model, revision=config.revision)
    if llava.lacks_template(config.hf_config, processor):
        processor.chat_template = llava.TEMPLATE
        chat = replace(chat, template=llava.TEMPLATE)
    system, pads = llava.authors_setup(config.hf_config, processor, chat.system)
    return replace(
        chat, system=system, pad_with=processor.image_processor.image_mean if pads else None
    )


def _parts(medium: Picture | Clip | None) -> list[dict[str, Any]]:
    if isinstance(medium, Clip):
        timed = zip(medium.times, medium.frames, strict=True)
        return [
            part for t, frame in timed for part in (_text(f"Frame at {t:.2f} s:"), _image(frame))
        ]
    return [_image(medium.pixels)] if medium else []


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _image(pixels: Any) -> dict[str, Any]:
    return {"type": "image_pil", "image_pil": pixels}
