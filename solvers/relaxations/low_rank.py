"""The lifted-label SDP in low rank. With ``Z = V V'`` it is an S3VM whose labels are unit vectors::

    minimize    ||W||^2 / 2 + sum_i cost_i loss(<V_i, (Phi W)_i>)
    subject to  V_i = y_i e_1 where fixed,  ||V_i|| = 1,  V_i = +-V_j where linked,
                ||(A V)_k|| <= r_k for the balance and each other limit

That is not convex, but its multipliers certify a bound at every round, converged or not. The method is an
augmented Lagrangian for the limits, the hinge's corner and a hard margin, minimized by L-BFGS.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared
from semicvx.formulations.structure import Structure

from ..settings import Settings
from .certificates import OpenLabels, lower_bound
from .spheres import descend, excess, limit_pulls, sphere_slope, unit_rows

MOST_ROWS = 6000  # the kernel is decomposed once, and each certificate is an eigenvalue
FIRST_RANK = 8
_CORNER_WIDTH = 0.3
_PENALTY_GROWTH = 3.0
_GOOD_PROGRESS = 0.25
_FULL_RANK = 1e-3  # the weakest direction of V, relative to the strongest, above which V gets more columns
_REPAIR_STEPS = 30
_BALANCED = 1e-9
_HARD_COST = 40  # times the mean multiplier
_FEWEST_SUPPORT_ROWS = 10  # each with a multiplier of about 1 / k(x, x)
_IDLE_CURVATURE = 0.003  # of a row that had no loss in the last round, relative to one that had
_STRETCHES = np.append(1, 1 + np.geomspace(1e-6, 0.1, 11))  # of W, since a longer model meets a hard margin


@dataclass(frozen=True, eq=False)
class Iterate:
    """``V`` has a row for every row of X. ``value`` is infinite if V could not be brought within the limits.

    ``penalty`` is the limits', in units of a free row's cost.
    """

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
    penalty = 2 / len(node.leaders)
    nu = np.zeros((len(node.limits[1]), FIRST_RANK))
    return Iterate(W, unit_rows(rng.normal(size=(n, FIRST_RANK))), np.zeros(n), nu, penalty)


def rounds(node: OpenLabels, iterate: Iterate, settings: Settings) -> Iterator[Iterate]:
    """An endless sequence of iterates, each with the value and the certified bound of its own round."""
    last_violation = np.inf
    while True:
        iterate = _Lagrangian(node, iterate).minimize(settings)
        violation = float(np.linalg.norm(excess(node, node.sums(iterate.V[node.leaders]))))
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
        self._felt = felt = _felt_costs(structure, start.alpha)
        weights = np.column_stack([felt, felt * (node.signs == 0)])
        if start.alpha.any():
            weights[start.alpha == 0] *= _IDLE_CURVATURE
        curvatures = 1 + np.einsum("ij,ij,ik->jk", self._Phi, self._Phi, weights) / 4
        self._W_scale = np.sqrt(curvatures[:, np.minimum(np.arange(start.W.shape[1]), 1)])
        self._penalty = start.penalty * felt[node.free].mean()
        self._R_scale = np.sqrt(0.3 * np.bincount(node.E.indices, felt))[1:, None]

    def minimize(self, settings: Settings) -> Iterate:
        start = self._start
        point = np.append(start.W * self._W_scale, start.V[self._node.leaders] * self._R_scale)
        steps = descend(self, point, settings)
        return replace(start, W=self._W, V=self._V, alpha=self._alpha, nu=self._nu, steps=start.steps + steps)

    def __call__(self, point: Array) -> tuple[float, Array]:
        start, node, free, V = self._start, self._node, self._node.free, self._V
        W = point[: start.W.size].reshape(start.W.shape) / self._W_scale
        R = point[start.W.size :].reshape(len(node.leaders), -1)
        leading = unit_rows(R)
        V[free] = node.spread(leading)
        scores = self._Phi @ W
        slack = 1 - np.einsum("ij,ij->i", V, scores)
        if self._squared:
            alpha = np.maximum(2 * self._felt * slack + (1 - self._felt / self._costs) * start.alpha, 0)
            loss = alpha @ (alpha / self._felt) / 4
        else:
            alpha = np.clip(start.alpha + self._felt * slack / _CORNER_WIDTH, 0, self._costs)
            loss = alpha @ slack - _CORNER_WIDTH / 2 * np.sum((alpha - start.alpha) ** 2 / self._felt)
        nu, pull = limit_pulls(node, leading, start.nu, self._penalty)
        self._W, self._alpha, self._nu = W, alpha, nu

        W_slope = W - ((alpha[:, None] * V).T @ self._Phi).T
        R_slope = sphere_slope(R, pull - node.gather(alpha[free, None] * scores[free]))
        value = np.vdot(W, W) / 2 + loss + np.vdot(nu, nu) / (2 * self._penalty)
        return value, np.append(W_slope / self._W_scale, R_slope)


def _felt_costs(structure: Structure, alpha: Array) -> Array:
    """A cost far above the multipliers makes a hard margin, as large features do. It is met as a constraint is."""
    total = max(alpha.sum(), _FEWEST_SUPPORT_ROWS / structure.model.features.diagonal().mean())
    return np.minimum(structure.row_costs, _HARD_COST * total / len(alpha))


def _certify(node: OpenLabels, iterate: Iterate) -> float:
    ceiling = node.stationary_ceiling(node.quadratic(iterate.alpha), iterate.V[node.leaders], iterate.nu)
    return lower_bound(node.structure, iterate.alpha, ceiling)


def _balanced(node: OpenLabels, iterate: Iterate) -> Iterate:
    """Bring the free labels within the limits by Newton's method, and evaluate the objective."""
    V, leading, structure = iterate.V.copy(), iterate.V[node.leaders], node.structure
    is_held = np.zeros(len(iterate.nu), dtype=bool)
    for _ in range(_REPAIR_STEPS):
        beyond = excess(node, node.sums(leading))
        if np.linalg.norm(beyond) <= _BALANCED * len(leading):
            V[node.free] = node.spread(leading)
            margins = np.einsum("ij,ij->i", V, structure.model.features.principal_axes @ iterate.W)
            losses = structure.loss(np.outer(_STRETCHES, margins)) @ structure.row_costs
            values = _STRETCHES**2 * np.vdot(iterate.W, iterate.W) / 2 + losses
            return replace(iterate, V=V, value=float(values.min()))
        is_held |= beyond.any(axis=1)
        shifts = _least_shifts(node.limits[0][is_held, 1:], leading, beyond[is_held])
        leading = unit_rows(leading - shifts / max(1.0, 2 * np.linalg.norm(shifts, axis=1).max()))
    return replace(iterate, value=np.inf)


def _least_shifts(A: Array, V: Array, change: Array) -> Array:
    """The shortest moves of the rows of V along their spheres that change ``A @ V`` by ``change``."""

    def moves(weights: Array) -> Array:
        return sphere_slope(V, A.T @ weights.reshape(change.shape))

    damping = _BALANCED * len(V)  # limits may follow from each other
    effect = LinearOperator((change.size,) * 2, lambda x: (A @ moves(x)).ravel() + damping * x, dtype=float)
    return moves(cg(effect, change.ravel(), rtol=1e-4, maxiter=_REPAIR_STEPS)[0])


def _widened(iterate: Iterate, rng: np.random.Generator) -> Iterate:
    """A V of full rank may be a local optimum that more columns would leave."""
    n, rank = iterate.V.shape
    strengths = np.linalg.eigvalsh(iterate.V.T @ iterate.V)
    if strengths[0] < _FULL_RANK * strengths[-1] or rank**2 > 2 * n:
        return iterate
    more = rank // 2
    columns = (0, 0), (0, more)
    V = unit_rows(np.hstack([iterate.V, 0.05 * rng.normal(size=(n, more))]))
    return replace(iterate, V=V, W=np.pad(iterate.W, columns), nu=np.pad(iterate.nu, columns))
