"""`run --dry-run`: what is missing and what a run would take, with no call, download or log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sightcheck.core.errors import SightcheckError
from sightcheck.core.model import ModelSpec
from sightcheck.engine.clips import ClipSampler
from sightcheck.engine.log import known_answers
from sightcheck.engine.plan import Planner, check_takes
from sightcheck.files.download import no_downloads
from sightcheck.files.rows import check_fields
from sightcheck.workflow.choices import Scoring
from sightcheck.workflow.media import prepare_images
from sightcheck.workflow.run import Answering, load, open_checked, out_folders, plan


@dataclass
class Forecast:
    benchmark: str
    prompt: str
    items: int
    judge_calls: int  # at most, leaving aside re-asking and cached verdicts
    model_calls: dict[str, int] = field(default_factory=dict)


def forecast(
    names: Sequence[str],
    specs: Sequence[ModelSpec],
    scoring: Scoring,
    answering: Answering,
    out: Path | None,
) -> tuple[list[Forecast], list[str]]:
    """A forecast for each benchmark whose data is there, and everything that is missing."""
    missing: list[str] = []
    loaded, forecasts = {}, {}
    benchmarks = scoring.benchmarks(names, answering=True, report=False)
    with no_downloads():
        for benchmark in benchmarks:
            with _noting(missing, benchmark.name):
                dataset = loaded[benchmark] = load(benchmark, answering.limit)
                items = dataset.items
                verdicts = benchmark.judge_calls(items) if scoring.judge else 0
                forecasts[benchmark.name] = Forecast(
                    benchmark.name, items[0].prompt, len(items), verdicts
                )
                missing += [f"{name}: {why}" for name, why in benchmark.unavailable(items).items()]
                prepare_images(items)
    if len(loaded) == len(benchmarks):
        with _noting(missing, "--field"):
            check_fields(benchmarks[0].setup.fields)
    with _noting(missing, "judge"):
        if judge := scoring.open_judge(benchmarks):
            seen = (d.items[0].medium for b, d in loaded.items() if b.judge_sees_images)
            check_takes(judge, seen, "The judge")
    for spec, place in zip(specs, out_folders(specs, out), strict=True):
        if any(path.is_file() for path in (place, *place.parents)):
            missing.append(f"--out: {place} cannot be a folder, since a file is in its way.")
        planner = Planner(str(spec), True, scoring.seed)
        with _noting(missing, str(spec)):
            model = open_checked(spec, loaded, answering)
            video = ClipSampler(answering.video, model.takes).identity
            planner = Planner(model.identity, model.repeatable, scoring.seed, video)
        counted = set(known_answers(place))
        for found in forecasts.values():
            found.model_calls[str(spec)] = 0
        for task in plan(loaded, planner, answering.max_new_tokens):
            if task.call.request.key not in counted and task.benchmark in forecasts:
                counted.add(task.call.request.key)
                forecasts[task.benchmark].model_calls[str(spec)] += 1
    return list(forecasts.values()), missing


@contextmanager
def _noting(missing: list[str], what: str) -> Iterator[None]:
    try:
        yield
    except SightcheckError as error:
        missing.append(f"{what}: {error}")
