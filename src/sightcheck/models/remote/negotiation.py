"""Finding out which fields of a call a server takes."""

import re
from collections.abc import Callable
from functools import partial

from sightcheck.core.model import ModelSpec
from sightcheck.models.remote.faults import Fault, Kind
from sightcheck.models.remote.retries import Retrier
from sightcheck.models.remote.wire import Call, Output

# Fields of a Call that a server may not take, each with the words by which a rejection names it.
# Some rejections quote the whole request, so the field whose loss matters most comes late.
_SUSPECTS = (
    ("whole", r"\bstream"),
    ("flat", "unexpected fields in the request"),  # as `transformers serve` puts it
    ("schema", "response_format|schema|output_config|structured.output|guided"),
    ("logprobs", "logprob"),
    ("max_tokens", "max_completion_tokens"),
    ("seed", "seed"),
    ("unasked", ""),  # each by its name
    ("temperature", "temperature"),
    ("schema", ""),
)
# A rejection of some field, which does not say which.
_STRICT = re.compile(r"(unknown|unrecognized|unsupported|extra) (field|param|argument|input)", re.I)
_NEEDED = {
    "schema": ("rejects structured output", "Leave out --answer-by constrained."),
    "logprobs": ("rejects logprobs", "Leave out --confidence, or choose a model that has them."),
}
_DROPPED = {
    "schema": "rejects structured output, so only the prompt asks for JSON.",
    "seed": "rejects a seed, so none is sent.",
    "temperature": "rejects a temperature, so none is sent and answers may vary.",
}


class Negotiation:
    def __init__(self, spec: ModelSpec, warn: Callable[[str], None]) -> None:
        self._spec, self._warn = spec, warn
        self.dropped: set[str] = set()  # the fields that the server has rejected
        self._taken: set[str] = set()  # needed and unasked ones that it has accepted

    def ask(
        self, retry: Retrier, attempt: Callable[[Call], Output], wanted: Call, needed: set[str]
    ) -> Output:
        """Ask, leaving out what the server rejects. Only what proves to help stays left out."""
        dropped = self.dropped - needed
        while True:
            call = wanted.without(dropped)
            try:
                output = retry(partial(attempt, call))
                break
            except Fault as fault:
                fields = _suspects(fault, call, needed, call.unasked.keys() - self._taken)
                if not fields or fields & needed & self._taken:
                    raise
                for field in fields & needed:
                    cause, mend = _NEEDED[field]
                    raise retry.stop(cause, fault, mend) from None
                dropped |= fields
                rejection = fault
        self._taken |= needed | call.unasked.keys()
        if left_to_it := sorted((dropped - self.dropped) & wanted.unasked.keys()):
            self._warn(f"rejects {', '.join(left_to_it)}, so its own defaults hold for that.")
        for field in dropped - self.dropped:
            if field == "temperature" and field in self._spec.args:
                mend = f"Give {self._spec.flag} temperature=none."
                raise retry.stop("rejects this temperature", rejection, mend)
            self.dropped.add(field)
            if warning := _DROPPED.get(field):
                self._warn(warning)
        return output


def _suspects(fault: Fault, call: Call, needed: set[str], untried: set[str]) -> set[str]:
    """The fields that may be why the call was rejected. One that is needed must be named."""
    if fault.kind is not Kind.REJECTED:
        return set()
    named = {name for name in untried if re.search(name.replace("_", ".?"), str(fault), re.I)}
    for field, words in _SUSPECTS:
        if field == "unasked" and named:
            return named
        sent = field != "unasked" and call.sends(field)
        if sent and (words or field not in needed) and re.search(words, str(fault), re.I):
            return {field}
    return untried if _STRICT.search(str(fault)) else set()
