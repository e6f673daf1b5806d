"""LLaVA-1.5 as its authors ran it. Its transformers port has no system line, and crops images."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from sightcheck.core.errors import SightcheckError
from sightcheck.core.media import Clip, Picture

SYSTEM = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions."
)
CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
PORT_NAME = re.compile(r"llava-1\.5-(7|13)b-hf", re.IGNORECASE)
SWITCH_HELP = "false runs LLaVA-1.5 as its port does: cropped, and with no system line"
# For the port as it was saved before processors had templates.
TEMPLATE = (
    "{% for turn in messages %}{{ '' if turn.role == 'system' else turn.role.upper() + ': ' }}"
    "{% for part in turn.content %}{{ part.text + ' ' if part.type == 'text' else '<image>\n' }}"
    "{% endfor %}{% endfor %}ASSISTANT:"
)

_VICUNA_CHAT = re.compile(r"(.*)USER: ?Hello\s+ASSISTANT:\s*", re.DOTALL)


def has_its_parts(config: Any) -> bool:
    """A Llama behind CLIP. The same class also holds Mistral, Qwen, SigLIP and others."""
    if config.model_type != "llava":
        return False
    parts = config.text_config.model_type, config.vision_config.model_type
    return parts == ("llama", "clip_vision_model")


def lacks_template(config: Any, processor: Any) -> bool:
    return (
        has_its_parts(config)
        and not processor.chat_template
        and "vicuna" in config.text_config.name_or_path.lower()
    )


def authors_setup(config: Any, processor: Any, system: str | None) -> tuple[str | None, bool]:
    """The system text and whether to pad. A copy or a fine-tune is known by its parts and chat."""
    if not (has_its_parts(config) and processor.chat_template):
        return system, False
    if not (chat := _VICUNA_CHAT.fullmatch(_rendered(processor, user="Hello"))):
        return system, False
    start = processor.tokenizer.bos_token or ""
    if system is not None or chat[1].removeprefix(start).strip():  # the template has its own line
        return system, True
    told = _rendered(processor, system=SYSTEM, user="Hello")
    if not told.removeprefix(start).strip().startswith(SYSTEM):
        raise SightcheckError(
            "This is LLaVA-1.5, but its chat template cannot start with the system line that its "
            "authors used. Save it with the processor of llava-hf/llava-1.5-7b-hf, or give the "
            "argument authors_setup=false."
        )
    return SYSTEM, True


def padded(medium: Picture | Clip, mean: float | Sequence[float]) -> Picture | Clip:
    """Each image in the middle of a square of the colour that its processor makes zero."""
    colour = tuple(int(255 * share) for share in np.broadcast_to(mean, 3))

    def square(image: Image.Image) -> Image.Image:
        side = max(image.size)
        canvas = Image.new("RGB", (side, side), colour)
        canvas.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
        return canvas

    if isinstance(medium, Picture):
        return Picture(square(medium.pixels))
    return replace(medium, frames=tuple(map(square, medium.frames)))


def _rendered(processor: Any, **turns: str) -> str:
    chat = [{"role": role, "content": [{"type": "text", "text": turns[role]}]} for role in turns]
    return str(processor.apply_chat_template(chat, add_generation_prompt=True, tokenize=False))
