"""Lower bounds on the S3VM from any multipliers, however they were found.

For multipliers alpha and ``z = (1, free labels)``, the dual objective is ``sum(alpha) - ridge / 2 - z' H z / 2``.
So a ceiling on ``z' H z`` over the admissible labelings gives a bound on WellSVM's value, hence on the S3VM's.
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.reduced import Reduced
from semicvx.formulations.relaxations.source import is_squared, ridge
from semicvx.formulations.structure import Structure

_DEPENDENT = 1e-6  # leaving out an equality that nearly follows from others only loosens a ceiling


class OpenLabels(Reduced):
    """A partial labeling, with the ceilings on ``z' H z`` over the admissible labelings that complete it."""

    def spread(self, vectors: Array) -> Array:
        """The free rows' vector labels, from their leaders'."""
        return vectors if self._links is None else self._links @ vectors

    def gather(self, slopes: Array) -> Array:
        """The transpose of `spread`."""
        return slopes if self._links is None else self._links.T @ slopes

    @cached_property
    def _links(self) -> Any:
        return None if len(self.leaders) == len(self.free) else self.E[self.free][:, 1:]

    def sums(self, V: Array) -> Array:
        """``A z`` for the leaders' vector labels V, with the first axis for the constant."""
        A = self.limits[0]
        sums = A[:, 1:] @ V
        sums[:, 0] += A[:, 0]
        return sums

    def quadratic(self, alpha: Array) -> Array:
        """H."""
        gram, free = self.structure.model.features.gram, self.free
        fixed = alpha * self.signs
        fixed_scores = gram @ fixed + fixed.sum()
        among_free = gram[np.ix_(free, free)].astype(float, copy=False)
        among_free += 1
        among_free *= np.outer(alpha[free], alpha[free])
        H = np.empty((len(self.leaders) + 1,) * 2)
        H[0, 0] = fixed @ fixed_scores
        H[0, 1:] = H[1:, 0] = self.gather(alpha[free] * fixed_scores[free])
        H[1:, 1:] = self.gather(self.gather(among_free).T).T
        return H

    def ridge_shares(self, alpha: Array) -> Array:
        """What the ridge would add to H's diagonal."""
        return np.bincount(self.E.indices, ridge(self.structure) * alpha**2)

    def ceiling(self, H: Array, d: Array, prices: Any = 0.0) -> float:
        """At least ``z' H z`` for every admissible z, whatever the multipliers are.

        ``d`` belongs to ``z_i^2 = 1`` and ``prices >= 0`` to the limits that are intervals. Zeros give the
        eigenvalue bound, and the best ones Shor's.
        """
        A, radii = self.limits
        prices = prices * (radii > 0)
        slack = H - np.diag(d)
        if prices.any():
            slack -= (prices * A.T) @ A
        size = np.abs(slack).max()
        if not radii.all():  # z is orthogonal to these rows, so project them out
            normals = scipy.linalg.orth(A[radii == 0].T, _DEPENDENT)
            image = slack @ normals
            cross = normals @ (image - normals @ (normals.T @ image) / 2).T
            slack -= cross + cross.T
        rounding = np.finfo(float).eps * len(d) * size
        largest = scipy.linalg.eigvalsh(slack, subset_by_index=[len(d) - 1] * 2, check_finite=False)[0]
        return float(d.sum() + prices @ radii**2 + len(d) * (largest + rounding))

    def stationary_ceiling(self, H: Array, V: Array, nu: Array) -> float:
        """`ceiling` at the multipliers that the leaders' vector labels V suggest.

        If they maximize ``<H, V V'>``, then ``H V = Diag(d) V + A' nu``, where nu has a row for each limit.
        """
        (A, radii), lifted = self.limits, np.vstack([np.eye(1, V.shape[1]), V])
        d, paid = np.einsum("ij,ij->i", H @ lifted, lifted), np.einsum("ij,ij->i", V, A[:, 1:].T @ nu)
        prices = np.linalg.norm(nu, axis=1) / np.where(radii > 0, radii, np.inf)
        d[1:] -= paid
        d[0] += paid.sum() - prices @ radii**2
        return self.ceiling(H, d, prices)


def feasible_multipliers(structure: Structure, alpha: Array) -> Array:
    return np.clip(alpha, 0, np.inf if is_squared(structure) else structure.row_costs)


def lower_bound(structure: Structure, alpha: Array, ceiling: float) -> float:
    """The bound from a feasible ``alpha``, at its best multiple, and a ceiling on ``z' H z``."""
    # H is a sum of terms of about this size, which may cancel.
    rounding = 4 * np.finfo(float).eps * (alpha @ np.sqrt(structure.model.features.diagonal())) ** 2
    curvature = ceiling + rounding + ridge(structure) @ alpha**2
    if curvature <= 0:
        return 0.0
    multiple = alpha.sum() / curvature
    if not is_squared(structure):
        multiple = min(multiple, 1 / (alpha / structure.row_costs).max())
    return float(multiple * alpha.sum() - multiple**2 * curvature / 2)
