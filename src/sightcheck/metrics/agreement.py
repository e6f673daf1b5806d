"""How well two raters agree, for any weighting of the rated items."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sightcheck.core.metric import Values, ratio

# The weights have a row for each bootstrap draw; the ratings are one row, or as many.
Measure = Callable[[Values, Values, Values], Values]


class _Moments(NamedTuple):
    gap: Values
    first: Values
    second: Values
    joint: Values


def weighted_kappa(first: Values, second: Values, weights: Values) -> Values:
    """Cohen's kappa with quadratic weights, written so that it takes a mean of ratings too."""
    found = _moments(first, second, weights)
    return ratio(2 * found.joint, found.first + found.second + found.gap**2)


def spearman(first: Values, second: Values, weights: Values) -> Values:
    found = _moments(_ranks(first, weights), _ranks(second, weights), weights)
    return ratio(found.joint, np.sqrt(found.first * found.second))


def mean_offset(first: Values, second: Values, weights: Values) -> Values:
    """The first rater's mean less the second's."""
    return _moments(first, second, weights).gap


def _moments(first: Values, second: Values, weights: Values) -> _Moments:
    def mean(values: Values) -> Values:
        exact: Values = np.round(ratio((weights * values).sum(axis=1), weights.sum(axis=1)), 12)
        return exact  # so that ratings that never vary have no variance

    a, b = first - mean(first)[:, None], second - mean(second)[:, None]
    return _Moments(mean(first - second), mean(a * a), mean(b * b), mean(a * b))


def _ranks(ratings: Values, weights: Values) -> Values:
    """Each rating's rank in each draw, as a share. Equal ratings share their middle rank."""
    levels, level_of = np.unique(ratings, return_inverse=True)
    counts = weights @ (level_of[:, None] == np.arange(len(levels)))
    middles: Values = (counts.cumsum(axis=1) - counts / 2) / weights.sum(axis=1, keepdims=True)
    return middles[:, level_of]
