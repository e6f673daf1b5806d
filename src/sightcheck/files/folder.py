"""The output folder: run.json, and per benchmark result.json and items.jsonl."""

import json
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sightcheck.core.errors import SightcheckError, log, some
from sightcheck.core.result import Outcome, Result, Run
from sightcheck.core.secrets import redacted
from sightcheck.core.version import __version__
from sightcheck.files.atomic import cannot_write, json_text, write_jsonl, write_text
from sightcheck.files.study import STUDY, read_study, reading

FORMAT = 1
ANSWERS = "answers.jsonl"
IDS = "ids.txt"
REPORT = "report.html"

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


def begin(folder: Path, benchmark: str, settings: Mapping[str, Any], keep: bool = False) -> None:
    """Record a benchmark's settings and withdraw its result, or `keep` one that has them."""
    manifest = _manifest(folder) if (folder / "run.json").exists() else {"settings": {}}
    settings = redacted(json.loads(json_text(settings)))
    if keep and manifest["settings"].get(benchmark) == settings:
        return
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
    write_text(folder / "run.json", text)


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
    write_summary(folder, result)  # last, since it marks the benchmark as finished


def write_summary(folder: Path, result: Result) -> None:
    write_text(folder / result.benchmark / "result.json", json_text(result.to_json()))


def open_run(folder: Path, name: str | None = None, unfinished: bool = False) -> Run:
    """With `unfinished`, a run that has no result yet is no error."""
    settings = _manifest(folder)["settings"]
    finished = [b for b in settings if (folder / b / "result.json").is_file()]
    if not finished and not unfinished:
        raise _no_result(folder)
    results = {benchmark: read_result(folder / benchmark) for benchmark in finished}
    return Run(name or folder.resolve().name, settings, results, folder=folder)


def open_runs(folders: list[Path], unfinished: bool = False) -> list[Run]:
    """Several runs, each named by its folder, or by its path where folders share a name.

    A study stands for its conditions, the baseline first. Those that have no result yet are
    left out with a warning, unless `unfinished` asks for them.
    """
    names = [folder.resolve().name for folder in folders]
    runs = []
    for folder, own in zip(folders, names, strict=True):
        name = own if names.count(own) == 1 else str(folder)
        if (folder / STUDY).is_file():
            runs += _open_study(folder, f"{name}/" * (len(folders) > 1), unfinished)
        else:
            runs.append(open_run(folder, name, unfinished))
    return runs


def _open_study(folder: Path, prefix: str, unfinished: bool) -> list[Run]:
    runs = []
    for entry in read_study(folder):
        place, name = folder / entry.folder, prefix + entry.folder
        begun = (place / "run.json").is_file()
        run = open_run(place, name, unfinished=True) if begun else Run(name, {}, {}, folder=place)
        of = entry.control_of and prefix + entry.control_of
        runs.append(
            replace(run, group=prefix + entry.name, condition=entry.condition, control_of=of)
        )
    if unfinished:
        return runs
    if not runs or not runs[0].results:  # no other may pass for the baseline
        raise _no_result(folder)
    if lacking := [r.name for r in runs if not r.results or len(r.results) < len(r.settings)]:
        log.warning(
            "%s is unfinished: results of %s are missing. Run its command again to finish it.",
            *(folder, some(lacking)),
        )
    return [run for run in runs if run.results]


def _no_result(folder: Path) -> SightcheckError:
    return SightcheckError(f"{folder} has no result yet. Run its command again to finish it.")


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    if not path.is_file() and (folder / STUDY).is_file():
        conditions = some(folder / entry.folder for entry in read_study(folder))
        raise SightcheckError(f"{folder} is a whole study. Name one condition: {conditions}.")
    if not path.is_file():
        raise SightcheckError(
            f"{folder} is not an output folder: it has no run.json. Give the --out of `run` or "
            "`score`."
        )
    with reading(path):
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise SightcheckError(
                f"{folder} has format {manifest['format']}, and this sightcheck reads up to "
                f"{FORMAT}. Upgrade sightcheck."
            )
        manifest["settings"] = {
            b: redacted(dict(given)) for b, given in manifest["settings"].items()
        }
    return manifest


def read_result(folder: Path) -> Result:
    with reading(folder / "items.jsonl"), (folder / "items.jsonl").open("rb") as lines:
        items = [Outcome(**json.loads(line)) for line in lines if line.strip()]
    with reading(folder / "result.json"):
        result = Result.from_json(json.loads((folder / "result.json").read_bytes()), items)
    with reading(folder / "items.jsonl"):
        if len(items) != result.counts["items"]:
            raise ValueError(f"{len(items):,} rows for {result.counts['items']:,} items")
    return result
