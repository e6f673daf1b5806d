"""Student's t distribution, which is all that the intervals would need SciPy for."""

import math
from functools import cache

_AS_GOOD_AS_NORMAL = 2000  # degrees of freedom


def two_sided_p(t: float, freedom: int) -> float:
    """The chance of a value at least as far from zero as `t` (Abramowitz and Stegun 26.7.3-4)."""
    if freedom > _AS_GOOD_AS_NORMAL:
        return math.erfc(abs(t) / math.sqrt(2))
    angle = math.atan(abs(t) / math.sqrt(freedom))
    odd = freedom % 2
    term, series = math.cos(angle) ** odd, 0.0
    squared = math.cos(angle) ** 2
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= squared * (power + 1) / (power + 2)
    inside = math.sin(angle) * series
    return max(0.0, 1 - (2 / math.pi * (angle + inside) if odd else inside))


@cache
def critical_value(p: float, freedom: int) -> float:
    """The `t` whose two-sided p-value is `p`."""
    low, high = 0.0, math.pi / 2  # an angle, so that the search has two ends
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(math.tan(middle), freedom) > p else (low, middle)
    return math.tan(high)
