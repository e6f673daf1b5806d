"""The plain path: one request at a time, for any architecture and any setting of `generate`."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from transformers import LogitsProcessorList

from sightcheck.core.model import Group, Reply, Request
from sightcheck.models.hf.choice import choose
from sightcheck.models.hf.constraints import hold
from sightcheck.models.hf.drafts import NOT_FINITE, Continuation, Draft
from sightcheck.models.hf.memo import Memo, remembering
from sightcheck.models.hf.runner import Prepared, Runner
from sightcheck.models.hf.views import Prompt, Views


class Plain:
    """With `reuse`, a medium is still preprocessed once, and its features are computed once."""

    def __init__(self, runner: Runner, reuse: bool) -> None:
        self._runner, self._reuse = runner, reuse
        towers = [runner.model.get_encoder(modality=kind) for kind in ("image", "audio")]
        self.towers = [tower for tower in towers if tower is not runner.model]
        self._memos: list[Memo] = []

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        for group in groups:
            with ExitStack() as stack:
                stack.callback(self._memos.clear)
                if self._reuse:
                    stack.enter_context(self._runner.preprocessing_once())
                    for tower in self.towers:
                        memo = remembering(tower, "forward", copy.deepcopy)
                        self._memos.append(stack.enter_context(memo))
                views = Views(self._runner, group.medium)
                for request in group.requests:
                    yield self._reply(
                        request, views if self._reuse else Views(self._runner, group.medium)
                    )

    def _reply(self, request: Request, views: Views) -> Reply:
        try:
            draft = Draft(self._runner, request, views)
            shows_logits = draft.decoder or (draft.scored and not draft.probes)
            for row in draft.rows:
                if row is draft.writer and not shows_logits:
                    self._generate(row)
                else:
                    self._step_through(row)
        except Exception as error:  # noqa: BLE001 - it becomes the reply's status
            return self._runner.failure(request, error)
        return draft.reply()

    def _generate(self, row: Continuation) -> None:
        """One ordinary `generate` call."""
        runner, draft = self._runner, row.draft
        (prompt,) = draft.prompts
        with _seeded(runner.model.device, draft.request.seed), self._counting(prompt):
            tokens = runner.generate(
                prompt.inputs,
                draft.request.max_new_tokens,
                logits_processor=LogitsProcessorList([_Guard(draft)]),
                **draft.decoding.arguments,
            )[0].tolist()
        if runner.model.config.is_encoder_decoder or runner.text_config.is_encoder_decoder:
            tokens = tokens[1:]  # the decoder's start token
        elif tokens[: len(prompt.ids)] == prompt.ids:
            tokens = tokens[len(prompt.ids) :]
        row.tokens = tokens

    @torch.no_grad()
    def _step_through(self, row: Continuation) -> None:
        """The same forward passes, for each view in turn, with the choice of tokens left to us."""
        draft, steps, logits = row.draft, [], []
        limit = draft.request.max_new_tokens if row.forced is None else len(row.forced) + 1
        for prompt in draft.prompts:
            with self._counting(prompt):
                prepared = self._runner.prepare(prompt.inputs, limit, draft.decoding)
                steps.append(_logits_along(prepared, row))
                logits.append(next(steps[-1]))
            if len(steps) == 1:
                row.begin(prepared)
        choose([row], torch.cat(logits))
        while not row.finished:
            choose([row], torch.cat([next(each) for each in steps]))

    @contextmanager
    def _counting(self, prompt: Prompt) -> Iterator[None]:
        known = sum(len(memo.computed) for memo in self._memos)
        yield
        if not known or sum(len(memo.computed) for memo in self._memos) > known:
            self._runner.count_encoding(prompt.shown.medium)


def _logits_along(prepared: Prepared, row: Continuation) -> Iterator[torch.Tensor]:
    """The logits after a prompt, and then after each token that the row has gained meanwhile."""
    model, ids, arguments = prepared.model, prepared.ids, prepared.arguments
    inputs = model.prepare_inputs_for_generation(ids, is_first_iteration=True, **arguments)
    while True:
        output = model(**inputs, return_dict=True)
        yield output.logits[:, -1].to(ids.device)
        # Private by name, but it is what models override and what custom loops are told to call.
        arguments = model._update_model_kwargs_for_generation(
            output, arguments, is_encoder_decoder=model.config.is_encoder_decoder
        )
        ids = torch.cat([ids, ids.new_tensor([row.tokens[-1:]])], 1)
        inputs = model.prepare_inputs_for_generation(ids, next_sequence_length=1, **arguments)


class _Guard:
    """A logits processor that refuses NaN, and applies the draft's constraint."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._start: int | None = None

    def __call__(self, ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if not scores.amax() < torch.inf:
            raise FloatingPointError(NOT_FINITE)
        if self._start is None:
            self._start = ids.shape[1]
        beams = [(self._draft.constraint, tokens) for tokens in ids[:, self._start :].tolist()]
        return hold(scores, beams, self._draft.decoding.ends)


@contextmanager
def _seeded(device: torch.device, seed: int) -> Iterator[None]:
    """torch.manual_seed would also reseed devices whose state is not put back."""
    others = [device] * (device.type != "cpu")
    with torch.random.fork_rng(others, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for other in others:
            state = torch.Generator(other).manual_seed(seed).get_state()
            torch.get_device_module(other).set_rng_state(state, other)
        yield
