"""vLLM's engine, kept full: many requests at once, each given back as soon as it ends."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from vllm import LLM
from vllm.exceptions import VLLMClientError

from sightcheck.core.errors import ModelError, some
from sightcheck.core.model import Reply
from sightcheck.models.hf.origin import describe
from sightcheck.models.vllm.adapters import MEND

# The way to one reply. It yields the prompts that it needs next, each with its SamplingParams,
# and is sent their outputs.
Steps = Generator[Sequence[tuple[Any, Any]], Any, Reply]


@dataclass
class _Asker:
    key: str
    steps: Steps
    outputs: dict[str, Any] = field(default_factory=dict)  # by vLLM's id; None until it is there


class Engine:
    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.arguments = arguments
        try:
            self._llm = LLM(**arguments)
        except Exception as error:
            raise ModelError(
                f"vLLM cannot start {arguments['model']}: {describe(error)} If memory is short, "
                "lower max_model_len, or raise tensor_parallel_size."
            ) from error
        self._core = self._llm.llm_engine
        self._ids = map(str, count())
        self._waiting: dict[str, _Asker] = {}
        self.renderer = self._llm.renderer

    def load(self, lora: Any) -> None:
        """Load an adapter, all of it."""
        folder = lora.lora_path
        try:
            self._core.add_lora(lora)
        except Exception as error:
            raise ModelError(f"vLLM cannot load {folder}: {describe(error)} {MEND}") from error
        by_worker = self._llm.collective_rpc("layers_left_out", args=(lora.lora_int_id,))
        if left_out := sorted(set.intersection(*map(set, by_worker))):
            raise ModelError(f"vLLM would leave out {some(left_out)} of {folder}. {MEND}")

    def run(self, asked: Iterable[tuple[str, Steps]], lora: Any) -> Iterator[Reply]:
        """Prompts join in the order given, so those on one medium find its prefix in the cache."""
        room = self._core.vllm_config.scheduler_config.max_num_seqs
        try:
            for key, steps in asked:
                yield from self._advance(_Asker(key, steps), lora)
                while len(self._waiting) >= room:
                    yield from self._step(lora)
            while self._waiting:
                yield from self._step(lora)
        finally:
            self._drop(list(self._waiting))

    def close(self) -> None:
        """Give the GPUs back."""
        self._core.engine_core.shutdown()

    def _step(self, lora: Any) -> Iterator[Reply]:
        try:
            outputs = self._core.step()
        except Exception as error:
            self._waiting.clear()
            raise ModelError(
                f"vLLM's engine has stopped: {describe(error)} The same command goes on from here."
            ) from error
        for output in outputs:
            if output.finished and (asker := self._waiting.pop(output.request_id, None)):
                asker.outputs[output.request_id] = output
                if None not in asker.outputs.values():
                    yield from self._advance(asker, lora)

    def _advance(self, asker: _Asker, lora: Any) -> Iterator[Reply]:
        outputs, asker.outputs = [*asker.outputs.values()], {}
        try:
            for prompt, sampling in asker.steps.send(outputs or None):
                self._core.add_request(name := next(self._ids), prompt, sampling, lora_request=lora)
                asker.outputs[name], self._waiting[name] = None, asker
        except StopIteration as end:
            yield end.value
        except (VLLMClientError, ValueError) as error:  # such as a prompt past the context
            self._drop(list(asker.outputs))
            yield Reply(asker.key, finish="failed", error=describe(error))

    def _drop(self, names: list[str]) -> None:
        if names:
            self._core.abort_request(names)
        for name in names:
            del self._waiting[name]
