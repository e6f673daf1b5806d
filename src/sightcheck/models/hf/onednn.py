"""Linear layers on oneDNN, with their weights packed once. It is faster than torch's default."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import torch

from sightcheck.models.hf.hardware import free_bytes
from sightcheck.models.hf.memo import replacing

_SMALL = 1 << 16  # weights; below this, a call's overhead outweighs the gain
_TYPICAL_ROWS = 32
# fc1, an activation, then fc2. oneDNN can apply the activation while it multiplies.
_PLAIN_MLPS = {"Idefics3VisionMLP", "SiglipMLP", "SmolVLMVisionMLP"}

_packed: WeakKeyDictionary[torch.nn.Linear, torch.Tensor] = WeakKeyDictionary()


@contextmanager
def on_onednn(model: Any) -> Iterator[None]:
    """For a model of our own, whose weights never change."""
    layers = [layer for layer in model.modules() if _gains(layer)]
    if fresh := [layer for layer in layers if layer not in _packed]:
        # Packed weights are a second copy. Without them the gain is smaller, but still there.
        fits = 3 * sum(layer.weight.nbytes for layer in fresh) < free_bytes(torch.device("cpu"))
        _packed.update(
            {each: _pack(each.weight) if fits else each.weight.detach() for each in fresh}
        )
    gelus = {
        mlp.fc1: mlp.activation_fn
        for mlp in model.modules()
        if type(mlp).__name__ in _PLAIN_MLPS and type(mlp.activation_fn).__name__ == "GELUTanh"
    }
    with ExitStack() as stack:
        for layer in layers:
            product = partial(_product, weight=_packed[layer], bias=layer.bias, gelu=layer in gelus)
            stack.enter_context(replacing(layer, "forward", product))
            if layer in gelus:
                stack.enter_context(replacing(gelus[layer], "forward", lambda done: done))
        yield


def _gains(layer: torch.nn.Module) -> bool:
    return (
        type(layer) is torch.nn.Linear
        and "forward" not in vars(layer)  # as it is where accelerate moves the weights about
        and layer.weight.is_cpu
        and layer.weight.numel() >= _SMALL
        and _works(layer.weight.dtype)
    )


@cache
def _works(dtype: torch.dtype) -> bool:
    """These operators are torch's own business, so they are tried before they are trusted."""
    on_x86 = torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]
    if dtype not in (torch.float32, torch.bfloat16) or not on_x86:
        return False
    weight = torch.arange(32, dtype=dtype).view(4, 8) % 5
    try:
        product = _product(weight[:3], _pack(weight), weight[0, :4])
    except (AttributeError, RuntimeError, TypeError):
        return False
    return torch.equal(product, weight[:3] @ weight.T + weight[0, :4])


def _pack(weight: torch.Tensor) -> Any:
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)


def _product(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, gelu: bool = False
) -> Any:
    activation, form = ("gelu", "tanh") if gelu else ("none", "")
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, activation, [], form)
