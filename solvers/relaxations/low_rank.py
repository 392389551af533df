"""The lifted-label SDP in low rank. With ``Z = V V'`` it is an S3VM whose labels are unit vectors::

    minimize    ||W||^2 / 2 + sum_i cost_i loss(<V_i, (Phi W)_i>)
    subject to  V_i = y_i e_1 where fixed,  ||V_i|| = 1,  ||sum of the free V_i - centre e_1|| <= radius

That is not convex, but its multipliers certify a bound at every round, converged or not. The method is an
augmented Lagrangian for the balance and for the hinge's corner, minimized by L-BFGS.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared

from ..settings import Settings
from .certificates import OpenLabels, lower_bound
from .spheres import balance_excess, descend, sphere_slope, unit_rows

MOST_ROWS = 6000  # the kernel is decomposed once, and each certificate is an eigenvalue
FIRST_RANK = 8
_CORNER_WIDTH = 0.3
_PENALTY_GROWTH = 3.0
_GOOD_PROGRESS = 0.25
_FULL_RANK = 1e-3  # the weakest direction of V, relative to the strongest, above which V gets more columns
_REPAIR_STEPS = 30
_BALANCED = 1e-9


@dataclass(frozen=True, eq=False)
class Iterate:
    """``V`` has a row for every row of X. ``value`` is infinite if V could not be balanced."""

    W: Array
    V: Array
    alpha: Array
    nu: Array
    penalty: float
    bound: float = -np.inf
    value: float = np.inf
    steps: int = 0


def first_iterate(node: OpenLabels, rng: np.random.Generator) -> Iterate:
    structure, n = node.structure, len(node.signs)
    W = 1e-3 * rng.normal(size=(structure.model.features.principal_axes.shape[1], FIRST_RANK))
    penalty = 2 * structure.costs.C_unlabeled / len(node.free)
    return Iterate(W, unit_rows(rng.normal(size=(n, FIRST_RANK))), np.zeros(n), np.zeros(FIRST_RANK), penalty)


def rounds(node: OpenLabels, iterate: Iterate, settings: Settings) -> Iterator[Iterate]:
    """An endless sequence of iterates, each with the value and the certified bound of its own round."""
    last_violation = np.inf
    while True:
        iterate = _Lagrangian(node, iterate).minimize(settings)
        violation = float(np.linalg.norm(balance_excess(node, iterate.V[node.free].sum(axis=0))))
        yield _balanced(node, replace(iterate, bound=_certify(node, iterate)))
        if violation > max(_GOOD_PROGRESS * last_violation, 1e-4 * len(node.free)):
            iterate = replace(iterate, penalty=_PENALTY_GROWTH * iterate.penalty)
        iterate, last_violation = _widened(iterate, settings.rng), violation


class _Lagrangian:
    """One round's smooth problem, in variables scaled to have about the same curvature."""

    def __init__(self, node: OpenLabels, start: Iterate) -> None:
        self._node, self._start, structure = node, start, node.structure
        self._Phi, self._costs = structure.model.features.principal_axes, structure.row_costs
        self._squared = is_squared(structure)
        self._V = np.zeros_like(start.V)
        self._V[:, 0] = node.signs
        # Fixed rows feel the first column of W alone.
        weights = np.column_stack([self._costs, self._costs * (node.signs == 0)])
        curvatures = 1 + np.einsum("ij,ij,ik->jk", self._Phi, self._Phi, weights) / 4
        self._W_scale = np.sqrt(curvatures[:, np.minimum(np.arange(start.W.shape[1]), 1)])
        self._R_scale = np.sqrt(0.3 * structure.costs.C_unlabeled)

    def minimize(self, settings: Settings) -> Iterate:
        start = self._start
        point = np.append(start.W * self._W_scale, start.V[self._node.free] * self._R_scale)
        steps = descend(self, point, settings)
        return replace(start, W=self._W, V=self._V, alpha=self._alpha, nu=self._nu, steps=start.steps + steps)

    def __call__(self, point: Array) -> tuple[float, Array]:
        start, free, V = self._start, self._node.free, self._V
        W = point[: start.W.size].reshape(start.W.shape) / self._W_scale
        R = point[start.W.size :].reshape(len(free), -1)
        V[free] = unit_rows(R)
        scores = self._Phi @ W
        slack = 1 - np.einsum("ij,ij->i", V, scores)
        if self._squared:
            alpha = 2 * self._costs * np.maximum(slack, 0)
            loss = alpha @ slack / 2
        else:
            alpha = np.clip(start.alpha + self._costs * slack / _CORNER_WIDTH, 0, self._costs)
            loss = alpha @ slack - _CORNER_WIDTH / 2 * np.sum((alpha - start.alpha) ** 2 / self._costs)
        nu = start.penalty * balance_excess(self._node, V[free].sum(axis=0) + start.nu / start.penalty)
        self._W, self._alpha, self._nu = W, alpha, nu

        W_slope = W - ((alpha[:, None] * V).T @ self._Phi).T
        R_slope = sphere_slope(R, nu - alpha[free, None] * scores[free])
        value = np.vdot(W, W) / 2 + loss + nu @ nu / (2 * start.penalty)
        return value, np.append(W_slope / self._W_scale, R_slope)


def _certify(node: OpenLabels, iterate: Iterate) -> float:
    ceiling = node.stationary_ceiling(node.quadratic(iterate.alpha), iterate.V[node.free], iterate.nu)
    return lower_bound(node.structure, iterate.alpha, ceiling)


def _balanced(node: OpenLabels, iterate: Iterate) -> Iterate:
    """Balance the free labels by a common shift, found by Newton's method, and evaluate the objective."""
    V, free, structure = iterate.V.copy(), node.free, node.structure
    for _ in range(_REPAIR_STEPS):
        excess = balance_excess(node, V[free].sum(axis=0))
        if np.linalg.norm(excess) <= _BALANCED * len(free):
            margins = np.einsum("ij,ij->i", V, structure.model.features.principal_axes @ iterate.W)
            value = np.vdot(iterate.W, iterate.W) / 2 + structure.row_costs @ structure.loss(margins)
            return replace(iterate, V=V, value=float(value))
        shift = np.linalg.lstsq(len(free) * np.eye(len(excess)) - V[free].T @ V[free], excess)[0]
        V[free] = unit_rows(V[free] - shift / max(1.0, 2 * float(np.linalg.norm(shift))))
    return replace(iterate, value=np.inf)


def _widened(iterate: Iterate, rng: np.random.Generator) -> Iterate:
    """A V of full rank may be a local optimum that more columns would leave."""
    n, rank = iterate.V.shape
    strengths = np.linalg.eigvalsh(iterate.V.T @ iterate.V)
    if strengths[0] < _FULL_RANK * strengths[-1] or rank**2 > 2 * n:
        return iterate
    more = rank // 2
    V = unit_rows(np.hstack([iterate.V, 0.05 * rng.normal(size=(n, more))]))
    return replace(iterate, V=V, W=np.pad(iterate.W, ((0, 0), (0, more))), nu=np.pad(iterate.nu, (0, more)))
