"""A metric's mean over seeds, and the variance that seeds add to that of the images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightcheck.metrics.tally import Evaluation


@dataclass(frozen=True)
class Pooled(Evaluation):
    seeds: int = 1
    between: float = 0.0  # the variance of the mean, from the spread of the seeds' values
    explained: float = 0.0  # as much of it as seeds that differ only image by image would show


def pool(seeds: Sequence[Evaluation]) -> Pooled:
    """The mean of one metric in several runs on the same items and draws."""
    first, count = seeds[0], len(seeds)
    values, draws = np.array([s.value for s in seeds]), np.array([s.draws for s in seeds])
    if all(np.array_equal(first.draws, s.draws) and first.value == s.value for s in seeds[1:]):
        return Pooled(first.value, first.draws, first.columns)  # one run, or copies of one
    columns = {
        key: np.asarray(sum(s.columns.get(key, 0) for s in seeds)) / count
        for key in {key for s in seeds for key in s.columns}
    }
    noise = (draws - values[:, None]).var(axis=0, ddof=1)
    noise = noise[np.isfinite(noise)]
    between, explained = values.var(ddof=1), noise.mean() if len(noise) else 0.0
    mean = float(values.mean())
    return Pooled(mean, draws.mean(axis=0), columns, count, between / count, explained / count)


def with_seeds(over_images: float, freedom: int, *sides: Pooled) -> tuple[float, int]:
    """A difference's standard error over images and seeds, and its degrees of freedom.

    Drawing images already covers what seeds do image by image, so only the rest of their spread
    is added. The degrees of freedom are Satterthwaite's.
    """
    between = sum(side.between for side in sides)
    added = between - sum(side.explained for side in sides)
    if added <= 0:
        return math.sqrt(over_images), freedom
    total = over_images + added
    doubt = sum(side.between**2 / (side.seeds - 1) for side in sides if side.seeds > 1)
    return math.sqrt(total), max(1, round(total**2 / (over_images**2 / freedom + doubt)))
