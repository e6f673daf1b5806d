"""Replies in the making, and the runs of tokens that each of them needs."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from sightcheck.core.model import Finish, Reply, Request
from sightcheck.models.hf.constraints import Constraint
from sightcheck.models.hf.decoding import Decoding
from sightcheck.models.hf.runner import Prepared, Runner
from sightcheck.models.hf.schema import FollowSchema
from sightcheck.models.hf.views import Views
from sightcheck.models.spellings import Spelling

NOT_FINITE = (
    "the logits are NaN or infinite; float16 overflows in some models, so try "
    "--model-arg dtype=bfloat16 or float32"
)


class Continuation:
    """One run of tokens after a draft's prompts: its answer, or else part of a label to score."""

    def __init__(self, draft: "Draft", forced: Spelling | None = None) -> None:
        self.draft, self.forced = draft, forced
        self.tokens: list[int] = []
        self.finished = False
        # At each step, the log-probabilities of the labels' tokens, with and without the decoder.
        self.seen: list[Sequence[float]] = []
        self.seen_undecoded: list[Sequence[float]] = []

    def begin(self, prepared: Prepared) -> None:
        self.processors = prepared.processors
        self.prompt_ids: list[int] = prepared.ids[0].tolist()
        self.dice = None
        if prepared.samples and self.forced is None:
            self.dice = torch.Generator(prepared.ids.device).manual_seed(self.draft.request.seed)

    @property
    def constraint(self) -> Constraint | None:
        return self.draft.constraint if self.forced is None else None

    def take(self, token: int | None, seen: Sequence[float]) -> None:
        """`token` is None where the logits were no numbers."""
        draft = self.draft
        self.seen.append(seen)
        if token is None:
            draft.is_finite, self.finished = False, True
        elif self.forced is not None:
            self.finished = len(self.tokens) == len(self.forced)
            self.tokens = list(self.forced[: len(self.seen)])
        else:
            self.tokens.append(token)
            stops = draft.decoding.stop_strings
            self.finished = (
                token in draft.decoding.ends
                or len(self.tokens) >= draft.request.max_new_tokens
                or bool(stops and stops(torch.tensor([self.prompt_ids + self.tokens]), None))
            )


class Draft:
    """One request on its way to a reply."""

    def __init__(self, runner: Runner, request: Request, views: Views) -> None:
        self._runner, self.request = runner, request
        self.decoding: Decoding = runner.decoding(request)
        self.decoder = self.decoding.decoder
        if self.decoder and self.decoder.has_views and views.medium is None:
            self.decoder = None  # there is nothing to take another view of
        self.is_finite, way = True, request.answer_by
        if way != "generate" and not (request.labels or (way == "constrained" and request.schema)):
            raise ValueError(f"the question has no set of answers, so it cannot be {way}")
        uses_labels = request.labels and (way != "generate" or request.confidence)
        labels = runner.labels(tuple(request.labels)) if uses_labels else None
        self.scored = labels if way == "likelihood" or request.confidence else None
        self.constraint: Constraint | None = labels if way == "constrained" else None
        if request.schema is not None and self.constraint is None and way != "likelihood":
            words = runner.grammar_tokenizer
            self.constraint = FollowSchema(request.schema, words, request.max_new_tokens)
        think = way == "generate" and self.constraint is None
        self.prompts = views.prompts(request.prompt, think, self.decoder)
        self.writer = None if way == "likelihood" else Continuation(self)
        self.probes: list[Continuation] = []
        if self.scored and not (self.writer and self.scored.differ_at_once):
            self.probes = [Continuation(self, branch) for branch in self.scored.branches]
        elif self.scored and self.decoding.obstacle:  # that loop does not show its logits
            self.probes = [Continuation(self, ())]

    @property
    def rows(self) -> list[Continuation]:
        return [self.writer, *self.probes] if self.writer else self.probes

    @property
    def most_tokens(self) -> int:
        return max(len(prompt.ids) for prompt in self.prompts) + self.request.max_new_tokens

    def reply(self) -> Reply:
        try:
            return self._reply()
        except (ValueError, FloatingPointError) as error:
            return self._runner.failure(self.request, error)

    def _reply(self) -> Reply:
        runner, request = self._runner, self.request
        if not self.is_finite:
            ruled_out = ", or the decoder gives no finite logit" if self.decoder else ""
            raise FloatingPointError(NOT_FINITE + ruled_out)
        runner.work["generations"] += 1
        self.decoding.answered += self.decoder is not None
        finish: Finish = "ok"
        if self.writer is None:
            probabilities: Any = self._probed(probe.seen for probe in self.probes)
            text = max(probabilities, key=probabilities.get)
            if self.decoder and not self.decoding.changed:
                usual = self._probed(probe.seen_undecoded for probe in self.probes)
                self.decoding.changed = usual[text] < max(usual.values())
        else:
            text, finish = self._written(self.writer.tokens)
            probabilities = self.scored and self._confidence(self.writer)
        counts = len(self.prompts[0].ids), len(self.writer.tokens) if self.writer else 0
        return Reply(request.key, text, finish, None, runner.name, *counts, probabilities)

    def _written(self, tokens: Sequence[int]) -> tuple[str, Finish]:
        request, reasoning = self.request, self._runner.reasoning
        ended = bool(tokens) and tokens[-1] in self.decoding.ends
        tokens = tokens[:-1] if ended else tokens
        if self.constraint and (text := self.constraint.read(tokens)) is not None:
            return text, "ok"
        if request.answer_by == "constrained":
            raise ValueError(
                f"the answer was not complete after {len(tokens)} tokens: raise --max-new-tokens"
            )
        text = reasoning.text(tokens)
        cut_off = not ended and len(tokens) >= request.max_new_tokens
        if text.strip() or cut_off:
            text = reasoning.opening(self.prompts[0].ids) + text
        return text.strip(), "cut_off" if cut_off else "ok" if text.strip() else "empty"

    def _confidence(self, writer: Continuation) -> dict[str, float] | None:
        """The labels' probabilities where the answer starts; none if reasoning never got there."""
        labels, reasoning = self.scored, self._runner.reasoning
        assert labels is not None
        start = reasoning.answer_start(reasoning.opening(self.prompts[0].ids), writer.tokens)
        if start is None:
            return None
        if self.probes and start:
            raise ValueError(
                "the probabilities of these labels cannot be read after reasoning: "
                "use --answer-by likelihood, or turn reasoning off"
            )
        if not labels.differ_at_once:
            return self._probed(probe.seen for probe in self.probes)
        if start:  # markup such as ** may come first
            later = range(start, len(writer.tokens))
            start = next((at for at in later if labels.starts_with(writer.tokens[at])), start)
        return labels.first_token_probabilities((self.probes or [writer])[0].seen[start])

    def _probed(self, seen: Iterable[Sequence[Sequence[float]]]) -> dict[str, float]:
        assert self.scored is not None
        continuing = {
            tuple(probe.tokens[:step]): values
            for probe, steps in zip(self.probes, seen, strict=True)
            for step, values in enumerate(steps)
        }
        return self.scored.probabilities(continuing)
