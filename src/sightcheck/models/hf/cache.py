"""Key-value caches that sequences can join and leave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer


@dataclass(frozen=True)
class Past:
    """Where one sequence's keys and values lie: a row of a cache, from a column on."""

    cache: Any
    row: int = 0
    start: int = 0


class _RoomyLayer(DynamicLayer):  # type: ignore[misc]
    """A layer that grows into spare room, where the usual one is copied for every token."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, used: int) -> None:
        super().__init__()
        self.lazy_initialization(keys, values)
        self._whole = keys, values
        self.keys, self.values = keys[:, :, :used], values[:, :, :used]

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        used = self.keys.shape[2]
        self.keys, self.values = (whole[:, :, : used + keys.shape[2]] for whole in self._whole)
        self.keys[:, :, used:], self.values[:, :, used:] = keys, values
        return self.keys, self.values


def stack(pasts: Sequence[Past], lengths: Sequence[int], room: int) -> Any:
    """A cache with one row per past, padded on the left, and room for that many more tokens.

    Padding lies only on the left, so a sliding window covers the same tokens as it would alone.
    """
    width = max(lengths)

    def gather(layer: int, part: str) -> torch.Tensor:
        sources = [getattr(past.cache.layers[layer], part) for past in pasts]
        _, heads, _, size = sources[0].shape
        whole: torch.Tensor = sources[0].new_empty(len(pasts), heads, width + room, size)
        for row, past, source, length in zip(whole, pasts, sources, lengths, strict=True):
            row[:, : width - length] = 0  # masked, but a stray NaN would survive the mask
            row[:, width - length : width] = source[past.row, :, past.start : past.start + length]
        return whole

    layers = range(len(pasts[0].cache.layers))
    return Cache([_RoomyLayer(gather(i, "keys"), gather(i, "values"), width) for i in layers])
