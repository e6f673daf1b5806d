"""`run`: check everything that can be checked, answer what is not yet answered, then score."""

import gc
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import Answer, Benchmark, Dataset, Item
from sightcheck.core.errors import SightcheckError, log
from sightcheck.core.hashing import digest
from sightcheck.core.media import ClipFile, ImageFile
from sightcheck.core.model import Model, ModelSpec
from sightcheck.core.result import Result
from sightcheck.engine.answering import Task, answer_all
from sightcheck.engine.clips import ClipSampler, VideoOptions
from sightcheck.engine.log import known_answers
from sightcheck.engine.plan import Planner, check_takes, limited
from sightcheck.files import folder
from sightcheck.files.rows import check_fields
from sightcheck.scoring.evaluate import evaluate
from sightcheck.scoring.published import beside_published
from sightcheck.workflow.choices import Scoring, at_least, open_model
from sightcheck.workflow.media import prepare_images
from sightcheck.workflow.report import write_report
from sightcheck.workflow.score import judge_for, save

RUNS = Path("sightcheck-runs")

Loaded = Mapping[Benchmark[Any], Dataset]


@dataclass(frozen=True)
class Answering:
    """The choices that only `run` has."""

    limit: int | None = None
    max_new_tokens: int | None = None
    video: VideoOptions = field(default_factory=VideoOptions)
    workers: int | None = None
    ray_address: str | None = None

    def __post_init__(self) -> None:
        at_least(1, limit=self.limit, max_new_tokens=self.max_new_tokens, workers=self.workers)


def run_models(
    names: Sequence[str],
    specs: Sequence[ModelSpec],
    scoring: Scoring,
    answering: Answering,
    out: Path | None,
) -> Iterator[tuple[Path, dict[str, Result]]]:
    """Each model's folder and results, as it finishes."""
    benchmarks = scoring.benchmarks(names, answering=True, report=True)
    judge = scoring.open_judge(benchmarks)
    loaded = {benchmark: load(benchmark, answering.limit) for benchmark in benchmarks}
    check_fields(benchmarks[0].setup.fields)
    prepare_images(item for dataset in loaded.values() for item in dataset.items)
    for benchmark, dataset in loaded.items():
        for metric, reason in benchmark.unavailable(dataset.items).items():
            log.warning("%s will be skipped: %s", metric, reason)
    folders = out_folders(specs, out)
    models = [open_checked(spec, loaded, answering) for spec in specs]
    for place in folders:
        gc.collect()  # each model is popped, so that its weights go before the next one's come
        yield place, _run(models.pop(0), loaded, judge, answering, scoring.seed, place)


def load(benchmark: Benchmark[Any], limit: int | None) -> Dataset:
    dataset = benchmark.load()
    items = limited(dataset.items, limit) if limit else dataset.items
    if len(items) == len(dataset.items):
        return dataset
    note = f"--limit {limit} chose {len(items):,} of the {len(dataset.items):,} items."
    edition = "-".join(filter(None, [dataset.edition, "subset"]))
    return Dataset(items, edition, [*dataset.notes, note])


def open_checked(spec: ModelSpec, loaded: Loaded, answering: Answering) -> Model:
    model = open_model(spec)
    for benchmark, dataset in loaded.items():
        check_takes(model, (item.medium for item in dataset.items), benchmark.name)
    if any(_has_clips(dataset) for dataset in loaded.values()):
        ClipSampler(answering.video, model.takes).check()
    if answering.workers or answering.ray_address:
        from sightcheck.engine.cluster import Cluster

        return Cluster(model, answering.workers, answering.ray_address)
    return model


def out_folders(specs: Sequence[ModelSpec], out: Path | None) -> list[Path]:
    if out is not None and len(specs) == 1:
        return [out]
    names = [_folder_name(spec) for spec in specs]
    if len(set(map(str, specs))) < len(specs):
        raise SightcheckError("A --model is given twice. Name each once.")
    return [
        (out or RUNS) / (name if names.count(name) == 1 else f"{name}-{digest(str(spec))[:6]}")
        for name, spec in zip(names, specs, strict=True)
    ]


def plan(loaded: Loaded, planner: Planner, max_new_tokens: int | None) -> list[Task]:
    def task(benchmark: Benchmark[Any], item: Item) -> Task:
        tokens = max_new_tokens or item.max_new_tokens or benchmark.max_new_tokens
        return Task(benchmark.name, item, planner.call(item.id, item.prompt, item.medium, tokens))

    return [task(benchmark, item) for benchmark, data in loaded.items() for item in data.items]


def _run(
    model: Model, loaded: Loaded, judge: Model | None, answering: Answering, seed: int, out: Path
) -> dict[str, Result]:
    with closing(ClipSampler(answering.video, model.takes)) as sampler, folder.locked(out):
        planner = Planner(model.identity, model.repeatable, seed, sampler.identity)
        tasks = plan(loaded, planner, answering.max_new_tokens)
        known = known_answers(out)
        if judge and any(task.call.request.key not in known for task in tasks):
            _try_judge(judge, loaded)
        for benchmark, dataset in loaded.items():
            settings = {
                "model": str(model.spec),
                "identity": model.identity,
                "max_new_tokens": answering.max_new_tokens or benchmark.max_new_tokens,
                "seed": seed,
                "options": benchmark.setup.options,
                **({"video": sampler.identity} if _has_clips(dataset) else {}),
            }
            folder.begin(out, benchmark.name, settings)
        answers = answer_all(model, tasks, known, sampler, out)
        results = {b.name: _score(b, d, answers[b.name], judge, out) for b, d in loaded.items()}
        write_report([out], out / folder.REPORT)
    return results


def _score(
    benchmark: Benchmark[Any],
    dataset: Dataset,
    answers: Mapping[str, Answer],
    judge: Model | None,
    out: Path,
) -> Result:
    result = evaluate(benchmark, dataset, answers, judge_for(benchmark, judge))
    result = beside_published(result, benchmark, dataset, answers)
    save(out, benchmark, dataset, answers, result)
    return result


def _try_judge(model: Model, loaded: Loaded) -> None:
    for benchmark in sorted(loaded, key=lambda b: not b.judge_sees_images):
        items = loaded[benchmark].items
        if (judge := judge_for(benchmark, model)) and benchmark.judge_calls(items):
            image = items[0].medium if benchmark.judge_sees_images else None
            judge.try_out(image if isinstance(image, ImageFile) else None)
            return


def _has_clips(dataset: Dataset) -> bool:
    return any(isinstance(item.medium, ClipFile) for item in dataset.items)


def _folder_name(spec: ModelSpec) -> str:
    last = spec.name.replace("\\", "/").rstrip("/").rpartition("/")[2]
    name = re.sub(r"[^\w.-]+", "-", last).strip(".-") or spec.backend
    return f"{name}-{digest(spec.args)[:6]}" if spec.args else name
