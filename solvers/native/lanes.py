"""Sweeps that keep many models at once, side by side, so that one visit to a row serves them all.

``totals`` has a column for each model, padded to whole vector registers, and the biases in its last row.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from semicvx.formulations.arguments import Array

from .compiled import RowCosts, best_pull, compile_loop, row_loss
from .rows import OPTIONS, DenseRows, KernelRows, Rows, SparseRows

LANES = 4


def side_by_side(totals: Array) -> Array:
    """The loops' layout of totals that are one a row."""
    padded = np.zeros((totals.shape[1], -(-len(totals) // LANES) * LANES))
    padded[:, : len(totals)] = totals.T
    return padded


@intrinsic
def _add_lanes(context: Any, target: Any, at: Any, factor: Any, source: Any, start: Any) -> Any:
    """``target.flat[at : at + 4] += factor * source.flat[start : start + 4]`` as one vector operation.

    LLVM leaves loops this short unvectorized, which takes twice the time.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def address(position: int) -> Any:
            array = context.make_array(signature.args[position])(context, builder, arguments[position])
            return builder.bitcast(builder.gep(array.data, [arguments[position + 1]]), vector.as_pointer())

        factors = ir.Constant(vector, None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(address(3), align=8), flags=["contract"])
        total = builder.fadd(builder.load(address(0), align=8), product, flags=["contract"])
        builder.store(total, address(0), align=8)

    return types.void(target, types.intp, types.float64, source, types.intp), generate


def _row_scores(rows: Rows, i: int, totals: Array, scores: Array) -> None:
    """Add row i's score under every model, without the bias, to ``scores``. For compiled code only."""
    raise NotImplementedError


def _add_row(rows: Rows, i: int, steps: Array, totals: Array) -> None:
    """Add a multiple of row i to every model, without the bias. For compiled code only."""
    raise NotImplementedError


@overload(_row_scores, jit_options=OPTIONS, inline="always", strict=False)
def _compile_row_scores(rows: Any, i: Any, totals: Any, scores: Any) -> Any:
    def sparse(rows: Any, i: int, totals: Array, scores: Array) -> None:
        for t in range(0, len(scores), LANES):
            for k in range(rows.indptr[i], rows.indptr[i + 1]):
                _add_lanes(scores, t, rows.data[k], totals, np.intp(rows.indices[k]) * len(scores) + t)

    def dense(rows: Any, i: int, totals: Array, scores: Array) -> None:
        for t in range(0, len(scores), LANES):
            for j in range(rows.matrix.shape[1]):
                _add_lanes(scores, t, rows.matrix[i, j], totals, j * len(scores) + t)

    def kernel(rows: Any, i: int, totals: Array, scores: Array) -> None:
        for t in range(len(scores)):
            scores[t] += totals[i, t]

    return {SparseRows: sparse, DenseRows: dense, KernelRows: kernel}[rows.instance_class]


@overload(_add_row, jit_options=OPTIONS, inline="always", strict=False)
def _compile_add_row(rows: Any, i: Any, steps: Any, totals: Any) -> Any:
    def sparse(rows: Any, i: int, steps: Array, totals: Array) -> None:
        for t in range(0, len(steps), LANES):
            for k in range(rows.indptr[i], rows.indptr[i + 1]):
                _add_lanes(totals, np.intp(rows.indices[k]) * len(steps) + t, rows.data[k], steps, t)

    def dense(rows: Any, i: int, steps: Array, totals: Array) -> None:
        for j in range(rows.matrix.shape[1]):
            entry = rows.matrix[i, j]
            for t in range(0, len(steps), LANES):
                _add_lanes(totals, j * len(steps) + t, entry, steps, t)

    return sparse if rows.instance_class is SparseRows else dense


@compile_loop
def ascend_mixture(
    rows: Rows,
    diagonal: Array,
    costs: RowCosts,
    runs: Array,
    labelings: Array,
    mu: Array,
    alpha: Array,
    totals: Array,
    norms: Array,
    scores: Array,
) -> float:
    """One sweep of dual coordinate ascent on the kernel ``K * sum_t mu_t y_t y_t'``.

    It updates ``alpha`` and each labeling's total and squared norm. Like `compiled.ascend`, it leaves the
    scores that it saw, and returns an estimate of the duality gap.
    """
    gap, seen, steps = 0.0, np.zeros(totals.shape[1]), np.zeros(totals.shape[1])
    biases = totals[-1]
    for run in range(len(runs)):
        for i in range(runs[run, 0], runs[run, 1]):
            for t in range(len(seen)):
                seen[t] = 0.0
            _row_scores(rows, i, totals, seen)
            margin, q, cost = 0.0, diagonal[i], costs.plus[i]
            for t in range(len(mu)):
                scores[t, i] = seen[t]
                margin += mu[t] * labelings[t, i] * (seen[t] + biases[t])
            pull, _ = best_pull(cost, 0.0, costs.squared, margin - q * alpha[i], q)
            step = pull - alpha[i]
            if step != 0:
                before = row_loss(cost, 0.0, costs.squared, margin)
                after = row_loss(cost, 0.0, costs.squared, margin + q * step)
                gap += (before - after - pull * q * step) / runs[run, 2]
                alpha[i] = pull
                for t in range(len(mu)):
                    steps[t] = step * labelings[t, i]
                    norms[t] += steps[t] * (2 * (seen[t] + biases[t]) + steps[t] * q)
                    biases[t] += steps[t]
                _add_row(rows, i, steps, totals)
    for t in range(len(mu)):
        for i in range(len(alpha)):
            scores[t, i] += biases[t]
    return gap


@compile_loop
def read_all_scores(rows: Rows, totals: Array, scores: Array) -> None:
    seen = np.zeros(totals.shape[1])
    for i in range(scores.shape[1]):
        for t in range(len(seen)):
            seen[t] = totals[-1, t]
        _row_scores(rows, i, totals, seen)
        for t in range(len(scores)):
            scores[t, i] = seen[t]
