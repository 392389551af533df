"""The climbs of WellSVM's oracle on few rows, compiled. A step updates the scores by the labels that changed."""

import numpy as np

from semicvx.formulations.arguments import Array

from ..native.compiled import compile_loop
from ..pivoting import add_multiple


@compile_loop
def climb(
    gram: Array,
    alpha: Array,
    weights: Array,
    signs: Array,
    counts: tuple[int, int],
    starts: Array,
    labelings: Array,
    scores: Array,
    steps: int,
    least_gain: float,
) -> Array:
    """Sort by each of the ``starts``, and then up to ``steps`` times by the last labeling's scores.

    ``labelings`` and their ``scores`` are any to begin with, and are overwritten. Returns the squared norms.
    """
    n = len(alpha)
    norms, preference, new = np.empty(len(starts)), np.empty(n), np.empty(n)
    for t in range(len(starts)):
        y, own = labelings[t], scores[t]
        for step in range(steps + 1):
            seen = own if step else starts[t]
            for i in range(n):
                preference[i] = weights[i] * seen[i] if signs[i] == 0 else -np.inf
            _top(preference, counts[0], counts[1], new)
            gain = 0.0
            for i in range(n):
                new[i] = new[i] if signs[i] == 0 else signs[i]
                gain += 2 * alpha[i] * (new[i] - y[i]) * own[i]
            for i in range(n):
                if (new[i] != y[i]) & (alpha[i] != 0):
                    add_multiple(2 * new[i] * alpha[i], gram[i], own)
            norm = 0.0
            for i in range(n):
                y[i] = new[i]
                norm += alpha[i] * new[i] * own[i]
            norms[t] = norm
            if step and not gain > least_gain:
                break
    return norms


@compile_loop
def _top(values: Array, least: int, most: int, signs: Array) -> None:
    """`labelings.top`. On short rows, counting above trial cuts is several times faster than partitioning."""
    cut, low, high, k = 0.0, -np.inf, np.inf, 0
    above = _count_above(values, cut)
    count = min(max(above, least), most)
    while above != count:
        low, high = (cut, high) if above > count else (low, cut)
        while k < len(values) and not (low < values[k]) & (values[k] < high):
            k += 1
        cut = values[k] if k < len(values) else high
        above = _count_above(values, cut)
        if k == len(values):
            break
    for i in range(len(values)):
        signs[i] = 1.0 if values[i] > cut else -1.0
    for i in range(len(values) if above < count else 0):
        if values[i] == cut and above < count:
            signs[i], above = 1.0, above + 1


@compile_loop
def _count_above(values: Array, cut: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] > cut
    return count
