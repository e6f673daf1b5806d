"""A loaded model, and all that the plain and the shared path must do in the same way."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import torch

from sightcheck.core.errors import ModelError, log
from sightcheck.core.hashing import digest
from sightcheck.core.media import Picture
from sightcheck.core.model import ModelSpec, Reply, Request
from sightcheck.models.hf.decoding import Decoding
from sightcheck.models.hf.hardware import is_out_of_memory
from sightcheck.models.hf.labels import Labels
from sightcheck.models.hf.media import Medium
from sightcheck.models.hf.memo import remembering
from sightcheck.models.hf.options import split_arguments
from sightcheck.models.hf.origin import Origin, describe
from sightcheck.models.hf.prompts import Prompter
from sightcheck.models.hf.reasoning import Reasoning
from sightcheck.models.hf.schema import grammar_tokenizer

PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


@dataclass(frozen=True)
class Prepared:
    """What `generate` would start its loop with."""

    model: Any  # the part that writes
    ids: torch.Tensor
    processors: list[Any]  # of logits, with `constraints_go_here` among them
    samples: bool
    arguments: dict[str, Any]


def constraints_go_here(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    """Marks where `generate` puts its caller's processors: after penalties, before sampling."""
    return scores


class _HandedOver(Exception):
    """Leaves `generate` without passing through what a model does with its result."""


def _hand_over(
    model: Any,
    input_ids: torch.Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **model_kwargs: Any,
) -> None:
    samples = bool(generation_config.do_sample)
    raise _HandedOver(Prepared(model, input_ids, [*logits_processor], samples, model_kwargs))


class Runner:
    def __init__(
        self,
        origin: Origin,
        prompter: Prompter,
        spec: ModelSpec,
        decoding: Decoding,
        work: Counter[str],
    ) -> None:
        self.model, self.name, self.work = origin.model(), origin.name, work
        self.text_config = self.model.config.get_text_config(decoder=True)
        self.reasoning = Reasoning(prompter.tokenizer)
        self.labels = cache(partial(Labels, tokenizer=prompter.tokenizer))
        self._origin, self._prompter, self._spec = origin, prompter, spec
        self._decodings = {digest(spec.args, spec.decoder): self._fitted(decoding)}
        self._warned: set[str] = set()

    def decoding(self, request: Request) -> Decoding:
        spec = request.spec or self._spec
        if (key := digest(spec.args, spec.decoder)) not in self._decodings:
            *_, arguments = split_arguments(spec.args)
            self._decodings[key] = self._fitted(Decoding(arguments, spec.decoder))
        return self._decodings[key]

    @cached_property
    def grammar_tokenizer(self) -> Any:
        return grammar_tokenizer(self._prompter.tokenizer)

    @contextmanager
    def preprocessing_once(self) -> Iterator[None]:
        with ExitStack() as stack:
            for part in self._prompter.preprocessors:
                stack.enter_context(remembering(part, "preprocess", copy.copy))
            yield

    def encode(self, medium: Medium, prompt: str, think: bool) -> dict[str, Any]:
        """Without `think`, the prompt ends where the answer starts, whatever the template."""
        inputs = self._prompter.encode(medium, prompt, think)
        if not think and (opening := self.reasoning.opening(inputs["input_ids"][0].tolist())):
            more = torch.tensor([self.reasoning.closing(opening)])
            for name in inputs.keys() & PER_TOKEN:
                values = more if name == "input_ids" else inputs[name][:, -1:].expand_as(more)
                inputs[name] = torch.cat([inputs[name], values], 1)
        length = inputs["input_ids"].shape[1]
        context = getattr(self.text_config, "max_position_embeddings", None)
        rope = getattr(self.text_config, "rope_parameters", None) or {}
        if context and length > context and rope.get("rope_type", "default") == "default":
            raise ValueError(
                f"the prompt has {length:,} tokens and the model reads at most {context:,}: "
                "send fewer frames or a smaller image"
            )
        return inputs

    def to_device(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        def move(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            is_signal = value.is_floating_point() and value.ndim > 1  # not, say, seconds per frame
            return value.to(self.model.device, self.model.dtype if is_signal else None)

        return {name: move(value) for name, value in inputs.items()}

    def generate(self, inputs: Mapping[str, Any], limit: int, **arguments: Any) -> Any:
        model = self.model
        if hasattr(model, "qformer") and "pixel_values" not in inputs:
            model = model.language_model  # InstructBLIP itself demands an image
        return model.generate(**self.to_device(inputs), max_new_tokens=limit, **arguments)

    def prepare(self, inputs: Mapping[str, Any], limit: int, decoding: Decoding) -> Prepared:
        """`generate` sets everything up as usual, so penalties and positions are its very own."""
        # Labels are scored from the model's logits, whichever loop then writes the answer.
        usual = {"num_beams": 1, "use_cache": True}
        arguments = {**(usual if decoding.obstacle else decoding.arguments)}
        arguments.update(custom_generate=_hand_over, logits_processor=[constraints_go_here])
        try:
            self.generate(inputs, limit, **arguments)
        except _HandedOver as handed:
            prepared: Prepared = handed.args[0]
            return prepared
        raise ValueError("this model's generate method does not let another loop take over")

    def count_encoding(self, medium: Medium) -> None:
        if medium is not None:
            self.work["image encodings" if isinstance(medium, Picture) else "clip encodings"] += 1

    def failure(self, request: Request, error: Exception) -> Reply:
        reason = f"{type(error).__name__}: {describe(error)}"
        if "CUDA error" in reason and not is_out_of_memory(error):
            # Such an error poisons the process, so every later request would fail too.
            raise ModelError(f"{self.name} stopped: {reason} Run the same command again to resume.")
        return Reply(request.key, finish="failed", error=reason, served_by=self.name)

    def warn_once(self, message: str, topic: str | None = None) -> None:
        if (topic or message) not in self._warned:
            self._warned.add(topic or message)
            log.warning("%s", message)

    def check_decoders_acted(self) -> None:
        for key, decoding in self._decodings.items():
            if decoding.decoder and decoding.answered and not decoding.changed:
                given = decoding.decoder.arguments.items()
                name = " ".join([decoding.decoder.name, *(f"{k}={v}" for k, v in given)])
                if not decoding.acted:
                    raise ModelError(
                        f"The decoder {name} has no effect: in all {decoding.answered:,} answers "
                        "it gave the logits back as they were. Mend it, or leave it out. If it is "
                        "meant to act only rarely, the same command goes on from these answers."
                    )
                self.warn_once(
                    f"The decoder {name} changed no answer: all {decoding.answered:,} are what "
                    f"{self.name} says without it.",
                    key,
                )

    def _fitted(self, decoding: Decoding) -> Decoding:
        decoding.fit(self.model, self._prompter.tokenizer, self._origin.trust_remote_code)
        return decoding
