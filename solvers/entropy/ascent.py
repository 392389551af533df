"""Row-by-row ascent on the primal, for the supervised program with the Gaussian prior."""

import math

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from semicvx.formulations.arguments import Array

from ..native.rows import SparseRows
from .compiled import compile_loop, gather_row, scatter_row, sparse_rows, vector_exp
from .conjugate import conjugate_gradients
from .progress import Progress
from .task import Point, Task

_MOST_SWEEPS = 60
_ROW_STEPS = 12
_INTERCEPT_REACH = 0.01  # of a row's mean squared norm


def row_stiffness(task: Task) -> Array:
    """How far a row's scores move with its own probabilities. Ascent is quick where this is small."""
    return row_norms(task.X, squared=True) * task.sample.pi / task.prior.alpha


def row_ascent(task: Task, progress: Progress, start: Point) -> None:
    """Give one row at a time its best probabilities, and keep ``W = R / alpha`` in step.

    The class shares enter by the method of multipliers. A run that stalls is finished by conjugate gradients.
    """
    rows, stiffness = sparse_rows(sp.csr_array(task.X)), row_stiffness(task)
    rows = rows._replace(
        data=rows.data.astype(np.float32)
    )  # halves a sweep; the gap is found in full precision
    n, rate = len(stiffness), task.sample.pi[0] / task.prior.alpha
    intercept_rate = task.has_intercept * _INTERCEPT_REACH * max(stiffness.mean(), 1.0)
    b, is_cold = start.b.copy(), not start.W.any()
    P = task.targets.copy() if is_cold else task.softmax(task.scores(start))[0]
    W = (start.W if is_cold else task.residual(P) / task.prior.alpha).astype(np.float32)
    logs, threshold = np.log(np.maximum(P, 1e-300)), progress.tolerance
    for sweep in range(_MOST_SWEEPS):
        if progress.is_over:
            break
        order = progress.settings.rng.permutation(n)
        gap, loss = _sweep(
            rows, order, stiffness, rate, intercept_rate, P, logs, W, b, is_cold and sweep == 0
        )
        progress.iterations += 1
        if task.has_intercept:
            b += intercept_rate * n * task.share_residual(P)
        # The rows' gaps were measured before their steps, so the true gap is smaller.
        estimate = gap / (loss + n * task.prior.weight_cost(W)) / 2
        if sweep and estimate <= threshold:
            progress.check(start._replace(W=W.astype(float), b=b.copy()), P=P.copy())
            threshold = estimate / 1.5
    if not progress.is_solved:
        conjugate_gradients(task, progress, start._replace(W=W.astype(float), b=b))


@compile_loop
def _sweep(
    rows: SparseRows,
    order: Array,
    stiffness: Array,
    rate: float,
    intercept_rate: float,
    P: Array,
    logs: Array,
    W: Array,
    b: Array,
    is_first: bool,
) -> tuple[float, float]:
    """One visit to each row. Returns estimates of the summed row gaps and of the summed entropy."""
    n_classes = len(b)
    target, p, change = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    narrow = np.empty(n_classes, np.float32)
    gap = entropy = 0.0
    for i in order:
        q, u = stiffness[i] + intercept_rate, logs[i]
        for k in range(n_classes):
            narrow[k] = 0
        gather_row(rows, i, W, narrow)
        mean = square = 0.0
        for k in range(n_classes):
            target[k] = narrow[k] + b[k]
            mean += P[i, k] * (target[k] - u[k])
            square += P[i, k] * (target[k] - u[k]) ** 2
            p[k] = P[i, k]
            target[k] += q * p[k]
        gap += (square - mean * mean) / 2
        if is_first:  # the labels have no logarithm to start from
            for k in range(n_classes):
                u[k] = target[k] - 0.75 * q * p[k]
            _normalize(u, p)
        # Newton's method on log p + q p = target + constant. Past the knee, a long step would overshoot.
        knee = -math.log(q + 1)
        for _ in range(_ROW_STEPS):
            pull = mass = size = 0.0
            for k in range(n_classes):
                damping = 1 / (1 + q * p[k])
                change[k] = damping
                pull += p[k] * damping * (target[k] - u[k] - q * p[k])
                mass += p[k] * damping
            for k in range(n_classes):
                change[k] *= target[k] - u[k] - q * p[k] - pull / mass
                u[k] = min(u[k] + change[k], max(u[k], knee) + 1)
            _normalize(u, p)
            for k in range(n_classes):
                size += p[k] * change[k] ** 2
            if q * size < 0.2:
                break
        for k in range(n_classes):
            b[k] += intercept_rate * (P[i, k] - p[k])
            narrow[k] = rate * (P[i, k] - p[k])
            P[i, k] = p[k]
            entropy -= p[k] * u[k]
        scatter_row(rows, i, narrow, W)
    return gap, entropy


@compile_loop
def _normalize(u: Array, p: Array) -> None:
    """Shift u so that ``p = exp(u)`` sums to one."""
    top, total = u[0], 0.0
    for k in range(len(u)):
        top = max(top, u[k])
    for k in range(len(u)):
        p[k] = vector_exp(u[k] - top)
        total += p[k]
    top += math.log(total)
    for k in range(len(u)):
        u[k] -= top
        p[k] /= total
