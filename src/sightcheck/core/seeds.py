"""Runs that differ only in seed, which comparisons, tables and figures take as one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sightcheck.core.result import Result, Run


@dataclass(frozen=True)
class SeedGroup:
    runs: Sequence[Run]

    @property
    def name(self) -> str:
        return self.runs[0].group or self.runs[0].name

    @property
    def condition(self) -> Mapping[str, Any]:
        return {key: value for key, value in self.runs[0].condition.items() if key != "seed"}

    @property
    def control_of(self) -> str:
        return self.runs[0].control_of

    @property
    def control(self) -> str:
        """The kind of control that it is, or nothing."""
        return str(self.condition.get("control", "control")) if self.control_of else ""

    @property
    def benchmarks(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs for name in run.results))

    def having(self, benchmark: str) -> list[Run]:
        return [run for run in self.runs if benchmark in run.results]

    def results(self, benchmark: str) -> list[Result]:
        return [run.results[benchmark] for run in self.having(benchmark)]

    def complete(self, benchmark: str) -> bool:
        """Whether every seed that was to answer the benchmark has answered all of it."""
        waiting = any(benchmark in run.unfinished or not run.results for run in self.runs)
        return not waiting and all(result.complete for result in self.results(benchmark))


def seed_groups(runs: Sequence[Run]) -> list[SeedGroup]:
    """The runs by group, in order. A run that is in no group stands alone."""
    members: dict[str | int, list[Run]] = {}
    for position, run in enumerate(runs):
        members.setdefault(run.group or position, []).append(run)
    return [SeedGroup(found) for found in members.values()]
