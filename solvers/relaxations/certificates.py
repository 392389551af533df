"""Lower bounds on the S3VM from any multipliers, however they were found.

For multipliers alpha and ``z = (1, free labels)``, the dual objective is ``sum(alpha) - ridge / 2 - z' H z / 2``.
So a ceiling on ``z' H z`` over the admissible labelings gives a bound on WellSVM's value, hence on the S3VM's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared, ridge
from semicvx.formulations.structure import Structure


@dataclass(frozen=True, eq=False)
class OpenLabels:
    """A partial labeling, 0 where free, and the labelings that complete it within the balance."""

    structure: Structure
    signs: Array

    @cached_property
    def free(self) -> Array:
        return np.flatnonzero(self.signs == 0)

    @cached_property
    def counts(self) -> tuple[int, int]:
        """The least and the most positives among the free rows."""
        balance = self.structure.balance
        taken = int(np.count_nonzero(self.signs[self.structure.labels.unlabeled] > 0))
        return max(balance.least - taken, 0), min(balance.most - taken, len(self.free))

    @property
    def centre(self) -> int:
        """The sum of the free labels is within `radius` of this."""
        return sum(self.counts) - len(self.free)

    @property
    def radius(self) -> int:
        return self.counts[1] - self.counts[0]

    def quadratic(self, alpha: Array) -> Array:
        """H."""
        gram, free = self.structure.model.features.gram, self.free
        fixed = alpha * self.signs
        fixed_scores = gram @ fixed + fixed.sum()
        H = np.empty((len(free) + 1,) * 2)
        H[0, 0] = fixed @ fixed_scores
        H[0, 1:] = H[1:, 0] = alpha[free] * fixed_scores[free]
        H[1:, 1:] = gram[np.ix_(free, free)]
        H[1:, 1:] += 1
        H[1:, 1:] *= np.outer(alpha[free], alpha[free])
        return H

    def ridge_shares(self, alpha: Array) -> Array:
        """What the ridge would add to H's diagonal."""
        terms = ridge(self.structure) * alpha**2
        return np.append(terms[self.signs != 0].sum(), terms[self.free])

    def ceiling(self, H: Array, d: Array, price: float = 0.0) -> float:
        """At least ``z' H z`` for every admissible z, whatever the multipliers are.

        ``d`` belongs to ``z_i^2 = 1`` and ``price >= 0`` to the interval. Zeros give the eigenvalue bound,
        and the best ones Shor's.
        """
        a = np.append(-self.centre, np.ones(len(self.free)))
        slack = H - np.diag(d)
        if self.radius:
            slack -= price * np.outer(a, a)
        else:  # z is orthogonal to a, so project a out
            a /= np.linalg.norm(a)
            image = slack @ a
            cross = np.outer(a, image - (a @ image) / 2 * a)
            slack -= cross + cross.T
        rounding = np.finfo(float).eps * len(a) * np.abs(slack).max()
        largest = scipy.linalg.eigvalsh(slack, subset_by_index=[len(a) - 1] * 2, check_finite=False)[0]
        return float(d.sum() + price * self.radius**2 + len(a) * (largest + rounding))

    def stationary_ceiling(self, H: Array, V: Array, nu: Array) -> float:
        """`ceiling` at the multipliers that the free rows' vector labels V suggest.

        If they maximize ``<H, V V'>``, then ``H V = Diag(d) V + a nu'``, where nu belongs to the balance.
        """
        lifted = np.vstack([np.eye(1, V.shape[1]), V])
        d, paid = np.einsum("ij,ij->i", H @ lifted, lifted), V @ nu
        price = float(np.linalg.norm(nu)) / self.radius if self.radius else 0.0
        d[1:] -= paid
        d[0] += paid.sum() - price * self.radius**2
        return self.ceiling(H, d, price)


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
