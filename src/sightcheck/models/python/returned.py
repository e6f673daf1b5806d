"""What a `py:` function returned for one prompt, as a reply."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from sightcheck.core.model import Finish, Reply, Request
from sightcheck.core.secrets import without_secrets
from sightcheck.models.closed import follows, label_named, shares

_FIELDS = ("text", "finish", "probabilities")
_FINISHES: dict[str, Finish] = {
    **{finish: finish for finish in get_args(Finish)},
    "stop": "ok",  # as vLLM and OpenAI have them
    "length": "cut_off",
}


class _Unusable(Exception):
    """Its message finishes the sentence "It returned ...", for the function's author."""

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = without_secrets(text)  # a reply in words, where another form was asked for


def read_returned(request: Request, returned: object) -> Reply:
    try:
        return _read(request, {"text": returned} if isinstance(returned, str) else returned)
    except _Unusable as fault:
        return Reply(request.key, fault.text, "failed", error=f"it returned {fault}")


def _read(request: Request, returned: object) -> Reply:
    if not isinstance(returned, Mapping) or not returned or returned.keys() - set(_FIELDS):
        raise _Unusable(f"{_shown(returned)}, not a string or a dict with {', '.join(_FIELDS)}")
    text, said, given = map(returned.get, _FIELDS)
    if (finish := _FINISHES.get("ok" if said is None else str(said))) is None:
        raise _Unusable(f"the finish {_shown(said)}, not one of {', '.join(_FINISHES)}")
    if finish in ("failed", "refused"):
        why = without_secrets(str(text or f"it returned the finish {finish}"))
        return Reply(request.key, finish=finish, error=why)
    probabilities = None
    if request.labels and (request.confidence or request.answer_by == "likelihood"):
        probabilities = _probabilities(given, request.labels)
        if request.answer_by == "likelihood":
            text = max(probabilities, key=probabilities.__getitem__)
    if not isinstance(text, str):
        raise _Unusable(f"the text {_shown(text)}, not a string")
    if request.answer_by == "constrained":
        text = _held(text, request)
    return Reply(
        request.key,
        without_secrets(text),
        "empty" if finish == "ok" and not text.strip() else finish,
        probabilities=probabilities,
        finish_known=said is not None or request.answer_by != "generate",
    )


def _probabilities(given: Any, labels: Sequence[str]) -> dict[str, float]:
    wanted = f"probabilities of {', '.join(labels)}"
    if not isinstance(given, Mapping):
        raise _Unusable(f'no {wanted}. Return {{"text": ..., "probabilities": {{LABEL: P, ...}}}}')
    try:
        weights = [(label_named(str(name), labels), float(p)) for name, p in given.items()]
    except (TypeError, ValueError):
        weights = []
    # One that is left out counts as 0 only if the others leave nothing for it.
    whole = {label for label, _ in weights} >= set(labels) or sum(p for _, p in weights) > 0.999
    if whole and all(0 <= p < math.inf for _, p in weights) and (found := shares(weights, labels)):
        return found
    raise _Unusable(f"{_shown(given)}, not the {wanted}")


def _held(text: str, request: Request) -> str:
    if request.labels:
        if label := label_named(text, request.labels):
            return label
        raise _Unusable(f"{_shown(text)}, not one of its labels", text)
    if request.schema and not follows(text, request.schema):
        raise _Unusable(f"{_shown(text)}, which does not follow its schema", text)
    return text


def _shown(value: object) -> str:
    return without_secrets(repr(value))[:80]
