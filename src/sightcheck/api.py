"""The Python API. Arguments mean what the flags of the same names do; see docs/python.md."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import DEFAULT_PROTOCOL
from sightcheck.core.errors import SightcheckError
from sightcheck.core.model import AnswerBy, Live
from sightcheck.core.result import Comparison, Outcome, Result
from sightcheck.engine.clips import VideoOptions
from sightcheck.workflow.choices import (
    Location,
    Locations,
    OpenJudge,
    Scoring,
    decoder_spec,
    judge_spec,
    live_spec,
    model_spec,
    refuse_idle_concurrency,
)
from sightcheck.workflow.compare import Scored, compare_given
from sightcheck.workflow.run import Answering, run_models
from sightcheck.workflow.score import mark_rows, score_answers

Answers = Location | Iterable[Mapping[str, Any]]


class Scorer:
    """A benchmark with its data loaded once, to be called again and again from a training loop.

    Keyword arguments not named here are the benchmark's options, such as `synonyms` or `tasks`.
    """

    def __init__(
        self,
        benchmark: str,
        *,
        data: Location | None = None,
        images: Location | None = None,
        protocol: str = DEFAULT_PROTOCOL,
        fields: Mapping[str, str] | None = None,
        seed: int = 0,
        judge: str | None = None,
        judge_args: Mapping[str, Any] | None = None,
        judge_base_url: str | None = None,
        concurrency: int | None = None,
        reuse: bool = False,
        **options: Any,
    ) -> None:
        spec = judge_spec(judge, judge_args, judge_base_url, concurrency)
        refuse_idle_concurrency(spec, concurrency)
        scoring = Scoring(data, images, protocol, options, fields or {}, seed, spec, reuse)
        self._benchmark = scoring.one_benchmark(benchmark, report=True)
        self._judge = scoring.open_judge([self._benchmark])

    def __call__(self, answers: Answers, *, out: Location | None = None) -> Result:
        """Score a file, a folder, or rows such as {"id": 1, "response": "Yes"}."""
        source = Path(answers) if isinstance(answers, str | PathLike) else answers
        folder = Path(out) if out else None
        return score_answers(self._benchmark, source, self._judge_now(), folder, folder is not None)

    def marks(self, rows: Iterable[Mapping[str, Any]]) -> list[Outcome]:
        """One outcome for each row, in order. An item may be answered any number of times."""
        return mark_rows(self._benchmark, rows, self._judge_now())

    def _judge_now(self) -> OpenJudge | None:
        """The judge's weights may have changed since the last call. Nothing is paid for twice."""
        if self._judge and not self._judge.model.paid:
            self._judge.given.clear()
        return self._judge


def score(
    benchmark: str, answers: Answers, *, out: Location | None = None, **settings: Any
) -> Result:
    """Score answers once. `settings` are those of `Scorer`."""
    return Scorer(benchmark, **settings)(answers, out=out)


def run(
    benchmarks: str | Sequence[str],
    model: str | Callable[..., Any],
    *,
    data: Locations = None,
    images: Locations = None,
    out: Location | None = None,
    limit: int | None = None,
    seed: int = 0,
    protocol: str = DEFAULT_PROTOCOL,
    fields: Mapping[str, str] | None = None,
    model_args: Mapping[str, Any] | None = None,
    max_new_tokens: int | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    judge: str | None = None,
    judge_args: Mapping[str, Any] | None = None,
    judge_base_url: str | None = None,
    video: VideoOptions | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    gpus_per_worker: int | None = None,
    system: str | None = None,
    answer_by: AnswerBy = "generate",
    confidence: bool = False,
    decoder: str | None = None,
    decoder_args: Mapping[str, Any] | None = None,
    processor: Any = None,
    version: str | int | None = None,
    reuse: bool = False,
    **options: Any,
) -> dict[str, Result]:
    """Have a model answer benchmarks, resuming what `out` holds. Gives results by benchmark.

    `model` is a name such as "hf:PATH", a function, or a transformers model with its `processor`.
    Where weights cannot be seen, a finished run is reused under `reuse` or the same `version`.
    """
    names = [benchmarks] if isinstance(benchmarks, str) else benchmarks
    if isinstance(model, str):
        if processor is not None:
            raise SightcheckError(f"processor= is for a model in memory, and {model} is a name.")
        spec = model_spec(model, model_args, base_url, concurrency)
    else:
        live = Live(model, processor, "" if version is None else str(version))
        spec = replace(live_spec(live, model_args), base_url=base_url, concurrency=concurrency)
    spec = replace(spec, system=system, decoder=decoder_spec(decoder, decoder_args))
    judging = judge_spec(judge, judge_args, judge_base_url, concurrency)
    scoring = Scoring(data, images, protocol, options, fields or {}, seed, judging, reuse)
    answering = Answering(
        limit,
        max_new_tokens,
        video or VideoOptions(),
        workers,
        ray_address,
        answer_by,
        confidence,
        gpus_per_worker,
        None if version is None else str(version),
    )
    [(_, results)] = run_models(names, [spec], scoring, answering, Path(out) if out else None)
    return results


def compare(
    base: Scored | Mapping[str, Sequence[Scored]],
    *others: Scored | Mapping[str, Sequence[Scored]],
    intersect: bool = False,
    seed: int = 0,
    metric: str | None = None,
    choose_best: bool = False,
) -> list[Comparison]:
    """Paired differences from the baseline, for a study, output folders or results in memory.

    A mapping names groups of seeds.
    """
    return compare_given([base, *others], intersect, seed, metric, choose_best)
