"""Finds benchmarks and back ends by name. The built-in ones are entry points like any other."""

from functools import cache
from typing import TYPE_CHECKING, Any

from sightcheck.core.benchmark import Benchmark
from sightcheck.core.errors import unknown
from sightcheck.core.model import Model

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BENCHMARKS = "sightcheck.benchmarks"
BACK_ENDS = "sightcheck.models"


@cache
def registered(group: str) -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=group)}


def benchmark_class(name: str) -> type[Benchmark[Any]]:
    found: type[Benchmark[Any]] = _load(BENCHMARKS, "benchmark", name)
    return found


def known_class(name: str) -> type[Benchmark[Any]]:
    """For showing a result, whose benchmark may not be installed here."""
    return benchmark_class(name) if name in registered(BENCHMARKS) else Benchmark


def benchmark_classes() -> list[type[Benchmark[Any]]]:
    """Every benchmark, in its order."""
    return sorted(map(benchmark_class, registered(BENCHMARKS)), key=lambda kind: kind.order)


def suites() -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for kind in benchmark_classes():
        for suite in kind.suites:
            members.setdefault(suite, []).append(kind.name)
    return members


def model_class(name: str) -> type[Model]:
    found: type[Model] = _load(BACK_ENDS, "back end", name)
    return found


def _load(group: str, kind: str, name: str) -> Any:
    if name not in registered(group):
        raise unknown(kind, name, sorted(registered(group)))
    return registered(group)[name].load()
