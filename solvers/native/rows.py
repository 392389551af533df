"""Sparse, dense and kernel rows behind two compiled operations, so that each loop is written once.

A loop keeps the vector ``total = sum_i beta_i row_i``, whose extra last entry is ``sum_i beta_i``, the bias.
For feature rows it is the weight vector; for the rows of a kernel matrix it holds the scores themselves.
"""

import math
from typing import Any, NamedTuple

from numba import njit
from numba.extending import overload

from semicvx.formulations.arguments import Array

# Sums may be reordered, which vectorizes them. Infinities and NaN keep their meaning.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


class SparseRows(NamedTuple):
    """CSR with unsigned indices, which spare every access a test for negative ones."""

    data: Array
    indices: Array
    indptr: Array


class DenseRows(NamedTuple):
    matrix: Array


class KernelRows(NamedTuple):
    matrix: Array


class Shrinkage(NamedTuple):
    """The map from a total to a model under `SimpleEdits`. ``squares`` follows the total, group by group."""

    thresholds: Array
    scales: Array
    low: Array
    high: Array
    groups: Array
    group_prices: Array
    squares: Array


class ShrunkRows(NamedTuple):
    """The fields of `SparseRows` and of `Shrinkage`. Nested tuples would cost reference counts in every row."""

    data: Array
    indices: Array
    indptr: Array
    thresholds: Array
    scales: Array
    low: Array
    high: Array
    groups: Array
    group_prices: Array
    squares: Array


Rows = SparseRows | DenseRows | KernelRows | ShrunkRows


@njit(inline="always", **OPTIONS)
def clipped(entry: float, threshold: float, scale: float, low: float, high: float) -> float:
    """A weight before its group is shrunk."""
    return min(max(scale * (entry - min(max(entry, -threshold), threshold)), low), high)


@njit(inline="always", **OPTIONS)
def group_scale(price: float, square: float) -> float:
    return 1 - price / math.sqrt(square) if square > price * price else 0.0


def row_score(rows: Rows, i: int, total: Array) -> float:
    """Row i's score without the bias. For compiled code only."""
    raise NotImplementedError


def add_row(rows: Rows, i: int, step: float, total: Array) -> None:
    """Add ``step`` times row i to ``total``, without the bias. For compiled code only."""
    raise NotImplementedError


@overload(row_score, jit_options=OPTIONS, inline="always", strict=False)
def _row_score(rows: Any, i: Any, total: Any) -> Any:
    def sparse(rows: Any, i: int, total: Array) -> float:
        score = 0.0
        for k in range(rows.indptr[i], rows.indptr[i + 1]):
            score += rows.data[k] * total[rows.indices[k]]
        return score

    def dense(rows: Any, i: int, total: Array) -> float:
        score = 0.0
        for j in range(rows.matrix.shape[1]):
            score += rows.matrix[i, j] * total[j]
        return score

    def kernel(rows: Any, i: int, total: Array) -> float:
        return total[i]

    def shrunk(rows: Any, i: int, total: Array) -> float:
        score = 0.0
        for k in range(rows.indptr[i], rows.indptr[i + 1]):
            j = rows.indices[k]
            weight = clipped(total[j], rows.thresholds[j], rows.scales[j], rows.low[j], rows.high[j])
            if len(rows.squares) > 1 and rows.groups[j]:
                weight *= group_scale(rows.group_prices[rows.groups[j]], rows.squares[rows.groups[j]])
            score += rows.data[k] * weight
        return score

    return {SparseRows: sparse, DenseRows: dense, KernelRows: kernel, ShrunkRows: shrunk}[rows.instance_class]


@overload(add_row, jit_options=OPTIONS, inline="always", strict=False)
def _add_row(rows: Any, i: Any, step: Any, total: Any) -> Any:
    def sparse(rows: Any, i: int, step: float, total: Array) -> None:
        for k in range(rows.indptr[i], rows.indptr[i + 1]):
            total[rows.indices[k]] += step * rows.data[k]

    def dense(rows: Any, i: int, step: float, total: Array) -> None:
        for j in range(rows.matrix.shape[1]):
            total[j] += step * rows.matrix[i, j]

    def shrunk(rows: Any, i: int, step: float, total: Array) -> None:
        for k in range(rows.indptr[i], rows.indptr[i + 1]):
            j = rows.indices[k]
            old, new = total[j], total[j] + step * rows.data[k]
            total[j] = new
            if len(rows.squares) > 1:
                threshold, low, high = rows.thresholds[j], rows.low[j], rows.high[j]
                before, after = (
                    clipped(old, threshold, 1.0, low, high),
                    clipped(new, threshold, 1.0, low, high),
                )
                rows.squares[rows.groups[j]] += after * after - before * before

    return {SparseRows: sparse, ShrunkRows: shrunk}.get(rows.instance_class, dense)
