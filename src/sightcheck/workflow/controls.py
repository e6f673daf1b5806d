"""Each control of a condition as a condition of its own, on altered data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import Benchmark, Dataset
from sightcheck.core.errors import SightcheckError, log, some, unknown
from sightcheck.workflow.conditions import Condition

Loaded = dict[Benchmark[Any], Dataset]


def controls_of(
    conditions: Sequence[tuple[Condition, Loaded]],
) -> Iterator[tuple[Condition, Loaded]]:
    from sightcheck.controls import NAMES, controlled

    datasets = {benchmark: data for _, loaded in conditions for benchmark, data in loaded.items()}

    @cache  # every model and seed gets the same altered data
    def altered(name: str, benchmark: Benchmark[Any], masks: Path | None) -> dict[str, Dataset]:
        if name not in NAMES:
            raise unknown("control", name, NAMES)
        return controlled(name, benchmark, datasets[benchmark], benchmark.setup.seed, masks)

    warned = set()
    for condition, loaded in conditions:
        for name in condition.answering.controls:
            found = {b: altered(name, b, condition.answering.annotations) for b in loaded}
            unfit = some((benchmark.name for benchmark in found if not found[benchmark]), 6)
            if unfit and not any(found.values()):
                raise SightcheckError(f"--control {name} does not apply to {unfit}. Leave it out.")
            if unfit and name not in warned:
                warned.add(name)
                log.warning("--control %s does not apply to %s.", name, unfit)
            for control in dict.fromkeys(key for each in found.values() for key in each):
                data = {b: each[control] for b, each in found.items() if control in each}
                yield _as_control(condition, control), data


def _as_control(condition: Condition, control: str) -> Condition:
    return replace(
        condition,
        name=f"{condition.name} {control}",
        folder=condition.folder.with_name(f"{condition.folder.name}-{control}"),
        control=control,
        control_of=condition.name,
    )
