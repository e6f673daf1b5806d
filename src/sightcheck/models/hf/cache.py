"""Key-value caches that sequences can join and leave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import Cache, DynamicLayer

_LEAST_ROOM = 64  # tokens that a batch can grow by before its cache is copied


@dataclass(frozen=True)
class Past:
    """Where one sequence's keys and values lie: stretches of one row of these tensors."""

    tensors: Sequence[torch.Tensor]  # each layer's keys, then its values
    row: int
    stretches: Sequence[range]


@dataclass(eq=False)
class Lane:
    """A sequence in a batch."""

    past: Past | None  # until it has a slot
    length: int
    position: Any  # of its next token, as an array: Qwen-VL has several axes
    slot: int = -1


def tensors_of(cache: Any) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def cache_of(tensors: Sequence[torch.Tensor], kind: Any = DynamicLayer) -> Any:
    """A cache that starts from these tensors. The usual kind of layer leaves them unchanged."""
    layers = []
    for keys, values in zip(tensors[::2], tensors[1::2], strict=True):
        layers.append(layer := kind())
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
    return Cache(layers)


class _InPlace(DynamicLayer):  # type: ignore[misc]
    """A layer whose last column awaits the new token, where the usual one is copied for it."""

    def get_seq_length(self) -> int:
        return int(self.keys.shape[2]) - 1

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        self.keys[:, :, -1:], self.values[:, :, -1:] = keys, values
        return self.keys, self.values


class Slots:
    """A batch's cache, with a row for each lane. One that joins takes the row of one that left.

    All lanes end in the same column, so a sliding window covers the same tokens as it would alone.
    """

    def __init__(self) -> None:
        self._tensors: list[torch.Tensor] = []
        self._end = 0

    def next_step(self, lanes: Sequence[Lane], most: int) -> Any:
        """Give these lanes the first slots, and return the cache for one more token of each."""
        width = max(lane.length for lane in lanes)
        if all(lane.past for lane in lanes):
            self._end = width + width // 8
        slots, _, columns, _ = self._tensors[0].shape if self._tensors else (0, 0, 0, 0)
        if len(lanes) > slots or not width <= self._end < columns:
            self._reallocate(lanes, max(len(lanes), min(2 * len(lanes), most)), width)
        moving = [lane for lane in lanes if lane.past or lane.slot >= len(lanes)]
        free = set(range(len(lanes))) - {lane.slot for lane in lanes if not lane.past}
        for lane, slot in zip(moving, sorted(free), strict=True):
            self._place(lane, slot)
        self._end += 1
        used = [
            tensor[: len(lanes), :, self._end - 1 - width : self._end] for tensor in self._tensors
        ]
        return cache_of(used, _InPlace)

    def _past(self, lane: Lane) -> Past:
        return lane.past or Past(
            self._tensors, lane.slot, [range(self._end - lane.length, self._end)]
        )

    def _reallocate(self, lanes: Sequence[Lane], slots: int, width: int) -> None:
        for lane in lanes:
            lane.past = self._past(lane)
        self._end = width + width // 8  # so that a somewhat longer lane can still join
        columns = self._end + max(_LEAST_ROOM, width // 4)
        self._tensors = [
            like.new_empty(slots, like.shape[1], columns, like.shape[3])
            for like in self._past(lanes[0]).tensors
        ]

    def _place(self, lane: Lane, slot: int) -> None:
        past = self._past(lane)
        for tensor, source in zip(self._tensors, past.tensors, strict=True):
            at = self._end - lane.length
            tensor[slot, :, :at] = 0  # masked, but a stray NaN would survive the mask
            for stretch in past.stretches:
                tensor[slot, :, at : at + len(stretch)] = source[
                    past.row, :, stretch.start : stretch.stop
                ]
                at += len(stretch)
        lane.past, lane.slot = None, slot
