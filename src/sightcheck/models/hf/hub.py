"""Names on the Hugging Face Hub: their commits, and which to use for an authors' own layout."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_HUB_CACHE
from transformers.utils import cached_file

from sightcheck.core.errors import ModelError
from sightcheck.models.hf.origin import describe

# A word in the architecture that an authors' own config.json names, and that family's ports.
_PORTS = {
    "llava": "llava-hf/llava-1.5-7b-hf and the other models of llava-hf",
    "internvl": "OpenGVLab/InternVL3-8B-hf and the other names that end in -hf",
}


def commit(name: str, revision: str | None, file: str = "config.json") -> str:
    try:
        path = cached_file(name, file, revision=revision)
    except (OSError, ValueError) as error:
        at = f" at revision {revision}" if revision else ""
        at_hand = [path.name.split("--", 1)[1] for path in Path(HF_HUB_CACHE).glob("models--*")]
        near = get_close_matches(name, [known.replace("--", "/") for known in at_hand], 1, 0.8)
        hint = f"Did you mean {near[0]!r}? " if near and near != [name] else ""
        raise ModelError(
            f"Cannot find the model {name!r}{at}: it is not a folder, and the Hugging Face Hub did "
            f"not give its {file} ({describe(error.__cause__ or error)}). "
            f"{hint}Check the spelling and the network; a gated model needs `hf auth login`."
        ) from error
    # The cache keeps each commit's files in a folder of its name.
    return Path(path).parents[file.count("/")].name


def refuse_authors_layout(name: str, settings: Mapping[str, Any]) -> None:
    """transformers would fail on such a checkpoint obscurely, or load its language model alone."""
    if "text_config" in settings:  # every port keeps its language model's settings there
        return
    kind = f"{settings.get('model_type')} {settings.get('architectures')}".lower()
    for word, ports in _PORTS.items():
        if word in kind:
            raise ModelError(
                f"{name} is saved in its authors' own layout, which only their code runs. Use the "
                f"transformers port ({ports}), convert a fine-tune with the script in "
                "transformers' repository, or wrap the authors' code as py:MODULE:CALLABLE."
            )
