"""`run`: check everything that can be checked, answer what is not yet answered, then score."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import Answer, Benchmark
from sightcheck.core.errors import log, some
from sightcheck.core.media import ImageFile
from sightcheck.core.model import Model, ModelSpec
from sightcheck.core.result import Result
from sightcheck.engine.answering import Assignment, answer_all
from sightcheck.engine.clips import ClipSampler
from sightcheck.files import folder
from sightcheck.files.study import StudyEntry, set_study_aside, write_study
from sightcheck.workflow.choices import Scoring
from sightcheck.workflow.conditions import RUNS, Answering, Condition, Study, of_models
from sightcheck.workflow.jobs import Job, datasets, has_clips, prepare
from sightcheck.workflow.report import write_report
from sightcheck.workflow.score import judge_for, score_dataset

__all__ = ["RUNS", "Answering", "run_models", "run_study"]

Results = dict[str, Result]  # by benchmark


def run_models(
    names: Sequence[str],
    specs: Sequence[ModelSpec],
    scoring: Scoring,
    answering: Answering,
    out: Path | None,
) -> Iterator[tuple[Path, Results]]:
    """Each model's folder and results, as it finishes."""
    study = of_models(names, [Condition(spec, scoring, answering) for spec in specs], out)
    return ((condition.folder, results) for condition, results in run_study(study))


def run_study(study: Study) -> Iterator[tuple[Condition, Results]]:
    """Each condition and its results, as it finishes."""
    jobs, judge, known = prepare(study)
    loaded = datasets(jobs)
    for metric, reason in {
        pair: None for b, data in loaded.items() for pair in b.unavailable(data.items).items()
    }:
        log.warning("%s will be skipped: %s", metric, reason)
    tasks = (task for job in jobs for listed in job.tasks.values() for task in listed)
    if judge and any(task.key not in known for task in tasks):
        _try_judge(judge, jobs)
    _announce(study, jobs)
    pools, previous = _pools(jobs), None
    del jobs  # each pool is popped, so that its weights go before the next one's come
    while pools:
        pool = pools.pop(0)
        model = _model(pool[0])
        if previous is not None and previous is not model:
            model.take_over(previous)
        previous = model
        gc.collect()
        yield from _run_pool(pool, judge, known)


def _announce(study: Study, jobs: Sequence[Job]) -> None:
    """Say what the study will hold, so that if it is killed, no older result passes for it."""
    if study.folder is None:
        for job in jobs:
            set_study_aside(job.condition.folder)
        return
    for job in jobs:
        with folder.locked(job.condition.folder):
            for benchmark in job.loaded:
                settings = _settings(job, benchmark)
                folder.begin(job.condition.folder, benchmark.name, settings, keep=True)
    conditions = (job.condition for job in jobs)
    entries = [StudyEntry(c.folder.name, c.name, c.to_json(), c.control_of) for c in conditions]
    write_study(study.folder, entries)


def _pools(jobs: Sequence[Job]) -> list[list[Job]]:
    """The jobs that one model can answer together. Those on the same weights come in a row."""
    by_weights: dict[str, dict[object, list[Job]]] = {}
    for job in jobs:
        model, choices = _model(job), job.condition.answering
        video = choices.video if has_clips(job.loaded.values()) else None
        cluster = (choices.workers, choices.ray_address, choices.gpus_per_worker)
        how = (video, cluster, choices.max_new_tokens is None)
        pools = by_weights.setdefault(str(model.spec), {})
        pools.setdefault((model.pool or id(model), how), []).append(job)
    return [pool for pools in by_weights.values() for pool in pools.values()]


def _run_pool(
    pool: Sequence[Job], judge: Model | None, known: dict[str, Answer]
) -> Iterator[tuple[Condition, Results]]:
    model, choices = _model(pool[0]), pool[0].condition.answering
    with ExitStack() as stack:
        if choices.workers or choices.ray_address:
            from sightcheck.engine.cluster import Cluster

            model = Cluster(model, choices.workers, choices.ray_address, choices.gpus_per_worker)
        for job in pool:
            stack.enter_context(folder.locked(job.condition.folder))
            for benchmark in job.loaded:
                folder.begin(job.condition.folder, benchmark.name, _settings(job, benchmark))
        assigned = [_assignments(job, _model(pool[0])) for job in pool]
        every = [each for assignments in assigned for each in assignments]
        names = dict.fromkeys(job.condition.name for job in pool)
        title = some(names, 2) if pool[0].condition.swept or len(pool) > 1 else str(model.spec)
        with closing(ClipSampler(choices.video, model.takes)) as sampler:
            answer_all(model, every, known, sampler, choices.max_new_tokens is not None, title)
        for job, assignments in zip(pool, assigned, strict=True):
            yield job.condition, _score(job, assignments, judge)


def _assignments(job: Job, answerer: Model) -> list[Assignment]:
    spec = _model(job).spec
    return [
        Assignment(
            benchmark,
            job.condition.folder / benchmark.name,
            tasks if job.model is answerer else [task.of(spec) for task in tasks],
        )
        for benchmark, tasks in zip(job.loaded, job.tasks.values(), strict=True)
    ]


def _score(job: Job, assignments: Sequence[Assignment], judge: Model | None) -> Results:
    out, results = job.condition.folder, {}
    for (benchmark, dataset), done in zip(job.loaded.items(), assignments, strict=True):
        noted = replace(dataset, notes=[*dataset.notes, *_notes(done)])
        result = score_dataset(benchmark, noted, done.answers, judge, out)
        if done.reused:
            result = replace(result, usage={**result.usage, "reused": done.reused})
            folder.write_summary(out, result)
        results[benchmark.name] = result
    write_report([out], out / folder.REPORT)
    return results


def _notes(done: Assignment) -> Iterator[str]:
    total, records = len(done.tasks), [answer.record for answer in done.answers.values()]
    if done.reused:
        yield f"{done.reused:,} of the {total:,} answers were reused, not asked for again."
    if raised := [record["max_new_tokens"] for record in records if "max_new_tokens" in record]:
        yield (
            f"The model reasons first, so the token limit of {len(raised):,} answers was raised, "
            f"to at most {max(raised):,}."
        )


def _settings(job: Job, benchmark: Benchmark[Any]) -> Mapping[str, Any]:
    model, scoring, choices = _model(job), job.condition.scoring, job.condition.answering
    seed, decoder = job.condition.seed, model.spec.decoder
    clips = has_clips([job.loaded[benchmark]])
    where_set = {
        "video": ClipSampler(choices.video, model.takes).identity if clips else None,
        "data_seed": None if seed is None else scoring.seed,
        "control": job.condition.control or None,
        "system": model.spec.system,
        "decoder": decoder and {"name": decoder.name, **decoder.args},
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


def _try_judge(model: Model, jobs: Sequence[Job]) -> None:
    loaded = [pair for job in jobs for pair in job.loaded.items()]
    for benchmark, dataset in sorted(loaded, key=lambda pair: not pair[0].judge_sees_images):
        if (judge := judge_for(benchmark, model)) and benchmark.judge_calls(dataset.items):
            image = dataset.items[0].medium if benchmark.judge_sees_images else None
            judge.try_out(image if isinstance(image, ImageFile) else None)
            return


def _model(job: Job) -> Model:
    assert job.model is not None  # only a dry run goes on without one
    return job.model
