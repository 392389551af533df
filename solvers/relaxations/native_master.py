"""WellSVM's master without a cone solver: sweeps on alpha, alternating with Newton steps on the weights."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.optimize import nnls

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared, ridge
from semicvx.formulations.structure import Structure

from ..cutting_planes import WarmStart
from ..native import compiled, lanes
from ..native.space import Space
from ..settings import Settings
from . import interior_point
from .mixture import Mixture

_LEAST_PATIENCE, _MOST_PATIENCE = 60, 2000  # sweeps, before the interior-point method takes over
_ROWS_FOR_CURVATURE = 5000
_DAMPING_RANGE = (0.3, 100.0)


class NativeMaster:
    name = "native"

    def __init__(self, structure: Structure, space: Space, settings: Settings) -> None:
        self.iterations = 0
        self._structure, self._space, self._settings = structure, space, settings
        nothing = np.zeros(space.n)
        self._costs = compiled.RowCosts(structure.row_costs, nothing, nothing, is_squared(structure))
        self._runs = compiled.plan_runs(self._costs, space.diagonal, nothing)
        self._stiffness = space.diagonal + ridge(structure)
        self._damping, self._stalled, self._is_exact = 1.0, False, True
        self._totals, self._has_totals = np.zeros((0, 0)), False

    def solve(self, labelings: Array, warm: WarmStart | None, tolerance: float, certified: bool) -> Mixture:
        """Solve to a relative gap, or only to an estimate of it and with estimated scores."""
        point = self._start(labelings, warm)
        if not self._stalled or self._exact_cost(point) > _MOST_PATIENCE:
            point, is_solved = self._sweep(point, tolerance, certified)
            if is_solved or self._settings.expired or self._exact_cost(point) == np.inf:
                return point
        point, steps = interior_point.solve(self._space, point, tolerance, self._settings)
        self.iterations += steps
        self._stalled, self._is_exact, self._has_totals = True, True, False
        return point

    def _exact_cost(self, point: Mixture) -> float:
        return interior_point.sweeps_per_solve(self._space, point.alpha, len(point.mu))

    def _start(self, labelings: Array, warm: WarmStart | None) -> Mixture:
        """Also lays out ``self._totals`` for the point, if the last one was swept."""
        count, space = len(labelings), self._space
        width = _padded(count)
        if warm is None:
            self._totals, self._has_totals = np.zeros((space.width + 1, width)), True
            start = np.zeros(space.n), np.full(count, 1 / count), np.zeros((count, space.n)), np.zeros(count)
            return Mixture(self._structure, labelings, *start)
        old, kept = warm.solution.point, warm.kept
        totals, scores, norms = space.models_of(old.alpha * labelings[len(kept) :])
        if self._has_totals:
            if len(kept) < len(old.mu) or width != self._totals.shape[1]:
                self._totals = np.take(self._totals, np.pad(kept, (0, width - len(kept))), axis=1)
            self._totals[:, len(kept) : count] = totals.T
        mu = np.pad(old.mu[kept], (0, count - len(kept)))
        scores, norms = np.vstack([*(old.scores[t] for t in kept), scores]), np.append(old.norms[kept], norms)
        return Mixture(self._structure, labelings, old.alpha.copy(), mu / mu.sum(), scores, norms)

    def _sweep(self, point: Mixture, tolerance: float, certified: bool) -> tuple[Mixture, bool]:
        space, aim = self._space, tolerance
        if not self._has_totals:
            self._totals, self._has_totals = np.zeros((space.width + 1, _padded(len(point.mu)))), True
            self._totals[:, : len(point.mu)] = space.models_of(point.alpha * point.labelings)[0].T
        mu, hessian = point.mu, self._hessian(point)
        proposed, _ = _newton_weights(mu, -point.norms / 2, self._damping * hessian)
        for sweep in range(_MOST_PATIENCE):
            if sweep and sweep % _LEAST_PATIENCE == 0 and sweep >= self._exact_cost(point):
                break
            runs, norms = self._runs[self._settings.rng.permutation(len(self._runs))], point.norms.copy()
            unsettled = lanes.ascend_mixture(
                space.rows, space.diagonal, self._costs, runs, point.labelings, proposed, point.alpha,
                self._totals, norms, point.scores,
            )  # fmt: skip
            self.iterations, self._is_exact = self.iterations + 1, False
            self._adapt_damping(proposed - mu, (point.norms - norms) / 2, hessian)
            point, mu = replace(point, mu=proposed, norms=norms), proposed
            hessian = self._hessian(point)
            proposed, promised = _newton_weights(mu, -norms / 2, self._damping * hessian)

            # The weights' error enters the value in second order, and the duality gap in first.
            of_weights = (norms.max() - mu @ norms) / 2 if certified else promised
            estimate = (unsettled + of_weights) / max(point.alpha.sum() / 2, 1e-300)  # about the value
            if self._settings.expired:
                break
            if estimate <= aim:
                if not certified:
                    return point, True
                point = self._exact(point)
                if point.gap <= tolerance:
                    return point, True
                aim = estimate * tolerance / point.gap
        return self._exact(point), False

    def settled(self, point: Mixture) -> Mixture:
        """The last point returned, with exact scores."""
        return point if self._is_exact else self._exact(point)

    def _exact(self, point: Mixture) -> Mixture:
        self._is_exact = True
        lanes.read_all_scores(self._space.rows, self._totals, point.scores)
        return replace(point)  # without the values cached from the estimated scores

    def _hessian(self, point: Mixture) -> Array:
        """Of the master's value in mu, were the mixed kernel diagonal."""
        stride = self._space.n // _ROWS_FOR_CURVATURE + 1
        rows = slice(None, None, stride)
        margins = point.labelings[:, rows] * point.scores[:, rows]
        margins -= point.mu @ margins  # the weights keep their sum
        return stride * (margins * ((point.alpha[rows] > 0) / self._stiffness[rows])) @ margins.T

    def _adapt_damping(self, step: Array, change_of_gradient: Array, hessian: Array) -> None:
        """Move towards the ratio of the curvature that the last step met to the one it assumed."""
        met, assumed = step @ change_of_gradient, step @ hessian @ step
        if met > 0 and assumed > 0:
            self._damping = float(np.clip(np.sqrt(self._damping * met / assumed), *_DAMPING_RANGE))


def _padded(count: int) -> int:
    return -(-count // lanes.LANES) * lanes.LANES


def _newton_weights(mu: Array, gradient: Array, hessian: Array) -> tuple[Array, float]:
    """The minimum of the quadratic model on the simplex, and the fall that it promises.

    This is nonnegative least squares, with a heavy weight on keeping the sum.
    """
    size = np.trace(hessian)
    if len(mu) == 1 or not size > 0:
        return mu, 0.0
    gradient = (gradient - gradient @ mu) / size
    root = dpotrf(hessian / size + 1e-7 * np.eye(len(mu)) + 1e3)[0]
    target = root @ mu - dtrtrs(root, gradient, trans=1)[0]
    weights = nnls(root, target, maxiter=100 * len(mu))[0]
    step = weights / weights.sum() - mu
    return np.maximum(mu + step, 0), float(-size * gradient @ step - step @ hessian @ step / 2)
