"""Taking one medium's drafts from their prompts to their first tokens."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import torch

from sightcheck.models.hf.cache import Lane
from sightcheck.models.hf.choice import choose
from sightcheck.models.hf.decoding import Decoding
from sightcheck.models.hf.drafts import Continuation, Draft
from sightcheck.models.hf.forward import Forward
from sightcheck.models.hf.prefill import Prefilled, Prefix, prefixes
from sightcheck.models.hf.runner import Prepared, Runner
from sightcheck.models.hf.views import Prompt

_TAIL_TOKENS = 1024  # in one pass; attention among them is wasted, and grows with the square

Started = dict[Continuation, list[Lane]]


def start(
    runner: Runner, forward: Forward, drafts: Sequence[Draft], most: int
) -> Iterator[Started]:
    """A pass at a time, of at most that many prompts. Drafts with one prompt stay together."""
    prefix_of = prefixes(runner, forward, [prompt for each in drafts for prompt in each.prompts])
    by_prompt: dict[Prompt, list[Draft]] = {}
    for draft in drafts:
        by_prompt.setdefault(draft.prompts[0], []).append(draft)
    passes: list[list[Prompt]] = []
    tokens = 0
    for prompt in by_prompt:
        tail = len(prompt.ids) - prefix_of[prompt].length
        if not passes or len(passes[-1]) == most or tokens + tail > _TAIL_TOKENS or not tail:
            passes.append([])
            tokens = 0
        passes[-1].append(prompt)
        tokens += tail
    for prompts in passes:
        together = [draft for prompt in prompts for draft in by_prompt[prompt]]
        # A prefix is dropped with the last prompt that needs it.
        yield _first_tokens(
            runner, together, {each: prefix_of.pop(each) for each in _distinct(together)}
        )


def _distinct(drafts: Sequence[Draft]) -> dict[Prompt, Draft]:
    return {prompt: draft for draft in drafts for prompt in draft.prompts}


@torch.inference_mode()
def _first_tokens(
    runner: Runner, drafts: Sequence[Draft], prefix_of: Mapping[Prompt, Prefix]
) -> Started:
    @cache
    def prepare(prompt: Prompt, limit: int, decoding: Decoding) -> Prepared:
        text = {key: value for key, value in prompt.inputs.items() if not key.startswith("pixel_")}
        return runner.prepare(text, limit, decoding)

    positions: dict[Prompt, Any] = {}
    for prompt, draft in _distinct(drafts).items():
        prepared = prepare(prompt, draft.request.max_new_tokens, draft.decoding)
        positions[prompt] = prepared.arguments["position_ids"].cpu().numpy()
    prefilled: dict[Prompt, Prefilled] = {}
    for prefix in dict.fromkeys(prefix_of.values()):
        prefilled |= prefix.prefill({p: positions[p] for p in positions if prefix_of[p] is prefix})
    started: Started = {}
    for draft in drafts:
        for row in draft.rows:
            row.begin(prepare(draft.prompts[0], draft.request.max_new_tokens, draft.decoding))
            started[row] = [
                Lane(prefilled[prompt].past, len(prompt.ids), positions[prompt][..., -1:] + 1)
                for prompt in draft.prompts
            ]
    logits = [prefilled[prompt].logits for row in started for prompt in row.draft.prompts]
    choose(list(started), torch.stack(logits))
    return started
