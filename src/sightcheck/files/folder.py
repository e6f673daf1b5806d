"""The output folder: run.json, and per benchmark result.json and items.jsonl."""

import json
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sightcheck.core.errors import SightcheckError
from sightcheck.core.result import Outcome, Result, Run
from sightcheck.core.secrets import without_secrets
from sightcheck.core.version import __version__
from sightcheck.files.atomic import cannot_write, json_text, write_jsonl, write_text

FORMAT = 1
ANSWERS = "answers.jsonl"
IDS = "ids.txt"
REPORT = "report.html"
STUDY = "study.json"

_LIBRARIES = ("numpy", "PIL", "torch", "transformers", "peft", "av", "nltk", "openai", "anthropic")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for this process. The system lets go when the process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise SightcheckError(
            f"Another sightcheck is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise cannot_write(folder, error) from error
    try:
        if (folder / "run.json").exists():
            _manifest(folder)  # a folder of a later format is left as it is
        yield
    finally:
        lock.release()


def begin(folder: Path, benchmark: str, settings: Mapping[str, Any]) -> None:
    """Record a benchmark's settings, and withdraw a result that they did not give."""
    manifest = _manifest(folder) if (folder / "run.json").exists() else {"settings": {}}
    versions = {"sightcheck": __version__, "python": platform.python_version()} | {
        name: str(getattr(sys.modules[name], "__version__", ""))
        for name in _LIBRARIES
        if name in sys.modules
    }
    try:
        for stale in (folder / benchmark / "result.json", folder / REPORT):
            stale.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    every = manifest["settings"] | {benchmark: settings}
    versions = dict(manifest.get("versions", {})) | versions
    text = json_text({"format": FORMAT, "settings": every, "versions": versions})
    write_text(folder / "run.json", without_secrets(text))


def log_folder(answers: Path, benchmark: str) -> Path | None:
    """A benchmark's place in an output folder, given that place, its log or the whole folder."""
    for folder in (answers / benchmark, answers, answers.absolute().parent):
        is_ours = (folder / ANSWERS).is_file() and (folder.absolute().parent / "run.json").is_file()
        if is_ours and (answers.is_dir() or answers.name == ANSWERS):
            return folder
    return None


def settings_behind(answers: Path, benchmark: str) -> Mapping[str, Any]:
    """The settings that gave some answers, if these lie in an output folder."""
    if (folder := log_folder(answers, benchmark)) is None:
        return {}
    folder = folder.resolve()
    return dict(_manifest(folder.parent)["settings"].get(folder.name, {}))


def write_result(folder: Path, result: Result) -> None:
    write_jsonl(folder / result.benchmark / "items.jsonl", map(vars, result.items))
    # The result comes last, since it marks the benchmark as finished.
    write_text(folder / result.benchmark / "result.json", json_text(result.to_json()))


def open_run(folder: Path, name: str | None = None) -> Run:
    settings = _manifest(folder)["settings"]
    finished = [b for b in settings if (folder / b / "result.json").is_file()]
    if not finished:
        raise SightcheckError(f"{folder} has no result yet. Run its command again to finish it.")
    results = {benchmark: _read_result(folder / benchmark) for benchmark in finished}
    return Run(name or folder.resolve().name, settings, results)


def open_runs(folders: list[Path]) -> list[Run]:
    """Several runs, each named by its folder, or by its path where folders share a name.

    A study stands for its conditions, the baseline first.
    """
    names = [folder.resolve().name for folder in folders]
    runs = []
    for folder, name in zip(folders, names, strict=True):
        if (folder / STUDY).is_file():
            runs += _open_study(folder)
        else:
            runs.append(open_run(folder, name if names.count(name) == 1 else str(folder)))
    return runs


def _open_study(folder: Path) -> list[Run]:
    with _reading(folder / STUDY):
        return [
            replace(
                open_run(folder / entry["folder"], entry["folder"]),
                group=entry["name"],
                condition=entry["condition"],
                control_of=entry.get("control_of", ""),
            )
            for entry in json.loads((folder / STUDY).read_bytes())["conditions"]
        ]


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    if not path.is_file():
        raise SightcheckError(
            f"{folder} is not an output folder: it has no run.json. Give the --out of `run` or "
            "`score`."
        )
    with _reading(path):
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise SightcheckError(
                f"{folder} has format {manifest['format']}, and this sightcheck reads up to "
                f"{FORMAT}. Upgrade sightcheck."
            )
        manifest["settings"] = {name: dict(given) for name, given in manifest["settings"].items()}
    return manifest


def _read_result(folder: Path) -> Result:
    with _reading(folder / "items.jsonl"), (folder / "items.jsonl").open("rb") as lines:
        items = [Outcome(**json.loads(line)) for line in lines if line.strip()]
    with _reading(folder / "result.json"):
        result = Result.from_json(json.loads((folder / "result.json").read_bytes()), items)
    with _reading(folder / "items.jsonl"):
        if len(items) != result.counts["items"]:
            raise ValueError(f"{len(items):,} rows for {result.counts['items']:,} items")
    return result


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SightcheckError(
            f"{path} is damaged ({type(error).__name__}: {error}). Delete it and run the command "
            "that made it again; the answers are kept."
        ) from error
