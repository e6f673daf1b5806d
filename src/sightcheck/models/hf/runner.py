"""A loaded model, and all that the plain and the shared path must do in the same way."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import torch
from transformers import LogitsProcessorList, StoppingCriteriaList, StopStringCriteria

from sightcheck.core.errors import ModelError
from sightcheck.core.media import Picture
from sightcheck.core.model import Finish, Reply, Request
from sightcheck.models.hf.checkpoint import Checkpoint, describe
from sightcheck.models.hf.hardware import is_out_of_memory
from sightcheck.models.hf.memo import remembering
from sightcheck.models.hf.prompts import Medium, Prompter
from sightcheck.models.hf.schema import FollowSchema, Vocabulary


class Runner:
    def __init__(
        self,
        checkpoint: Checkpoint,
        prompter: Prompter,
        decoding: Mapping[str, Any],
        work: Counter[str],
    ) -> None:
        self.model = checkpoint.load_model()
        self.name = checkpoint.name
        self.text_config = self.model.config.get_text_config(decoder=True)
        self._prompter, self._work = prompter, work
        self._decoding = dict(decoding)
        if "custom_generate" in decoding:
            self._decoding["trust_remote_code"] = checkpoint.trust_remote_code
        ends = self.setting("eos_token_id")
        if ends is None:
            ends = self._decoding["eos_token_id"] = prompter.tokenizer.eos_token_id
        self._ends: list[int] = [] if ends is None else torch.tensor(ends).flatten().tolist()
        if stops := self.setting("stop_strings"):
            # Built once: `generate` would scan the whole vocabulary at every call.
            criteria = StoppingCriteriaList([StopStringCriteria(prompter.tokenizer, stops)])
            self._decoding.update(stop_strings=None, stopping_criteria=criteria)

    def setting(self, name: str) -> Any:
        """A setting of `generate`: the user's, or else the checkpoint's."""
        return self._decoding.get(name, getattr(self.model.generation_config, name, None))

    @contextmanager
    def preprocessing_once(self) -> Iterator[None]:
        with ExitStack() as stack:
            for part in self._prompter.preprocessors:
                stack.enter_context(remembering(part, "preprocess", copy.copy))
            yield

    def encode(self, medium: Medium, request: Request) -> dict[str, Any]:
        inputs = dict(self._prompter.encode(medium, request.prompt))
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

    def generate(self, inputs: Mapping[str, Any], request: Request, **more: Any) -> Any:
        arguments = {**self._decoding, "return_dict_in_generate": False, **more}
        if request.schema is not None:
            follow = FollowSchema(request.schema, self._vocabulary, request.max_new_tokens)
            arguments["logits_processor"] = LogitsProcessorList([follow])
        return self.model.generate(
            **self.to_device(inputs), max_new_tokens=request.max_new_tokens, **arguments
        )

    def count_encoding(self, medium: Medium) -> None:
        if medium is not None:
            self._work["image encodings" if isinstance(medium, Picture) else "clip encodings"] += 1

    def reply(self, request: Request, prompt_length: int, tokens: Sequence[int]) -> Reply:
        self._work["generations"] += 1
        ended = bool(tokens) and tokens[-1] in self._ends
        text = self._prompter.tokenizer.decode(
            tokens[:-1] if ended else tokens,
            skip_special_tokens=True,
            clean_up_tokenization_spaces=False,
        ).strip()
        finish: Finish = "ok" if text else "empty"
        if not ended and len(tokens) >= request.max_new_tokens:
            finish = "cut_off"
        return Reply(request.key, text, finish, None, self.name, prompt_length, len(tokens))

    def failure(self, request: Request, error: Exception) -> Reply:
        reason = f"{type(error).__name__}: {describe(error)}"
        if "CUDA error" in reason and not is_out_of_memory(error):
            # Such an error poisons the process, so every later request would fail too.
            raise ModelError(f"{self.name} stopped: {reason} Run the same command again to resume.")
        return Reply(request.key, finish="failed", error=reason, served_by=self.name)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._prompter.tokenizer, self._ends)
