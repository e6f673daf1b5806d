"""Sets other scorings' figures beside a result, and marks the answers that they differ on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sightcheck.core.benchmark import Alternative, Answer, Benchmark, Dataset
from sightcheck.core.errors import SightcheckError
from sightcheck.core.result import Result
from sightcheck.metrics.resampling import Bootstrap, Counts
from sightcheck.metrics.tally import Tally
from sightcheck.scoring.evaluate import answered, outcomes_of


def with_alternatives(
    result: Result, benchmark: Benchmark[Any], dataset: Dataset, answers: Mapping[str, Answer]
) -> Result:
    try:
        for alternative in benchmark.alternatives(dataset, answers):
            result = _beside(result, alternative, alternative.dataset is dataset)
    except SightcheckError as error:  # such as NLTK's data not being installed
        return replace(result, notes=[*result.notes, f"No published figure: {error}"])
    return result


def _beside(result: Result, alternative: Alternative, same_items: bool) -> Result:
    other = alternative.benchmark
    outcomes, _ = outcomes_of(other, answered(alternative.dataset, alternative.answers), None)
    metric = next((metric for metric in other.metrics() if metric.name in result.metrics), None)
    if metric is None or not outcomes:
        return result
    counted = [Counts(o.cluster, o.slices, o.counts) for o in outcomes]
    tally = Tally(counted, Bootstrap(counted, None, 0, draws=0), other.cluster_counts)
    value = tally.evaluate(metric).value
    shown = result.scales[metric.name].show(value if math.isfinite(value) else None)
    line = f"{alternative.title} gives {metric.name} {shown}"
    if not same_items:
        return replace(result, notes=[*result.notes, f"{line}, on {len(outcomes):,} answers."])
    theirs = {outcome.id: outcome.parsed for outcome in outcomes}
    items = [
        replace(o, detail={**o.detail, "published": theirs[o.id]})
        if theirs.get(o.id, o.parsed) != o.parsed
        else o
        for o in result.items
    ]
    differing = sum("published" in outcome.detail for outcome in items)
    line += f", and reads {differing:,} of the answers differently"
    line += " (--show differing)." if differing else "."
    return replace(result, items=items, notes=[*result.notes, line])
