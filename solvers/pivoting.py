"""Dense quadratic programs on a box, by an active-set method that updates one Cholesky factor.

From a near solution it needs few changes of the free set, however badly the matrix is conditioned.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf

from semicvx.formulations.arguments import Array

from .native.compiled import compile_loop
from .native.matrices import principal_block

ROUNDING = 1e-14  # of a kernel's diagonal. A smaller ridge would leave the solves to rounding.
_SPARE_TURNS = 30
_LEAST_BATCH, _BATCH_SHARE = 8, 0.125  # how many entries are freed in a turn
_NO_GAIN = 1e-20  # of the objective
_LEAST_PIVOT = 1e-15  # of the diagonal entry. A smaller or a negative one is rounding.
_FLATTEST, _RIDGE, _SUM_WEIGHT = 1e-12, 1e-8, 1e5


def on_box(Q: Array, linear: Array, upper: Array, start: Array, slack: float) -> tuple[Array, Array, Array]:
    """Maximize ``linear @ x - x' Q x / 2`` for ``0 <= x <= upper``, until no slope exceeds ``slack``.

    Returns x, the entries that are at neither limit, and the lower Cholesky factor of their block of Q.
    """
    x, order = start.copy(), (-start).argsort()  # the last entries are the cheapest to remove
    free = order[((start > 0) & (start < upper))[order]]
    count, U, n_factored = len(free), np.empty(Q.shape), 0
    if count:
        factor, has_failed = dpotrf(principal_block(Q, free).T, lower=True, clean=False, overwrite_a=True)
        U[:count, :count], n_factored, order[:count] = factor.T, 0 if has_failed else count, free
    count = _pivot(Q, linear, upper, slack, x, order, count, U, n_factored)
    return x, order[:count], U[:count, :count].T


@compile_loop
def on_simplex(hessian: Array, slopes: Array, start: Array, kept: float) -> Array:
    """Maximize ``slopes @ d - d' hessian d / 2`` for weights ``start + d >= kept * start`` that sum to 1.

    The entries are scaled to unit curvature, and a heavy penalty holds their sum.
    """
    n, largest = len(start), 0.0
    for t in range(n):
        largest = max(largest, hessian[t, t])
    if not largest > 0:
        return start
    units, x, linear, upper = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    Q, free, count = np.empty((n, n)), np.empty(n, np.intp), np.intp(0)
    for t in range(n):
        units[t] = 1 / math.sqrt(max(hessian[t, t], _FLATTEST * largest))
        x[t], upper[t], free[count] = (1 - kept) * start[t] / units[t], np.inf, t
        count += x[t] > 0
    penalty = _SUM_WEIGHT / _dot(units, units)
    for t in range(n):
        for other in range(n):
            Q[t, other] = (hessian[t, other] + penalty) * units[t] * units[other] + _RIDGE * (t == other)
        linear[t] = slopes[t] * units[t] + _dot(Q[t], x)
    _pivot(Q, linear, upper, 0.0, x, free, count, np.empty((n, n)), np.intp(0))
    total = _dot(x, units) + kept
    for t in range(n):
        x[t] = (x[t] * units[t] + kept * start[t]) / total
    return x


@compile_loop
def _pivot(
    Q: Array,
    linear: Array,
    upper: Array,
    slack: float,
    x: Array,
    free: Array,
    count: int,
    U: Array,
    done: int,
) -> int:
    """The first ``count`` of ``free`` are free. The upper triangle of U factorizes the first ``done`` of them."""
    slopes, half, step = np.empty(len(x)), np.empty(len(x)), np.empty(len(x))
    for turn in range(len(x) + _SPARE_TURNS):
        for i in range(len(x)):
            slopes[i] = linear[i]
        for i in range(len(x)):
            if x[i] != 0:
                add_multiple(-x[i], Q[i], slopes)
        if turn:  # free the entries that pull hardest at their limits
            for i in range(len(x)):
                step[i] = slopes[i] if x[i] == 0 else -slopes[i]
            for k in range(count):
                step[free[k]] = 0.0
            for _ in range(_LEAST_BATCH + int(_BATCH_SHARE * count)):
                steepest, pull = 0, slack
                for i in range(len(x)):
                    if step[i] > pull:
                        steepest, pull = i, step[i]
                if pull == slack:
                    break
                free[count], step[steepest] = steepest, 0.0
                count += 1
            if count == done:
                break
        for k in range(done, count):
            _append(U, k, Q[free[k]], free, step)
        for k in range(count):
            half[k] = slopes[free[k]]
        _solve_lower(U, count, half)
        gain = 0.0
        while True:  # towards the maximum on the free entries, less each that reaches a limit on the way
            length, blocked, limit = 1.0, -1, 0.0
            for k in range(count - 1, -1, -1):
                step[k] = (half[k] - _dot(U[k, k + 1 : count], step[k + 1 : count])) / U[k, k]
                end = 0.0 if step[k] < 0 else upper[free[k]]
                if abs(end - x[free[k]]) < length * abs(step[k]):
                    length, blocked, limit = abs((end - x[free[k]]) / step[k]), k, end
            for k in range(count):
                x[free[k]] = min(max(x[free[k]] + length * step[k], 0.0), upper[free[k]])
                gain += length * half[k] * half[k]
                half[k] *= 1 - length
            if blocked < 0:
                break
            x[free[blocked]] = limit
            _remove(U, count, blocked, half, free)
            count -= 1
        if turn and not gain > _NO_GAIN * _dot(x, linear):
            break  # the slopes were rounding
        done = count
    return count


@compile_loop
def add_multiple(factor: float, source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] += factor * source[i]


@compile_loop
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compile_loop
def _solve_lower(U: Array, count: int, target: Array) -> None:
    for k in range(count):
        target[k] /= U[k, k]
        add_multiple(-target[k], U[k, k + 1 : count], target[k + 1 : count])


@compile_loop
def _append(U: Array, count: int, row: Array, free: Array, column: Array) -> None:
    for k in range(count):
        column[k] = row[free[k]]
    _solve_lower(U, count, column)
    rest = diagonal = row[free[count]]
    for k in range(count):
        U[k, count] = column[k]
        rest -= column[k] * column[k]
    U[count, count] = math.sqrt(max(abs(rest), _LEAST_PIVOT * diagonal))


@compile_loop
def _remove(U: Array, count: int, place: int, half: Array, free: Array) -> None:
    """Close the gap that a column leaves, and rotate U back to a triangle, and ``half`` with it."""
    for k in range(count):
        line = U[k, max(place, k - 1) : count]
        for j in range(len(line) - 1):
            line[j] = line[j + 1]
    for k in range(place, count - 1):
        above, below = U[k, k : count - 1], U[k + 1, k : count - 1]
        size = math.hypot(above[0], below[0])
        cos, sin = above[0] / size, below[0] / size
        for j in range(len(above)):
            above[j], below[j] = cos * above[j] + sin * below[j], cos * below[j] - sin * above[j]
        half[k], half[k + 1] = cos * half[k] + sin * half[k + 1], cos * half[k + 1] - sin * half[k]
        free[k] = free[k + 1]
