"""The settings of `generate` that bend a model's probabilities, and the values that do not.

Those that say which tokens a model has, such as its end tokens and `suppress_tokens`, stay the
checkpoint's.
"""

from collections.abc import Mapping
from typing import Any

from sightcheck.core.errors import SightcheckError

CUTS = {
    "top_k": 0,
    "top_p": 1.0,
    "typical_p": 1.0,
    "epsilon_cutoff": 0.0,
    "eta_cutoff": 0.0,
    "min_p": None,
    "top_h": None,
}
_ALWAYS = {
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "min_length": 0,
    **dict.fromkeys(["min_new_tokens", "exponential_decay_length_penalty", "sequence_bias"]),
    **dict.fromkeys(["guidance_scale", "penalty_alpha", "dola_layers", "watermarking_config"]),
}
_OF_BEAMS = {
    "length_penalty": 1.0,
    "early_stopping": False,
    "num_beam_groups": 1,
    "diversity_penalty": 0.0,
}
# Settings that `generate` reads only when another one is on.
_READ_WITH = {
    "num_beams": tuple(_OF_BEAMS),
    "num_beam_groups": ("diversity_penalty",),
    "top_k": ("penalty_alpha",),
    "cache_implementation": ("cache_config", "max_cache_len"),
}


def neutral(given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting that would act on this way of decoding, at its neutral value."""
    return {
        **({"temperature": 1.0, **CUTS} if given["do_sample"] else {}),
        **(_OF_BEAMS if given["num_beams"] > 1 else {}),
        **_ALWAYS,
    }


def overruled(given: Mapping[str, Any], generation: Any) -> dict[str, Any]:
    """The neutral settings that differ from what the checkpoint, or else transformers, would use.

    Only these join the identity, so that answers which they cannot have changed keep their keys.
    """
    own = {"top_k": 50} | {k: v for k, v in vars(generation).items() if v is not None}
    return {name: value for name, value in neutral(given).items() if own.get(name, value) != value}


def refuse_idle(given: Mapping[str, Any]) -> None:
    if given.get("custom_generate"):  # a loop of the user's own may read anything
        return
    if given.get("use_cache") is False:
        raise SightcheckError("use_cache=false has no effect: the cache is always on. Drop it.")
    for needed, names in _READ_WITH.items():
        is_off = given.get(needed) in (None, 0, 1)
        for name in names:
            if is_off and given.get(name) not in (None, _OF_BEAMS.get(name, 0)):
                raise SightcheckError(
                    f"{name} has no effect without {needed}. Give both, or drop it."
                )
