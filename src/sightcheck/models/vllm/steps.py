"""What to ask of the engine for one request, and the reply that its outputs make."""

import math
import re
from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from vllm import SamplingParams
from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams

from sightcheck.core.media import Clip, Picture
from sightcheck.core.model import Finish, Reply, Request
from sightcheck.core.thought import without_thought
from sightcheck.models.closed import follows, shares
from sightcheck.models.spellings import spellings
from sightcheck.models.vllm.chat import Chat
from sightcheck.models.vllm.engine import Steps
from sightcheck.models.vllm.options import Arguments

_FINISHES: dict[str, Finish] = {"stop": "ok", "length": "cut_off"}
_OPENS, _CLOSES = "<think>", "\n</think>\n\n"

Tokens = tuple[int, ...]


class Question:
    def __init__(
        self,
        renderer: Any,
        chat: Chat,
        arguments: Arguments,
        medium: Picture | Clip | None,
        request: Request,
        work: Counter[str],
    ) -> None:
        self._arguments, self._request, self._work = arguments, request, work
        self._tokenizer = renderer.tokenizer
        # A closed way of answering leaves no room to think.
        self._think = request.answer_by == "generate" and request.schema is None
        self._render = partial(chat.render, renderer, medium, request.prompt, self._think)

    def steps(self) -> Steps:
        request, prompt = self._request, self._render()
        length = len(prompt["prompt_token_ids"])
        thinking = not without_thought(self._decode(prompt["prompt_token_ids"][-6:]) + "?")[-1:]
        lead: Tokens = ()  # what stands between the prompt and the answer
        if thinking and not self._think:
            lead, thinking = self._encode(_CLOSES), False
        if request.answer_by == "likelihood":
            found = yield from self._probabilities(prompt, lead)
            best = max(found, key=found.__getitem__)
            return Reply(request.key, best, input_tokens=length, probabilities=found)

        [output] = yield from self._ask([(_continued(prompt, lead), self._sampling())])
        written = output.outputs[0]
        finish = _FINISHES[written.finish_reason]
        text = _OPENS * thinking + written.text.strip()
        reply = Reply(
            request.key,
            text,
            "empty" if finish == "ok" and not text else finish,
            input_tokens=length,
            output_tokens=len(written.token_ids),
        )
        if request.answer_by == "constrained" and (request.labels or request.schema):
            if not (
                text in request.labels if request.labels else follows(text, request.schema or {})
            ):
                raise ValueError("the constrained answer was cut off, so raise --max-new-tokens")
            reply = replace(reply, finish="ok")
        if request.confidence and request.labels and (answer := without_thought(text).strip()):
            if answer != text:
                lead = self._thought(written.token_ids, answer)
            # Rendered again, since vLLM may have dropped the medium from its caches by now.
            prompt = self._render()
            reply = replace(reply, probabilities=(yield from self._probabilities(prompt, lead)))
        return reply

    def _sampling(self) -> Any:
        request, form = self._request, None
        if request.answer_by == "constrained" and request.labels:
            # Many tokenizers start an answer with a space.
            form = StructuredOutputsParams(regex=f" ?({'|'.join(map(re.escape, request.labels))})")
        elif request.schema:
            form = StructuredOutputsParams(json=dict(request.schema))
        settings = dict(self._arguments.sampling)  # vLLM's defaults for the rest are neutral
        settings |= {"max_tokens": request.max_new_tokens, "structured_outputs": form}
        return SamplingParams(**settings, seed=request.seed if settings["temperature"] else None)

    def _probabilities(
        self, prompt: dict[str, Any], lead: Tokens
    ) -> Generator[Any, Any, dict[str, float]]:
        """One pass for each distinct start of a label, all from the cached prompt."""
        labels = self._request.labels
        spelled = spellings(labels, self._tokenizer)
        following: dict[Tokens, set[int]] = {}
        for tokens in spelled:
            for end, token in enumerate(tokens):
                following.setdefault(tokens[:end], set()).add(token)
        outputs = yield from self._ask(
            [
                (
                    _continued(prompt, lead + start),
                    SamplingParams(temperature=0, max_tokens=1, logprob_token_ids=sorted(tokens)),
                )
                for start, tokens in following.items()
            ]
        )
        after = {
            start: o.outputs[0].logprobs[0] for start, o in zip(following, outputs, strict=True)
        }
        scores = {
            tokens: sum(after[tokens[:end]][token].logprob for end, token in enumerate(tokens))
            for tokens in spelled
        }
        best = max(scores.values())
        found = shares(
            ((spelled[t], math.exp(score - best)) for t, score in scores.items()), labels
        )
        if not all(map(math.isfinite, found.values())):
            raise ValueError("the model's logits are not numbers; try another dtype")
        return found

    def _ask(self, prompts: Sequence[tuple[Any, Any]]) -> Generator[Any, Any, list[Any]]:
        for _, sampling in prompts:
            sampling.output_kind = RequestOutputKind.FINAL_ONLY
        outputs: list[Any] = yield prompts
        for output in outputs:
            if (reason := output.outputs[0].finish_reason) not in _FINISHES:
                raise ValueError(f"vLLM gave up on the reply: {reason}")
            self._work["prompt tokens"] += len(output.prompt_token_ids)
            self._work["prompt tokens from the cache"] += output.num_cached_tokens or 0
        return outputs

    def _thought(self, written: Sequence[int], answer: str) -> Tokens:
        """The tokens before the one at which `answer` starts."""
        starts = range(len(written) - 1, -1, -1)
        return tuple(written[: next((n for n in starts if answer in self._decode(written[n:])), 0)])

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))


def _continued(prompt: dict[str, Any], tokens: Tokens) -> dict[str, Any]:
    return prompt | {"prompt_token_ids": [*prompt["prompt_token_ids"], *tokens]}
