"""Items' counts summed per cluster, and those sums in each other sample of the clusters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sightcheck.core.metric import Metric, Values
from sightcheck.metrics.resampling import Counts, Resampling

Where = frozenset[tuple[str, str]]  # slice dimensions and their values; empty is every item
ClusterCounts = Callable[[Mapping[str, Values]], Mapping[str, Values]]


@dataclass(frozen=True)
class Evaluation:
    value: float  # NaN where undefined
    draws: Values
    columns: Mapping[tuple[Where, str], Values]  # the per-cluster counts that the formula read
    size: float = 1.0  # see `Metric`
    noise: Values | None = None


class Tally:
    """Counts are kept as a list of entries, since an item has only a few of hundreds of bins."""

    def __init__(
        self, items: Iterable[Counts], resampling: Resampling, cluster_counts: ClusterCounts
    ) -> None:
        counted = [item for item in items if item.counts]
        self._resampling, self._cluster_counts = resampling, cluster_counts
        names = [name for item in counted for name in item.counts]
        self._names = {name: number for number, name in enumerate(dict.fromkeys(names))}
        self._entry_names = np.array([self._names[name] for name in names], int)
        self._entry_values = np.array([n for item in counted for n in item.counts.values()], float)
        self._entry_items = np.arange(len(counted)).repeat([len(item.counts) for item in counted])
        self._clusters = np.array([resampling.index[item.cluster] for item in counted], int)
        self._members: dict[tuple[str, str], list[int]] = {}
        for position, item in enumerate(counted):
            for part in item.slices.items():
                self._members.setdefault(part, []).append(position)
        self._zeros = np.zeros(len(resampling.index))
        self._tables: dict[Where, Mapping[str, Values]] = {}
        self._sums: dict[Where, tuple[Mapping[str, Values], Values]] = {}

    def slices(self) -> Sequence[tuple[str, str]]:
        return sorted(self._members)

    def evaluate(self, metric: Metric, where: Where = frozenset()) -> Evaluation:
        view = _View(self, where)
        with np.errstate(all="ignore"):
            values = metric.formula(view)
            size = float(metric.size(view)[0]) if metric.size else 1.0
            noise = metric.noise(view)[1:] if metric.noise else None
        return Evaluation(float(values[0]), values[1:], view.read, size, noise)

    def can_give(self, metric: Metric) -> bool:
        """Whether the items have every count that the metric reads, and it is defined."""
        found = self.evaluate(metric)
        held = self.table(frozenset())
        return bool(np.isfinite(found.value)) and all(count in held for _, count in found.columns)

    def table(self, where: Where) -> Mapping[str, Values]:
        """Each count per cluster, over the items of a slice; empty if it has none."""
        if where not in self._tables:
            inside = np.ones(len(self._clusters), bool)
            for part in where:
                inside &= np.bincount(self._members[part], minlength=len(inside)) > 0
            table = self._per_cluster(inside[self._entry_items]) if inside.any() else {}
            self._tables[where] = {**table, **self._cluster_counts(table)}
        return self._tables[where]

    def column(self, where: Where, count: str) -> Values:
        return self.table(where).get(count, self._zeros)

    def sums(self, where: Where, count: str) -> Values:
        """The true sum, then the sum in each other sample."""
        if where not in self._sums:  # all the slice's counts at once, and a row for absent ones
            table = {n: c for n, c in self.table(where).items() if c is not self._zeros}
            grid = np.array([*table.values(), self._zeros], float)
            sums = np.column_stack([grid.sum(axis=1), self._resampling.sums(grid)])
            self._sums[where] = dict(zip(table, sums, strict=False)), sums[-1]
        present, absent = self._sums[where]
        return present.get(count, absent)

    def _per_cluster(self, entries: NDArray[np.bool_]) -> dict[str, Values]:
        size = len(self._zeros)
        present, rows = np.unique(self._entry_names[entries], return_inverse=True)
        cells = rows * size + self._clusters[self._entry_items[entries]]
        grid = np.bincount(cells, self._entry_values[entries], len(present) * size).astype(float)
        columns = dict(zip(present.tolist(), grid.reshape(-1, size), strict=True))
        return {name: columns.get(number, self._zeros) for name, number in self._names.items()}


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
