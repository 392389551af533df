"""The algorithms of the maximum-entropy literature, kept plain so that they can be read and compared."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize

from semicvx.formulations.arguments import Array

from .progress import Progress
from .task import Point, Task

# From the features, the weighted probabilities, the weights and the moments, to a change of weights.
Update = Callable[[Task, Any, Array, Array, Array], Array]

_NEWTON_STEPS = 20
_LONGEST_MOVE = 30.0  # a moment of zero asks for a weight of minus infinity


def generalized_scaling(task: Task, progress: Progress, start: Point) -> None:
    """GIS (Darroch and Ratcliff): ``W += log(M / m) / max_i sum_j x_ij``, with Newton steps for a prior."""

    def update(task: Task, X: Any, weighted: Array, W: Array, M: Array) -> Array:
        most, m = X.sum(axis=1).max(), X.T @ weighted
        return _scaling_root(task, W, M, most, lambda d: (m * np.exp(most * d), most * m * np.exp(most * d)))

    _scale(task, progress, start, update)


def improved_scaling(task: Task, progress: Progress, start: Point) -> None:
    """IIS (Della Pietra, Della Pietra and Lafferty): as GIS, with each row's own sum of features."""

    def update(task: Task, X: Any, weighted: Array, W: Array, M: Array) -> Array:
        rows, features = X.tocoo().coords
        sums, terms = X.sum(axis=1)[rows, None], X.data[:, None] * weighted[rows]
        by_feature = sp.csr_array((np.ones(X.nnz), (features, np.arange(X.nnz))), shape=(X.shape[1], X.nnz))

        def grown(d: Array) -> tuple[Array, Array]:
            each = terms * np.exp(sums * d[features])
            return by_feature @ each, by_feature @ (sums * each)

        return _scaling_root(task, W, M, X.sum(axis=1).max(), grown)

    _scale(task, progress, start, update)


def sequential_update(task: Task, progress: Progress, start: Point) -> None:
    """Change the one weight that promises most (Dudik, Phillips and Schapire), for features in [0, 1]."""

    def update(task: Task, X: Any, weighted: Array, W: Array, M: Array) -> Array:
        m, prior = X.T @ weighted, task.prior
        A, B, low, high = (_with_intercept(task, v, free) for v, free in _limits(prior))
        with np.errstate(divide="ignore", invalid="ignore"):
            aims = np.clip([M - A, M + B], 0, 1)
            moves = np.nan_to_num(np.log(aims * (1 - m) / ((1 - aims) * m))).clip(
                -_LONGEST_MOVE, _LONGEST_MOVE
            )
        new = np.clip([*(W + moves), np.zeros_like(W)], low, high)
        rise = np.log1p(np.expm1(new - W) * m) - (new - W) * M
        rise += np.maximum(A * new, -B * new) - np.maximum(A * W, -B * W)
        best = np.unravel_index(rise.argmin(), rise.shape)
        change = np.zeros_like(W)
        change[best[1:]] = new[best] - W[best[1:]]
        return change

    _scale(task, progress, start, update)


def limited_memory_bfgs(task: Task, progress: Progress, start: Point) -> None:
    """SciPy's L-BFGS-B. A box's kink is removed by writing W as its positive minus its negative part."""
    prior, n_classes, (d, _) = task.prior, len(start.b), start.W.shape
    signs = np.array([1.0] if prior.is_smooth else [1.0, -1.0])[:, None, None]
    widths = np.stack([np.broadcast_to(width, start.W.shape) for width in (prior.A, prior.B)])[: len(signs)]

    def unpack(x: Array) -> tuple[Point, Array]:
        halves = x[n_classes:].reshape(len(signs), d, n_classes)
        return start._replace(W=(signs * halves).sum(axis=0), b=x[:n_classes].copy()), halves

    def objective(x: Array) -> tuple[float, Array]:
        (W, b, *_), halves = point, _ = unpack(x)
        P, log_partition = task.softmax(task.scores(point))
        value = log_partition - np.vdot(task.sample.M - prior.alpha / 2 * W, W) - task.sample.q @ b
        slopes = signs * (prior.alpha * W - task.residual(P)) + widths
        return value + np.vdot(widths, halves), np.append(-task.share_residual(P), slopes)

    def after_step(x: Array) -> None:
        progress.iterations += 1
        progress.check(unpack(x)[0])
        if progress.is_over:
            raise StopIteration

    x, bounds = np.append(start.b, start.W), None
    if not prior.is_smooth:
        x, free = np.append(start.b, np.maximum(signs * start.W, 0)), np.full(n_classes, np.inf)
        tops = np.repeat([prior.high, -prior.low], start.W.size)
        bounds = Bounds(np.append(-free, np.zeros_like(tops)), np.append(free, tops))
    progress.check(start)
    if not progress.is_over:
        limits = {
            "ftol": 0,
            "gtol": 0,
            "maxiter": progress.max_iterations,
            "maxfun": 20 * progress.max_iterations,
        }
        minimize(
            objective, x, jac=True, method="L-BFGS-B", bounds=bounds, callback=after_step, options=limits
        )


def _scale(task: Task, progress: Progress, point: Point, update: Update) -> None:
    """Repeat an update, with the intercept as the weight of one more feature."""
    n, d = task.X.shape
    X = sp.hstack([sp.csr_array(task.X), np.ones((n, int(task.has_intercept)))], format="csr")
    M = np.vstack([task.sample.M, task.sample.q])[: X.shape[1]]
    W = np.vstack([point.W, point.b])[: X.shape[1]]
    S = progress.check(point).S
    while not progress.is_over:
        W = W + update(task, X, task.row_weights * task.softmax(S)[0], W, M)
        progress.iterations += 1
        S = progress.check(point._replace(W=W[:d], b=W[d] if task.has_intercept else point.b)).S


def _scaling_root(task: Task, W: Array, M: Array, most: float, grown: Callable[[Array], Any]) -> Array:
    """The d at which the grown model moments, plus the Gaussian prior's pull, equal M."""
    alpha, d, reach = _with_intercept(task, task.prior.alpha, 0.0), np.zeros_like(W), 1 / max(most, 1e-12)
    for _ in range(_NEWTON_STEPS):
        moments, slopes = grown(d)
        step = (M - moments - alpha * (W + d)) / (slopes + alpha + 1e-300)
        d += np.minimum(step, reach)
        if np.abs(step).max() <= 1e-6 * np.abs(d).max():
            break
    return d


def _limits(prior: Any) -> list[tuple[Any, float]]:
    """The prior's widths and limits, each with its value for the intercept."""
    return [(prior.A, 0.0), (prior.B, 0.0), (prior.low, -np.inf), (prior.high, np.inf)]


def _with_intercept(task: Task, value: Any, for_intercept: float) -> Array:
    d, n_classes = task.sample.M.shape
    return np.vstack(
        [np.full((d, n_classes), value), np.full((int(task.has_intercept), n_classes), for_intercept)]
    )
