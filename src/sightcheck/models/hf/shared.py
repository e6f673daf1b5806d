"""The shared path: a medium is prefilled once, and answers are written in a rolling batch."""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch

from sightcheck.core.errors import log
from sightcheck.core.model import Group, Reply, Request
from sightcheck.models.hf.batch import Batch, Continuation, Prefix
from sightcheck.models.hf.checkpoint import describe
from sightcheck.models.hf.hardware import free_bytes, is_out_of_memory
from sightcheck.models.hf.plain import Plain
from sightcheck.models.hf.prompts import Medium
from sightcheck.models.hf.runner import Runner

# An architecture is listed only if the tests show that sharing leaves its answers unchanged.
LANGUAGE_MODELS = frozenset({"gemma3_text", "llama", "mistral", "qwen2", "qwen3"})
VISION_MODELS = frozenset(
    {
        "gemma3",
        "idefics3",
        "internvl",
        "llava",
        "llava_next",
        "llava_onevision",
        "qwen2_5_vl",
        "qwen2_vl",
        "qwen3_vl",
        "smolvlm",
    }
)
# Settings of `generate` that need its own loop, each with the values that do not.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "assistant_early_exit": (),
    "cache_implementation": ("dynamic", "hybrid"),
    "constraints": (),
    "custom_generate": (),
    "dola_layers": (),
    "force_words_ids": (),
    "guidance_scale": (1,),
    "max_time": (),
    "num_beams": (1,),
    "penalty_alpha": (0,),
    "prefill_chunk_size": (),
    "prompt_lookup_num_tokens": (),
    "token_healing": (False,),
    "use_mtp": (False,),
}
_MOST_ROWS = 32
_CACHE_SHARE = 0.3  # of free memory; a cache exists twice while rows join or leave


def fastest_exact_path(runner: Runner, batch_size: int | None) -> Plain | Shared:
    fallback = Plain(runner, reuse=True)
    if (obstacle := _obstacle(runner)) is None:
        return Shared(runner, fallback, batch_size)
    reuse = " Each image's vision features are still computed once." if fallback.towers else ""
    log.warning("%s: %s, so questions are answered one at a time.%s", runner.name, obstacle, reuse)
    return fallback


def _obstacle(runner: Runner) -> str | None:
    kind, text = runner.model.config.model_type, runner.text_config
    if kind.startswith("instructblip"):
        return "its Q-Former reads the question, which leaves no prefix to share"
    if kind not in VISION_MODELS | LANGUAGE_MODELS or runner.model.is_remote_code():
        return f"sharing a prefix has not been shown to be exact for {kind} models"
    if text.model_type not in {*LANGUAGE_MODELS, f"{kind}_text"}:
        return f"sharing a prefix has not been shown to be exact for {text.model_type} models"
    if any(name in str(text.rope_parameters) for name in ("dynamic", "longrope")):
        return "its rotary positions depend on the length of the whole batch"
    if getattr(text, "use_bidirectional_attention", False):
        return "its prefix attends to the question"
    for name, neutral in _NEUTRAL.items():
        if runner.setting(name) not in (None, *neutral):
            return f"{name}={runner.setting(name)} needs transformers' own decoding loop"
    return None


@dataclass(frozen=True)
class _Prompt:
    request: Request
    inputs: dict[str, Any]
    ids: list[int]


class Shared:
    def __init__(self, runner: Runner, fallback: Plain, batch_size: int | None) -> None:
        self._runner, self._fallback = runner, fallback
        self._most = batch_size or _MOST_ROWS
        self._cache_tokens = None if batch_size else _tokens_that_fit(runner)
        config = runner.model.config
        self._placeholders = {getattr(config, f"{m}_token_id", None) for m in ("image", "video")}
        self._has_fallen_back = False
        self._batch = Batch(runner.model)
        self._open: dict[str, Group] = {}  # the group of each request that awaits its reply

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        self._batch, self._open = Batch(self._runner.model), {}
        for group in groups:
            yield from self._attempt([group], finish=False)
        yield from self._attempt([], finish=True)

    def _attempt(self, groups: Sequence[Group], finish: bool) -> Iterator[Reply]:
        """Take in the groups. If that fails, all that is unanswered starts again, more modestly."""
        self._open.update({request.key: group for group in groups for request in group.requests})
        try:
            for group in groups:
                yield from self._admit(group)
            while finish and self._batch.rows:
                yield from self._step()
            return
        except Exception as error:  # noqa: BLE001 - the plain path finds whose failure it is
            out_of_memory, reason = is_out_of_memory(error), describe(error)
        rows = min(self._most, len(self._open))
        unanswered = [
            Group(
                group.medium, [request for request in group.requests if request.key in self._open]
            )
            for group in {id(group): group for group in self._open.values()}.values()
        ]
        self._batch, self._open = Batch(self._runner.model), {}
        gc.collect()
        torch.cuda.empty_cache()
        if out_of_memory and rows > 1:
            self._most = rows // 2
            log.warning("Memory ran out, so the batch size is now %d.", self._most)
            yield from self._attempt(unanswered, finish)
            return
        if not self._has_fallen_back:
            self._has_fallen_back = True
            log.warning("A batch failed (%s), so its questions are asked one at a time.", reason)
        yield from self._fallback.answer(unanswered)

    def _admit(self, group: Group) -> Iterator[Reply]:
        prompts, failures = [], []
        with self._runner.preprocessing_once():
            for request in group.requests:
                try:
                    inputs = self._runner.encode(group.medium, request)
                    prompts.append(_Prompt(request, inputs, inputs["input_ids"][0].tolist()))
                except Exception as error:  # noqa: BLE001 - it becomes the reply's status
                    failures.append(self._runner.failure(request, error))
        for failure in failures:
            del self._open[failure.key]
            yield failure
        if not prompts:
            return
        length = _shared_length(prompts)
        if length and not any(self._placeholders.intersection(p.ids[length:]) for p in prompts):
            yield from self._continue(group.medium, prompts, length)
        else:  # the template puts the question first, or the prompts have no start in common
            for prompt in prompts:
                yield from self._continue(group.medium, [prompt], len(prompt.ids))

    def _continue(self, medium: Medium, prompts: list[_Prompt], length: int) -> Iterator[Reply]:
        """Prefill the first `length` tokens once, and let the prompts join as room comes."""
        waiting = deque(sorted(prompts, key=lambda prompt: len(prompt.ids)))
        longest = max(len(prompt.ids) + prompt.request.max_new_tokens for prompt in prompts)
        prefix = None
        while waiting:
            # Joining copies the cache, so it waits until that is worth while.
            while self._batch.rows and self._room(longest) < min(
                len(waiting), self._most // 4 or 1
            ):
                yield from self._step()
            chosen = _of_like_length(waiting, length, max(self._room(longest), 1))
            rows = [Continuation(self._runner, prompt.request, prompt.inputs) for prompt in chosen]
            if prefix is None:
                prefix = Prefix(self._runner, rows[0], chosen[0].inputs, length)
                self._runner.count_encoding(medium)
            prefix.start(rows)
            self._batch.rows += rows
            yield from self._replies()
        if self._batch.rows:  # short answers should not wait for the batch to fill
            yield from self._step()

    def _room(self, longest: int) -> int:
        """How many rows of that many tokens can join the batch."""
        rows, most = self._batch.rows, self._most
        if self._cache_tokens is not None:
            width = max([longest, *(r.prompt_length + r.request.max_new_tokens for r in rows)])
            most = min(most, self._cache_tokens // width)
        return most - len(rows)

    def _step(self) -> Iterator[Reply]:
        self._batch.step()
        yield from self._replies()

    def _replies(self) -> Iterator[Reply]:
        for row in self._batch.take_finished():
            reply = self._runner.reply(row.request, row.prompt_length, row.tokens)
            del self._open[reply.key]
            yield reply


def _shared_length(prompts: Sequence[_Prompt]) -> int:
    """How many first tokens the prompts share. All or none of them have tokens left after that."""
    columns = zip(*(prompt.ids for prompt in prompts), strict=False)
    length = len([*takewhile(lambda column: len(set(column)) == 1, columns)])
    ends_here = [len(prompt.ids) == length for prompt in prompts]
    return length - 1 if any(ends_here) and not all(ends_here) else length


def _of_like_length(waiting: deque[_Prompt], shared: int, most: int) -> list[_Prompt]:
    """Take the shortest prompts, as long as padding them costs less than another forward pass."""
    chosen = [waiting.popleft()]
    limit = shared + 1.25 * (len(chosen[0].ids) - shared) + 8
    while waiting and len(chosen) < most and len(waiting[0].ids) <= limit:
        chosen.append(waiting.popleft())
    return chosen


def _tokens_that_fit(runner: Runner) -> int:
    text, model = runner.text_config, runner.model
    head = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    token = 2 * text.num_hidden_layers * text.num_key_value_heads * head * model.dtype.itemsize
    devices = {weights.device for weights in model.get_decoder().parameters()}
    # Layers spread over several devices spread their cache too; the fullest device decides.
    return int(_CACHE_SHARE * len(devices) * min(map(free_bytes, devices)) / token)
