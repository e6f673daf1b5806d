"""The model arguments that all services take."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from sightcheck.core.errors import SightcheckError
from sightcheck.core.settings import parse_settings, setting
from sightcheck.models.sampling import neutral

# Fields that we fill, and that a run's records would then misstate; with the way to set each.
_OURS = {
    "temperature": "--model-arg temperature",
    "seed": "--seed",
    "max_tokens": "--max-new-tokens",
    "max_completion_tokens": "--max-new-tokens",
    "generationConfig.temperature": "--model-arg temperature",
    "generationConfig.seed": "--seed",
    "generationConfig.maxOutputTokens": "--max-new-tokens",
}


@dataclass(frozen=True)
class Settings:
    temperature: float | None = setting(0.0, "0 where the model allows; none leaves it unsent")
    reasoning_tokens: int = setting(0, "added to each token limit, for models that reason first")
    timeout: float = setting(300.0, "the most seconds that one attempt at a call may take")
    retries: int = setting(4, "further attempts at a failed call; twice as many when throttled")
    key_env: str | None = setting(None, "the environment variable that holds the key")
    body: Mapping[str, Any] | None = setting(None, "more fields for requests; or body.KEY=VALUE")

    def __post_init__(self) -> None:
        for name in ("temperature", "reasoning_tokens", "retries"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise SightcheckError(f"{name}={getattr(self, name)} is not valid: give 0 or more.")
        if not 0 < self.timeout <= 86_400:
            raise SightcheckError(
                f"timeout={self.timeout} is not valid: give seconds, up to a day."
            )


S = TypeVar("S", bound=Settings)


def read_settings(kind: type[S], args: Mapping[str, Any], backend: str) -> S:
    """Parse model arguments, gathering `body.a.b=1` and `body={"a": {"b": 1}}` alike."""
    named: dict[str, Any] = {}
    for path, value in _leaves(args):
        if path[0] == "body" and (mend := _OURS.get(".".join(path[1:]))):
            raise SightcheckError(f"{'.'.join(path)} cannot be set that way: use {mend}.")
        place = named
        for name in path[:-1]:
            place = place.setdefault(name, {})
            if not isinstance(place, dict):
                raise SightcheckError(f"{'.'.join(path)} is inside {name}, which has a value.")
        place[path[-1]] = value
    if not isinstance(named.get("body", {}), dict):
        raise SightcheckError("body is not valid: give a JSON object, or body.KEY=VALUE.")
    return parse_settings(kind, named, f"{backend} argument")


def sampling_in(body: Mapping[str, Any]) -> dict[str, Any]:
    """The sampling settings among a user's fields, also where Gemini's names are used."""
    found = {re.sub("([A-Z])", r"_\1", path[-1]).lower(): value for path, value in _leaves(body)}
    return {name: found[name] for name in neutral(draws=True) if name in found}


def _leaves(args: Mapping[str, Any]) -> list[tuple[list[str], Any]]:
    def below(path: list[str], value: Any) -> list[tuple[list[str], Any]]:
        if not (isinstance(value, Mapping) and value):
            return [(path, value)]
        return [leaf for name, inner in value.items() for leaf in below([*path, name], inner)]

    return [leaf for name, value in args.items() for leaf in below(name.split("."), value)]
