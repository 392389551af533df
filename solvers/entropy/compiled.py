"""Compiled loops over matrices with one column per class."""

import math
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from numba import njit

from semicvx.formulations.arguments import Array

from ..native.compiled import compile_loop as compile_loop
from ..native.rows import OPTIONS, SparseRows

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_SIGNS = np.array([[1.0, -1.0]])
_SHORT_ROW = 8
_CACHED_ENTRIES = 2**16


def sparse_rows(matrix: Any) -> SparseRows:
    """The arrays of a CSR matrix, or of a CSC matrix's transpose, in the one type that is compiled."""
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return SparseRows(matrix.data.astype(np.float64, copy=False), indices, matrix.indptr.astype(np.uint64))


def normalized(P: Array) -> Array:
    """Each row over its sum. NumPy sums and broadcasts slowly along short rows, and BLAS does not."""
    return P / (P @ np.ones((P.shape[1], 1 if P.shape[1] > _SHORT_ROW else P.shape[1])))


class Operator:
    """Products of a dense or sparse matrix, and of its transpose, with a few columns."""

    def __init__(self, matrix: Any) -> None:
        self.shape = matrix.shape
        self.rows = sparse_rows(matrix) if sp.issparse(matrix) else matrix

    def times(self, columns: Array) -> Array:
        if not isinstance(self.rows, SparseRows):
            return self.rows @ columns
        product = np.zeros((self.shape[0], columns.shape[1]))
        _gather(self.rows, np.ascontiguousarray(columns), product)
        return product

    def transposed_times(self, columns: Array) -> Array:
        if not isinstance(self.rows, SparseRows):
            return np.ascontiguousarray((columns.T @ self.rows).T)
        product = np.zeros((self.shape[1], columns.shape[1]))
        _scatter(self.rows, np.ascontiguousarray(columns), product)
        return product

    def contrasts(self, columns: Array) -> Array:
        """`times`, but for a constant in each row. Two columns then cost one product."""
        if columns.shape[1] != 2:
            return self.times(columns)
        return _opposed(self.times((columns[:, :1] - columns[:, 1:]) / 2))

    def transposed_contrasts(self, columns: Array) -> Array:
        """`transposed_times`, for columns that sum to zero in each row."""
        if columns.shape[1] != 2:
            return self.transposed_times(columns)
        return _opposed(self.transposed_times(columns[:, :1].copy()))

    def by_class(self, weights: Array) -> Array:
        """`times`, with a row for each class in both the argument and the product."""
        if isinstance(self.rows, SparseRows):
            return np.ascontiguousarray(self.times(weights.T).T)
        return weights @ self.rows.T

    def squares(self) -> Iterator[tuple[slice, "Operator"]]:
        """The squared entries, a few dense rows at a time."""
        if isinstance(self.rows, SparseRows):
            squared = copy(self)
            squared.rows = self.rows._replace(data=np.square(self.rows.data))
            yield slice(None), squared
            return
        step = _CACHED_ENTRIES // (self.shape[1] + 1) + 1
        for start in range(0, self.shape[0], step):
            yield slice(start, start + step), Operator(np.square(self.rows[start : start + step]))


def _opposed(column: Array) -> Array:
    return np.dot(column, _SIGNS)


@njit(inline="always", **OPTIONS)
def vector_exp(x: float) -> float:
    """``exp(x)`` for x under 700, but at least 1e-100. Unlike the library's, it lets a loop be vectorized."""
    x = -230.0 if x < -230.0 else x
    doublings = np.int32(x * (1 / math.log(2)) + 1023.5)  # and the exponent's bias
    rest, series = x - (doublings - 1023) * math.log(2), 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * np.int64(doublings << 52).view(np.float64)


@njit(inline="always", **OPTIONS)
def sum_of_logs(factors: Array, count: int) -> float:
    """Of the first factors, with one logarithm for many."""
    total, product = 0.0, 1.0
    for i in range(count):
        product *= factors[i]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@njit(inline="always", **OPTIONS)
def gather_row(rows: SparseRows, i: int, columns: Array, total: Array) -> None:
    """``total += row_i @ columns``, four entries at a time so that ``total`` is stored less often."""
    data, indices, one = rows.data, rows.indices, np.uint64(1)
    e, end = rows.indptr[i], rows.indptr[i + 1]
    while e + np.uint64(4) <= end:
        f, g, h = e + one, e + one + one, e + one + one + one
        x0, x1, x2, x3 = data[e], data[f], data[g], data[h]
        j0, j1, j2, j3 = indices[e], indices[f], indices[g], indices[h]
        for k in range(len(total)):
            total[k] += x0 * columns[j0, k] + x1 * columns[j1, k] + x2 * columns[j2, k] + x3 * columns[j3, k]
        e = h + one
    for f in range(e, end):
        x0, j0 = data[f], indices[f]
        for k in range(len(total)):
            total[k] += x0 * columns[j0, k]


@njit(inline="always", **OPTIONS)
def scatter_row(rows: SparseRows, i: int, amounts: Array, totals: Array) -> None:
    """``totals += outer(row_i, amounts)``."""
    for e in range(rows.indptr[i], rows.indptr[i + 1]):
        x, j = rows.data[e], rows.indices[e]
        for k in range(len(amounts)):
            totals[j, k] += x * amounts[k]


@compile_loop
def _gather(rows: SparseRows, columns: Array, product: Array) -> None:
    if columns.shape[1] == 1:
        for i in range(len(product)):
            total = 0.0
            for e in range(rows.indptr[i], rows.indptr[i + 1]):
                total += rows.data[e] * columns[rows.indices[e], 0]
            product[i, 0] = total
        return
    if columns.shape[1] != 2:
        for i in range(len(product)):
            gather_row(rows, i, columns, product[i])
        return
    for i in range(len(product)):  # a loop over two classes would cost more than its body
        first = second = 0.0
        for e in range(rows.indptr[i], rows.indptr[i + 1]):
            first += rows.data[e] * columns[rows.indices[e], 0]
            second += rows.data[e] * columns[rows.indices[e], 1]
        product[i, 0], product[i, 1] = first, second


@compile_loop
def _scatter(rows: SparseRows, columns: Array, product: Array) -> None:
    if columns.shape[1] == 1:
        for i in range(len(columns)):
            amount = columns[i, 0]
            for e in range(rows.indptr[i], rows.indptr[i + 1]):
                product[rows.indices[e], 0] += rows.data[e] * amount
        return
    if columns.shape[1] != 2:
        for i in range(len(columns)):
            scatter_row(rows, i, columns[i], product)
        return
    for i in range(len(columns)):
        first, second = columns[i, 0], columns[i, 1]
        for e in range(rows.indptr[i], rows.indptr[i + 1]):
            x, j = rows.data[e], rows.indices[e]
            product[j, 0] += x * first
            product[j, 1] += x * second


@compile_loop
def softmax_rows(S: Array, pi: Array, clamped: Array, P: Array) -> float:
    """Fill P and return ``sum_i pi_i logsumexp(S_i)``. A row with ``clamped[i] >= 0`` has that class only."""
    log_partition = 0.0
    for i in range(len(S)):
        if clamped[i] >= 0:
            for k in range(S.shape[1]):
                P[i, k] = k == clamped[i]
            log_partition += pi[i] * S[i, clamped[i]]
            continue
        if S.shape[1] == 2:  # with one exponential
            lead = S[i, 1] - S[i, 0]
            odds = math.exp(-abs(lead))
            likelier = 1 / (1 + odds)
            P[i, int(lead > 0)], P[i, int(not lead > 0)] = likelier, odds * likelier
            log_partition += pi[i] * (max(S[i, 0], S[i, 1]) + math.log(1 + odds))
            continue
        top, total = S[i, 0], 0.0
        for k in range(S.shape[1]):
            top = max(top, S[i, k])
        for k in range(S.shape[1]):
            P[i, k] = math.exp(S[i, k] - top)
            total += P[i, k]
        for k in range(S.shape[1]):
            P[i, k] /= total
        log_partition += pi[i] * (top + math.log(total))
    return log_partition


@compile_loop
def slope_and_curvature(P: Array, pi: Array, change: Array) -> tuple[float, float]:
    """The two derivatives of the log partition as the scores move along ``change``."""
    slope = curvature = 0.0
    for i in range(len(P)):
        mean = variance = 0.0
        for k in range(P.shape[1]):
            mean += P[i, k] * change[i, k]
        for k in range(P.shape[1]):
            variance += P[i, k] * (change[i, k] - mean) ** 2
        slope += pi[i] * mean
        curvature += pi[i] * variance
    return slope, curvature


@compile_loop
def shift_for_shares(overlaps: Array, wanted: Array) -> Array:
    """The change of the intercept that changes the class shares as ``wanted``. Both arguments are overwritten.

    The shares' derivative is the Laplacian of the classes' ``overlaps``, so eliminating a class only joins
    its neighbours. One that has none left, but for rounding, stays at zero.
    """
    size, least = len(wanted), 0.0
    for k in range(size):
        degree = 0.0
        for m in range(k + 1, size):
            degree += overlaps[k, m]
        least = max(least, 1e-12 * degree)
        overlaps[k, k] = scale = 1 / degree if degree > least + 1e-300 else 0.0
        for m in range(k + 1, size):
            part = overlaps[k, m] * scale
            wanted[m] += part * wanted[k]
            for j in range(m + 1, size):
                overlaps[m, j] += part * overlaps[k, j]
    for k in range(size - 1, -1, -1):
        for m in range(k + 1, size):
            wanted[k] += overlaps[k, m] * wanted[m]
        wanted[k] *= overlaps[k, k]
    return wanted
