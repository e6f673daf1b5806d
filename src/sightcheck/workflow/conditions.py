"""A study: its conditions, what they are called, and the folder of each."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.core.hashing import digest
from sightcheck.core.model import AnswerBy, ModelSpec
from sightcheck.core.secrets import redacted
from sightcheck.engine.clips import VideoOptions
from sightcheck.workflow.choices import Scoring, at_least

RUNS = Path("sightcheck-runs")

_LONGEST_FOLDER = 80


@dataclass(frozen=True)
class Answering:
    """The choices that only `run` has."""

    limit: int | None = None
    max_new_tokens: int | None = None
    video: VideoOptions = field(default_factory=VideoOptions)
    workers: int | None = None
    ray_address: str | None = None
    answer_by: AnswerBy = "generate"
    confidence: bool = False
    gpus_per_worker: int | None = None
    version: str | None = None  # stands for whatever decides the answers and cannot be seen
    controls: Sequence[str] = ()
    annotations: Path | None = None  # the masks or boxes that a control needs

    def __post_init__(self) -> None:
        at_least(1, limit=self.limit, max_new_tokens=self.max_new_tokens, workers=self.workers)
        at_least(1, gpus_per_worker=self.gpus_per_worker)
        if self.gpus_per_worker and not (self.workers or self.ray_address):
            raise SightcheckError("--gpus-per-worker needs --workers or --ray-address.")
        if self.answer_by not in get_args(AnswerBy):
            raise unknown("way to answer", self.answer_by, get_args(AnswerBy))


@dataclass(frozen=True)
class Condition:
    spec: ModelSpec
    scoring: Scoring
    answering: Answering
    name: str = ""  # shared by the conditions that differ only in seed
    swept: Mapping[str, Any] = field(default_factory=dict)  # and the training step
    seed: int | None = None  # for sampling, in place of that of `scoring`
    folder: Path = RUNS
    control: str = ""  # how its data is altered
    control_of: str = ""  # the name of the conditions that it is a control for

    def to_json(self) -> dict[str, Any]:
        seed = {} if self.seed is None else {"seed": self.seed}
        control = {"control": self.control} if self.control else {}
        return {**redacted({"model": str(self.spec), **self.swept}), **seed, **control}


@dataclass(frozen=True)
class Study:
    benchmarks: Sequence[str]
    conditions: Sequence[Condition]  # the baseline first
    folder: Path | None  # None for runs that only stand side by side
    in_default_folder: bool = False  # so it may move beside it, if that holds other results
    beside: Sequence[Path] = ()  # other default folders of its name, whose answers it may reuse


def of_models(names: Sequence[str], conditions: Sequence[Condition], out: Path | None) -> Study:
    """Conditions that differ only in the model. One alone has `out` itself as its folder."""
    specs = [condition.spec for condition in conditions]
    if len(set(map(str, specs))) < len(specs):
        raise SightcheckError("A --model is given twice. Name each once.")
    short = [folder_name(spec) for spec in specs]
    placed = []
    for condition, name in zip(conditions, short, strict=True):
        own = name if short.count(name) == 1 else f"{name}-{digest(str(condition.spec))[:6]}"
        place = out if out and len(specs) == 1 else (out or RUNS) / own
        placed.append(replace(condition, name=own, folder=place))
    return Study(names, placed, out if len(specs) > 1 else None, in_default_folder=out is None)


def of_conditions(
    names: Sequence[str], conditions: Sequence[Condition], out: Path | None, title: str = ""
) -> Study:
    """Without `out`, the folder is named after `title`, or else the first model."""
    root = out or RUNS / (title or f"{folder_name(conditions[0].spec)}-study")
    for (name, _), count in Counter((c.name, c.seed) for c in conditions).items():
        if count > 1:
            raise SightcheckError(
                f"The condition {name!r} is given twice. Give each model, value and seed once, "
                "and in a study file each condition its own name."
            )
    slugs = {c.name: _slug(c.name) for c in conditions}
    taken = Counter(slug.lower() for slug in slugs.values())  # some disks ignore the case

    def place(condition: Condition) -> Path:
        slug = slugs[condition.name]
        if taken[slug.lower()] > 1 or not slug:
            slug = f"{slug}-{digest(condition.name)[:6]}".lstrip("-")
        return root / (slug if condition.seed is None else f"{slug}-seed{condition.seed}")

    placed = [replace(condition, folder=place(condition)) for condition in conditions]
    return Study(names, placed, root, in_default_folder=out is None)


def short_name(spec: ModelSpec) -> str:
    last = redacted(spec.name).replace("\\", "/").rstrip("/").rpartition("/")[2]
    return re.sub(r"[^\w.-]+", "-", last).strip(".-") or spec.backend


def folder_name(spec: ModelSpec) -> str:
    return f"{short_name(spec)}-{digest(spec.args)[:6]}" if spec.args else short_name(spec)


def _slug(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:_LONGEST_FOLDER]
