"""Rows that each gain a token with every forward pass. Any may join or leave between passes."""

import numpy as np
import torch

from sightcheck.models.hf.cache import Lane, Slots
from sightcheck.models.hf.choice import choose
from sightcheck.models.hf.drafts import Continuation
from sightcheck.models.hf.forward import Forward
from sightcheck.models.hf.hardware import upload


class Batch:
    def __init__(self, forward: Forward) -> None:
        self._forward, self._slots = forward, Slots()
        self.rows: dict[Continuation, list[Lane]] = {}  # a lane for the medium and for each view

    def __len__(self) -> int:
        return sum(map(len, self.rows.values()))

    @torch.inference_mode()
    def step(self, most: int) -> list[Continuation]:
        """Return the rows that have finished. The cache is sized for up to `most` lanes."""
        forward, device = self._forward, self._forward.device
        tokens = {lane: row.tokens[-1:] for row, lanes in self.rows.items() for lane in lanes}
        cache = self._slots.next_step(list(tokens), most)
        lanes = sorted(tokens, key=lambda lane: lane.slot)
        lengths = np.array([[lane.length] for lane in lanes])
        distance = np.arange(lengths.max(), -1, -1)
        visible = distance <= lengths
        logits = forward(
            cache,
            input_ids=upload([tokens[lane] for lane in lanes], device),
            position_ids=upload(np.concatenate([lane.position for lane in lanes], -2), device),
            attention_mask=(
                forward.mask(visible[:, None], distance)
                if forward.takes_any_mask
                else upload(visible, device)
            ),
        )
        for lane in lanes:
            lane.length, lane.position = lane.length + 1, lane.position + 1
        choose(list(self.rows), logits[upload([lane.slot for lane in tokens], device), -1])
        finished = [row for row in self.rows if row.finished]
        for row in finished:
            del self.rows[row]
        return finished
