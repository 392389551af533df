"""WellSVM's master without a cone solver: sweeps on alpha, alternating with Newton steps on the weights."""

from dataclasses import replace

import numpy as np
import scipy.linalg
from scipy.optimize import nnls

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared, ridge
from semicvx.formulations.structure import Structure

from ..cutting_planes import WarmStart
from ..native import compiled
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
        self._damping, self._stalled = 1.0, False

    def solve(
        self, labelings: Array, warm: WarmStart | None, tolerance: float, *, certified: bool
    ) -> Mixture:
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
        if warm is None:
            even = np.full(len(labelings), 1 / len(labelings))
            return Mixture.of(self._structure, self._space, labelings, np.zeros(self._space.n), even)
        old, kept = warm.solution.point, warm.kept
        added = self._space.models_of(old.alpha * labelings[len(kept) :])
        models = [
            np.concatenate([a[kept], b])
            for a, b in zip((old.totals, old.scores, old.norms), added, strict=True)
        ]
        mu = np.pad(old.mu[kept], (0, len(labelings) - len(kept)))
        return Mixture(self._structure, labelings, old.alpha.copy(), mu / mu.sum(), *models)

    def _sweep(
        self, point: Mixture, tolerance: float, patience: int, certified: bool
    ) -> tuple[Mixture, bool]:
        space, aim = self._space, tolerance
        for _ in range(patience):
            hessian = self._hessian(point)
            mu = _newton_weights(point.mu, -point.norms / 2, self._damping * hessian)
            runs = self._runs[self._settings.rng.permutation(len(self._runs))]
            alpha, totals, scores = point.alpha, point.totals, point.scores
            unsettled = compiled.ascend_mixture(
                space.rows, space.diagonal, self._costs, runs, point.labelings, mu, alpha, totals, scores
            )
            self.iterations += 1
            scores += totals[:, -1:]
            norms = np.array(
                [space.squared_norm(alpha * y, t) for y, t in zip(point.labelings, totals, strict=True)]
            )
            self._adapt_damping(mu - point.mu, (point.norms - norms) / 2, hessian)
            point = replace(point, mu=mu, norms=norms)

            estimate = (unsettled + (norms.max() - mu @ norms) / 2) / max(point.floor, 1e-300)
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

    def _exact(self, point: Mixture) -> Mixture:
        return replace(point, scores=np.stack([self._space.read_scores(total) for total in point.totals]))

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


def _newton_weights(mu: Array, gradient: Array, hessian: Array) -> Array:
    """Minimize the quadratic model on the simplex, as nonnegative least squares with a heavy row for the sum."""
    size = np.trace(hessian)
    if len(mu) == 1 or not size > 0:
        return mu
    gradient = (gradient - gradient @ mu) / size
    root = scipy.linalg.cholesky(hessian / size + 1e-7 * np.eye(len(mu)) + 1e3, check_finite=False)
    target = root @ mu - scipy.linalg.solve_triangular(root, gradient, trans="T", check_finite=False)
    weights = nnls(root, target, maxiter=100 * len(mu))[0]
    return weights / weights.sum()
