"""Whether one of two runs only guesses. Always saying yes can have the higher F1."""

from collections.abc import Mapping

import numpy as np

from sightcheck.core.metric import Metric, Sums, Values, ratio
from sightcheck.core.result import Outcome
from sightcheck.scoring.sides import BASE, OTHER, Sides


def guesser(sides: Sides) -> int:
    """The side that is detectably nearer to chance than to its rival's skill, or 0.

    So is the other if it always gives the same answer, whatever the base does.
    """
    label_of = sides.benchmark.true_label
    read = [o for o in sides.of(OTHER) if o.status == "ok" and label_of(o)]
    labels = {label_of(outcome) for outcome in read}
    if len(labels) < 2:
        return 0

    def count(outcome: Outcome) -> Mapping[str, float]:
        label = label_of(outcome) if outcome.status == "ok" else None
        return {f"{label}/asked": 1, f"{label}/right": bool(outcome.correct)} if label else {}

    def skill(sums: Sums) -> Values:
        """Each label's share of right answers, less what any guess gets."""
        shares = [ratio(sums[f"{label}/right"], sums[f"{label}/asked"]) for label in labels]
        return np.asarray(np.mean(shares, axis=0) - 1 / len(labels))

    counted = sides.recounted(lambda outcomes: [*map(count, outcomes)])
    test = counted.test(Metric("skill", skill, (-1, 1)))
    weaker, stronger = sorted((test.base, test.other))
    if test.direction and weaker < stronger / 2 and stronger > 0:
        return BASE if test.direction > 0 else OTHER
    is_constant = read[0].parsed is not None and all(o.parsed == read[0].parsed for o in read)
    return OTHER if is_constant else 0
