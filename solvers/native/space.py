"""The linear algebra of a linear and of a kernel model, behind one interface.

A *model* is the vector ``(w, b)`` of a linear model, or the coefficients ``a`` of a kernel expansion.
A *total* is the vector that the compiled loops keep (see `rows`).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.sparse.linalg import LinearOperator, cg

from semicvx.formulations.arguments import Array
from semicvx.formulations.errors import require_memory
from semicvx.formulations.features import Features, require_finite_norms

from . import matrices
from .rows import DenseRows, KernelRows, Rows, SparseRows

WIDEST_FACTORIZED = 1500
_CHUNK_ENTRIES, _LEAST_CHUNK = 2**16, 512
_CANCELLATION = 1e-3  # of the largest that a diagonal entry has been, below which an update loses digits
_SPARSE_SHARE = 0.2  # of nonzero entries, below which a loop over them beats BLAS
_CG_STEPS = 200
_CG_TOLERANCE = 1e-3
# Rough costs, in units of one matrix entry of a sweep.
_ROW_OVERHEAD = 30
_BLAS_FLOP = 1 / 16
_GATHER = 20
_NEWTON_OVERHEAD = 3e5
_CHEAP_HESSIAN = 5  # sweeps


class Space(ABC):
    def __init__(self, matrix: Any, rows: Rows) -> None:
        self.matrix, self.rows = matrix, rows
        self.n, self.width = matrix.shape

    def accumulate(self, beta: Array) -> Array:
        """The total of the dual point ``beta``."""
        total = np.zeros(self.width + 1)
        matrices.accumulate(self.rows, beta, total)
        return total

    def read_scores(self, total: Array) -> Array:
        scores = np.empty(self.n)
        matrices.read_scores(self.rows, total, scores)
        return scores

    @cached_property
    def has_cheap_newton_steps(self) -> bool:
        """Whether a step's arithmetic costs no more than a few sweeps."""
        return False

    @property
    @abstractmethod
    def diagonal(self) -> Array:
        """k(x, x) + 1 for every row."""

    @abstractmethod
    def model(self, beta: Array, total: Array | None = None) -> Array:
        """The model of a dual point, whose total may be known."""

    @abstractmethod
    def scores(self, model: Array) -> Array: ...

    @abstractmethod
    def inner(self, left: Array, right: Array, right_scores: Array) -> float:
        """The inner product of two models in feature space."""

    @abstractmethod
    def squared_norm(self, beta: Array, total: Array) -> float: ...

    @abstractmethod
    def newton_solver(self, curvature: Array) -> Callable[[Array], Array]:
        """The map from a model r to the model x with ``x + model(curvature * scores(x)) = r``."""

    @abstractmethod
    def sweeps_per_newton_step(self, n_active: int) -> float:
        """About what a step costs, when so many rows have a dual variable."""

    @abstractmethod
    def take(self, rows: Array) -> "Space": ...

    @abstractmethod
    def widen(self, model: Array, rows: Array) -> Array:
        """A model of ``take(rows)`` as a model of this space."""

    @abstractmethod
    def variables(self, model: Array) -> dict[str, Array]: ...


class LinearSpace(Space):
    def __init__(self, X: Any) -> None:
        self._last_newton: tuple[Array, Array, Array] | None = None
        if sp.issparse(X):
            indices, indptr = (index.view(f"u{index.itemsize}") for index in (X.indices, X.indptr))
            super().__init__(X, SparseRows(X.data, indices, indptr))
        else:
            super().__init__(X, DenseRows(X))

    @cached_property
    def diagonal(self) -> Array:
        if isinstance(self.rows, SparseRows):
            norms = matrices.sparse_squared_norms(self.rows, self.width)
        else:
            norms = np.einsum("ij,ij->i", self.matrix, self.matrix, dtype=np.float64)
        require_finite_norms(norms)
        return norms + 1

    def model(self, beta: Array, total: Array | None = None) -> Array:
        return self.accumulate(beta) if total is None else total

    def scores(self, model: Array) -> Array:
        return self.read_scores(model)

    def inner(self, left: Array, right: Array, right_scores: Array) -> float:
        return float(left @ right)

    def squared_norm(self, beta: Array, total: Array) -> float:
        return float(total @ total)

    def newton_solver(self, curvature: Array) -> Callable[[Array], Array]:
        if self.width > WIDEST_FACTORIZED:
            return self._iterative_solver(curvature, np.flatnonzero(curvature))
        return factorized(self._newton_matrix(curvature))

    def _newton_matrix(self, curvature: Array) -> Array:
        """The identity plus the Hessian. From one step to the next, few rows change their curvature."""
        if self._last_newton is not None:
            last_curvature, matrix, peak = self._last_newton
            change = curvature - last_curvature
            if np.count_nonzero(change) < np.count_nonzero(curvature):
                matrix = matrix + self.hessian(change)
                if (matrix.diagonal() > _CANCELLATION * peak).all():
                    self._last_newton = curvature, matrix, np.maximum(peak, matrix.diagonal())
                    return matrix
        matrix = self.hessian(curvature) + np.eye(self.width + 1)
        self._last_newton = curvature, matrix, matrix.diagonal()
        return matrix

    @cached_property
    def _is_thin(self) -> bool:
        return isinstance(self.rows, SparseRows) and self.matrix.size < _SPARSE_SHARE * self.n * self.width

    def hessian(self, curvature: Array) -> Array:
        """The sum of ``curvature_i x_i x_i'``, where x ends in the bias's 1."""
        if self._is_thin:
            return matrices.sparse_hessian(self.rows, curvature, self.width)
        hessian = np.zeros((self.width + 1,) * 2)
        for combine, has_sign in ((np.add, curvature > 0), (np.subtract, curvature < 0)):
            for rows in self._chunks(has_sign.nonzero()[0], self.width + 1):
                block = matrices.weighted_rows(self.rows, rows, curvature, self.width)
                combine(hessian, block.T @ block, out=hessian)
        return hessian

    def _iterative_solver(self, curvature: Array, active: Array) -> Callable[[Array], Array]:
        scale = np.append(np.ones(self.width), 1 + curvature.sum())
        for rows in self._chunks(active, self.matrix.size // self.n + 1):
            block = self.matrix[rows].astype(np.float64)
            scale[:-1] += (block.power(2) if sp.issparse(block) else block**2).T @ curvature[rows]
        shape = (self.width + 1,) * 2
        hessian = LinearOperator(
            shape, lambda x: x + self.accumulate(curvature * self.scores(x)), dtype=float
        )
        jacobi = LinearOperator(shape, lambda x: x / scale, dtype=float)
        return lambda target: cg(hessian, target, rtol=_CG_TOLERANCE, maxiter=_CG_STEPS, M=jacobi)[0]

    def _chunks(self, rows: Array, entries_per_row: int) -> list[Array]:
        size = max(_CHUNK_ENTRIES // entries_per_row, _LEAST_CHUNK)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def sweeps_per_newton_step(self, n_active: int) -> float:
        if self.width > WIDEST_FACTORIZED:
            return _CG_STEPS / 2
        return 2 + (self._newton_cost(n_active) + _NEWTON_OVERHEAD) / self._sweep_cost

    @cached_property
    def has_cheap_newton_steps(self) -> bool:
        is_narrow = self.width <= WIDEST_FACTORIZED
        return is_narrow and self._newton_cost(self.n) <= _CHEAP_HESSIAN * self._sweep_cost

    @cached_property
    def _sweep_cost(self) -> float:
        return 2 * self.matrix.size + _ROW_OVERHEAD * self.n

    def _newton_cost(self, n_active: int) -> float:
        per_row = (self.matrix.size / self.n) ** 2 if self._is_thin else _BLAS_FLOP * self.width**2
        return per_row * n_active + _BLAS_FLOP * self.width**3 / 3

    def take(self, rows: Array) -> Space:
        return LinearSpace(self.matrix[rows])

    def widen(self, model: Array, rows: Array) -> Array:
        return model

    def variables(self, model: Array) -> dict[str, Array]:
        return {"w": model[:-1], "b": model[-1]}


class KernelSpace(Space):
    def __init__(self, gram: Array) -> None:
        super().__init__(gram, KernelRows(gram))

    @cached_property
    def diagonal(self) -> Array:
        return self.matrix.diagonal().astype(np.float64) + 1

    def model(self, beta: Array, total: Array | None = None) -> Array:
        return beta

    def scores(self, model: Array) -> Array:
        return self.read_scores(self.accumulate(model))

    def inner(self, left: Array, right: Array, right_scores: Array) -> float:
        return float(left @ right_scores)

    def squared_norm(self, beta: Array, total: Array) -> float:
        return float(beta @ total[:-1] + total[-1] ** 2)

    def newton_solver(self, curvature: Array) -> Callable[[Array], Array]:
        active = np.flatnonzero(curvature)
        require_memory(16 * len(active) ** 2, "An ill-conditioned kernel", "Lower C, or scale the features.")
        block = matrices.principal_block(self.matrix, active).astype(np.float64, copy=False)
        block += 1
        block[np.diag_indices_from(block)] += 1 / curvature[active]
        solve_active = factorized(block)

        def solve(target: Array) -> Array:
            solution = target.copy()
            solution[active] -= solve_active(self.scores(target)[active])
            return solution

        return solve

    def sweeps_per_newton_step(self, n_active: int) -> float:
        step = _BLAS_FLOP * n_active**3 / 3 + _GATHER * n_active**2 + _NEWTON_OVERHEAD
        return 5 + step / (self.n * (n_active / 2 + _ROW_OVERHEAD))

    def take(self, rows: Array) -> Space:
        return KernelSpace(matrices.principal_block(self.matrix, rows))

    def widen(self, model: Array, rows: Array) -> Array:
        wide = np.zeros(self.n)
        wide[rows] = model
        return wide

    def variables(self, model: Array) -> dict[str, Array]:
        return {"a": model}


def space_of(features: Features) -> Space:
    return LinearSpace(features.X) if features.is_linear else KernelSpace(features.gram)


def factorized(matrix: Array) -> Callable[[Array], Array]:
    """Solve with a positive definite matrix, which rounding may have left slightly indefinite."""
    if matrix.size == 0:
        return np.copy
    factor, has_failed = dpotrf(matrix.T, clean=False)  # SciPy's wrappers take longer than a small solve
    if has_failed:
        pivoted = scipy.linalg.lu_factor(matrix + np.diag(1e-14 * matrix.diagonal()), check_finite=False)
        return lambda target: scipy.linalg.lu_solve(pivoted, target, check_finite=False)
    return lambda target: dpotrs(factor, target)[0]
