"""Sampling settings that the user did not give are neutral, whatever a checkpoint would choose."""

from collections.abc import Mapping
from typing import Any

from sightcheck.core.errors import SightcheckError

# At these values, a setting leaves the model's probabilities as they are.
CUTS = {"top_k": 0, "top_p": 1.0, "min_p": 0.0}  # these act only where tokens are drawn
PENALTIES = {"repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}


def neutral(draws: bool) -> dict[str, Any]:
    return {**(CUTS if draws else {}), **PENALTIES}


def refuse_idle_cuts(given: Mapping[str, Any], cuts: Mapping[str, Any] = CUTS) -> None:
    """For greedy decoding. A neutral value asks for nothing, and so may stay."""
    for name, value in given.items():
        if name in cuts and value not in (cuts[name], None, 0, -1):
            raise SightcheckError(
                f"{name} has no effect at temperature 0, which is greedy. "
                f"Give a temperature above 0, or drop {name}."
            )
