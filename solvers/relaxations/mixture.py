"""WellSVM's master on some rows, a point of it, and the certificate of that point's value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared, ridge
from semicvx.formulations.structure import Structure

from ..native import compiled, lanes
from ..native.space import KernelSpace, Space, space_of
from ..pivoting import ROUNDING
from ..result import relative_gap
from ..search import SMALL


@dataclass(frozen=True, eq=False)
class Sample:
    """All rows, or those of a working set. ``ridges`` is what the squared hinge adds to the kernel's diagonal."""

    space: Space
    costs: Array
    ridges: Array
    is_squared: bool

    @classmethod
    def of(cls, structure: Structure) -> "Sample":
        space = space_of(structure.model.features)
        if space.n <= SMALL and (2 * space.width > space.n or not _suits_blas(space)):
            space = KernelSpace(_kernel_matrix(space))
        return cls(space, structure.row_costs, ridge(structure), is_squared(structure))

    def take(self, rows: Array) -> "Sample":
        return Sample(self.space.take(rows), self.costs[rows], self.ridges[rows], self.is_squared)

    def losses(self, margins: Array) -> Array:
        shortfalls = np.maximum(1 - margins, 0)
        return self.costs * (shortfalls * shortfalls if self.is_squared else shortfalls)

    @cached_property
    def upper(self) -> Array:
        """The limits on the multipliers."""
        return np.full(self.space.n, np.inf) if self.is_squared else self.costs

    @cached_property
    def solvable_ridges(self) -> Array:
        return np.maximum(self.ridges, ROUNDING * self.space.diagonal)

    @cached_property
    def gram(self) -> Array:
        """With the bias's 1."""
        return _kernel_matrix(self.space) + 1

    @cached_property
    def sweep_plan(self) -> tuple[compiled.RowCosts, Array]:
        nothing = np.zeros(self.space.n)
        costs = compiled.RowCosts(self.costs, nothing, nothing, self.is_squared)
        return costs, compiled.plan_runs(costs, self.space.diagonal, nothing)

    def models(self, alpha: Array, labelings: Array) -> tuple[Array, Array, Array]:
        """The totals, scores and squared norms of the labelings' models, one a row."""
        space, matrix = self.space, self.space.matrix
        is_few = space.n > SMALL and 2 * np.count_nonzero(alpha) < space.n
        rows = np.flatnonzero(alpha) if is_few else slice(None)
        betas, totals = alpha[rows] * labelings[:, rows], np.empty((len(labelings), space.width + 1))
        if _suits_blas(space):
            totals[:, :-1], totals[:, -1] = betas @ matrix[rows], betas.sum(axis=1)
            scores = totals[:, :-1].copy() if isinstance(space, KernelSpace) else totals[:, :-1] @ matrix.T
            scores += totals[:, -1:]
        else:
            for t, labeling in enumerate(labelings):
                totals[t] = space.accumulate(alpha * labeling)
            scores = np.empty(labelings.shape)
            lanes.read_all_scores(space.rows, lanes.side_by_side(totals), scores)
        return totals, scores, np.vecdot(betas, scores[:, rows])


def _suits_blas(space: Space) -> bool:
    """NumPy would copy a matrix of single precision."""
    return isinstance(space.matrix, np.ndarray) and space.matrix.dtype == np.float64


def _kernel_matrix(space: Space) -> Array:
    X = space.matrix.astype(np.float64, copy=False)
    return X if isinstance(space, KernelSpace) else safe_sparse_dot(X, X.T, dense_output=True)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Multipliers ``alpha`` and weights ``mu``. Labeling t has the model ``sum_i alpha_i y_ti phi_i``.

    ``totals`` (see `native.space`), ``scores`` and ``norms`` (squared) have one row for each of these models.
    A sweep leaves the scores that it saw, which are not exact.
    """

    sample: Sample
    labelings: Array
    alpha: Array
    mu: Array
    totals: Array
    scores: Array
    norms: Array
    is_exact: bool = True
    solver_value: float | None = None

    @classmethod
    def of(cls, sample: Sample, labelings: Array, alpha: Array, mu: Array) -> "Mixture":
        return cls(sample, labelings, alpha, mu, *sample.models(alpha, labelings))

    @cached_property
    def mixed_margins(self) -> Array:
        return np.einsum("t,ti,ti->i", self.mu, self.labelings, self.scores)

    @cached_property
    def value(self) -> float:
        """The group-norm objective, which is above the master's optimum, if the scores are exact."""
        if self.solver_value is not None:
            return self.solver_value
        length = self.mu @ np.sqrt(np.maximum(self.norms, 0))
        return float(length**2 / 2 + self.sample.losses(self.mixed_margins).sum())

    def dual_value(self, squared_norm: Any) -> float:
        return self._dual_sum - float(squared_norm) / 2

    @cached_property
    def _dual_sum(self) -> float:
        return float(self.alpha @ (2 - self.sample.ridges * self.alpha)) / 2

    @cached_property
    def slopes(self) -> Array:
        """How fast the value falls as weight moves to each labeling."""
        return (self.norms - self.mu @ self.norms) / 2

    @cached_property
    def gap(self) -> float:
        """The dual objective at the longest model is below the master's optimum."""
        return relative_gap(self.value, self.dual_value(self.norms.max()))
