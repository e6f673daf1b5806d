"""Counts for benchmarks that reward getting every question of a group right."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sightcheck.core.benchmark import Item
from sightcheck.core.metric import Values


def with_cluster_sizes(items: Sequence[Item]) -> list[Item]:
    sizes = Counter(item.cluster for item in items)
    return [replace(item, extra={**item.extra, "of": sizes[item.cluster]}) for item in items]


def part(item: Item) -> dict[str, float]:
    """The item's share of its cluster, for a benchmark whose groups are its clusters."""
    return {"part": 1 / item.extra["of"]} if "of" in item.extra else {}


def cluster_counts(counts: Mapping[str, Values]) -> dict[str, Values]:
    """A cluster with a question unanswered is neither all right nor not: it is left out."""
    if "part" not in counts:
        return {}
    whole = np.isclose(counts["part"], 1)
    all_right = whole & (counts["right"] == counts["answers"])
    return {"whole": whole.astype(float), "all_right": all_right.astype(float)}
