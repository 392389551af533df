"""The compiled loops of the one-class solvers.

A ball of weight m whose rows sum to s costs ``sum_i F(x_i) - m F(s / m)``. A row's price is what the ball costs
with it, less what it costs without it. For L2 and KL that takes only the row's nonzero entries.
"""

from math import log
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from semicvx.formulations.arguments import Array

from ..native.compiled import compile_loop
from ..native.rows import OPTIONS, Rows, SparseRows, add_row, row_score

SQUARED, ENTROPY, LOGARITHM = range(3)
OUTSIDE = -1

_LEAST_CURVATURE = 1e-300
_BITS_OF_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))
_MANTISSA_BITS = 52
_NEWTON_STEPS = 4
_LINEAR_CHANGE = 0.3  # relative to an entry of the centre: below it, one Newton step is enough


class Balls(NamedTuple):
    """Each row's ball, and what a price needs to know of each ball."""

    kind: int
    F: Array
    smoothing: float
    noise: float  # gains below it are rounding errors
    labels: Array
    counts: Array
    sums: Array  # smoothing included
    entropies: Array  # s log s, entry by entry
    totals: Array  # by kind: ||s||^2, sum(s) or sum(log s)


def row_values(rows: Rows, i: int) -> Array:
    """The stored entries of row i. For compiled code only."""
    raise NotImplementedError


def column(rows: Rows, i: int, k: int) -> int:
    """The column of the k-th of those. For compiled code only."""
    raise NotImplementedError


@overload(row_values, jit_options=OPTIONS, inline="always", strict=False)
def _row_values(rows: Any, i: Any) -> Any:
    if rows.instance_class is SparseRows:
        return lambda rows, i: rows.data[rows.indptr[i] : rows.indptr[i + 1]]
    return lambda rows, i: rows.matrix[i]


@overload(column, jit_options=OPTIONS, inline="always", strict=False)
def _column(rows: Any, i: Any, k: Any) -> Any:
    if rows.instance_class is SparseRows:
        return lambda rows, i, k: rows.indices[rows.indptr[i] + np.uint64(k)]
    return lambda rows, i, k: k


@compile_loop
def vector_log(x: float) -> float:
    """The logarithm of a positive normal number, to rounding. Unlike libm's, it lets a loop be vectorized."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    t = (mantissa - 1) / (mantissa + 1)  # at most 0.172, and log(mantissa) = 2 artanh(t)
    z = t * t
    tail = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z / 19)))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * tail))))
    return float(np.int32(exponent) * log(2) + 2 * t * series)


@compile_loop
def price(rows: Rows, balls: Balls, i: int, ball: int) -> float:
    sign = -1 if balls.labels[i] == ball else 1
    m, after = balls.counts[ball] + balls.smoothing, (balls.counts[ball] + sign) + balls.smoothing
    if m == 0 or after == 0:
        return 0.0
    s, total = balls.sums[ball], balls.totals[ball]
    if balls.kind == SQUARED:
        return (balls.F[i] - row_score(rows, i, s) / m + total / (2 * m * m)) * m / after
    values = row_values(rows, i)
    change = row_sum = 0.0
    if balls.kind == LOGARITHM:
        for k in range(len(values)):
            change += vector_log(s[column(rows, i, k)] + sign * values[k])
        change = after * (len(s) * log(after) - change) - m * (len(s) * log(m) - total)
    else:
        entropies = balls.entropies[ball]
        for k in range(len(values)):
            j, x = column(rows, i, k), sign * values[k]
            change += (s[j] + x) * vector_log(s[j] + x) - entropies[j]
            row_sum += x
        change += total * log(m) - (total + row_sum) * log(after) - row_sum
    return balls.F[i] - sign * change


@compile_loop
def move(rows: Rows, balls: Balls, i: int, target: int) -> None:
    for ball, sign in ((balls.labels[i], -1), (target, 1)):
        if ball == OUTSIDE:
            continue
        s = balls.sums[ball]
        balls.counts[ball] += sign
        if balls.kind == SQUARED:
            balls.totals[ball] += 2 * (sign * row_score(rows, i, s) + balls.F[i])
        add_row(rows, i, sign, s)
        if balls.kind == SQUARED:
            continue
        if balls.kind == LOGARITHM:
            balls.totals[ball] = 0.0
        values = row_values(rows, i)
        for k in range(len(values)):
            j = column(rows, i, k)
            if balls.kind == LOGARITHM:
                balls.totals[ball] += log(s[j])
            elif values[k] != 0:
                balls.totals[ball] += sign * values[k]
                balls.entropies[ball, j] = s[j] * log(s[j])
    balls.labels[i] = target


@compile_loop
def sweep(rows: Rows, balls: Balls, order: Array, K: float, prices: Array, targets: Array) -> int:
    """Move each row to where it is cheapest, and count the moves. Note each row's best ball and its price.

    If K is NaN, no row enters or leaves.
    """
    n_moves = 0
    for i in order:
        here, paid, prices[i] = balls.labels[i], K, np.inf
        for ball in range(len(balls.counts)):
            offer = price(rows, balls, i, ball)
            if ball == here:
                paid = offer
            if offer < prices[i]:
                prices[i], targets[i] = offer, ball
        target, offer = (OUTSIDE, K) if prices[i] > K else (targets[i], prices[i])
        if offer < paid - balls.noise:
            move(rows, balls, i, target)
            n_moves += 1
    return n_moves


@compile_loop
def swap(rows: Rows, balls: Balls, leaving: Array, entering: Array, targets: Array) -> int:
    """Exchange each pair of rows if that lowers the cost, and count the exchanges."""
    n_swaps = 0
    for pair in range(len(leaving)):
        i, j = leaving[pair], entering[pair]
        here = balls.labels[i]
        saved = price(rows, balls, i, here)
        move(rows, balls, i, np.int64(OUTSIDE))
        is_better = price(rows, balls, j, targets[j]) < saved - balls.noise
        move(rows, balls, j if is_better else i, targets[j] if is_better else here)
        n_swaps += is_better
    return n_swaps


@compile_loop
def entropy_ascent(
    rows: Rows,
    F: Array,
    order: Array,
    a: Array,
    w: Array,
    flat: float,
    mass: float,
    cap: float,
    radius: float,
) -> float:
    """A sweep of coordinate ascent on a KL ball's dual, which updates ``a`` and ``w = a X / mass + flat``.

    Each row gets the weight that puts it on the boundary. ``sum(a) == 1`` is kept by an augmented Lagrangian,
    whose multiplier is the radius. Returns its next value.
    """
    excess, total = a.sum() - 1, w.sum()
    penalty = total  # scaling all weights by 1 + e moves the distances by about e times this
    for i in order:
        values = row_values(rows, i)
        for _ in range(_NEWTON_STEPS):
            score = stiffness = row_sum = squared_shares = 0.0
            for k in range(len(values)):
                x, entry = values[k], max(w[column(rows, i, k)], flat)
                score += x * vector_log(entry)
                stiffness += x * x / entry
                squared_shares += (x / entry) ** 2
                row_sum += x
            slope = F[i] - score + total - radius - penalty * excess
            step = min(max(slope / (stiffness / mass + penalty), -a[i]), cap - a[i])
            if step == 0:
                break
            a[i] = cap if step == cap - a[i] else a[i] + step
            add_row(rows, i, step / mass, w)
            excess, total = excess + step, total + step * row_sum / mass
            if step * step * squared_shares < _LINEAR_CHANGE**2:
                break
    return radius + penalty * excess


@compile_loop
def pair_ascent(Q: Array, slopes: Array, a: Array, cap: float, slack: float, max_steps: int) -> None:
    """Maximize a quadratic with Hessian -Q and these slopes at ``a``, within ``[0, cap]`` and at a fixed sum.

    Each step moves weight between the pair that gains most (Fan, Chen and Lin, JMLR 2005).
    """
    diagonal = np.empty(len(a))
    for k in range(len(a)):
        diagonal[k] = Q[k, k]
    for _ in range(max_steps):
        i, highest = 0, -np.inf
        for k in range(len(a)):
            if slopes[k] > highest and a[k] < cap:
                i, highest = k, slopes[k]
        j, best, step = -1, 0.0, 0.0
        for k in range(len(a)):
            rise = highest - slopes[k]
            if rise > slack and a[k] > 0:
                ratio = rise / max(diagonal[i] + diagonal[k] - 2 * Q[i, k], _LEAST_CURVATURE)
                if rise * ratio > best:
                    j, best, step = k, rise * ratio, ratio
        if j < 0:
            return
        room = cap - a[i]
        step = min(step, room, a[j])
        a[i], a[j] = cap if step == room else a[i] + step, a[j] - step
        for k in range(len(a)):
            slopes[k] -= step * (Q[i, k] - Q[j, k])
