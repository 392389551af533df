"""Affine cvxpy expressions as sparse matrices.

cvxpy's own compilation spends time in the length of a variable on every mention of it, which for a list of
links on many rows is longer than a whole search. So the usual atoms are read here, and cvxpy reads the rest.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .arguments import Array
from .errors import require_memory
from .expressions import Scratch, bind

_BYTES_PER_ENTRY = 100
_Columns = dict[int, Array]


class _Entries(NamedTuple):
    rows: Array
    columns: Array
    values: Array
    offset: Array

    def times(self, factors: Array) -> "_Entries":
        return self._replace(values=self.values * factors[self.rows], offset=self.offset * factors)


def linear_map(expressions: Sequence[cp.Expression], variables: Sequence[cp.Variable]) -> tuple[Any, Array]:
    """A and c for which the expressions are ``A @ x + c``. Both they and x are stacked in column order."""
    ends = np.cumsum([variable.size for variable in variables])
    columns = {v.id: np.arange(end - v.size, end) for v, end in zip(variables, ends, strict=True)}
    blocks = [_entries(each, columns) for each in expressions] or [_constant(np.zeros(0))]
    starts = np.cumsum([0, *(len(block.offset) for block in blocks)])
    shifted = [block._replace(rows=block.rows + start) for block, start in zip(blocks, starts, strict=False)]
    stacked = _joined(shifted)
    return _matrix(stacked, ends[-1]), stacked.offset


def _entries(node: Any, columns: _Columns) -> _Entries:
    atom, args = type(node).__name__, node.args
    if atom == "Variable":
        return _picked(columns[node.id])
    if atom in ("index", "special_index") and isinstance(args[0], cp.Variable) and args[0].ndim == 1:
        return _picked(np.ravel(node.numeric([columns[args[0].id]]), order="F"))
    if not node.variables():
        return _constant(_flat(node))
    if atom == "Sum" and node.size == 1:
        inner = _entries(args[0], columns)
        return inner._replace(rows=0 * inner.rows, offset=inner.offset.sum(keepdims=True))
    if atom == "Promote":
        inner, size = _entries(args[0], columns), node.size
        require_memory(
            _BYTES_PER_ENTRY * size * len(inner.rows),
            f"An edit that repeats a sum of {len(inner.rows):,} entries {size:,} times",
            "Centre the constants instead of the variable, or give the sum a variable of its own.",
        )
        rows = np.repeat(np.arange(size), len(inner.rows))
        return _Entries(rows, *(np.tile(each, size) for each in inner[1:]))
    if atom == "MulExpression" and not args[0].variables() and args[1].ndim == 1:
        inner, left = _entries(args[1], columns), sp.csr_array(bind(args[0]).value.reshape(-1, args[1].size))
        product = (left @ _matrix(inner, sum(map(len, columns.values())))).tocoo()
        return _Entries(product.row, product.col, product.data, left @ inner.offset)
    if all(arg.shape == node.shape for arg in args):
        if atom == "NegExpression":
            return _entries(args[0], columns).times(np.full(node.size, -1.0))
        if atom == "AddExpression":
            joined = _joined([_entries(arg, columns) for arg in args])
            return joined._replace(offset=joined.offset.reshape(len(args), -1).sum(axis=0))
        if atom == "multiply":
            varying, factor = args if args[0].variables() else args[::-1]
            return _entries(varying, columns).times(_flat(factor))
    if atom == "DivExpression" and args[0].shape == node.shape and args[1].size in (1, node.size):
        return _entries(args[0], columns).times(np.ones(node.size) / _flat(args[1]))
    return _by_gradient(node, columns)


def _by_gradient(node: Any, columns: _Columns) -> _Entries:
    scratch = Scratch()
    copy, twins = scratch(node), {variable.id: scratch(variable) for variable in node.variables()}
    for twin in twins.values():
        twin.value = np.zeros(twin.shape)
    gradients = copy.grad
    blocks = [sp.coo_array(gradients[t].reshape(t.size, node.size)) for t in twins.values()]
    return _Entries(
        np.concatenate([block.col for block in blocks]),
        np.concatenate([columns[key][block.row] for key, block in zip(twins, blocks, strict=True)]),
        np.concatenate([block.data for block in blocks]),
        _flat(copy, copy.value),
    )


def _flat(node: Any, value: Any = None) -> Array:
    value = bind(node).value if value is None else value
    return np.ravel(value.toarray() if sp.issparse(value) else value, order="F").astype(float)


def _joined(blocks: list[_Entries]) -> _Entries:
    return _Entries(*map(np.concatenate, zip(*blocks, strict=True)))


def _picked(columns: Array) -> _Entries:
    return _Entries(np.arange(len(columns)), columns, np.ones(len(columns)), np.zeros(len(columns)))


def _constant(offset: Array) -> _Entries:
    return _Entries(np.zeros(0, dtype=int), np.zeros(0, dtype=int), np.zeros(0), offset)


def _matrix(entries: _Entries, width: int) -> Any:
    matrix = sp.csr_array((entries.values, (entries.rows, entries.columns)), (len(entries.offset), width))
    matrix.eliminate_zeros()
    return matrix
