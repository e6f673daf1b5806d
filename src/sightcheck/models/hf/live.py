"""A model in the caller's memory, perhaps in the middle of training, which is left as it was."""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers

from sightcheck.core.errors import SightcheckError, require
from sightcheck.core.model import Live
from sightcheck.models.hf.adapters import check_acts_on_weights
from sightcheck.models.hf.options import Options
from sightcheck.models.hf.origin import Origin

_FOR_LOADING = ("dtype", "device", "device_map", "adapter", "revision", "attn_implementation")
_INNER_TABLES = ("_buffers", "_hooks")


class Borrowed(Origin):
    def __init__(self, name: str, live: Live, options: Options) -> None:
        for key in _FOR_LOADING:
            if getattr(options, key) != getattr(Options, key):
                raise SightcheckError(f"{name} is already loaded, so {key} cannot be set. Drop it.")
        if live.processor is None:
            raise SightcheckError(f"{name} is a transformers model, so give its processor= too.")
        self.name, self._processor = name, live.processor
        self._model = model = _unwrapped(live.model, name)
        self.config, self.generation = model.config, model.generation_config
        self.trust_remote_code = options.trust_remote_code
        self.identity = {
            "live": live.version,
            "class": type(model).__name__,
            "dtype": str(model.dtype).removeprefix("torch."),
        }

    def processor(self) -> Any:
        return copy.deepcopy(self._processor)  # even tokenizing resets its padding and truncation

    def model(self) -> Any:
        return self._model

    @contextmanager
    def in_use(self) -> Iterator[None]:
        # A forward pass may set attributes, such as Qwen-VL's rotary offsets, buffers and hooks.
        tables = [vars(module) for module in self._model.modules()]
        tables += [
            table[name] for table in tables for name in table if name.endswith(_INNER_TABLES)
        ]
        found = [(table, dict(table)) for table in tables if isinstance(table, dict)]
        dice = random.getstate(), np.random.get_state()
        device = self._model.device
        try:
            with torch.random.fork_rng([device] * (device.type != "cpu"), device_type=device.type):
                self._model.eval()  # which also suspends gradient checkpointing
                yield
        finally:
            random.setstate(dice[0])
            np.random.set_state(dice[1])
            for attributes, saved in found:
                for added in attributes.keys() - saved.keys():
                    del attributes[added]
                attributes.update(saved)


def _unwrapped(model: Any, name: str) -> Any:
    """The transformers model inside the wrappers of distributed training, compiling and peft."""
    unwrap = require("accelerate.utils", "hf").extract_model_from_parallel
    model = unwrap(model, keep_torch_compile=False)
    if hasattr(model, "get_base_model"):
        check_acts_on_weights(model.active_peft_config, name)
        model = model.get_base_model()
    model = getattr(model, "thinker", model)  # the part of Qwen-Omni that writes
    if not isinstance(model, transformers.PreTrainedModel) or not model.can_generate():
        raise SightcheckError(
            f"A {type(model).__name__} is not a transformers model that generates text. "
            "Give one that does, or a function."
        )
    return model
