"""The two sides of a comparison, item by item, and the test of any metric on them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sightcheck.core.benchmark import Benchmark
from sightcheck.core.metric import Metric
from sightcheck.core.result import Outcome
from sightcheck.metrics.paired import PairedTest, paired_test
from sightcheck.metrics.resampling import Counts, Jackknife
from sightcheck.metrics.tally import Tally, Where
from sightcheck.scoring.pairing import Aligned

BASE, OTHER = -1, 1  # as the sign of a difference that favours each

# From one item's outcome in each run, its counts in each run.
Counter = Callable[[Sequence[Outcome]], Sequence[Mapping[str, float]]]


class Sides:
    def __init__(
        self, aligned: Aligned, split: int, benchmark: Benchmark[Any], count: Counter
    ) -> None:
        """The first `split` runs are the base's seeds, and the rest the other's."""
        self.aligned, self.split, self.benchmark = aligned, split, benchmark
        # All runs get the same clusters: one's file may not say which questions share an image.
        coarsest = min(zip(*aligned, strict=True), key=lambda run: len({o.cluster for o in run}))
        self._items = [
            [
                Counts(like.cluster, outcome.slices, counts)
                for outcome, counts in zip(outcomes, count(outcomes), strict=True)
            ]
            for like, outcomes in zip(coarsest, aligned, strict=True)
        ]
        self._uneven = [
            position
            for position, runs in enumerate(self._items)
            if any(run.counts.keys() != runs[0].counts.keys() for run in runs)
        ]
        self._jackknife = Jackknife((run for runs in self._items for run in runs), benchmark.strata)
        self._tallies: dict[frozenset[int], list[Tally]] = {}
        self._left_out: dict[str, frozenset[int]] = {}

    def recounted(self, count: Counter) -> "Sides":
        return Sides(self.aligned, self.split, self.benchmark, count)

    def of(self, side: int) -> list[Outcome]:
        """All the outcomes of the BASE or the OTHER."""
        runs = slice(self.split) if side == BASE else slice(self.split, None)
        return [outcome for outcomes in self.aligned for outcome in outcomes[runs]]

    def tallies(self, without: frozenset[int] = frozenset()) -> Sequence[Tally]:
        """One for each run, without the items at these positions."""
        if without not in self._tallies:
            kept = [runs for position, runs in enumerate(self._items) if position not in without]
            self._tallies[without] = [
                Tally((runs[run] for runs in kept), self._jackknife, self.benchmark.cluster_counts)
                for run in range(len(self._items[0]))
            ]
        return self._tallies[without]

    def left_out(self, metric: Metric) -> frozenset[int]:
        """The positions of the items that count towards a metric in only some of the runs."""
        if metric.name not in self._left_out:
            tallies = self.tallies() if self._uneven else ()
            read = {count for tally in tallies for _, count in tally.evaluate(metric).columns}
            self._left_out[metric.name] = frozenset(
                position
                for position in self._uneven
                if len({read.isdisjoint(run.counts) for run in self._items[position]}) > 1
            )
        return self._left_out[metric.name]

    def test(
        self, metric: Metric, where: Where = frozenset(), over_seeds: bool = True
    ) -> PairedTest:
        """On the items that count towards the metric in every run."""
        found = [tally.evaluate(metric, where) for tally in self.tallies(self.left_out(metric))]
        span = metric.bounds[1] - metric.bounds[0]
        return paired_test(
            found[: self.split], found[self.split :], span, self._jackknife, over_seeds
        )
