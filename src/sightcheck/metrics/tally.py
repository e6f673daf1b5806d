"""Items' counts summed per cluster, and those sums under each bootstrap draw."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightcheck.core.metric import Metric, Values

DRAWS = 2000

Where = frozenset[tuple[str, str]]  # slice dimensions and their values; empty is every item
ClusterCounts = Callable[[Mapping[str, Values]], Mapping[str, Values]]


class Counts(NamedTuple):
    """All that the statistics know of an item."""

    cluster: str
    slices: Mapping[str, str]
    counts: Mapping[str, float]


class Resampling:
    """Seeded draws of clusters with replacement, within each stratum.

    Drawing n - 1 of n and scaling up (Rao and Wu 1988) undoes the bootstrap's habit of
    understating variance, which matters when strata are as small as MME's tasks.
    """

    def __init__(
        self, items: Iterable[Counts], strata: str | None, seed: int, draws: int = DRAWS
    ) -> None:
        stratum_of = {
            item.cluster: item.slices.get(strata or "", "") for item in items if item.counts
        }
        order = sorted(stratum_of, key=lambda cluster: (stratum_of[cluster], cluster))
        self.index = {cluster: position for position, cluster in enumerate(order)}
        _, self.strata = np.unique([stratum_of[cluster] for cluster in order], return_inverse=True)
        self.weights = _weights(tuple(np.bincount(self.strata.astype(int))), seed, draws)

    def freedom(self, clusters: NDArray[np.bool_]) -> int:
        """The degrees of freedom that these clusters leave for estimating a variance."""
        return int(clusters.sum()) - len(set(self.strata[clusters].tolist()))


@lru_cache(maxsize=1)  # a training loop scores the same clusters again and again
def _weights(sizes: tuple[int, ...], seed: int, draws: int) -> NDArray[np.float32]:
    """How much each cluster counts in each draw, for strata of these sizes."""
    weights = np.ones((draws, sum(sizes)), np.float32)
    chance = np.random.default_rng(seed)
    for size, end in zip(sizes, accumulate(sizes), strict=True):
        if size > 1:
            _draw(weights[:, end - size : end], chance)
    return weights


def _draw(weights: NDArray[np.float32], chance: np.random.Generator) -> None:
    size = weights.shape[1]
    step = max(1, 200_000 // size)  # blocks that stay in the processor's cache
    for first in range(0, len(weights), step):
        block = weights[first : first + step]
        picks = chance.integers(size, size=(len(block), size - 1))
        picks += size * np.arange(len(block))[:, None]
        times = np.bincount(picks.ravel(), minlength=block.size).reshape(block.shape)
        block[:] = times * (size / (size - 1))


@dataclass(frozen=True)
class Evaluation:
    value: float  # NaN where undefined
    draws: Values
    columns: Mapping[tuple[Where, str], Values]  # the per-cluster counts that the formula read


class Tally:
    def __init__(
        self, items: Iterable[Counts], resampling: Resampling, cluster_counts: ClusterCounts
    ) -> None:
        counted = [item for item in items if item.counts]
        self._resampling, self._cluster_counts = resampling, cluster_counts
        self._clusters = np.array([resampling.index[item.cluster] for item in counted], int)
        self._counts = {
            name: np.array([item.counts.get(name, 0) for item in counted], float)
            for name in {name for item in counted for name in item.counts}
        }
        self._members: dict[tuple[str, str], list[int]] = {}
        for position, item in enumerate(counted):
            for part in item.slices.items():
                self._members.setdefault(part, []).append(position)
        self._tables: dict[Where, Mapping[str, Values]] = {}
        self._sums: dict[tuple[Where, str], Values] = {}

    def slices(self) -> Sequence[tuple[str, str]]:
        return sorted(self._members)

    def evaluate(self, metric: Metric, where: Where = frozenset()) -> Evaluation:
        view = _View(self, where)
        with np.errstate(all="ignore"):
            values = metric.formula(view)
        return Evaluation(float(values[0]), values[1:], view.read)

    def table(self, where: Where) -> Mapping[str, Values]:
        """Each count per cluster, over the items of a slice; empty if it has none."""
        if where not in self._tables:
            rows = np.arange(len(self._clusters))
            for part in where:
                rows = np.intersect1d(rows, self._members[part], assume_unique=True)
            size = len(self._resampling.index)
            table = {
                name: np.bincount(self._clusters[rows], counts[rows], size).astype(float)
                for name, counts in (self._counts.items() if len(rows) else ())
            }
            self._tables[where] = {**table, **self._cluster_counts(table)}
        return self._tables[where]

    def column(self, where: Where, count: str) -> Values:
        return self.table(where).get(count, np.zeros(len(self._resampling.index)))

    def sums(self, where: Where, count: str) -> Values:
        """The true sum, then the sum in each draw."""
        if (where, count) not in self._sums:
            column = self.column(where, count)
            drawn = self._resampling.weights @ column.astype(np.float32)
            self._sums[where, count] = np.concatenate([[column.sum()], drawn])
        return self._sums[where, count]


@dataclass(frozen=True)
class _View:
    """The `Sums` that a formula sees. It notes what is read, to learn which clusters matter."""

    tally: Tally
    where: Where
    read: dict[tuple[Where, str], Values] = field(default_factory=dict)

    def __getitem__(self, count: str) -> Values:
        self.read[self.where, count] = self.tally.column(self.where, count)
        return self.tally.sums(self.where, count)

    def by(self, dimension: str) -> Mapping[str, _View]:
        parts = {v: self.where | {(d, v)} for d, v in self.tally.slices() if d == dimension}
        return {v: _View(self.tally, w, self.read) for v, w in parts.items() if self.tally.table(w)}
