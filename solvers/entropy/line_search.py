"""The length of a step on a smooth convex function."""

import math
from collections.abc import Callable

_MOST_TRIES = 40
_OVERSHOOT = 1.5  # the slope of a log loss flattens, so the secant falls short
_ROUNDING = 1e-13


def line_minimum(
    at: Callable[[float], tuple[float, float]], value: float, descent: float, length: float, flat: float
) -> float:
    """From a first ``length``, the secant method on the slope, until that is ``flat`` times the ``descent``.

    ``at`` gives the value and the slope. The length returned is the last one tried.
    """
    low, low_slope, high, high_slope = 0.0, descent, math.inf, 0.0
    ceiling = value + _ROUNDING * (1 + abs(value))
    value, slope = at(length)
    for _ in range(_MOST_TRIES):
        if slope > 0 and value > ceiling:  # far past a steep fall, even a gentle slope is no minimum
            slope = max(slope, -10 * descent)
        if abs(slope) <= -flat * descent:
            break
        if slope < 0 and high == math.inf:
            further = _OVERSHOOT * (length - low) * slope / min(low_slope - slope, _ROUNDING * descent)
            low, low_slope, length = length, slope, length + min(further, 3 * length)
        else:
            if slope < 0:
                low, low_slope = length, slope
            else:
                high, high_slope = length, slope
            length = low + (high - low) * min(max(low_slope / (low_slope - high_slope), 0.1), 0.9)
        value, slope = at(length)
    return length
