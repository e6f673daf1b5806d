"""Chooses the best of several conditions on one half of the images, and tests it on the other."""

from collections.abc import Sequence
from dataclasses import replace

from sightcheck.core.errors import SightcheckError
from sightcheck.core.hashing import digest
from sightcheck.core.result import Outcome
from sightcheck.core.seeds import SeedGroup
from sightcheck.scoring.contrast import Comparing, Contrast, benchmark_of, contrast
from sightcheck.scoring.pairing import align
from sightcheck.scoring.ranking import with_unranked
from sightcheck.scoring.verdicts import with_verdicts


def best_held_out(
    name: str, base: SeedGroup, candidates: Sequence[SeedGroup], how: Comparing
) -> Contrast:
    runs = [run for group in (base, *candidates) for run in group.having(name)]
    sides = zip(*align(name, runs, how.intersect), strict=True)
    outcomes = min(sides, key=lambda side: len({outcome.cluster for outcome in side}))
    choosing, testing = _halves(outcomes, benchmark_of(base.results(name)[0]).strata, how.seed)
    if not testing:
        raise SightcheckError(f"{name}: one image cannot be halved. Leave out --choose-best.")
    trials = with_verdicts([contrast(name, base, each, how, choosing) for each in candidates])
    trials = with_unranked(trials, [base, *candidates])
    metric = trials[0].primary
    sign = {"higher": 1, "lower": -1}.get(trials[0].scales[metric].better)
    if sign is None:
        raise SightcheckError(f"No end of {metric} is the better one. Choose by another --metric.")
    scores = {
        position: (metric not in trial.unranked, sign * value)
        for position, trial in enumerate(trials)
        if metric in trial.metrics and (value := trial.metrics[metric].other) is not None
    }
    if not scores:
        raise SightcheckError(f"{name}: {metric} is undefined on the half that is to choose.")
    best = candidates[max(scores, key=scores.__getitem__)]
    note = (
        f"{best.name} was the best of {len(candidates)} in {metric} on one half of the images "
        f"({len(choosing):,} items). These figures are from the other half."
    )
    comparison, findings = contrast(name, base, best, how, testing)
    return Contrast(replace(comparison, notes=[note]), findings)


def _halves(outcomes: Sequence[Outcome], strata: str | None, seed: int) -> list[set[str]]:
    """The ids of two halves, dealt cluster by cluster so that each stratum is halved too."""
    stratum = {outcome.cluster: outcome.slices.get(strata or "", "") for outcome in outcomes}
    shuffled = sorted(stratum, key=lambda cluster: (stratum[cluster], digest(seed, cluster)))
    half = {cluster: position % 2 for position, cluster in enumerate(shuffled)}
    return [{o.id for o in outcomes if half[o.cluster] == side} for side in (0, 1)]
