"""Each control of a condition as a condition of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sightcheck.controls import NEEDS, Control, controlled
from sightcheck.core.benchmark import Benchmark, Dataset
from sightcheck.core.errors import SightcheckError, log, some
from sightcheck.workflow.conditions import Condition

Loaded = dict[Benchmark[Any], Dataset]
Controls = dict[Benchmark[Any], Control]


def controls_of(
    conditions: Sequence[tuple[Condition, Loaded]],
) -> Iterator[tuple[Condition, Loaded, Controls]]:
    """The items keep their own media, which a judge and the report go on seeing."""
    datasets = {benchmark: data for _, loaded in conditions for benchmark, data in loaded.items()}

    @cache  # every model and seed is shown the same
    def made(name: str, benchmark: Benchmark[Any], annotations: Path | None) -> list[Control]:
        found = controlled(name, benchmark, datasets[benchmark].items, annotations)
        for note in found[0].notes if found else ():
            log.warning("%s, --control %s: %s", benchmark.name, name, note)
        return found

    warned = set()
    for condition, loaded in conditions:
        for name in condition.answering.controls:
            found = {b: made(name, b, condition.answering.annotations) for b in loaded}
            if unfit := some((benchmark.name for benchmark in found if not found[benchmark]), 6):
                message = f"--control {name} does not apply to {unfit}: it needs {NEEDS[name]}."
                if not any(found.values()):
                    raise SightcheckError(f"{message} Leave it out.")
                if message not in warned:
                    warned.add(message)
                    log.warning("%s", message)
            for kind in dict.fromkeys(c.name for each in found.values() for c in each):
                controls = {b: c for b, each in found.items() for c in each if c.name == kind}
                covered = {b: _covered(loaded[b], control) for b, control in controls.items()}
                yield _as_control(condition, kind), covered, controls


def _covered(dataset: Dataset, control: Control) -> Dataset:
    items = [item for item in dataset.items if item.id in control.shown]
    part = dataset.part(items, *control.notes) if len(items) < len(dataset.items) else dataset
    return replace(part, control=control.name, skipped=control.skipped)


def _as_control(condition: Condition, control: str) -> Condition:
    return replace(
        condition,
        name=f"{condition.name} {control}",
        folder=condition.folder.with_name(f"{condition.folder.name}-{control}"),
        control=control,
        control_of=condition.name,
    )
