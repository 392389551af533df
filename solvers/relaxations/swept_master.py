"""WellSVM's master on well-conditioned rows: sweeps on alpha, alternating with Newton steps on the weights."""

from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array

from ..native import lanes
from ..pivoting import on_simplex
from ..settings import Settings
from .mixture import Mixture

_ROWS_FOR_CURVATURE = 5000
_DAMPING_RANGE = (0.3, 100.0)


class Sweeps:
    """What the weights' steps have shown of their curvature carries over from one solve to the next."""

    def __init__(self, settings: Settings) -> None:
        self.count, self._settings, self._damping = 0, settings, 1.0

    def solve(self, start: Mixture, tolerance: float, certified: bool, patience: int) -> tuple[Mixture, bool]:
        """The last point, and whether ``patience`` sweeps were enough. It takes over the start's scores."""
        space, (costs, runs), aim = start.sample.space, start.sample.sweep_plan, tolerance
        totals = lanes.side_by_side(start.totals)
        point = replace(start, alpha=start.alpha.copy(), totals=totals.T[: len(start.mu)], is_exact=False)
        hessian = _hessian(point)
        mu = on_simplex(self._damping * hessian, point.slopes, point.mu, 0.0)
        for _ in range(patience):
            order, norms = self._settings.rng.permutation(len(runs)), point.norms.copy()
            unsettled = lanes.ascend_mixture(
                space.rows, space.diagonal, costs, runs[order], point.labelings, mu, point.alpha, totals,
                norms, point.scores,
            )  # fmt: skip
            self.count += 1
            self._adapt_damping(mu - point.mu, (point.norms - norms) / 2, hessian)
            point = replace(point, mu=mu, norms=norms, is_exact=False)
            hessian = _hessian(point)
            mu = on_simplex(self._damping * hessian, point.slopes, mu, 0.0)
            promised = (point.slopes - self._damping * hessian @ (mu - point.mu) / 2) @ (mu - point.mu)

            # The weights' error enters the value in second order, and the duality gap in first.
            of_weights = point.slopes.max() if certified else promised
            estimate = (unsettled + of_weights) / max(point.alpha.sum() / 2, 1e-300)  # about the value
            if self._settings.expired:
                break
            if estimate <= aim:
                if not certified:
                    return point, True
                point = settled(point)
                if point.gap <= tolerance:
                    return point, True
                aim = estimate * tolerance / point.gap
        return settled(point), False

    def _adapt_damping(self, step: Array, change_of_gradient: Array, hessian: Array) -> None:
        """Move towards the ratio of the curvature that the last step met to the one it assumed."""
        met, assumed = step @ change_of_gradient, step @ hessian @ step
        if met > 0 and assumed > 0:
            self._damping = float(np.clip(np.sqrt(self._damping * met / assumed), *_DAMPING_RANGE))


def settled(point: Mixture) -> Mixture:
    """The point with exact scores."""
    if point.is_exact:
        return point
    lanes.read_all_scores(point.sample.space.rows, lanes.side_by_side(point.totals), point.scores)
    return replace(point, is_exact=True)


def _hessian(point: Mixture) -> Array:
    """Of the master's value in mu, were the mixed kernel diagonal."""
    sample = point.sample
    stride = sample.space.n // _ROWS_FOR_CURVATURE + 1
    rows = slice(None, None, stride)
    margins = point.labelings[:, rows] * point.scores[:, rows]
    margins -= point.mu @ margins  # the weights keep their sum
    stiffness = sample.space.diagonal[rows] + sample.ridges[rows]
    return stride * (margins * ((point.alpha[rows] > 0) / stiffness)) @ margins.T
