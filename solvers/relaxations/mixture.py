"""WellSVM's master on some rows, a point of it, and the certificate of that point's value."""

from dataclasses import dataclass
from functools import cached_property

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

_FEW_ENTRIES = 20_000  # a product with so few is faster than picking the rows that count


@dataclass(frozen=True, eq=False)
class Sample:
    """All rows, or those of a working set. ``ridges`` is what the squared hinge adds to the kernel's diagonal."""

    space: Space
    costs: Array
    ridges: Array
    is_squared: bool

    @classmethod
    def of(cls, structure: Structure) -> "Sample":
        features = structure.model.features
        space = space_of(features)
        if space.n <= SMALL and (2 * space.width > space.n or not _suits_blas(space)):
            space = KernelSpace(features.gram if space.matrix.dtype == np.float64 else _kernel_matrix(space))
        return cls(space, structure.row_costs, ridge(structure), is_squared(structure))

    def take(self, rows: Array) -> "Sample":
        return Sample(self.space.take(rows), self.costs[rows], self.ridges[rows], self.is_squared)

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
        totals, rows = np.empty((len(labelings), space.width + 1)), (alpha > 0).nonzero()[0]
        is_few = matrix.size > _FEW_ENTRIES and 2 * len(rows) < space.n
        betas = alpha[rows] * labelings.take(rows, axis=1) if is_few else alpha * labelings
        if _suits_blas(space):
            weights = betas @ (matrix.take(rows, axis=0) if is_few else matrix)
            totals[:, :-1], totals[:, -1] = weights, betas.sum(axis=1)
            scores = weights if isinstance(space, KernelSpace) else weights @ matrix.T
            scores += totals[:, -1:]
        elif len(labelings) == 1:
            totals[0] = space.accumulate(alpha * labelings[0])
            scores = space.read_scores(totals[0])[None]
        else:
            for t, labeling in enumerate(labelings):
                totals[t] = space.accumulate(alpha * labeling)
            scores = np.empty(labelings.shape)
            lanes.read_all_scores(space.rows, lanes.side_by_side(totals), scores)
        return totals, scores, np.vecdot(betas, scores.take(rows, axis=1) if is_few else scores)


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
    def _measures(self) -> tuple[Array, float, float, float]:
        sample = self.sample
        return _measure(
            self.labelings, self.scores, self.norms, self.alpha, self.mu, sample.costs, sample.ridges,
            sample.is_squared,
        )  # fmt: skip

    @property
    def mixed_margins(self) -> Array:
        return self._measures[0]

    @property
    def slopes(self) -> Array:
        """How fast the value falls as weight moves to each labeling."""
        return (self.norms - self.mu @ self.norms) / 2

    @property
    def value(self) -> float:
        """The group-norm objective, which is above the master's optimum, if the scores are exact."""
        return self._measures[1] if self.solver_value is None else self.solver_value

    @property
    def svm_value(self) -> float:
        """The dual objective of the SVM for these weights."""
        return self._measures[2]

    @property
    def gap(self) -> float:
        """The dual objective at the longest model is below the master's optimum."""
        return relative_gap(self.value, self._measures[3])


@compiled.compile_loop
def _measure(
    labelings: Array, scores: Array, norms: Array, alpha: Array, mu: Array, costs: Array, ridges: Array,
    is_squared: bool,
) -> tuple[Array, float, float, float]:  # fmt: skip
    margins, length, mean_norm, longest = np.zeros(len(alpha)), 0.0, 0.0, 0.0
    for t in range(len(mu)):
        length += mu[t] * np.sqrt(max(norms[t], 0.0))
        mean_norm, longest = mean_norm + mu[t] * norms[t], max(longest, norms[t])
        for i in range(len(alpha)):
            margins[i] += mu[t] * labelings[t, i] * scores[t, i]
    loss, dual = 0.0, 0.0
    for i in range(len(alpha)):
        loss += compiled.row_loss(costs[i], 0.0, is_squared, margins[i])
        dual += alpha[i] * (1 - ridges[i] * alpha[i] / 2)
    return margins, length * length / 2 + loss, dual - mean_norm / 2, dual - longest / 2
