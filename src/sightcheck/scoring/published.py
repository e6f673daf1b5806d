"""Sets the published protocol's figure beside a result, and marks the answers they differ on."""

from dataclasses import replace
from typing import Any

from sightcheck.core.benchmark import AnswerSource, Benchmark
from sightcheck.core.errors import SightcheckError
from sightcheck.core.result import Result
from sightcheck.scoring.evaluate import evaluate


def beside_published(result: Result, benchmark: Benchmark[Any], source: AnswerSource) -> Result:
    if benchmark.protocol == benchmark.published or not benchmark.published_at_hand():
        return result
    setup = replace(benchmark.setup, protocol="published", needs_media=False, shows_media=False)
    twin = type(benchmark)(setup)
    try:
        dataset, answers = twin.join(source)
        ours = {outcome.id for outcome in result.items}
        theirs = evaluate(
            twin, replace(dataset, items=[i for i in dataset.items if i.id in ours]), answers
        )
    except SightcheckError as error:  # such as NLTK's data not being installed
        return replace(result, notes=[*result.notes, f"No published figure: {error}"])
    parsed = {outcome.id: outcome.parsed for outcome in theirs.items}
    items = [
        replace(o, detail={**o.detail, "published": parsed[o.id]})
        if parsed.get(o.id, o.parsed) != o.parsed
        else o
        for o in result.items
    ]
    differing = sum("published" in outcome.detail for outcome in items)
    name, found = next(iter(theirs.metrics.items()))
    line = (
        f"The published protocol ({twin.protocol}) gives {name} "
        f"{theirs.scales[name].show(found.value)}, and reads {differing:,} of the answers "
        f"differently{' (--show differing)' if differing else ''}."
    )
    return replace(result, items=items, notes=[*result.notes, line])
