"""One forward pass on the shared path, with a cache and a mask of our own."""

import inspect
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sightcheck.models.hf.hardware import upload
from sightcheck.models.hf.runner import Runner


class Forward:
    def __init__(self, runner: Runner) -> None:
        self._model, text = runner.model, runner.text_config
        self.device: torch.device = self._model.device
        # transformers renamed it, and versions that lack the new name ignore it in silence.
        names = inspect.signature(type(self._model).forward).parameters
        self._cache_name = "cache" if "cache" in names else "past_key_values"
        self._attention = getattr(text, "_attn_implementation", None)
        self.takes_any_mask = self._attention in ("sdpa", "eager")  # flash attention does not
        self._mixed = "sliding_attention" in (getattr(text, "layer_types", None) or ())
        slides = self._mixed or text.model_type == "mistral"
        self._window: int | None = text.sliding_window if slides else None

    def __call__(self, cache: Any, **inputs: Any) -> torch.Tensor:
        inputs[self._cache_name] = cache
        logits: torch.Tensor = self._model(**inputs, use_cache=True, return_dict=True).logits
        return logits.to(self.device)

    def mask(self, visible: NDArray[np.bool_], distance: NDArray[np.int_]) -> Any:
        """For [rows, new tokens, all tokens], which may be seen, and how far back they lie.

        transformers takes such a mask as it is, and so does not wait for the device to inspect it.
        """
        if self._window is None:
            return self._tensor(visible)
        near = self._tensor(visible & (distance < self._window))
        if self._mixed:
            return {"full_attention": self._tensor(visible), "sliding_attention": near}
        return near

    def _tensor(self, visible: NDArray[np.bool_]) -> torch.Tensor:
        mask = upload(visible[:, None], self.device)
        if self._attention == "sdpa":
            return mask
        dtype = self._model.dtype
        return torch.zeros_like(mask, dtype=dtype).masked_fill(~mask, torch.finfo(dtype).min)
