"""Groups of questions, within a cluster, that earn their point only if all are answered rightly.

An item's `extra["groups"]` names its group of each kind, such as {"figure": "1", "pair": "0"}.
Groups of different kinds may cross.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sightcheck.core.benchmark import Item
from sightcheck.core.metric import Metric, Values, mean


def with_sizes(items: Sequence[Item]) -> list[Item]:
    sizes = Counter((item.cluster, group) for item in items for group in _groups(item))
    return [
        replace(i, extra={**i.extra, "sizes": {g: sizes[i.cluster, g] for g in _groups(i)}})
        for i in items
    ]


def counts(item: Item, right: bool) -> dict[str, float]:
    sizes: Mapping[str, int] = item.extra.get("sizes", {})
    shares = {f"{group}/part": 1 / size for group, size in sizes.items()}
    return shares | {f"{group}/wrong": int(not right) for group in sizes}


def cluster_counts(summed: Mapping[str, Values]) -> dict[str, Values]:
    """A group with a question unanswered is neither all right nor not: it is left out."""
    found: dict[str, Values] = {}
    for group in (name.removesuffix("/part") for name in summed if name.endswith("/part")):
        whole = 1.0 * np.isclose(summed[f"{group}/part"], 1)
        right = whole * (summed[f"{group}/wrong"] == 0)
        for suffix, values in (("whole", whole), ("all_right", right)):
            name = f"{group.partition('/')[0]}_{suffix}"
            found[name] = found.get(name, 0) + values
    return found


def all_right(name: str, kind: str) -> Metric:
    return mean(name, f"{kind}_all_right", f"{kind}_whole")


def _groups(item: Item) -> list[str]:
    return [f"{kind}/{name}" for kind, name in item.extra["groups"].items()]
