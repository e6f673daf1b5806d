"""The `vllm:` back end. Importing this module imports neither vLLM nor torch."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sightcheck.core.errors import ModelError, require
from sightcheck.core.hashing import digest
from sightcheck.core.model import Group, Model, ModelSpec, Reply
from sightcheck.core.settings import expand
from sightcheck.models.vllm.options import VllmOptions, sort_arguments

if TYPE_CHECKING:
    from sightcheck.models.vllm.engine import Engine, Steps

# Arguments that say where and how fast the engine runs. Answers are kept when they change.
_PLACEMENT = {
    *("tensor_parallel_size", "pipeline_parallel_size", "distributed_executor_backend"),
    *("gpu_memory_utilization", "kv_cache_memory_bytes", "cpu_offload_gb", "enforce_eager"),
    *("max_num_seqs", "max_num_batched_tokens", "trust_remote_code", "hf_token", "download_dir"),
}
_DEFAULTS = {
    "enable_prefix_caching": True,
    # Free to choose, a small model may fill its whole answer with spaces.
    "structured_outputs_config": {"backend": "xgrammar", "disable_any_whitespace": True},
}
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # the sizes that vLLM makes room for


class Vllm(Model):
    """A model on vLLM's engine in this process, for large models and many GPUs."""

    Settings = VllmOptions
    can = frozenset({"constrained", "likelihood", "confidence", "system"})

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        require("vllm", "vllm")
        from sightcheck.models.hf.folders import fingerprint
        from sightcheck.models.hf.hub import commit

        self._arguments = given = sort_arguments(spec.args)
        adapter = given.options.adapter
        if expand(spec.name).exists():
            source, revision = str(expand(spec.name)), None
            origin = {"weights": fingerprint(expand(spec.name))}
        else:
            source, revision = spec.name, commit(spec.name, given.options.revision)
            origin = {"name": source, "revision": revision}
        self._start = {
            **_DEFAULTS,
            **(_room_for(adapter) if adapter else {}),
            **given.engine,
            "model": source,
            "revision": revision,
            "mm_processor_kwargs": given.processor or None,
        }
        config = _checked(self._start)
        self.takes = frozenset({"image", "frames"} if config.is_multimodal_model else ())
        self.temperature = given.options.temperature
        self.repeatable = not self.temperature
        self.gpus = given.options.tensor_parallel_size * given.engine.get(
            "pipeline_parallel_size", 1
        )
        deciding = {k: v for k, v in given.engine.items() if k not in _PLACEMENT and v is not None}
        shared = {
            **origin,
            "adapter": adapter and fingerprint(adapter),
            "vllm": deciding | {"dtype": str(config.dtype).removeprefix("torch.")},
            "processor": given.processor,
            "template": given.template,
            **({"system": spec.system} if spec.system else {}),
        }
        self.identity = {**shared, "sampling": given.sampling}
        self.pool = digest(shared, self._start)
        self._engine: Engine | None = None

    def take_over(self, previous: Model) -> None:
        if isinstance(previous, Vllm) and (engine := previous._engine):
            previous._engine = None
            if engine.arguments == self._start:
                self._engine = engine
            else:
                engine.close()

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        from sightcheck.models.vllm.engine import Engine

        groups = iter(groups)
        if (first := next(groups, None)) is not None:
            self._engine = engine = self._engine or Engine(self._start)
            yield from engine.run(self._steps(engine, chain([first], groups)), self._lora())

    def _steps(self, engine: Engine, groups: Iterable[Group]) -> Iterator[tuple[str, Steps]]:
        from sightcheck.models.vllm.steps import Question

        for group in groups:
            for request in group.requests:
                given = sort_arguments(request.spec.args) if request.spec else self._arguments
                asked = Question(engine, given, self.spec.system, group.medium, request, self.work)
                yield request.key, asked.steps()

    def _lora(self) -> Any:
        from vllm.lora.request import LoRARequest

        if not (adapter := self._arguments.options.adapter):
            return None
        # The engine and its prefix cache may have served other adapters, and know each by these.
        name = self.identity["adapter"]
        return LoRARequest(name, int(name[:7], 16) + 1, str(adapter.resolve()))


def _checked(arguments: dict[str, Any]) -> Any:
    """vLLM's reading of the checkpoint, which loads no weights."""
    from vllm import EngineArgs

    from sightcheck.models.hf.origin import describe

    try:
        return EngineArgs(**arguments).create_model_config()
    except Exception as error:
        raise ModelError(
            f"vLLM cannot run {arguments['model']}: {describe(error)} Check the model arguments, "
            "or try hf: in its place."
        ) from error


def _room_for(adapter: Path) -> dict[str, Any]:
    try:
        config = json.loads((adapter / "adapter_config.json").read_bytes())
        rank = max([config["r"], *(config.get("rank_pattern") or {}).values()])
        return {"enable_lora": True, "max_lora_rank": next(r for r in _LORA_RANKS if r >= rank)}
    except (OSError, ValueError, LookupError, TypeError, StopIteration) as error:
        raise ModelError(
            f"adapter={adapter} is not a LoRA adapter of rank {_LORA_RANKS[-1]} or less. "
            "Give the folder that peft's save_pretrained wrote."
        ) from error
