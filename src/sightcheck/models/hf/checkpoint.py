"""Finding a checkpoint, saying exactly which one it is, and loading it."""

import gc
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub.constants import HF_HUB_CACHE
from transformers.utils import cached_file

from sightcheck.core.errors import ModelError, SightcheckError, log, require, some
from sightcheck.core.hashing import digest, file_digest
from sightcheck.core.settings import expand
from sightcheck.models.hf.hardware import choose_device, choose_dtype
from sightcheck.models.hf.options import Options

_MODEL_CLASSES = {
    "AutoModelForImageTextToText": transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    "AutoModelForCausalLM": transformers.MODEL_FOR_CAUSAL_LM_MAPPING,
}
_WEIGHTS = {".safetensors", ".bin"}
_DECISIVE = {*_WEIGHTS, ".json", ".jinja", ".txt", ".model", ".tiktoken", ".py"}
_TRAINING_STATE = ("optimizer", "scheduler", "trainer_state", "training_args")


def describe(error: BaseException) -> str:
    """A library's error on one line."""
    return " ".join(str(error).split())[:400] or type(error).__name__


class Checkpoint:
    """A model's files. All but the weights are read at once, so that mistakes show early."""

    def __init__(self, name: str, options: Options) -> None:
        self.name, self._options = name, options
        self.device = choose_device(options.device)
        adapter = options.adapter and _adapter_fingerprint(options.adapter)
        folder = expand(name)
        if folder.exists() or name.startswith(("/", ".", "~")):
            _check_folder(folder, options)
            self._source, self._revision = str(folder), None
            origin = {"weights": _fingerprint(folder)}
        else:
            self._source, self._revision = name, _commit(name, options.revision)
            origin = {"name": name, "revision": self._revision}
        config = self.read(transformers.AutoConfig)
        # Of a model that also speaks, such as Qwen-Omni, only the part that writes is needed.
        self.config = getattr(config, "thinker_config", config)
        self._model_class = self._find_model_class()
        stored = config.dtype or self.config.get_text_config().dtype
        self._dtype = choose_dtype(options.dtype, stored, self.device)
        self.identity = {
            **origin,
            "adapter": adapter,
            "dtype": self._dtype,
            "attn_implementation": options.attn_implementation,
        }
        self.trust_remote_code = options.trust_remote_code

    @property
    def temperature(self) -> float:
        """The temperature that the checkpoint samples at unless told otherwise."""
        with suppress(SightcheckError):  # many have no generation settings
            return float(self.read(transformers.GenerationConfig).temperature or 1.0)
        return 1.0

    def read(self, kind: Any, **arguments: Any) -> Any:
        try:
            return kind.from_pretrained(
                self._source,
                revision=self._revision,
                trust_remote_code=self._options.trust_remote_code,
                **arguments,
            )
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            if "trust_remote_code" in str(error):
                mend = "If you trust its code, add --model-arg trust_remote_code=true."
            elif isinstance(error, ImportError):
                mend = "Install what it names."
            else:
                mend = "Check its files and the model arguments, or upgrade transformers."
            raise ModelError(f"Cannot load {self.name}: {describe(error)} {mend}") from error

    def load_model(self) -> Any:
        """The model with its weights and its adapter, ready to answer."""
        options = self._options
        model = self._load(options.device_map or self.device)
        if model is None and options.device == "auto" and not options.device_map:
            log.warning("%s does not fit on one device, so it is spread over all.", self.name)
            gc.collect()
            torch.cuda.empty_cache()
            model = self._load("auto")
        if model is None:
            raise ModelError(
                f"{self.name} does not fit in memory as {self._dtype}. "
                "Try --model-arg device_map=auto, or a smaller dtype."
            )
        return (_adapted(model, options.adapter) if options.adapter else model).eval()

    def _load(self, device_map: Any) -> Any:
        logging = transformers.utils.logging
        bars = logging.is_progress_bar_enabled()
        # A download can take many minutes, and then its bar is the only sign of life.
        if bars and not self._must_download():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                logging.disable_progress_bar()
        try:
            model, report = self.read(
                self._model_class,
                config=self.config,
                dtype=self._dtype,
                device_map=device_map,
                attn_implementation=self._options.attn_implementation,
                output_loading_info=True,
            )
        except torch.OutOfMemoryError:
            return None
        finally:
            if bars:
                logging.enable_progress_bar()
        if report["missing_keys"]:
            raise ModelError(
                f"{self.name} has no weights for {some(sorted(report['missing_keys']))}, so they "
                "would be random. Use a complete checkpoint in the transformers format."
            )
        return model

    def _must_download(self) -> bool:
        if self._revision is None:
            return False
        config = cached_file(self._source, "config.json", revision=self._revision)
        return not _has_weights(Path(config).parent)

    def _find_model_class(self) -> Any:
        own_code = getattr(self.config, "auto_map", {}) if self._options.trust_remote_code else {}
        for name, configs in _MODEL_CLASSES.items():
            if name in own_code or type(self.config) in configs:
                return getattr(transformers, name)
        raise ModelError(
            f"{self.name} is a {self.config.model_type} model, which transformers lists neither as "
            "image-text-to-text nor as a causal language model. Wrap it as py:MODULE:CALLABLE."
        )


def _commit(name: str, revision: str | None) -> str:
    try:
        config = cached_file(name, "config.json", revision=revision)
    except (OSError, ValueError) as error:
        at = f" at revision {revision}" if revision else ""
        at_hand = [path.name.split("--", 1)[1] for path in Path(HF_HUB_CACHE).glob("models--*")]
        near = get_close_matches(name, [known.replace("--", "/") for known in at_hand], 1, 0.8)
        hint = f"Did you mean {near[0]!r}? " if near and near != [name] else ""
        raise ModelError(
            f"Cannot find the model {name!r}{at}: it is not a folder, and the Hugging Face Hub did "
            f"not give its config.json ({describe(error.__cause__ or error)}). "
            f"{hint}Check the spelling and the network; a gated model needs `hf auth login`."
        ) from error
    return Path(config).parent.name  # the cache keeps each commit's files in a folder of its name


def _check_folder(folder: Path, options: Options) -> None:
    if not folder.is_dir():
        raise ModelError(f"There is no model folder {folder}. Give a folder or a name on the Hub.")
    if not (folder / "config.json").is_file():
        mend = "Give the folder that save_pretrained wrote."
        if (folder / "adapter_config.json").is_file():
            mend = f"It is an adapter: name its base model, and add --model-arg adapter={folder}."
        raise ModelError(f"{folder} has no config.json. {mend}")
    if not _has_weights(folder):
        raise ModelError(f"{folder} has no weights. Give the folder that save_pretrained wrote.")
    if options.revision:
        raise ModelError(f"{folder} is a folder, so it has no revisions. Drop revision=.")


def _has_weights(folder: Path) -> bool:
    return any(path.suffix in _WEIGHTS for path in _decisive_files(folder))


def _decisive_files(folder: Path) -> list[Path]:
    """The files that can change an answer."""
    paths = [*folder.iterdir(), *folder.glob("*tokenizer/*"), *folder.glob("*templates/*")]
    return sorted(
        path
        for path in paths
        if path.suffix in _DECISIVE and path.is_file() and not path.name.startswith(_TRAINING_STATE)
    )


def _fingerprint(folder: Path) -> str:
    files = _decisive_files(folder)
    try:
        with ThreadPoolExecutor() as pool:
            contents = list(pool.map(file_digest, files))
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return digest([path.relative_to(folder).as_posix() for path in files], contents)


def _adapter_fingerprint(folder: Path) -> str:
    if not (folder / "adapter_config.json").is_file() or not _has_weights(folder):
        raise ModelError(
            f"adapter={folder} is not a folder with adapter_config.json and weights. "
            "Give the folder that peft's save_pretrained wrote."
        )
    try:
        config = require("peft", "hf").PeftConfig.from_pretrained(str(folder))
    except (ValueError, TypeError, KeyError) as error:
        raise ModelError(f"Cannot read the adapter in {folder}: {describe(error)}") from error
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise ModelError(
            f"The adapter in {folder} acts on the prompt, and only adapters of weights, such as "
            "LoRA, are supported. Wrap the model as py:MODULE:CALLABLE."
        )
    return _fingerprint(folder)


def _adapted(model: Any, folder: Path) -> Any:
    """The same model with the adapter's layers inside it, unmerged, as it was trained."""
    try:
        wrapped = require("peft", "hf").PeftModel.from_pretrained(
            model, str(folder), strict_adapter_check="error"
        )
    except Exception as error:
        raise ModelError(
            f"The adapter in {folder} does not fit this model: {describe(error)} "
            "Name the model that it was trained on."
        ) from error
    return wrapped.get_base_model()
