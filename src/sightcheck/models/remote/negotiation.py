"""Finding out which fields of a call a server takes."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sightcheck.core.model import ModelSpec
from sightcheck.models.remote.faults import Fault, Kind
from sightcheck.models.remote.retries import Retrier
from sightcheck.models.remote.wire import Call, Output

# Fields of a Call that a server may not take, each with the words by which a rejection names it.
# Some rejections quote the whole request, so the field whose loss matters most comes late.
_SUSPECTS = (
    ("whole", r"\bstream"),
    ("schema", "response_format|schema|output_config|structured.output|guided"),
    ("logprobs", "logprob"),
    ("max_tokens", "max_completion_tokens"),
    ("seed", "seed"),
    ("temperature", "temperature"),
    ("schema", ""),
)
_NEEDED = {
    "schema": ("rejects structured output", "Leave out --answer-by constrained."),
    "logprobs": ("rejects logprobs", "Leave out --confidence, or choose a model that has them."),
}
_DROPPED = {
    "schema": "rejects structured output, so only the prompt asks for JSON.",
    "seed": "rejects a seed, so none is sent.",
    "temperature": "rejects a temperature, so none is sent and answers may vary. "
    "Give it temperature=none to have the run's records say so from the start.",
}


class Negotiation:
    def __init__(self, spec: ModelSpec, warn: Callable[[str], None]) -> None:
        self._spec, self._warn = spec, warn
        self.dropped: set[str] = set()  # the fields that the server has rejected
        self._taken: set[str] = set()  # needed ones that it has accepted

    def ask(
        self, retry: Retrier, attempt: Callable[[Call], Output], wanted: Call, needed: set[str]
    ) -> Output:
        """Ask, leaving out what the server rejects. Only what proves to help stays left out."""
        dropped: dict[str, Any] = dict.fromkeys(self.dropped - needed)
        while True:
            call = replace(wanted, **dropped)
            try:
                output = retry(partial(attempt, call))
                break
            except Fault as fault:
                field = _suspect(fault, call, needed)
                if field is None or field in needed & self._taken:
                    raise
                if field in needed:
                    cause, mend = _NEEDED[field]
                    raise retry.stop(cause, fault, mend) from None
                dropped[field] = None
                rejection = fault
        self._taken |= needed
        for field in dropped.keys() - self.dropped:
            if field == "temperature" and field in self._spec.args:
                mend = f"Give {self._spec.flag} temperature=none."
                raise retry.stop("rejects this temperature", rejection, mend)
            self.dropped.add(field)
            if warning := _DROPPED.get(field):
                self._warn(warning)
        return output


def _suspect(fault: Fault, call: Call, needed: set[str]) -> str | None:
    """The field that may be why the call was rejected. One that is needed must be named."""
    if fault.kind is Kind.REJECTED:
        for field, words in _SUSPECTS:
            value = getattr(call, field)
            sent = value is not None and value is not False
            if sent and (words or field not in needed) and re.search(words, str(fault), re.I):
                return field
    return None
