"""A job for each condition: its data loaded, its model opened and its tasks planned."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import Benchmark, Dataset
from sightcheck.core.errors import SightcheckError, require
from sightcheck.core.hashing import digest
from sightcheck.core.media import ClipFile
from sightcheck.core.model import Ability, Model
from sightcheck.engine.clips import ClipSampler
from sightcheck.engine.plan import Planner, check_takes, limited
from sightcheck.engine.tasks import Task, plan_task
from sightcheck.files.folder import Subject
from sightcheck.files.named import NamedFiles
from sightcheck.files.rows import check_fields
from sightcheck.workflow.choices import open_model
from sightcheck.workflow.conditions import Condition, Study
from sightcheck.workflow.controls import Controls, Loaded, controls_of
from sightcheck.workflow.media import prepare_images
from sightcheck.workflow.places import subject_of

# Stands around each check, given what it is about. A dry run's notes an error and goes on.
Guard = Callable[[str], AbstractContextManager[object]]

_FLAGS: Mapping[Ability, str] = {
    "constrained": "--answer-by constrained",
    "likelihood": "--answer-by likelihood",
    "confidence": "--confidence",
    "system": "--system",
    "decoder": "--decoder",
}


@dataclass
class Job:
    condition: Condition
    loaded: Loaded
    controls: Controls = field(default_factory=dict)
    model: Model | None = None  # None in a dry run, if it cannot be opened
    planner: Planner | None = None  # of its tasks
    tasks: dict[str, list[Task]] = field(default_factory=dict)  # by benchmark
    former: dict[str, str] = field(default_factory=dict)  # by each key, the one that a release used

    @property
    def opened(self) -> Model:
        assert self.model is not None
        return self.model

    @cached_property
    def keys(self) -> set[str]:
        return {task.key for tasks in self.tasks.values() for task in tasks}

    @property
    def samples(self) -> bool:
        """Whether the seed may change its answers. A function does not say, so it may."""
        model = self.model
        if model is None or model.temperature is None:
            return True
        return not model.repeatable and (model.temperature > 0 or model.spec.decoder is not None)

    def answerer(self) -> Model:
        """Its model, on workers if it has any."""
        choices = self.condition.answering
        if not (choices.workers or choices.ray_address):
            return self.opened
        from sightcheck.engine.cluster import Cluster

        return Cluster(self.opened, choices.workers, choices.ray_address, choices.gpus_per_worker)

    def sampler(self) -> ClipSampler:
        return ClipSampler(self.condition.answering.video, self.opened.takes)

    def subject(self, benchmark: Benchmark[Any]) -> Subject:
        media = (task.calls[0].content for task in self.tasks[benchmark.name])
        items = self.loaded[benchmark].items
        return subject_of(benchmark, items, media, self.condition.answering.limit)

    def settings(self, benchmark: Benchmark[Any]) -> dict[str, Any]:
        """As run.json has them."""
        model, scoring, choices = self.opened, self.condition.scoring, self.condition.answering
        seed, decoder = self.condition.seed, model.spec.decoder
        where_set = {
            "video": self.sampler().identity if has_clips([self.loaded[benchmark]]) else None,
            "data_seed": None if seed is None else scoring.seed,
            "control": self.condition.control or None,
            "system": model.spec.system,
            "decoder": decoder and {"name": decoder.name, **decoder.args},
            "sampling": model.sampling,
            "answer_by": None if choices.answer_by == "generate" else choices.answer_by,
            "confidence": choices.confidence or None,
            "version": choices.version,
        }
        return {
            "model": str(model.spec),
            "identity": model.identity,
            "max_new_tokens": choices.max_new_tokens or benchmark.max_new_tokens,
            "seed": scoring.seed if seed is None else seed,
            "options": benchmark.setup.options,
            **{name: value for name, value in where_set.items() if value is not None},
        }


def make_jobs(study: Study, chosen: Sequence[Sequence[Benchmark[Any]]], guard: Guard) -> list[Job]:
    """One for each condition, which has its benchmarks in `chosen`, and then for each control."""
    benchmarks = list(dict.fromkeys(b for listed in chosen for b in listed))
    loaded = _load_all(benchmarks, study.conditions[0].answering.limit, guard)
    if len(loaded) == len(benchmarks):
        with guard("--field"):
            check_fields(benchmarks[0].setup.fields)
    jobs = [
        Job(condition, {b: loaded[b] for b in listed if b in loaded})
        for condition, listed in zip(study.conditions, chosen, strict=True)
    ]
    with guard("--control"):
        jobs += [Job(*each) for each in controls_of([(job.condition, job.loaded) for job in jobs])]
    for number, job in enumerate(jobs):
        with guard(str(job.condition.spec)):
            job.model = _open_checked(job, jobs[:number])
    contents: dict[Path, str] = {}
    for job in jobs:
        _plan(job, contents)
    return jobs


def datasets(jobs: Sequence[Job]) -> Loaded:
    return {b: data for job in jobs if not job.controls for b, data in job.loaded.items()}


def has_clips(loaded: Iterable[Dataset]) -> bool:
    return any(isinstance(item.medium, ClipFile) for data in loaded for item in data.items)


def benchmarks_of(study: Study, report: bool) -> list[list[Benchmark[Any]]]:
    """Each condition's benchmarks. Those with equal options are one, and so are loaded once."""
    made: dict[str, Benchmark[Any]] = {}
    return [
        [
            made.setdefault(digest(benchmark.name, benchmark.setup.options), benchmark)
            for benchmark in c.scoring.benchmarks(study.benchmarks, answering=True, report=report)
        ]
        for c in study.conditions
    ]


def _load_all(benchmarks: Sequence[Benchmark[Any]], limit: int | None, guard: Guard) -> Loaded:
    loaded = {}
    for benchmark in benchmarks:
        with guard(benchmark.name):
            loaded[benchmark] = _load(benchmark, limit)
    checked: set[object] = set()
    for benchmark, dataset in loaded.items():
        with guard(benchmark.name):
            prepare_images(item for item in dataset.items if item.medium not in checked)
        checked.update(item.medium for item in dataset.items)
    return loaded


def _load(benchmark: Benchmark[Any], limit: int | None) -> Dataset:
    dataset = benchmark.load()
    items = limited(dataset.items, limit) if limit else dataset.items
    if len(items) == len(dataset.items):
        return dataset
    note = f"--limit {limit} chose {len(items):,} of the {len(dataset.items):,} items."
    return dataset.part(items, note)


def _open_checked(job: Job, earlier: Sequence[Job]) -> Model:
    spec, answering = job.condition.spec, job.condition.answering
    # By repr, since to Python 0 and false are equal.
    same = (other.model for other in earlier if repr(other.condition.spec) == repr(spec))
    model = next(same, None) or open_model(spec)
    for benchmark, dataset in job.loaded.items():
        check_takes(model, (item.medium for item in dataset.items), benchmark.name)
    if has_clips(job.loaded.values()):
        ClipSampler(answering.video, model.takes).check()
    if answering.workers or answering.ray_address:
        require("ray", "ray")
    needs = {
        answering.answer_by: True,
        "confidence": answering.confidence,
        "system": spec.system is not None,
        "decoder": spec.decoder is not None,
    }
    for ability, flag in _FLAGS.items():
        if needs.get(ability) and ability not in model.can:
            able = [text for name, text in _FLAGS.items() if name in model.can]
            raise SightcheckError(
                f"{spec} cannot do {flag}. Leave that out, or choose another model. "
                f"Of such options it can do {', '.join(able) or 'none'}."
            )
    return model


def _plan(job: Job, contents: dict[Path, str]) -> None:
    condition, model = job.condition, job.model
    spec, answering = condition.spec, condition.answering
    varies = condition.seed is not None and job.samples
    seed = condition.seed if varies else condition.scoring.seed
    video = job.sampler().identity if model else {}
    video |= NamedFiles({"transcriber": video.get("transcriber")}, "video").identity
    ours = {"system": spec.system, "version": answering.version}
    ours = {name: value for name, value in ours.items() if value is not None}

    def planner_for(identity: object, repeatable: bool) -> Planner:
        whole = [identity, ours] if ours else identity
        return Planner(whole, repeatable, seed or 0, video, contents)

    def plan(planner: Planner) -> dict[str, list[Task]]:
        closed = answering.answer_by != "generate" or answering.confidence
        return {
            benchmark.name: [
                plan_task(
                    planner,
                    item,
                    job.controls[benchmark].shown[item.id] if job.controls else item.medium,
                    answering.max_new_tokens or item.max_new_tokens or benchmark.max_new_tokens,
                    benchmark.form(item) if closed else None,
                    answering.answer_by,
                    answering.confidence,
                )
                for item in dataset.items
            ]
            for benchmark, dataset in job.loaded.items()
        }

    identity = model.identity if model else repr(spec)
    job.planner = planner_for(identity, not varies and (model is None or model.repeatable))
    job.tasks = plan(job.planner)
    if model and model.former and condition.seed is None:
        for name, former in plan(planner_for(*model.former)).items():
            job.former |= {a.key: b.key for a, b in zip(job.tasks[name], former, strict=True)}
