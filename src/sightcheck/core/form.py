"""The answers that a closed question allows, for a model that is held to them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Part:
    """One of the simple questions that a compound one is asked as."""

    name: str
    prompt: str
    labels: tuple[str, ...]  # without any, the part is answered freely


@dataclass(frozen=True)
class Form:
    """Either `labels`, or else a `schema` for constrained decoding and `parts` for likelihood.

    Without a schema, the parts serve both.
    """

    labels: tuple[str, ...] = ()
    schema: Mapping[str, Any] | None = None
    parts: Sequence[Part] = ()
    assemble: Callable[[Mapping[str, str]], str] = str  # each part's label, by name, as one reply
    wording: str = ""  # tells a model the form, where it has no `labels`
