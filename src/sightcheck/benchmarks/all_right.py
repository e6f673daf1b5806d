"""Counts for benchmarks that reward getting every question of a cluster right."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sightcheck.core.benchmark import Item
from sightcheck.core.metric import Values


def with_cluster_sizes(items: Sequence[Item]) -> list[Item]:
    sizes = Counter(item.cluster for item in items)
    return [replace(item, extra={**item.extra, "of": sizes[item.cluster]}) for item in items]


def item_counts(item: Item, correct: bool) -> dict[str, float]:
    return {"answers": 1, "right": int(correct), "part": 1 / item.extra["of"]}


def cluster_counts(counts: Mapping[str, Values]) -> dict[str, Values]:
    """A cluster with a question unanswered is neither all right nor not: it is left out."""
    if "part" not in counts:
        return {}
    whole = np.isclose(counts["part"], 1)
    all_right = whole & (counts["right"] == counts["answers"])
    return {"whole": whole.astype(float), "all_right": all_right.astype(float)}
