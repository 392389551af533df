"""Compiled loops over matrices with one column per class."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from numba import njit

from semicvx.formulations.arguments import Array

from ..native.compiled import compile_loop as compile_loop
from ..native.rows import OPTIONS, SparseRows


def sparse_rows(matrix: Any) -> SparseRows:
    """The arrays of a CSR matrix, or of a CSC matrix's transpose, in the one type that is compiled."""
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return SparseRows(matrix.data.astype(np.float64, copy=False), indices, matrix.indptr.astype(np.uint64))


class Operator:
    """Products of a dense or sparse matrix, and of its transpose, with a few columns."""

    def __init__(self, matrix: Any) -> None:
        self.shape = matrix.shape
        self._matrix = sparse_rows(matrix) if sp.issparse(matrix) else matrix

    def times(self, columns: Array) -> Array:
        if not isinstance(self._matrix, SparseRows):
            return self._matrix @ columns
        product = np.zeros((self.shape[0], columns.shape[1]))
        _gather(self._matrix, np.ascontiguousarray(columns), product)
        return product

    def transposed_times(self, columns: Array) -> Array:
        if not isinstance(self._matrix, SparseRows):
            return np.ascontiguousarray((columns.T @ self._matrix).T)
        product = np.zeros((self.shape[1], columns.shape[1]))
        _scatter(self._matrix, np.ascontiguousarray(columns), product)
        return product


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
