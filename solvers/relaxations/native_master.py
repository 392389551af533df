"""WellSVM's master without a cone solver: sweeps on alpha, alternating with Newton steps on the weights."""

from dataclasses import replace

import numpy as np
import scipy.linalg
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
        self._totals = np.zeros((0, 0))

    def solve(self, labelings: Array, warm: WarmStart | None, tolerance: float, certified: bool) -> Mixture:
        """Solve to a relative gap, or only to an estimate of it and with estimated scores."""
        structure, space = self._structure, self._space
        step_cost = interior_point.sweeps_per_solve(space, len(labelings))
        if not self._stalled or step_cost == np.inf:
            patience = int(np.clip(step_cost, _LEAST_PATIENCE, _MOST_PATIENCE))
            mixture, is_solved = self._sweep(self._start(labelings, warm), tolerance, patience, certified)
            if is_solved or self._settings.expired or step_cost == np.inf:
                return mixture
            self._stalled = True
        for mixture in interior_point.steps(structure, space, labelings):
            self.iterations += 1
            if mixture.gap <= tolerance or self._settings.expired:
                break
        return mixture

    def _start(self, labelings: Array, warm: WarmStart | None) -> Mixture:
        """Also lays out ``self._totals``, which always belongs to the last point that was swept."""
        count, space = len(labelings), self._space
        width = -(-count // lanes.LANES) * lanes.LANES
        if warm is None:
            self._totals = np.zeros((space.width + 1, width))
            start = np.zeros(space.n), np.full(count, 1 / count), np.zeros((count, space.n)), np.zeros(count)
            return Mixture(self._structure, labelings, *start)
        old, kept = warm.solution.point, warm.kept
        totals, scores, norms = space.models_of(old.alpha * labelings[len(kept) :])
        if len(kept) < len(old.mu) or width != self._totals.shape[1]:
            self._totals = np.take(self._totals, np.pad(kept, (0, width - len(kept))), axis=1)
        self._totals[:, len(kept) : count] = totals.T
        mu = np.pad(old.mu[kept], (0, count - len(kept)))
        scores, norms = np.vstack([*(old.scores[t] for t in kept), scores]), np.append(old.norms[kept], norms)
        return Mixture(self._structure, labelings, old.alpha.copy(), mu / mu.sum(), scores, norms)

    def _sweep(
        self, point: Mixture, tolerance: float, patience: int, certified: bool
    ) -> tuple[Mixture, bool]:
        space, aim = self._space, tolerance
        mu, hessian = point.mu, self._hessian(point)
        proposed, _ = _newton_weights(mu, -point.norms / 2, self._damping * hessian)
        for _ in range(patience):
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


def _newton_weights(mu: Array, gradient: Array, hessian: Array) -> tuple[Array, float]:
    """The minimum of the quadratic model on the simplex, and the fall that it promises.

    This is nonnegative least squares, with a heavy weight on keeping the sum.
    """
    size = np.trace(hessian)
    if len(mu) == 1 or not size > 0:
        return mu, 0.0
    gradient = (gradient - gradient @ mu) / size
    root = scipy.linalg.cholesky(hessian / size + 1e-7 * np.eye(len(mu)) + 1e3, check_finite=False)
    target = root @ mu - scipy.linalg.solve_triangular(root, gradient, trans="T", check_finite=False)
    weights = nnls(root, target, maxiter=100 * len(mu))[0]
    step = weights / weights.sum() - mu
    return np.maximum(mu + step, 0), float(-size * gradient @ step - step @ hessian @ step / 2)
