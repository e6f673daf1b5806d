"""A model's folder: whether it is one, and the hash of all in it that can change an answer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sightcheck.core.errors import ModelError
from sightcheck.core.hashing import digest, file_digest

_WEIGHTS = {".safetensors", ".bin"}
_DECISIVE = {*_WEIGHTS, ".json", ".jinja", ".txt", ".model", ".tiktoken", ".py"}
_TRAINING_STATE = ("optimizer", "scheduler", "trainer_state", "training_args")
_LARGE = 1 << 26  # bytes; no such file is written twice within one tick of the clock

_hashed: dict[tuple[Path, int, int, int], str] = {}


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise ModelError(f"There is no model folder {folder}. Give a folder or a name on the Hub.")
    mend = "Give the folder that save_pretrained wrote."
    if not (folder / "config.json").is_file():
        raise ModelError(f"{folder} has no config.json. {mend}")
    if not weight_files(folder):
        raise ModelError(f"{folder} has no weights. {mend}")


def weight_files(folder: Path) -> list[Path]:
    return [path for path in _decisive_files(folder) if path.suffix in _WEIGHTS]


def fingerprint(folder: Path) -> str:
    return _digest_of(folder, _decisive_files(folder))


def decoding_fingerprint(folder: Path) -> str | None:
    """That of the code which `generate` runs in place of its own loop, if the folder has any."""
    files = sorted(folder.glob("custom_generate/**/*.py"))
    return _digest_of(folder, files) if files else None


def _decisive_files(folder: Path) -> list[Path]:
    paths = [*folder.iterdir(), *folder.glob("*tokenizer/*"), *folder.glob("*templates/*")]
    return sorted(
        path
        for path in paths
        if path.suffix in _DECISIVE and path.is_file() and not path.name.startswith(_TRAINING_STATE)
    )


def _digest_of(folder: Path, files: Sequence[Path]) -> str:
    try:
        with ThreadPoolExecutor() as pool:
            contents = list(pool.map(_content, files))
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return digest([path.relative_to(folder).as_posix() for path in files], contents)


def _content(file: Path) -> str:
    """A study names the same weights in each of its conditions, and they are read once."""
    status = file.stat()
    key = (file.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if key not in _hashed or status.st_size < _LARGE:
        _hashed[key] = file_digest(file)
    return _hashed[key]
