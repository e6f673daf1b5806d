"""Checks all that can be checked of a study with no call, and plans each condition's tasks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from sightcheck.core.benchmark import Answer, Benchmark, Dataset
from sightcheck.core.errors import SightcheckError, log, require
from sightcheck.core.hashing import digest
from sightcheck.core.media import ClipFile
from sightcheck.core.model import Ability, Model, ModelSpec
from sightcheck.engine.clips import ClipSampler
from sightcheck.engine.log import FINISH_KNOWN, known_answers
from sightcheck.engine.plan import Planner, check_takes, limited
from sightcheck.engine.tasks import Task, plan_task
from sightcheck.files.rows import check_fields
from sightcheck.workflow.choices import open_model
from sightcheck.workflow.conditions import Condition, Study
from sightcheck.workflow.controls import Controls, Loaded, controls_of
from sightcheck.workflow.media import prepare_images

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
    tasks: dict[str, list[Task]] = field(default_factory=dict)  # by benchmark


class Prepared(NamedTuple):
    jobs: list[Job]
    judge: Model | None
    known: dict[str, Answer]  # the answers that need no call, by key


def prepare(study: Study, guard: Guard = nullcontext, report: bool = True) -> Prepared:
    chosen = _benchmarks(study, report)
    benchmarks = list(dict.fromkeys(b for listed in chosen for b in listed))
    first, judge = study.conditions[0], None
    with guard("judge"):
        judge = first.scoring.open_judge(benchmarks)
    loaded = _load_all(benchmarks, first.answering.limit, guard)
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
    plain = (job for job in jobs if not job.controls)
    for message in dict.fromkeys(text for job in plain for text in _without_effect(job)):
        log.warning("%s", message)
    known, contents = _known(study), dict[Path, str]()
    for job in jobs:
        job.tasks = _plan(job, known, contents)
    return Prepared(jobs, judge, known)


def datasets(jobs: Sequence[Job]) -> Loaded:
    return {b: data for job in jobs if not job.controls for b, data in job.loaded.items()}


def has_clips(loaded: Iterable[Dataset]) -> bool:
    return any(isinstance(item.medium, ClipFile) for data in loaded for item in data.items)


def _samples(model: Model) -> bool:
    """Whether the seed can change its answers."""
    return not model.repeatable and (model.temperature != 0 or model.spec.decoder is not None)


def _benchmarks(study: Study, report: bool) -> list[list[Benchmark[Any]]]:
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


def _without_effect(job: Job) -> Iterator[str]:
    condition, by = job.condition, job.condition.answering.answer_by
    if condition.seed is not None and job.model and not _samples(job.model):
        yield f"{condition.name} does not sample, so it is answered once for all seeds."
    if by == "generate" and not condition.answering.confidence:
        return
    for benchmark, dataset in job.loaded.items():
        forms = [form for item in dataset.items if (form := benchmark.form(item))]
        if not forms:
            flag = "--confidence" if by == "generate" else "--answer-by"
            yield f"{flag} has no effect on {benchmark.name}, which is answered freely."
        elif condition.answering.confidence and by != "likelihood" and not forms[0].labels:
            yield f"On {benchmark.name}, --confidence needs --answer-by likelihood."


def _known(study: Study) -> dict[str, Answer]:
    """A study's conditions share answers, and keep those that they had under other names."""
    folders = [condition.folder for condition in study.conditions]
    if study.folder:
        folders = [study.folder, *(m.parent for m in sorted(study.folder.glob("*/run.json")))]
    return {key: answer for place in folders for key, answer in known_answers(place).items()}


def _plan(job: Job, known: dict[str, Answer], contents: dict[Path, str]) -> dict[str, list[Task]]:
    """Its tasks by benchmark. Answers as a release kept them are made `known` as today's."""
    condition, model = job.condition, job.model
    spec, answering = condition.spec, condition.answering
    varies = condition.seed is not None and (model is None or _samples(model))
    seed = condition.seed if varies else condition.scoring.seed
    video = model and ClipSampler(answering.video, model.takes).identity
    ours = {"system": spec.system, "version": answering.version}
    ours = {name: value for name, value in ours.items() if value is not None}

    def plan(identity: object, repeatable: bool) -> dict[str, list[Task]]:
        planner = Planner(
            [identity, ours] if ours else identity, repeatable, seed or 0, video, contents
        )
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

    tasks = plan(model.identity, model.repeatable) if model else plan(repr(spec), not varies)
    former = plan(*model.former) if model and model.former and condition.seed is None else tasks
    for name, listed in tasks.items():
        for task, old in zip(listed, former[name], strict=True):
            if answer := known.get(task.key) or known.get(old.key):
                known[task.key] = _with_finish_doubted(answer, spec)
    return tasks


def _with_finish_doubted(answer: Answer, spec: ModelSpec) -> Answer:
    """A release logged a function's text as ok, though it cannot tell whether that was cut off."""
    if spec.backend != "py" or answer.finish != "ok" or FINISH_KNOWN in answer.record:
        return answer
    return replace(answer, finish=None, record={**answer.record, FINISH_KNOWN: False})
