"""Running prompts through a model: what they share once, and the rest of them in one pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

from sightcheck.models.hf.cache import Past, cache_of, tensors_of
from sightcheck.models.hf.forward import Forward
from sightcheck.models.hf.hardware import upload
from sightcheck.models.hf.runner import PER_TOKEN, Runner
from sightcheck.models.hf.views import Prompt


class CacheIgnored(Exception):
    """The model did not use the cache that it was given, so its answers would be wrong."""


@dataclass(frozen=True)
class Prefilled:
    past: Past
    logits: torch.Tensor  # of the answer's first token


def prefixes(runner: Runner, forward: Forward, prompts: Sequence[Prompt]) -> dict[Prompt, "Prefix"]:
    """Each prompt's prefix. None of them is computed before it is needed."""
    config, found = runner.model.config, {}
    placeholders = {getattr(config, f"{kind}_token_id", None) for kind in ("image", "video")}
    for shown in dict.fromkeys(prompt.shown for prompt in prompts):
        alike = [prompt for prompt in dict.fromkeys(prompts) if prompt.shown is shown]
        columns = zip(*(prompt.ids for prompt in alike), strict=False)
        length = len([*takewhile(lambda column: len(set(column)) == 1, columns)])
        if length and not any(placeholders.intersection(each.ids[length:]) for each in alike):
            found.update(dict.fromkeys(alike, Prefix(runner, forward, length)))
        else:  # the template puts the question first, or the prompts have no start in common
            found.update({each: Prefix(runner, forward, len(each.ids)) for each in alike})
    return found


class Prefix:
    """The first `length` tokens of some prompts, with their medium."""

    def __init__(self, runner: Runner, forward: Forward, length: int) -> None:
        self._runner, self._forward, self.length = runner, forward, length
        self._own: Prefilled | None = None

    def prefill(self, positions: Mapping[Prompt, Any]) -> dict[Prompt, Prefilled]:
        """`positions` has each prompt's rotary positions, as an array."""
        if self._own is None:
            self._own = self._run(*next(iter(positions.items())))
        found = dict.fromkeys(positions, self._own)
        longer = [prompt for prompt in positions if len(prompt.ids) > self.length]
        if len(longer) > 1 and self._forward.takes_any_mask:
            together = self._run_tails(self._own.past, {each: positions[each] for each in longer})
            # One tail's NaN would pass through the mask, and spoil the others.
            if not torch.stack([each.logits for each in together.values()]).isnan().any():
                return found | together
        for prompt in longer:
            found |= self._run_tails(self._own.past, {prompt: positions[prompt]})
        return found

    def _run(self, prompt: Prompt, positions: Any) -> Prefilled:
        length = self.length
        # Without a config, even sliding-window layers keep every token; the mask does the sliding.
        cache = DynamicCache()
        cut = {name: prompt.inputs[name][:, :length] for name in prompt.inputs.keys() & PER_TOKEN}
        logits = self._forward(
            cache,
            **self._runner.to_device(prompt.inputs | cut),
            position_ids=upload(positions[..., :length], self._forward.device),
            logits_to_keep=1,
        )
        self._runner.count_encoding(prompt.shown.medium)
        return Prefilled(Past(_filled(cache, length), 0, [range(length)]), logits[0, -1])

    def _run_tails(self, past: Past, positions: Mapping[Prompt, Any]) -> dict[Prompt, Prefilled]:
        """The tails lie end to end after one copy of the prefix, and none of them sees another."""
        forward, length = self._forward, self.length
        tails = [prompt.ids[length:] for prompt in positions]
        ends = np.cumsum([len(tail) for tail in tails])
        mask = None
        if len(tails) > 1:
            owner = np.repeat(np.arange(-1, len(tails)), [length, *map(len, tails)])
            place = np.concatenate([range(length), *(range(length, len(p.ids)) for p in positions)])
            distance = place[length:, None] - place
            visible = (distance >= 0) & ((owner == -1) | (owner == owner[length:, None]))
            mask = forward.mask(visible[None], distance)
        cache = cache_of(past.tensors)
        rotary = np.concatenate([each[..., length:] for each in positions.values()], -1)
        logits = forward(
            cache,
            input_ids=upload(np.concatenate(tails)[None], forward.device),
            position_ids=upload(rotary, forward.device),
            attention_mask=mask,
            logits_to_keep=torch.as_tensor(ends - 1),
        )[0]
        tensors = _filled(cache, length + ends[-1])
        return {
            prompt: Prefilled(Past(tensors, 0, [range(length), range(end - len(tail), end)]), line)
            for prompt, tail, end, line in zip(positions, tails, length + ends, logits, strict=True)
        }


def _filled(cache: Any, length: int) -> list[torch.Tensor]:
    """The cache's tensors, if the model has put every token there. The check costs no pass."""
    if {layer.get_seq_length() for layer in cache.layers} != {length}:
        raise CacheIgnored("with this version of transformers, it ignores the cache it is given")
    return tensors_of(cache)
