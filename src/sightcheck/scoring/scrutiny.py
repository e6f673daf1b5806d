"""Whether a lead is earned, or comes from saying less, from guessing, or from unread answers.

Each doubt is settled in one way: the items are counted again without the suspected advantage, and
the lead has to pass the test once more.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sightcheck.core.benchmark import Benchmark
from sightcheck.core.metric import UNBOUNDED, Metric, mean
from sightcheck.core.result import Outcome, Result, Unearned
from sightcheck.metrics.paired import PairedTest
from sightcheck.metrics.tally import Where
from sightcheck.reading.clean import visible
from sightcheck.reading.silence import is_silent
from sightcheck.scoring.sides import Sides

BASE, OTHER = -1, 1  # as the sign of a difference that favours each

_SAID = mean("said", "said", "items", UNBOUNDED)
_READ = mean("read", "read", "items")


@dataclass(frozen=True)
class Finding:
    """One metric's difference, before it is corrected for the number of comparisons."""

    test: PairedTest
    unearned: Unearned | None = None
    silence: float = 1.0  # the p of the other's leaving more items out of the metric
    at_worst: PairedTest | None = None  # if the lead fails with the unread answers against it


class Scrutiny:
    def __init__(self, sides: Sides, results: Sequence[Result]) -> None:
        self._sides, self._benchmark = sides, sides.benchmark
        self._results = {BASE: results[: sides.split], OTHER: results[sides.split :]}
        self._recounted: dict[tuple[int, bool], Sides] = {}

    def finding(self, metric: Metric, where: Where = frozenset()) -> Finding:
        test = self._sides.test(metric, where)
        if metric.better == "neither":
            return Finding(test)
        up = 1 if metric.better == "higher" else -1
        leader = _sign(test.delta) * up
        if test.direction and self._guesser == leader:
            return Finding(test, Unearned("other" if leader == OTHER else "base", "guesses"))
        if quieter := self._quieter(metric, leader):
            even = self._against(quieter, evened=True).test(metric, where)
            is_plain = not test.direction and not self._sides.left_out(metric)
            earned = _sign(even.delta) if is_plain else even.direction
            if earned * up != quieter and even != test:
                unearned = Unearned("other" if quieter == OTHER else "base", "says less")
                silent = self._sides.left_out(metric) and self._read.direction == BASE
                return Finding(test, unearned, self._read.p if silent else 1.0)
        if test.direction and self._any_unparsed:
            at_worst = self._against(leader, evened=False).test(metric, where)
            if at_worst.direction != test.direction:
                return Finding(test, at_worst=at_worst)
        return Finding(test)

    def _quieter(self, metric: Metric, leader: int) -> int:
        """The side whose figure may be flattered by its saying detectably less, if any."""
        if self._read.direction and self._sides.left_out(metric):
            return -self._read.direction
        return leader if self._said.direction == -leader else 0

    def _against(self, side: int, evened: bool) -> Sides:
        """Counted with every unparsed answer of one side wrong.

        If `evened`, no answer says more than its rival. If not, its rival's unread ones are right.
        """
        benchmark, split = self._benchmark, self._sides.split

        def one(run: int, outcome: Outcome) -> Mapping[str, float]:
            if outcome.status != "unparsed":
                return {}
            if (BASE if run < split else OTHER) == side:
                return benchmark.counts_if(outcome, right=False)
            return {} if evened or says_nothing(outcome) else benchmark.counts_if(outcome, True)

        def count(outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
            paired = benchmark.paired_counts(outcomes)
            even = benchmark.evened_counts(outcomes) if evened else [{} for _ in outcomes]
            return [
                {**outcome.counts, **paired[run], **even[run], **one(run, outcome)}
                for run, outcome in enumerate(outcomes)
            ]

        if (side, evened) not in self._recounted:
            self._recounted[side, evened] = self._sides.recounted(count)
        return self._recounted[side, evened]

    @cached_property
    def _any_unparsed(self) -> bool:
        return any(o.status == "unparsed" for outcomes in self._sides.aligned for o in outcomes)

    @cached_property
    def _amounts(self) -> Sides:
        def count(outcome: Outcome) -> Mapping[str, float]:
            said = amount_said(self._benchmark, outcome)
            return {"items": 1, "read": outcome.status == "ok", "said": said}

        return self._sides.recounted(lambda outcomes: [*map(count, outcomes)])

    @cached_property
    def _said(self) -> PairedTest:
        return self._amounts.test(_SAID)

    @cached_property
    def _read(self) -> PairedTest:
        return self._amounts.test(_READ)

    @cached_property
    def _guesser(self) -> int:
        """The side that does no better than chance, and detectably worse than its rival."""
        skill = next(
            (m for m in self._benchmark.metrics() if m.name == self._benchmark.skill), None
        )
        if skill is None or not (weaker := -self._sides.test(skill).direction):
            return 0
        found = [result.metrics.get(skill.name) for result in self._results[weaker]]
        return weaker if all(e and (e.low is None or e.low <= 0) for e in found) else 0


def amount_said(benchmark: Benchmark[Any], outcome: Outcome) -> float:
    return 0 if says_nothing(outcome) else benchmark.amount_said(outcome)


def says_nothing(outcome: Outcome) -> bool:
    """As against an answer that may be right, in words that could not be read."""
    if outcome.status != "unparsed":
        return False
    return outcome.finish == "refused" or is_silent(visible(outcome.response or ""))


def _sign(number: float) -> int:
    return (number > 0) - (number < 0)
