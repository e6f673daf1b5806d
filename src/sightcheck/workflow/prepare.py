"""Checks all that can be checked of a study with no call, and settles where its results go."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from glob import escape
from pathlib import Path
from typing import NamedTuple

from sightcheck.core.errors import SightcheckError
from sightcheck.files.folder import Subject
from sightcheck.workflow import places
from sightcheck.workflow.choices import OpenJudge
from sightcheck.workflow.conditions import Study
from sightcheck.workflow.effects import refuse_idle_settings
from sightcheck.workflow.jobs import Guard, Job, benchmarks_of, make_jobs


class Prepared(NamedTuple):
    study: Study  # with its controls among the conditions, each in its final folder
    jobs: list[Job]
    judge: OpenJudge | None


def prepare(study: Study, guard: Guard = nullcontext, report: bool = True) -> Prepared:
    chosen, judge = benchmarks_of(study, report), None
    with guard("judge"):
        every = list(dict.fromkeys(benchmark for listed in chosen for benchmark in listed))
        judge = study.conditions[0].scoring.open_judge(every, pays_again=True)
    jobs = make_jobs(study, chosen, guard)
    _keep_apart(jobs)
    if all(job.model and job.loaded for job in jobs):  # a dry run goes on without them
        if all(len(job.loaded) == len(chosen[0]) for job in jobs if not job.controls):
            with guard("settings"):
                refuse_idle_settings(jobs)
        with guard("--out"):
            study = _placed(study, jobs)
    return Prepared(replace(study, conditions=[job.condition for job in jobs]), jobs, judge)


def _keep_apart(jobs: Sequence[Job]) -> None:
    plain = {job.condition.name for job in jobs if not job.controls}
    for condition in (job.condition for job in jobs if job.controls):
        if condition.name in plain:
            raise SightcheckError(
                f"{condition.name!r} names both a condition and a control of "
                f"{condition.control_of!r}. Rename that condition."
            )
    if len(jobs) > 1:
        conditions = [job.condition for job in jobs]
        folders = places.apart([c.folder for c in conditions], [c.name for c in conditions])
        for job, place in zip(jobs, folders, strict=True):
            job.condition = replace(job.condition, folder=place)


def _placed(study: Study, jobs: Sequence[Job]) -> Study:
    groups = {study.folder: jobs} if study.folder else {job.condition.folder: [job] for job in jobs}
    root = study.folder
    beside: list[Path] = []
    for out, group in groups.items():
        subjects: dict[str, list[Subject]] = {}
        for job in group:
            for benchmark in job.loaded:
                subjects.setdefault(benchmark.name, []).append(job.subject(benchmark))
        if not study.in_default_folder:
            places.refuse_to_shrink(out, subjects)
            continue
        who = None if root else group[0].settings(next(iter(group[0].loaded)))
        own = places.own_place(out, subjects, who)
        beside += [out, *sorted(out.parent.glob(f"{escape(out.name)}-{'[0-9a-f]' * 6}"))]
        root = root and own
        for job in group:
            place = own / job.condition.folder.relative_to(out)
            job.condition = replace(job.condition, folder=place)
    return replace(study, folder=root, beside=beside)
