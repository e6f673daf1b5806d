"""Sets the published protocol's figure beside a result, and marks the answers they differ on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sightcheck.core.benchmark import Answer, Benchmark, Dataset
from sightcheck.core.errors import SightcheckError
from sightcheck.core.result import Result
from sightcheck.metrics.tally import Counts, Resampling, Tally
from sightcheck.scoring.evaluate import answered


def beside_published(
    result: Result, benchmark: Benchmark[Any], dataset: Dataset, answers: Mapping[str, Answer]
) -> Result:
    if benchmark.protocol == benchmark.published:
        return result
    twin = type(benchmark)(replace(benchmark.setup, protocol="published"))
    try:
        if (adopted := twin.adopt(dataset)) is None:
            return result
        pairs = answered(adopted, answers)
        marks = twin.mark(pairs, None).marks
    except SightcheckError as error:  # such as NLTK's data not being installed
        return replace(result, notes=[*result.notes, f"No published figure: {error}"])
    theirs = {item.id: mark for (item, _), mark in zip(pairs, marks, strict=True)}
    items, counted = [], []
    for outcome in result.items:
        if (mark := theirs.get(outcome.id)) is not None:
            counted.append(Counts(outcome.cluster, outcome.slices, mark.counts))
            if mark.parsed != outcome.parsed:
                outcome = replace(outcome, detail={**outcome.detail, "published": mark.parsed})
        items.append(outcome)
    metric = next(metric for metric in twin.metrics() if metric.name in result.metrics)
    tally = Tally(counted, Resampling(counted, None, 0, draws=0), twin.cluster_counts)
    value = tally.evaluate(metric).value
    shown = result.scales[metric.name].show(value if math.isfinite(value) else None)
    differing = sum("published" in outcome.detail for outcome in items)
    line = (
        f"The published protocol ({twin.protocol}) gives {metric.name} {shown}, and reads "
        f"{differing:,} of the answers differently{' (--show differing)' if differing else ''}."
    )
    return replace(result, items=items, notes=[*result.notes, line])
