"""What a back end is given for one call, and what it makes of the service's reply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sightcheck.core.model import Finish
from sightcheck.models.remote.faults import ErrorInside, Fault, Kind, gist


@dataclass(frozen=True)
class Call:
    prompt: str
    limit: int
    temperature: float | None
    seed: int | None
    schema: Mapping[str, Any] | None
    unasked: Mapping[str, Any]  # fields that keep a server from adding choices of its own
    max_tokens: bool | None = True  # the limit may go by that name, which OpenAI has given up
    whole: bool | None = True  # the reply may come in one piece, and not as a stream
    flat: bool | None = True  # `unasked` may stand beside the other fields
    logprobs: bool = False

    def sends(self, field: str) -> bool:
        value = {**vars(self), **self.unasked}.get(field)
        return value is not None and value is not False

    def without(self, fields: set[str]) -> "Call":
        unasked = {name: value for name, value in self.unasked.items() if name not in fields}
        own: dict[str, Any] = dict.fromkeys(fields - self.unasked.keys())
        return replace(self, unasked=unasked, **own)


@dataclass(frozen=True)
class Token:
    text: str
    rivals: Mapping[str, float]  # the likeliest tokens in its place, with their log-probabilities


@dataclass(frozen=True)
class Output:
    text: str = ""
    finish: Finish | None = "ok"  # None where the server gave no reason that we know
    error: str | None = None  # why it ended, in the server's words
    served_by: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None  # with those spent on reasoning
    reasoned: bool = False  # outside the text
    tokens: Sequence[Token] = ()


def parse(body: str, read: Callable[[str], Output]) -> Output:
    """Apply `read` to a reply's body. One that lacks the shape it expects is a fault."""
    try:
        output = read(body)
        if isinstance(output.text, str) and isinstance(output.served_by, str | None):
            if output.finish is None and not output.text.strip():
                raise Fault(
                    Kind.PASSING, f"the reply has no text, and no known end: {output.error}"
                )
            return output
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise Fault(Kind.PASSING, f"malformed reply: {gist(body) or 'nothing'}")


def unless_error(part: Any) -> Any:
    """A reply's JSON, or a part of it, unless it holds an error."""
    if error := part.get("error"):
        raise ErrorInside(error)
    return part


def tokens(usage: Any, *names: str) -> int | None:
    """The sum of those counts that a reply's usage has."""
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    whole = [count for count in counts if type(count) is int]
    return sum(whole) if whole else None


def merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """`body` with the user's fields laid over it, at any depth. None leaves a field out."""
    both = {**body, **extra}
    for name in body.keys() & extra.keys():
        if isinstance(body[name], Mapping) and isinstance(extra[name], Mapping):
            both[name] = merged(body[name], extra[name])
    return {name: value for name, value in both.items() if value is not None}
