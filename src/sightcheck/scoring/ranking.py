"""Which figures a table must not rank, since they lead another only by saying less."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise
from statistics import fmean

from sightcheck.core.errors import SightcheckError
from sightcheck.core.result import Comparison
from sightcheck.core.seeds import SeedGroup
from sightcheck.scoring.contrast import Comparing, Place, benchmark_of, contrast
from sightcheck.scoring.scrutiny import amount_said


def with_unranked(family: Sequence[Comparison], groups: Sequence[SeedGroup]) -> list[Comparison]:
    """One benchmark's comparisons. A column's leader is also set against the runner-up."""
    if not family:
        return []
    name = family[0].benchmark
    named = {group.name: group for group in groups if group.having(name)}
    benchmark = benchmark_of(named[family[0].base].results(name)[0])

    @cache
    def said(condition: str) -> float:
        results = named[condition].results(name)
        return fmean(amount_said(benchmark, o) for result in results for o in result.items)

    @cache
    def flattered(leader: str, rival: str) -> set[str]:
        with suppress(SightcheckError):  # runs that cannot be compared are not ranked together
            if said(leader) < said(rival):
                found = contrast(name, named[rival], named[leader], Comparing()).findings
                return {
                    place.metric
                    for place, finding in found.items()
                    if place == Place(place.metric) and finding.unearned
                    if finding.unearned.by == "other"
                }
        return set()

    unranked: dict[str, list[str]] = {comparison.other: [] for comparison in family}
    for metric, scale in family[0].scales.items():
        values = {}
        for comparison in (c for c in family if metric in c.metrics):
            found = comparison.metrics[metric]
            if found.unearned and found.unearned.by == "other":
                unranked[comparison.other].append(metric)
            elif found.other is not None and scale.better != "neither":
                values[comparison.other] = found.other
        order = sorted(values, key=values.__getitem__, reverse=scale.better == "higher")
        for leader, rival in pairwise(order):
            if metric not in flattered(leader, rival):
                break
            unranked[leader].append(metric)
    return [replace(comparison, unranked=unranked[comparison.other]) for comparison in family]
