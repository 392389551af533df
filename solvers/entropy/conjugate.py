"""Preconditioned conjugate gradients on a smooth dual: the Gaussian prior or none, and squared penalties."""

import math

import numpy as np
import scipy.sparse as sp

from semicvx.formulations.arguments import Array

from .compiled import slope_and_curvature
from .line_search import line_minimum
from .progress import Progress
from .task import Point, Task

_WIDEST_WHITENED = 300
_ROWS_FOR_COVARIANCE = 5000
_FLAT_ENOUGH = 0.1
_RESTART_EVERY = 100
_ROUNDING = 1e-14


class Preconditioner:
    """The inverse of the weights' Hessian if every row had the same curvature."""

    def __init__(self, task: Task) -> None:
        self._task, (n, d) = task, task.X.shape
        self._centre = task.means * task.has_intercept
        self._variances, self._axes = task.variances, None
        if not sp.issparse(task.X) and 0 < d <= _WIDEST_WHITENED:
            every = math.ceil(n / _ROWS_FOR_COVARIANCE)
            rows = (task.X[::every] - self._centre) * np.sqrt(every * task.sample.pi[::every, None])
            self._variances, self._axes = np.linalg.eigh(rows.T @ rows)
        self._variances = np.maximum(self._variances, _ROUNDING * self._variances.max(initial=_ROUNDING))

    def adapt(self, P: Array) -> None:
        spread = np.vdot(self._task.row_weights * P, 1 - P) / (P.shape[1] - 1)
        self.curvature = max(float(spread), 1e-6)

    def __call__(self, W: Array, b: Array) -> tuple[Array, Array]:
        scales = (self.curvature * self._variances + self._task.prior.alpha)[:, None]
        W = W - np.outer(self._centre, b)
        W = W / scales if self._axes is None else self._axes @ (self._axes.T @ W / scales)
        return W, b / self.curvature - self._centre @ W


def conjugate_gradients(task: Task, progress: Progress, start: Point) -> None:
    """Polak-Ribiere directions. The scores are linear in the point, so a step multiplies by X and K once."""
    point, alpha, precondition = Point(*map(np.array, start)), task.prior.alpha, Preconditioner(task)
    W, b, Q, Z = point
    KQ = task.couple(Q) if task.has_coupling else Q.copy()
    S = task.scores(point, KQ)
    P, log_partition = task.softmax(S)
    direction, Kd = [np.zeros_like(block) for block in (W, b, Q)], np.zeros_like(Q)
    previous, previous_norm, threshold = direction, math.inf, progress.tolerance
    for step in range(progress.max_iterations):
        if step % _RESTART_EVERY == 0 or (step in (5, 20) and not task.has_coupling):
            precondition.adapt(P)
            previous_norm = math.inf
        # "Downhill" is the negative gradient, "guess" its preconditioned form. Q's metric is K itself.
        damping = 1 / (1 + precondition.curvature * task.stiffness)
        downhill = [task.residual(P) - alpha * W, task.share_residual(P), Q]
        guess = [*precondition(*downhill[:2]), Q]
        if task.has_coupling:
            downhill[2], guess[2] = task.couple(P), P - Q
            downhill[2] -= KQ
        roughness = np.vdot(downhill[2], guess[2])
        guess[2] *= damping
        norm = _inner(downhill[:2], guess[:2]) + damping * roughness

        dual = task.dual_value(point, S, log_partition, KQ)
        progress.log(dual)
        misfit = np.vdot(downhill[0], downhill[0]) / alpha if alpha else norm
        estimate = (misfit + roughness) / 2 / max(abs(dual), _ROUNDING)
        if estimate <= threshold or (not alpha and step % 10 == 0):
            progress.check(Point(*map(np.array, point)))
            threshold = min(threshold, estimate / 2)
        if progress.is_over or not norm > _ROUNDING**2 * abs(dual):
            break

        momentum = max((norm - _inner(downhill, previous)) / previous_norm, 0.0)
        if norm + momentum * _inner(downhill, direction) <= 0:
            momentum = 0.0
        for block, fresh in zip([*direction, Kd], [*guess, damping * downhill[2]], strict=True):
            block *= momentum
            block += fresh
        previous, previous_norm = guess, norm
        dW, db, dQ = direction
        dS = task.score_changes(Point(dW, db, dQ, Z), Kd)
        stiffness = alpha * np.vdot(dW, dW) + np.vdot(dQ, Kd)
        length, S, P, log_partition = _step_along(
            task, S, P, log_partition, dS, -_inner(downhill, direction), stiffness
        )
        for block, change in zip((W, b, Q, KQ), (dW, db, dQ, Kd), strict=True):
            block += length * change
        progress.iterations += 1
    if not progress.is_solved:
        progress.check(point)


def _inner(left: list[Array], right: list[Array]) -> float:
    return float(sum(map(np.vdot, left, right)))


def _step_along(
    task: Task, S: Array, P: Array, log_partition: float, dS: Array, descent: float, stiffness: float
) -> tuple[float, Array, Array, float]:
    """The step's length, starting from Newton's, and then S, P and the log partition."""
    first_slope, curvature = slope_and_curvature(P, task.sample.pi, dS)
    moved, tilt = np.empty_like(S), descent - first_slope

    def at(length: float) -> tuple[float, float]:
        nonlocal P, log_partition
        P, log_partition = task.softmax(np.add(S, length * dS, out=moved))
        slope = slope_and_curvature(P, task.sample.pi, dS)[0] + tilt + length * stiffness
        return log_partition + length * (tilt + length * stiffness / 2), slope

    newton = -descent / max(curvature + stiffness, -_ROUNDING * descent)
    return line_minimum(at, log_partition, descent, newton, _FLAT_ENOUGH), moved, P, log_partition
