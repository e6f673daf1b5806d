"""A `vllm:` model's arguments: ours, the engine's, the processor's and those of sampling."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.core.settings import setting, split_settings
from sightcheck.models import llava
from sightcheck.models.sampling import CUTS, PENALTIES, refuse_idle_cuts

_SAMPLING = (*CUTS, *PENALTIES, "min_tokens", "ignore_eos", "stop", "stop_token_ids", "bad_words")
_NOT_THE_ENGINES = {"temperature", "adapter", "revision", "authors_setup"}
_RESERVED = {
    "model": "name it after vllm:",
    "seed": "use --seed",
    "max_tokens": "use --max-new-tokens",
    "max_new_tokens": "use --max-new-tokens",
    "do_sample": "give a temperature above 0",
    "mm_processor_kwargs": "use processor.KEY=VALUE",
    "override_generation_config": "give each setting by itself, such as top_p=0.9",
    "logprobs_mode": "probabilities are the model's own",
}


@dataclass(frozen=True)
class VllmOptions:
    temperature: float = setting(0.0, "0 is greedy; top_p, top_k and penalties are taken too")
    dtype: str = setting("auto", "such as bfloat16")
    tensor_parallel_size: int = setting(1, "how many GPUs each layer is split over")
    quantization: str | None = setting(None, "such as fp8; a quantised checkpoint names its own")
    max_model_len: int | None = setting(None, "the context; a shorter one needs less memory")
    adapter: Path | None = setting(None, "the folder of a LoRA adapter")
    authors_setup: bool = setting(True, llava.SWITCH_HELP)
    revision: str | None = setting(None, "a branch, tag or commit on the Hub")
    trust_remote_code: bool = setting(False, "run the checkpoint's own Python code")


@dataclass(frozen=True)
class Arguments:
    options: VllmOptions
    engine: dict[str, Any]
    sampling: dict[str, Any]
    processor: dict[str, Any]
    template: dict[str, Any]


def sort_arguments(given: Mapping[str, Any]) -> Arguments:
    from vllm import EngineArgs, SamplingParams

    options, rest = split_settings(VllmOptions, given)
    ours = dataclasses.asdict(options)
    engine = {name: ours[name] for name in ours.keys() - _NOT_THE_ENGINES}
    found = Arguments(options, engine, {"temperature": options.temperature}, {}, {})
    engine_keys = [field.name for field in dataclasses.fields(EngineArgs)]
    for key, value in rest.items():
        owner, _, name = key.partition(".")
        if key in _RESERVED:
            raise SightcheckError(f"{key} cannot be a model argument: {_RESERVED[key]}.")
        if name and owner in ("processor", "template"):
            getattr(found, owner)[name] = value
        elif key in (*_SAMPLING, *engine_keys):
            (found.sampling if key in _SAMPLING else engine)[key] = value
        else:
            known = [*ours, "processor.KEY", "template.KEY", *_SAMPLING, *engine_keys]
            raise unknown("vllm argument", key, dict.fromkeys(known))
    if not options.temperature:
        refuse_idle_cuts(found.sampling)
    try:
        SamplingParams(max_tokens=None, **found.sampling)
    except Exception as error:  # vLLM has errors of its own, besides TypeError
        raise SightcheckError(f"A model argument is not valid: {error}") from error
    return found
