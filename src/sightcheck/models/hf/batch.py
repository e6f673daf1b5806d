"""Answers in the making: each is decoded as `generate` would, but many share a forward pass."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import DynamicCache

from sightcheck.core.model import Request
from sightcheck.models.hf.cache import Past, stack
from sightcheck.models.hf.runner import Runner

_PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")
_ROOM = 64  # tokens that a batch can grow by before its cache is copied


class Continuation:
    """One request on its way to an answer."""

    past: Past  # of every token but the newest, once the prompt is prefilled

    def __init__(self, runner: Runner, request: Request, inputs: Mapping[str, Any]) -> None:
        self.request = request
        self.finished = False
        # `generate` prepares everything as usual, then hands it to us in place of decoding. So
        # penalties, stop rules and rotary positions are its own, not an imitation.
        text = {name: value for name, value in inputs.items() if not name.startswith("pixel_")}
        self.ids, self._adjust, self._stops, config, prepared = runner.generate(
            text, request, custom_generate=_hand_over
        )
        self.prompt_length: int = self.ids.shape[1]
        self.positions: torch.Tensor = prepared["position_ids"]  # Qwen-VL's have several axes
        self._dice = None
        if config.do_sample:
            self._dice = torch.Generator(self.ids.device).manual_seed(request.seed)

    @property
    def tokens(self) -> list[int]:
        return list(self.ids[0, self.prompt_length :].tolist())

    @property
    def cached(self) -> int:
        return int(self.ids.shape[1]) - 1

    @property
    def newest_position(self) -> torch.Tensor:
        return self.positions[..., -1:] + int(self.ids.shape[1] - self.prompt_length)

    def choose(self, logits: torch.Tensor) -> None:
        scores = self._adjust(self.ids, logits[None].to(self.ids.device, torch.float32, copy=True))
        if self._dice is None:
            token = scores.argmax(-1, keepdim=True)
        else:
            token = torch.multinomial(scores.softmax(-1), 1, generator=self._dice)
        self.ids = torch.cat([self.ids, token], -1)
        self.finished = bool(self._stops(self.ids, None))


def _hand_over(
    model: Any,
    input_ids: torch.Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **model_kwargs: Any,
) -> tuple[Any, ...]:
    return input_ids, logits_processor, stopping_criteria, generation_config, model_kwargs


class Prefix:
    """The first `length` tokens of a row's prompt, with the medium, run through the model once."""

    @torch.inference_mode()
    def __init__(
        self, runner: Runner, row: Continuation, inputs: Mapping[str, Any], length: int
    ) -> None:
        self._model, self._length = runner.model, length
        # Without a config, even sliding-window layers keep every token; the mask does the sliding.
        self._past = Past(DynamicCache())
        cut = {name: inputs[name][:, :length] for name in _PER_TOKEN if name in inputs}
        self._logits = self._model(
            **runner.to_device({**inputs, **cut}),
            position_ids=row.positions[..., :length],
            cache=self._past.cache,
            use_cache=True,
            logits_to_keep=1,
        ).logits[0, -1]

    @torch.inference_mode()
    def start(self, rows: Sequence[Continuation]) -> None:
        """Prefill the rest of these prompts together, and choose each one's first token."""
        tails = [row.prompt_length - self._length for row in rows]
        width = max(tails)
        if not width:
            for row in rows:
                row.past = self._past
                row.choose(self._logits)
            return

        def padded(values: torch.Tensor) -> torch.Tensor:
            # Repeats of the last token pad on the right, where causal attention never looks.
            columns = torch.arange(self._length, self._length + width, device=values.device)
            return values[..., columns.clamp(max=values.shape[-1] - 1)]

        cache = stack([self._past] * len(rows), [self._length] * len(rows), room=width)
        ends = sorted({tail - 1 for tail in tails})
        logits = self._model(
            input_ids=torch.cat([padded(row.ids) for row in rows]),
            position_ids=torch.cat([padded(row.positions) for row in rows], -2),
            cache=cache,
            use_cache=True,
            logits_to_keep=torch.tensor(ends),
        ).logits
        for index, (row, tail) in enumerate(zip(rows, tails, strict=True)):
            row.past = Past(cache, index)
            row.choose(logits[index, ends.index(tail - 1)])


class Batch:
    """Rows that each gain a token per step. Any may join or leave between steps."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.rows: list[Continuation] = []
        self._stacked: list[Continuation] = []
        self._room = 0

    def take_finished(self) -> list[Continuation]:
        finished = [row for row in self.rows if row.finished]
        self.rows = [row for row in self.rows if not row.finished]
        if not self.rows:
            self._stacked = []  # frees the cache
        return finished

    @torch.inference_mode()
    def step(self) -> None:
        rows = self.rows
        lengths = [row.cached for row in rows]
        width = max(lengths)
        if rows != self._stacked or not self._room:
            cache = stack([row.past for row in rows], lengths, _ROOM)
            for index, row in enumerate(rows):
                row.past = Past(cache, index, width - row.cached)
            self._stacked, self._room = list(rows), _ROOM
        self._room -= 1
        starts = torch.tensor([[row.past.start] for row in rows])
        logits = self._model(
            input_ids=torch.cat([row.ids[:, -1:] for row in rows]),
            position_ids=torch.cat([row.newest_position for row in rows], -2),
            attention_mask=(torch.arange(width + 1) >= starts).to(self._model.device),
            cache=rows[0].past.cache,
            use_cache=True,
        ).logits
        for row, row_logits in zip(rows, logits, strict=True):
            row.choose(row_logits[-1])
