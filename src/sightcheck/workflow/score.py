"""Scoring answers, whether a model has just given them or a file holds them."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sightcheck.core.benchmark import Answer, AnswerSource, Benchmark, Dataset
from sightcheck.core.model import Model
from sightcheck.core.result import Result
from sightcheck.engine.log import write_answers
from sightcheck.files import folder, sources
from sightcheck.files.rows import check_fields
from sightcheck.scoring.evaluate import answered, evaluate
from sightcheck.scoring.published import beside_published
from sightcheck.workflow.media import prepare_images
from sightcheck.workflow.report import write_report

if TYPE_CHECKING:
    from sightcheck.engine.judge import ModelJudge


def score_answers(
    benchmark: Benchmark[Any],
    source: AnswerSource,
    judge: Model | None,
    out: Path | None,
    with_published: bool,
) -> Result:
    with _collector_paused() if judge is None else nullcontext():
        dataset, answers = benchmark.join(source)
        check_fields(benchmark.setup.fields)
        if benchmark.judge_sees_images:
            prepare_images(item for item, _ in answered(dataset, answers))
        result = evaluate(benchmark, dataset, answers, judge_for(benchmark, judge))
        if with_published:
            result = beside_published(result, benchmark, dataset, answers)
    if out:
        with folder.locked(out):
            folder.begin(out, benchmark.name, _settings(source, benchmark.name))
            save(out, benchmark, dataset, answers, result)
            write_report([out], out / folder.REPORT)
    return result


def score_dataset(
    benchmark: Benchmark[Any],
    dataset: Dataset,
    answers: Mapping[str, Answer],
    judge: Model | None,
    out: Path,
) -> Result:
    """Score answers into an output folder that the caller holds and has begun."""
    result = evaluate(benchmark, dataset, answers, judge_for(benchmark, judge))
    result = beside_published(result, benchmark, dataset, answers)
    save(out, benchmark, dataset, answers, result)
    return result


def judge_for(benchmark: Benchmark[Any], model: Model | None) -> "ModelJudge | None":
    if model is None or benchmark.judging == "never":
        return None
    from sightcheck.engine.judge import ModelJudge  # plain scoring should not pay for the engine

    return ModelJudge(model, sources.data_folder() / "verdicts")


def save(
    out: Path,
    benchmark: Benchmark[Any],
    dataset: Dataset,
    answers: Mapping[str, Answer],
    result: Result,
) -> None:
    write_answers(out / benchmark.name, dataset.items, answers)
    benchmark.export(answered(dataset, answers), out / benchmark.name)
    folder.write_result(out, result)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and looking through them for some costs more the more there are."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _settings(source: AnswerSource, benchmark: str) -> Mapping[str, Any]:
    if not isinstance(source, Path):
        return {}
    return folder.settings_behind(source, benchmark) or {"answers": str(source)}
