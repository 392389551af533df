"""The number of positives that maximizes a weighted F-measure, by branch and bound.

With c positives a row is worth ``sum_t alpha_t vote_t / (c + offset_t)``, and the best set takes the c rows
of most worth. That worth is convex in c. So between two counts, the best total is at most the same blend of
the totals under the two ends' worths. This limit is concave in c, and its error falls with the width squared.
"""

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.compiling import compiler

_SLACK = 1e-13


@compiler()
def _curve(votes: Array, sizes: Array, alpha: Array, offsets: Array, count: int) -> Array:
    """For the groups by falling worth: the rows so far, their total, and the worth of a row."""
    worth = votes @ (alpha / (count + offsets))
    curve, rows, total = np.empty((3, len(sizes))), 0.0, 0.0
    for place, group in enumerate(np.argsort(-worth)):
        rows, total = rows + sizes[group], total + sizes[group] * worth[group]
        curve[0, place], curve[1, place], curve[2, place] = rows, total, worth[group]
    return curve


@compiler()
def _total(curve: Array, count: int) -> float:
    low, high = 0, curve.shape[1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if curve[0, middle] < count else (low, middle)
    return curve[1, low] - (curve[0, low] - count) * curve[2, low]


@compiler()
def _blend(left: Array, right: Array, start: int, end: int, count: int) -> float:
    return ((end - count) * _total(left, count) + (count - start) * _total(right, count)) / (end - start)


@compiler()
def _peak(left: Array, right: Array, start: int, end: int) -> tuple[float, int]:
    """The limit on the counts strictly between the two, and where to split them."""
    if end - start < 2:
        return -1.0, start
    low, high = start + 1, end - 1
    while low < high:
        middle = (low + high) // 2
        rises = _blend(left, right, start, end, middle + 1) > _blend(left, right, start, end, middle)
        low, high = (middle + 1, high) if rises else (low, middle)
    margin = (end - start) // 8
    return _blend(left, right, start, end, low), min(max(low, start + margin), end - margin)


@compiler()
def best_count(votes: Array, sizes: Array, alpha: Array, offsets: Array) -> int:
    """``votes`` has a row for each group of ``sizes`` equal rows."""
    counts = [0, sizes.sum()]
    curves = [_curve(votes, sizes, alpha, offsets, count) for count in counts]
    best, value = counts[1], _total(curves[1], counts[1])
    peaks = [_peak(curves[0], curves[1], counts[0], counts[1])]
    while True:
        at = 0
        for span in range(len(peaks)):
            at = span if peaks[span][0] > peaks[at][0] else at
        limit, count = peaks[at]
        if limit <= value + _SLACK:
            return best
        curve = _curve(votes, sizes, alpha, offsets, count)
        if _total(curve, count) > value:
            best, value = count, _total(curve, count)
        peaks[at] = _peak(curves[at], curve, counts[at], count)
        peaks.insert(at + 1, _peak(curve, curves[at + 1], count, counts[at + 1]))
        counts.insert(at + 1, count)
        curves.insert(at + 1, curve)
