"""Other samples that a benchmark's clusters could have made: the bootstrap and the jackknife."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightcheck.core.metric import Values

DRAWS = 2000


class Counts(NamedTuple):
    """All that the statistics know of an item."""

    cluster: str
    slices: Mapping[str, str]
    counts: Mapping[str, float]


class Resampling(ABC):
    """The clusters in a fixed order, stratum by stratum."""

    def __init__(self, items: Iterable[Counts], strata: str | None) -> None:
        stratum_of = {
            item.cluster: item.slices.get(strata or "", "") for item in items if item.counts
        }
        order = sorted(stratum_of, key=lambda cluster: (stratum_of[cluster], cluster))
        self.index = {cluster: position for position, cluster in enumerate(order)}
        _, numbers = np.unique([stratum_of[cluster] for cluster in order], return_inverse=True)
        self.strata = numbers.astype(int)
        self.sizes = np.bincount(self.strata)

    def freedom(self, clusters: NDArray[np.bool_]) -> int:
        """The degrees of freedom that these clusters leave for estimating a variance."""
        return int(clusters.sum()) - len(set(self.strata[clusters].tolist()))

    @abstractmethod
    def sums(self, grid: Values) -> Values:
        """Given a row for each count and a column for each cluster, a column for each sample."""


class Bootstrap(Resampling):
    """Seeded draws of clusters with replacement, within each stratum.

    Drawing n - 1 of n and scaling up (Rao and Wu 1988) undoes the bootstrap's habit of
    understating variance, which matters when strata are as small as 20 images.
    """

    def __init__(
        self, items: Iterable[Counts], strata: str | None, seed: int, draws: int = DRAWS
    ) -> None:
        super().__init__(items, strata)
        self.weights = _weights(tuple(self.sizes), seed, draws)

    def sums(self, grid: Values) -> Values:
        return np.asarray(grid.astype(np.float32) @ self.weights.T)


class Jackknife(Resampling):
    """Each cluster left out in turn, with the rest of its stratum scaled up to fill its place."""

    def sums(self, grid: Values) -> Values:
        sums = np.repeat(grid.sum(axis=1, keepdims=True), grid.shape[1], axis=1)
        for size, end in zip(self.sizes, accumulate(self.sizes), strict=True):
            if size > 1:
                own = grid[:, end - size : end]
                total = own.sum(axis=1, keepdims=True)
                sums[:, end - size : end] += (total - own) * size / (size - 1) - total
        return sums

    def pulls(self, values: Values) -> Values:
        """How far each cluster pulls a metric, given its values without each.

        The squares sum to the metric's variance. For a mean, that is the textbook's.
        """
        known = np.isfinite(values)
        values = np.where(known, values, 0.0)
        means = np.bincount(self.strata, values) / np.maximum(np.bincount(self.strata, known), 1)
        sizes = self.sizes[self.strata]
        # A cluster alone in its stratum shows no spread, so the others' stands for it.
        share = (sizes - 1) / sizes * len(sizes) / max(int((sizes > 1).sum()), 1)
        return np.asarray(known * (means[self.strata] - values) * np.sqrt(share))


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
