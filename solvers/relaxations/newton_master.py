"""WellSVM's master by Newton's method on the weights, for few rows and for data on which sweeps stall.

For fixed weights mu, the master is an SVM with the kernel ``K * sum_t mu_t y_t y_t'``. Its value is convex in mu,
and the system that solves the SVM also gives the value's Hessian.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import dtrsm

from semicvx.formulations.arguments import Array

from .. import pivoting
from ..native.compiled import RowCosts
from ..native.newton import newton_steps
from ..native.space import WIDEST_FACTORIZED, LinearSpace
from ..native.task import Task
from ..search import SMALL
from ..settings import Settings
from .mixture import Mixture

_MOST_STEPS = 60
_KEPT = 0.1  # of its weight, in one step
_BARRIER_SHARE, _INNER_SHARE = 0.6, 1e-3  # of the tolerance
_NOISE = 10  # times the SVM's accuracy: a smaller rise of the value is no sign of a bad step
_LOST = 0.5  # of the primal value. An SVM whose dual value is lower was lost to rounding.
_MOST_REFINEMENTS = 10
_FIRST_DAMPING, _DAMPING_GROWTH = 1e-3, 10

_SUPPORT_PER_FEATURE = 1.5  # from which the features' system is the cheaper one
_LARGEST_SYSTEM = 3000
_LARGEST_DESIGN = 5e7
_TYPICAL_FACTORIZATIONS = 25
_BLAS_SPEEDUP = 16
_SWEEP_OVERHEAD = 5e5  # a sweep's Python, in matrix entries

Solved = tuple[Mixture, Callable[[], Array]]  # the SVM for some weights, and the way to the Hessian there


def sweeps_per_solve(point: Mixture) -> float:
    """About what a solve costs, in sweeps; infinite where it is out of reach."""
    space, count = point.sample.space, len(point.mu)
    if size := _n_features(point):
        flops = space.n * size**2 if space.n * size <= _LARGEST_DESIGN else np.inf
    else:
        n_free = min(2 * int(np.count_nonzero(point.alpha)), space.n)
        flops = n_free**3 / 3 + count * space.n**2 if space.n <= _LARGEST_SYSTEM else np.inf
    return _TYPICAL_FACTORIZATIONS * flops / _BLAS_SPEEDUP / (2 * count * space.matrix.size + _SWEEP_OVERHEAD)


def solve(start: Mixture, tolerance: float, settings: Settings) -> tuple[Mixture, int]:
    """The point of least gap, and the number of SVMs solved.

    The value has a kink where a weight is 0, so a log barrier keeps the weights positive.
    """
    svm = _through_features if _n_features(start) else _through_rows
    labelings, count, accuracy = start.labelings.astype(float), len(start.mu), _INNER_SHARE * tolerance
    mu = _first_weights(start.mu)
    best, last, last_value, barrier, damping = None, start, np.inf, 0.0, 0.0
    for step in range(_MOST_STEPS):
        point, hessian_at = svm(last, labelings, mu, accuracy, settings)
        if not np.isfinite(point.gap):  # the kernel is not positive semidefinite
            break
        best = best if best and best.gap < point.gap else point
        value = point.svm_value
        if point.gap <= tolerance or settings.expired or count == 1 or value < _LOST * point.value:
            break
        if step and value - barrier * np.log(mu / last.mu).sum() > (1 + _NOISE * accuracy) * last_value:
            damping = max(_DAMPING_GROWTH * damping, _FIRST_DAMPING)
        else:
            last, last_value, hessian, damping = point, value, hessian_at(), damping / 2
            barrier = _BARRIER_SHARE * tolerance * abs(value) / count
        # A damping of 1 is a ceiling on the Hessian, which jumps when a row reaches the margin.
        pushes, slopes, damped = barrier / last.mu, last.slopes, hessian.copy()
        damped.ravel()[:: count + 1] += (damping * last.norms + np.maximum(pushes, -slopes)) / last.mu
        mu = pivoting.on_simplex(damped, slopes + pushes - barrier * count, last.mu, _KEPT)
    return best or start, step + 1


def _first_weights(mu: Array) -> Array:
    """A new labeling starts between an equal weight and the one that the last round's took."""
    is_new, mu = mu == 0, mu.copy()
    if n_new := int(is_new.sum()):
        mu[is_new] = np.sqrt(np.resize(mu[~is_new][-n_new:], n_new) / len(mu))
    return mu / mu.sum()


def _n_features(point: Mixture) -> int:
    """Of the mixed kernel, or 0 if it is better solved through its rows."""
    space = point.sample.space
    size = (space.width + 1) * len(point.mu)
    if not isinstance(space, LinearSpace) or space.n <= SMALL or size > WIDEST_FACTORIZED:
        return 0
    has_many_rows = space.n > _LARGEST_SYSTEM or np.count_nonzero(point.alpha) > _SUPPORT_PER_FEATURE * size
    return size if has_many_rows else 0


def _through_rows(last: Mixture, labelings: Array, mu: Array, accuracy: float, settings: Settings) -> Solved:
    sample = last.sample
    mixed = (labelings.T * mu) @ labelings
    mixed *= sample.gram
    mixed.ravel()[:: len(mixed) + 1] += sample.solvable_ridges
    margins = np.full(len(mixed), 1 + accuracy)  # so that rounding leaves none short of 1
    alpha, free, factor = pivoting.on_box(mixed, margins, sample.upper, last.alpha, accuracy)
    point = Mixture.of(sample, labelings, alpha, mu)

    def hessian() -> Array:
        centred = (labelings * point.scores - point.mixed_margins).take(free, axis=1)
        half = dtrsm(1.0, factor, centred, side=1, lower=True, trans_a=True)
        return half @ half.T

    return point, hessian


def _through_features(
    last: Mixture, labelings: Array, mu: Array, accuracy: float, settings: Settings
) -> Solved:
    """The features are ``sqrt(mu_t) y_t (x, 1)`` for all t side by side.

    They are divided by the heaviest labeling's last one, which so becomes the bias that the SVM's solver expects.
    """
    sample, X, count = last.sample, last.sample.space.matrix, len(mu)
    order = np.argsort(mu)
    top, y, scales = mu[order[-1]], labelings[order[-1]], np.sqrt(mu / mu.max())
    X = np.c_[X.toarray() if sp.issparse(X) else X, np.ones(len(y))]
    design = ((labelings.T * scales)[:, order, None] * (X * y[:, None])[:, None, :]).reshape(len(y), -1)
    space, costs = LinearSpace(np.ascontiguousarray(design[:, :-1])), top * sample.costs
    task = Task(space, RowCosts(costs * (y > 0), costs * (y < 0), 0 * y, sample.is_squared), 0.0)
    same_margins = (last.totals * (last.mu / scales)[:, None])[order].ravel()
    n_refinements = 0
    for fit in newton_steps(task, top * last.alpha * y, same_margins, accuracy):
        beta, total = fit.state.beta, fit.state.total
        if settings.expired or n_refinements == _MOST_REFINEMENTS:
            break
        if fit.status == "optimal":  # but on large features, the multipliers' own model can be far off
            if task.certify(beta, total, total, space.scores(total), _NOISE * accuracy).status == "optimal":
                break
            n_refinements += 1
    point = Mixture.of(sample, labelings, np.minimum(np.abs(beta) / top, sample.upper), mu)

    def hessian() -> Array:
        is_free = (point.alpha > 0) & (point.alpha < (1 - 1e-12) * sample.upper)
        curvature = top * is_free / sample.solvable_ridges
        # The models whose scores are the labelings' margins.
        models = (np.eye(count)[:, :, None] * (point.totals / scales[:, None]))[:, order].reshape(count, -1)
        models = (models - mu @ models).T
        return models.T @ (models - space.newton_solver(curvature)(models)) / top

    return point, hessian
