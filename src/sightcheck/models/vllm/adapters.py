"""A LoRA adapter on vLLM, which passes over the layers that it has no place for."""

import json
import re
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from sightcheck.core.errors import ModelError

# A model is listed only if the tests show that adapted vision layers act in it as they do on hf:.
# For LLaVA, vLLM miscounts the tower's tokens, and for Qwen3-VL its probabilities differ.
TOWERS = ("idefics3", "qwen2_vl", "qwen2_5_vl")
TOWER_LORA = "enable_tower_connector_lora"
MEND = "Run it on hf:, or merge it into the model."

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # the sizes that vLLM makes room for
_SEES = re.compile(r"vis(ion|ual)|tower|projector|connector|merger|mlp1")


def room_for(adapter: Path) -> dict[str, Any]:
    """The engine's arguments that the adapter needs."""
    try:
        config = json.loads((adapter / "adapter_config.json").read_bytes())
        rank = max([config["r"], *(config.get("rank_pattern") or {}).values()])
        with safe_open(adapter / "adapter_model.safetensors", "numpy") as weights:
            sees = any(map(_SEES.search, weights.keys()))
        return {
            "enable_lora": True,
            "max_lora_rank": next(size for size in _RANKS if size >= rank),
            "worker_extension_cls": f"{__name__}.{Worker.__name__}",
            **({TOWER_LORA: True} if sees else {}),
        }
    except (OSError, ValueError, LookupError, TypeError, StopIteration, SafetensorError) as error:
        raise ModelError(
            f"adapter={adapter} is not a LoRA adapter of rank {_RANKS[-1]} or less. "
            "Give the folder that peft's save_pretrained wrote, with its safetensors file."
        ) from error


def check_tower(adapter: Path, model_type: str) -> None:
    if model_type not in TOWERS:
        raise ModelError(
            f"The adapter {adapter} has vision layers, which vLLM has not been shown to apply "
            f"rightly to a {model_type} model. {MEND}"
        )


class Worker:
    """vLLM adds this method to each of its workers."""

    def layers_left_out(self: Any, adapter_id: int) -> list[str]:
        """Without their blocks' numbers, since a model may not load blocks that it never reads."""
        manager = self.get_model().lora_manager
        packed = (name for names in manager.packed_modules.values() for name in names)
        places = {_kind(name) for name in (*manager.modules, *packed)}
        return sorted({_kind(name) for name in manager.get_adapter(adapter_id).loras} - places)


def _kind(layer: str) -> str:
    return re.sub(r"\.\d+\.", ".N.", layer.removesuffix(".base_layer"))
