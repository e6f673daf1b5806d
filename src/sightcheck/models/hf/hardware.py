"""Where a model runs, in which precision, and how much memory is left there."""

import torch

from sightcheck.core.errors import SightcheckError, require


def choose_device(wanted: str) -> torch.device:
    if wanted == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        device = torch.device(f"cuda:{wanted}" if wanted.isdigit() else wanted)
        present = torch.get_device_module(device).device_count()
    except RuntimeError as error:
        raise SightcheckError(
            f"device={wanted} is not valid: give auto, cpu, mps, cuda or cuda:N."
        ) from error
    if (device.index or 0) >= present:
        raise SightcheckError(f"This machine has no device {wanted}. Try device=auto.")
    return device


def choose_dtype(wanted: str, stored: torch.dtype | None, device: torch.device) -> str:
    """The name of the dtype to compute in, given the one that the checkpoint is `stored` in."""
    if wanted != "auto":
        return wanted
    if device.type == "cpu":
        fast = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        return "bfloat16" if fast and stored == torch.bfloat16 else "float32"
    if stored == torch.bfloat16:
        slow = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        return "float16" if slow else "bfloat16"
    return "float16" if stored == torch.float16 else "float32"


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return int(require("psutil", "hf").virtual_memory().available)


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has a class for it; the other allocators raise RuntimeError."""
    phrases = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed")
    return isinstance(error, (MemoryError, torch.OutOfMemoryError)) or (
        isinstance(error, RuntimeError) and any(phrase in str(error).lower() for phrase in phrases)
    )
