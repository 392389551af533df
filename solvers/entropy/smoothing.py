"""Conjugate gradients on the primal, for a strong graph.

The graph then makes the primal nearly quadratic, with a diagonal that preconditions it well. The dual's
condition number grows with gamma instead.
"""

import math

import numpy as np

from semicvx.formulations.arguments import Array

from .accelerated import accelerated_gradients
from .compiled import compile_loop, normalized, shift_for_shares
from .conjugate import conjugate_gradients
from .moments import MomentPrice
from .progress import Progress, with_class_shares
from .task import Point, Task

_MOST_STEPS = 3000
_MOST_BLOCKED_STEPS = 400
_TO_THE_BOUNDARY = 0.5
_SETTLED = 1.0


def primal_gradients(task: Task, progress: Progress, start: Point) -> None:
    """Every step keeps the constraints. If probabilities near zero block the steps, the dual takes over."""
    P = _feasible_start(task, start)
    on_the_dual = conjugate_gradients if task.prior.is_smooth else accelerated_gradients
    if P is None:
        return on_the_dual(task, progress, start)
    assert task.smoothness is not None
    pi, is_free = task.sample.pi, task.clamped < 0
    diagonal = task.smoothness.gamma * task.smoothness.graph.degrees
    price, KP = MomentPrice(task, P, start.W), task.couple(P)
    uphill, scales, guess, direction, logs = (np.zeros_like(P) for _ in range(5))
    norm, threshold, n_blocked = math.inf, progress.tolerance, 0
    for _ in range(_MOST_STEPS):
        np.log(np.maximum(P, 1e-300, out=logs), out=logs)
        W = price.W
        value = task.prior.weight_cost(W) - np.vdot(W, price.R) + task.offset_gain(P)
        spread, b = task.with_offsets(task.features.contrasts(W)), np.zeros(P.shape[1])
        value += _gradient(P, logs, KP, pi, diagonal, is_free, spread, uphill, scales, b)
        # The multiplier under which the step keeps the class shares.
        b = shift_for_shares(spread.T @ spread, b) if task.has_intercept else np.zeros_like(b)
        previous = norm
        norm, overlap, gap = _precondition(P, pi, b, uphill, scales, guess)
        point = Point(W, b, P, start.Z)
        progress.log(value + gap)
        is_settled = gap < _SETTLED * price.drift()
        if gap <= threshold * abs(value) or is_settled:
            progress.check(Point(*map(np.array, point)), P=P.copy())
            threshold = min(threshold, gap / max(abs(value), 1e-300) / 2)
        if progress.is_over or n_blocked > _MOST_BLOCKED_STEPS or not norm > 1e-30:
            break
        if is_settled:
            price.move_anchor()
            norm = math.inf
            continue

        momentum = max((norm - overlap) / previous, 0.0)
        slope, curvature, room = _turn(P, pi, uphill, guess, momentum, direction)
        length, Kd, dR = _newton_step(task, price, direction, slope, curvature)
        if length > _TO_THE_BOUNDARY * room:
            bent = _bent(task, P, direction, length)
            slope, curvature, room = _turn(P, pi, uphill, bent, 0.0, direction)
            length, Kd, dR = _newton_step(task, price, direction, slope, curvature)
            length = min(length, _TO_THE_BOUNDARY * room)
            n_blocked += slope <= 0
        if slope <= 0:
            norm = math.inf  # drops the momentum
        price.advance(length * dR)
        KP += np.multiply(Kd, length, out=Kd)
        P += np.multiply(direction, length, out=Kd)
        progress.iterations += 1
    if not progress.is_solved:
        progress.check(point, P=P)
    if not progress.is_over:
        on_the_dual(task, progress, point)


def _newton_step(
    task: Task, price: MomentPrice, direction: Array, slope: float, curvature: float
) -> tuple[float, Array, Array]:
    """The step's length, and how a unit step changes K P and R."""
    Kd, dR = task.couple(direction), -task.features.transposed_contrasts(task.row_weights * direction)
    length = price.step_length(dR, slope, curvature + np.vdot(direction, Kd)) if slope > 0 else 0.0
    return length, Kd, dR


def _bent(task: Task, P: Array, direction: Array, length: float) -> Array:
    """The direction in which a step of this length stops short of zero, and keeps the constraints."""
    target = normalized(np.maximum(P + length * direction, (1 - _TO_THE_BOUNDARY) * P))
    return ((with_class_shares(task, target) if task.has_intercept else target) - P) / length


def _feasible_start(task: Task, start: Point) -> Array | None:
    """The warm start, or else the same probabilities for every free row; None if those are not positive."""
    is_free, pi = task.clamped < 0, task.sample.pi
    fixed, labels = np.flatnonzero(~is_free), np.eye(len(start.b))[task.clamped[~is_free]]
    P = normalized(start.Q)
    P[fixed] = labels
    if P.compress(is_free, axis=0).min() <= 0 or np.abs(task.share_residual(P)).max() > 1e-12:
        q = task.sample.q
        P[:] = (q - pi[fixed] @ labels) / (pi @ is_free) if task.has_intercept else q
        P[fixed] = labels
    return P if P.compress(is_free, axis=0).min() > 1e-9 else None


@compile_loop
def _gradient(
    P: Array,
    logs: Array,
    KP: Array,
    pi: Array,
    diagonal: Array,
    is_free: Array,
    scores: Array,
    uphill: Array,
    scales: Array,
    shortfall: Array,
) -> float:
    """Fill the gradient, centred within each row, and the inverse diagonal of the Hessian.

    ``scores`` is overwritten by the rank-one parts of the rows' inverse Hessians, and ``shortfall`` gets what
    the scaled gradient takes from the class shares. Returns the entropy less the squared penalties.
    """
    value = 0.0
    for i in range(len(P)):
        mass, pull = 1e-300, 0.0
        for k in range(P.shape[1]):
            value -= P[i, k] * (pi[i] * logs[i, k] + KP[i, k] / 2)
            uphill[i, k] = is_free[i] * (pi[i] * (scores[i, k] - logs[i, k]) - KP[i, k])
            scales[i, k] = is_free[i] * P[i, k] / (pi[i] + diagonal[i] * P[i, k])
            mass += scales[i, k]
            pull += scales[i, k] * uphill[i, k]
        mean, factor = pull / mass, pi[i] / math.sqrt(mass)
        for k in range(P.shape[1]):
            uphill[i, k] -= mean
            scores[i, k] = factor * scales[i, k]
            shortfall[k] -= pi[i] * scales[i, k] * uphill[i, k]
    return value


@compile_loop
def _precondition(
    P: Array, pi: Array, b: Array, uphill: Array, scales: Array, guess: Array
) -> tuple[float, float, float]:
    """Add b to the gradient and scale it. Returns its products with both guesses, and about the gap."""
    norm = overlap = gap = 0.0
    for i in range(len(P)):
        mass = pull = mean = square = 0.0
        for k in range(len(b)):
            mass += scales[i, k]
            pull += scales[i, k] * b[k]
        if mass == 0:
            continue
        for k in range(len(b)):
            slope = uphill[i, k] = uphill[i, k] + pi[i] * (b[k] - pull / mass)
            overlap += slope * guess[i, k]
            guess[i, k] = slope * scales[i, k]
            norm += slope * guess[i, k]
            mean += P[i, k] * slope
            square += P[i, k] * slope * slope
        gap += (square - mean * mean) / (2 * pi[i])
    return norm, overlap, gap


@compile_loop
def _turn(
    P: Array, pi: Array, uphill: Array, guess: Array, momentum: float, direction: Array
) -> tuple[float, float, float]:
    """Update the direction. Returns the slope, the entropy's curvature, and the step to the first zero."""
    slope = curvature = 0.0
    fall = 1e-300
    for i in range(len(P)):
        for k in range(P.shape[1]):
            change = direction[i, k] = guess[i, k] + momentum * direction[i, k]
            relative = change / (P[i, k] + 1e-300)
            slope += change * uphill[i, k]
            curvature += pi[i] * change * relative
            fall = max(fall, -relative)
    return slope, curvature, 1 / fall
