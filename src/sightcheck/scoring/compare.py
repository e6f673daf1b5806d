"""What is compared with what: conditions with the baseline, and each with its controls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from sightcheck.core.errors import SightcheckError, log, some, unknown
from sightcheck.core.result import Comparison, Run
from sightcheck.core.seeds import SeedGroup, seed_groups
from sightcheck.scoring.contrast import Comparing, Contrast, benchmark_of, contrast
from sightcheck.scoring.prompts import across_prompts, by_prompt
from sightcheck.scoring.ranking import with_unranked
from sightcheck.scoring.selection import best_held_out
from sightcheck.scoring.verdicts import with_verdicts

Pair = tuple[SeedGroup, SeedGroup]  # the base and the other

_ELSEWHERE = "-elsewhere"  # ends the name of a control that is itself the control of another
_MASKED = "With the object masked, recall is the share still answered yes: lower is better."


def compare_runs(
    base: Run,
    others: Sequence[Run],
    intersect: bool = False,
    seed: int = 0,
    metric: str | None = None,
    choose_best: bool = False,
) -> list[Comparison]:
    """Every comparison, benchmark by benchmark. What cannot be compared is an error."""
    first, *rest = groups = seed_groups([base, *others])
    if not rest:
        raise SightcheckError("There is nothing to compare with. Give two conditions or more.")
    for other in rest:
        _check_benchmarks(first, other)
    comparisons = _comparisons(groups, Comparing(intersect, seed, metric, choose_best), None)
    known = dict.fromkeys(name for comparison in comparisons for name in comparison.metrics)
    if metric and comparisons and metric not in known:
        raise unknown("metric", metric, known)
    return comparisons


def compare_where_possible(runs: Sequence[Run]) -> tuple[list[Comparison], list[str]]:
    """The same comparisons, and the reason wherever one cannot be made."""
    reasons: list[str] = []
    return _comparisons(seed_groups(runs), Comparing(), reasons), reasons


def lacking_benchmarks(runs: Sequence[Run]) -> dict[str, list[str]]:
    """By condition, the baseline's benchmarks that it was never given."""
    first, *rest = seed_groups(runs)
    lacking = {
        other.name: [name for name in _begun(first) if name not in _begun(other)]
        for other in rest
        if _begun(other) and not other.control  # a control may fit only some benchmarks
    }
    return {name: benchmarks for name, benchmarks in lacking.items() if benchmarks}


def _begun(group: SeedGroup) -> dict[str, None]:
    return {name: None for run in group.runs for name in (*run.results, *run.unfinished)}


def _check_benchmarks(first: SeedGroup, other: SeedGroup) -> None:
    ours, theirs = _begun(first), _begun(other)
    if not ours or not theirs or other.control:
        return
    if not ours.keys() & theirs.keys():
        raise SightcheckError(
            f"{first.name} has {some(ours, 6)} and {other.name} has {some(theirs, 6)}: "
            "there is no benchmark to compare."
        )
    if alone := sorted(ours.keys() ^ theirs.keys()):
        log.warning("Only one of %s and %s has %s.", first.name, other.name, some(alone, 6))


def _comparisons(
    groups: Sequence[SeedGroup], how: Comparing, reasons: list[str] | None
) -> list[Comparison]:
    def attempted(jobs: Sequence[Callable[[], Contrast]]) -> list[Comparison]:
        family = []
        for job in jobs:
            try:
                family.append(job())
            except SightcheckError as error:
                if reasons is None:
                    raise
                reasons.append(f"Not compared. {error}")
        return with_verdicts(family, len(names))

    def each(name: str, pairs: Sequence[Pair]) -> list[Comparison]:
        able = [pair for pair in pairs if all(group.having(name) for group in pair)]
        return attempted([partial(contrast, name, *pair, how) for pair in able])

    base, *others = conditions = [group for group in groups if not group.control] or groups[:1]
    names = dict.fromkeys(name for group in conditions for name in group.benchmarks)
    grid = by_prompt(conditions)
    pairs = [(base if g is row[0] else row[0], g) for row in grid for g in row if g is not base]
    comparisons = []
    for name in names:
        if not how.choose_best:
            found = with_unranked(across_prompts(each(name, pairs), grid), conditions)
        elif base.having(name) and (able := [group for group in others if group.having(name)]):
            found = attempted([partial(best_held_out, name, base, able, how)])
        else:
            found = []
        comparisons += [_explained(comparison, conditions) for comparison in found]
        comparisons += map(_explained_control, each(name, list(_control_pairs(groups))))
    return comparisons


def _control_pairs(groups: Sequence[SeedGroup]) -> Iterator[Pair]:
    named = {group.name: group for group in groups}
    for control in (group for group in groups if group.control):
        if control.control_of in named:
            yield control, named[control.control_of]
        for twin in groups:
            if twin.name == control.name + _ELSEWHERE:
                yield control, twin


def _explained_control(comparison: Comparison) -> Comparison:
    share, kind = comparison.unchanged, comparison.control
    same = "" if share is None else f"{share:.0%} of its right answers stay the same under {kind}."
    return replace(comparison, explanation=same, notes=[_MASKED] * kind.startswith("masked"))


def _explained(comparison: Comparison, groups: Sequence[SeedGroup]) -> Comparison:
    result = next(r for group in groups for r in group.results(comparison.benchmark))
    return replace(comparison, explanation=benchmark_of(result).explain(comparison.metrics))
