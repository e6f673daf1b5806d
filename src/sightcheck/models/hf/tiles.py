"""On a CPU, a vision layer takes one tile at a time, so that its activations stay in the cache."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from sightcheck.models.hf.memo import replacing

# Their input has a row for each tile, and no row sees another.
_LAYERS = {"CLIPEncoderLayer", "Idefics3EncoderLayer", "SiglipEncoderLayer", "SmolVLMEncoderLayer"}


@contextmanager
def tile_by_tile(model: Any) -> Iterator[None]:
    with ExitStack() as stack:
        for layer in model.modules():
            if type(layer).__name__ in _LAYERS and next(layer.parameters()).is_cpu:
                stack.enter_context(replacing(layer, "forward", partial(_each, layer.forward)))
        yield


def _each(
    forward: Callable[..., torch.Tensor],
    hidden_states: torch.Tensor,
    attention_mask: torch.Tensor | None = None,
    **more: Any,
) -> torch.Tensor:
    # Patch embeddings come channel by channel, and every norm and sum after them would transpose.
    hidden_states = hidden_states.contiguous()
    if len(hidden_states) == 1:
        return forward(hidden_states, attention_mask, **more)
    tiles = len(hidden_states)
    masks = (
        None if attention_mask is None else attention_mask.expand(tiles, *attention_mask.shape[1:])
    )
    output = torch.empty_like(hidden_states)
    for n in range(tiles):
        own = slice(n, n + 1)
        output[own] = forward(hidden_states[own], None if masks is None else masks[own], **more)
    return output
