"""Compiled products, Hessians and blocks of a matrix of rows."""

import numpy as np

from semicvx.formulations.arguments import Array

from .compiled import compile_loop
from .rows import Rows, SparseRows, add_row, row_score


@compile_loop
def accumulate(rows: Rows, beta: Array, total: Array) -> None:
    for i in range(len(beta)):
        if beta[i] != 0:
            add_row(rows, i, beta[i], total)
            total[-1] += beta[i]


@compile_loop
def read_scores(rows: Rows, total: Array, scores: Array) -> None:
    for i in range(len(scores)):
        scores[i] = row_score(rows, i, total) + total[-1]


@compile_loop
def sparse_squared_norms(rows: SparseRows, width: int) -> Array:
    """Right also for a matrix that stores one entry in several pieces, as SciPy allows."""
    norms, row = np.zeros(len(rows.indptr) - 1), np.zeros(width)
    for i in range(len(norms)):
        add_row(rows, i, 1.0, row)
        squares = 0.0
        for k in range(rows.indptr[i], rows.indptr[i + 1]):
            squares += row[rows.indices[k]] ** 2
            row[rows.indices[k]] = 0.0
        norms[i] = squares
    return norms


@compile_loop
def sparse_hessian(rows: SparseRows, curvature: Array, width: int) -> Array:
    half = np.zeros((width + 1, width + 1))
    for i in range(len(curvature)):
        if curvature[i] != 0:
            half[width, width] += curvature[i] / 2
            for k in range(rows.indptr[i], rows.indptr[i + 1]):
                line, weight = half[rows.indices[k]], curvature[i] * rows.data[k]
                line[width] += weight
                line[rows.indices[k]] += weight * rows.data[k] / 2
                for m in range(rows.indptr[i], k):
                    line[rows.indices[m]] += weight * rows.data[m]
    return half + half.T


@compile_loop
def weighted_rows(rows: Rows, chosen: Array, weights: Array, width: int) -> Array:
    """The chosen rows with the bias's 1, each times the root of its weight's size."""
    block = np.zeros((len(chosen), width + 1))
    for k in range(len(chosen)):
        block[k, width] = root = np.sqrt(abs(weights[chosen[k]]))
        add_row(rows, chosen[k], root, block[k])
    return block


@compile_loop
def principal_block(matrix: Array, rows: Array) -> Array:
    """``matrix[np.ix_(rows, rows)]``, in a fifth of the time."""
    block = np.empty((len(rows), len(rows)), matrix.dtype)
    for i in range(len(rows)):
        for j in range(len(rows)):
            block[i, j] = matrix[rows[i], rows[j]]
    return block
