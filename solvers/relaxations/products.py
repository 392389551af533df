"""The lifted-label SDP with the products ``(y_i v_i - 1)(1 +- y_j) >= 0``, for the squared hinge.

In the S3VM each row has ``y_i v_i >= 1``, where v is the score plus its slack. The plain SDP asks that only on
average over labelings, so it can fit unlabeled rows in directions that no other row feels. Asking it also given
any one other label closes most of the gap. With vectors for the labels (``Z = V V'``) and for v::

    minimize    trace(v' K^-1 v) / 2
    subject to  <v_i - V_i, V_i> >= |<v_i - V_i, V_j>|  for all i and j,  and the limits on the labels

The multipliers say how the SVM's dual point follows the labels: ``alpha * y = B z``. If the entry of a row's own
label dominates its row of B, that point is feasible for every z, so the dual objective
``z' (E' B - B' K B / 2) z`` is below the S3VM's. The method is an augmented Lagrangian, as in `low_rank`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from semicvx.formulations.arguments import Array

from ..settings import Settings
from .certificates import OpenLabels
from .spheres import descend, limit_pulls, sphere_slope, unit_rows

_RANK = 16
_FIRST_STIFFNESS = 3.0  # of a row's products together, relative to its loss
_STIFFENING = 1.15
_MOST_STIFFNESS = 12.0


@dataclass(frozen=True, eq=False)
class Iterate:
    """``V`` has a row for every row of X, and ``pulls`` a column for each and a last one for the constant."""

    v: Array
    V: Array
    pulls: Array  # the multipliers of the two signs of each product
    nu: Array
    value: float = np.inf  # an estimate of the relaxation's optimum
    bound: float = -np.inf


def first_iterate(node: OpenLabels, scores: Array, rng: np.random.Generator) -> Iterate:
    n = len(scores)
    V = rng.normal(size=(n, _RANK)) / np.sqrt(_RANK)
    V[:, 0] += 3 * scores
    return Iterate(
        unit_rows(V), unit_rows(V), np.zeros((2, n, n + 1)), np.zeros((len(node.limits[1]), _RANK))
    )


def rounds(
    node: OpenLabels, K: Array, K_inverse: Array, iterate: Iterate, settings: Settings
) -> Iterator[Iterate]:
    """An endless sequence of iterates. K is the dual's kernel, with the bias's constant and the ridge."""
    stiffness = _FIRST_STIFFNESS
    while True:
        iterate = _Lagrangian(node, K_inverse, iterate, stiffness).minimize(K, settings)
        yield iterate
        stiffness = min(stiffness * _STIFFENING, _MOST_STIFFNESS)


class _Lagrangian:
    """One round's smooth problem, in variables scaled to have about the same curvature."""

    def __init__(self, node: OpenLabels, K_inverse: Array, start: Iterate, stiffness: float) -> None:
        self._node, self._K_inverse, self._start = node, K_inverse, start
        curvature = 2 * node.structure.row_costs[:, None]
        self._columns = np.append(len(node.signs), node.leaders)
        self._pulls = start.pulls[:, :, self._columns]
        self._own, self._own_sign = node.E.indices, node.E.data
        self._penalties = stiffness * curvature / len(self._columns)
        self._limit_penalty = float(self._penalties[node.free].mean())
        self._scale = np.sqrt(curvature)

    def minimize(self, K: Array, settings: Settings) -> Iterate:
        start, node, leaders = self._start, self._node, self._node.leaders
        descend(self, np.append(start.v * self._scale, start.V[leaders] * self._scale[leaders]), settings)
        v, labels, pulls, nu, B = self._found
        linear = node.E.T @ B
        bound = -node.stationary_ceiling(B.T @ (K @ B) - linear - linear.T, labels[leaders], nu) / 2
        all_pulls = np.zeros_like(start.pulls)
        all_pulls[:, :, self._columns] = pulls
        return Iterate(v, labels, all_pulls, nu, float(np.vdot(v, self._K_inverse @ v) / 2), bound)

    def __call__(self, point: Array) -> tuple[float, Array]:
        start, free = self._start, self._node.free
        v, R = np.split(point.reshape(-1, _RANK), [len(start.v)])
        v, V = v / self._scale, np.vstack([np.eye(1, _RANK), unit_rows(R)])
        labels = V[self._own] * self._own_sign[:, None]
        slacks = v - labels
        products = (self._penalties * slacks) @ V.T
        pulls = self._pulls - self._penalties * np.einsum("ij,ij->i", slacks, labels)[:, None]
        pulls[0] += products
        pulls[1] -= products
        np.maximum(pulls, 0, out=pulls)
        B = pulls[1] - pulls[0]
        B[np.arange(len(v)), self._own] += self._own_sign * pulls.sum(axis=(0, 2))
        nu, pull = limit_pulls(self._node, V[1:], start.nu, self._limit_penalty)
        self._found = v, labels, pulls, nu, B

        coefficients, beta = self._K_inverse @ v, B @ V
        penalized = np.einsum("kij,kij->i", pulls, pulls) @ (1 / self._penalties[:, 0])
        penalized += np.vdot(nu, nu) / self._limit_penalty
        R_slope = sphere_slope(R, pull + self._node.gather(beta[free]) - B[:, 1:].T @ slacks)
        return (np.vdot(v, coefficients) + penalized) / 2, np.append(
            (coefficients - beta) / self._scale, R_slope
        )
