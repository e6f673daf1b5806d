"""A server's output as the reply to a request: its finish, its form and its probabilities."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sightcheck.core.errors import ModelError
from sightcheck.core.judging import reply_schema
from sightcheck.core.model import ModelSpec, Reply, Request
from sightcheck.core.thought import without_thought
from sightcheck.models.closed import follows, label_begun, shares
from sightcheck.models.remote.wire import Output, Token

_WRAPPING_TOKENS = 16  # for the object around a label, since services take no bare choice
_BEFORE_LABEL = re.compile(r'\W*answer"\W*|[\W_]*')


def wanted_form(request: Request) -> tuple[Mapping[str, Any] | None, int]:
    """The schema to send, and how many more tokens it takes."""
    if request.answer_by == "constrained" and request.labels:
        return reply_schema(answer=request.labels), _WRAPPING_TOKENS
    return request.schema, 0


def reply_to(request: Request, output: Output, spec: ModelSpec) -> Reply:
    text = output.text.strip()  # some servers keep the space that the first token starts with
    finish = output.finish or "ok"
    reply = Reply(
        request.key,
        text,
        "empty" if finish == "ok" and not text else finish,
        output.error if finish in ("refused", "failed") else None,
        output.served_by,
        output.input_tokens,
        output.output_tokens,
        reasoned=output.reasoned or (finish == "cut_off" and not text),
        finish_known=output.finish is not None,
    )
    answer = without_thought(text).strip()
    if finish in ("refused", "failed") or (finish == "cut_off" and not answer):
        return reply
    thought = reply.reasoned or answer != text
    schema, _ = wanted_form(request)
    if request.answer_by == "constrained" and schema:
        if not follows(answer, schema):
            return _astray(reply, thought)
        held = json.loads(answer)["answer"] if request.labels else answer
        reply = replace(reply, text=held, finish="ok", finish_known=True)
    if request.confidence and request.labels and answer:
        if not any(token.rivals for token in output.tokens):
            raise ModelError(
                f"{spec} sent no logprobs. Leave out --confidence, or choose a server with them."
            )
        found = _probabilities(output.tokens, answer if thought else "", request.labels)
        reply = replace(reply, probabilities=found or None)
    return reply


def _astray(reply: Reply, thought: bool) -> Reply:
    """A reply that was to be held to a form, and is not in it."""
    if reply.finish == "cut_off" and thought:
        return replace(reply, text="", reasoned=True)
    why = "the server ignored structured output, so leave out --answer-by constrained"
    if reply.finish == "cut_off" and reply.text.startswith("{"):
        why = "the structured output was cut off, so raise --max-new-tokens"
    text = "" if reply.finish == "cut_off" else reply.text  # it may still be read as words
    return replace(reply, text=text, finish="failed", error=why, finish_known=True)


def _probabilities(tokens: Sequence[Token], answer: str, labels: Sequence[str]) -> dict[str, float]:
    """From the rivals of the token at which the answer's first word starts."""
    written = "".join(token.text for token in tokens)
    start = written.rfind(answer) if answer else 0
    if start < 0 or not (before := _BEFORE_LABEL.match(written, start)):
        return {}
    end = 0
    for token in tokens:
        end += len(token.text)
        if end > before.end():
            rivals = token.rivals.items()
            return shares(((label_begun(t, labels), math.exp(p)) for t, p in rivals), labels)
    return {}
