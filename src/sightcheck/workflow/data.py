"""`data fetch` and `data status`."""

from collections.abc import Iterator, Sequence
from typing import Any

from sightcheck.core.benchmark import Benchmark
from sightcheck.core.errors import SightcheckError, log
from sightcheck.core.media import ImageFile
from sightcheck.core.plugins import benchmark_classes
from sightcheck.files import sources
from sightcheck.files.download import no_downloads
from sightcheck.workflow.choices import Scoring


def fetch(names: Sequence[str], scoring: Scoring) -> None:
    for benchmark in _benchmarks(names, scoring):
        if not benchmark.files():
            try:
                benchmark.load()
            except (SightcheckError, AttributeError, TypeError) as error:
                if names:
                    raise
                log.warning("%s: %s", benchmark.name, error)
            continue
        sources.obtain(*benchmark.files())
        media = (item.medium for item in benchmark.load().items)
        sources.obtain_images(medium for medium in media if isinstance(medium, ImageFile))


def status(names: Sequence[str], scoring: Scoring) -> Iterator[tuple[str, str, str]]:
    """Rows of a benchmark, whether a thing is there, and the thing."""
    for benchmark in _benchmarks(names, scoring):
        files = {f: f.path.is_file() for given in benchmark.files() for f in sources.at_hand(given)}
        for file, present in files.items():
            state = "changed" if sources.is_changed(file) else "present" if present else "missing"
            yield benchmark.name, state, str(file.path)
        if benchmark.by_hand():
            yield benchmark.name, "by hand", benchmark.by_hand()
        if not all(files.values()):
            continue
        try:
            with no_downloads():
                media = {item.medium.path for item in benchmark.load().items if item.medium}
        except SightcheckError as error:
            yield benchmark.name, "unusable" if files else "missing", str(error)
        except (AttributeError, TypeError) as error:  # a plugin that takes --data for granted
            yield benchmark.name, "missing", f"It cannot be loaded without --data ({error})."
        else:
            found = sum(path.is_file() for path in media)
            state = "present" if found == len(media) else "missing"
            yield benchmark.name, state, f"{found:,} of {len(media):,} images or clips"


def _benchmarks(names: Sequence[str], scoring: Scoring) -> list[Benchmark[Any]]:
    return scoring.benchmarks(
        names or [kind.name for kind in benchmark_classes()], answering=True, report=False
    )
