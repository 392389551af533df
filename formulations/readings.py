"""What the edits on a model read of it: affine expressions of ``w``, ``b`` and ``f``, which are often few."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .arguments import Array
from .linear_maps import linear_map
from .model import Model


class Readings:
    """The largest affine expressions of the model in some trees, stacked as one vector."""

    def __init__(self, trees: Sequence[Any], model: Model) -> None:
        self._model, self._ids = model, {variable.id for variable in model.variables.values()}
        self._nodes = list({id(node): node for tree in trees for node in self._find(tree)}.values())
        self.size = sum(node.size for node in self._nodes)
        self.n_of_scores = sum(n.size for n in self._nodes if model.f.id in {v.id for v in n.variables()})

    @cached_property
    def affine(self) -> tuple[Any, Array]:
        """A and c for which the readings are ``A @ model + c``. A kernel model enters by its scores."""
        return model_map(self._nodes, self._model)

    def rewritten(self, tree: Any, matrix: Any, unknowns: cp.Expression) -> Any:
        """One of the trees, with ``matrix @ unknowns`` in place of ``A @ model``."""
        ends = np.cumsum([node.size for node in self._nodes], dtype=int)
        rows = {id(node): slice(end - node.size, end) for node, end in zip(self._nodes, ends, strict=True)}

        def copy(node: Any) -> Any:
            if id(node) in rows:
                reading = matrix[rows[id(node)]] @ unknowns + self.affine[1][rows[id(node)]]
                return cp.reshape(reading, node.shape, order="F")
            return node.copy([copy(arg) for arg in node.args]) if node.args else node

        return copy(tree)

    def _find(self, node: Any) -> Iterator[cp.Expression]:
        ids = {variable.id for variable in node.variables()}
        if ids and ids <= self._ids and isinstance(node, cp.Expression) and node.is_affine():
            yield node
        elif ids & self._ids:
            for arg in node.args:
                yield from self._find(arg)


def model_map(expressions: Sequence[cp.Expression], model: Model) -> tuple[Any, Array]:
    """`linear_map` in ``(w, b)`` for a linear model, and in ``f`` for a kernel model."""
    matrix, offsets = linear_map(expressions, list(model.variables.values()))
    if not model.features.is_linear:
        return matrix, offsets
    X = model.features.X
    on_weights, on_scores = matrix[:, : X.shape[1] + 1], matrix[:, X.shape[1] + 1 :]
    through_scores = [sp.csr_array(on_scores @ X), sp.csr_array(on_scores.sum(axis=1)[:, None])]
    return on_weights + sp.hstack(through_scores, format="csr"), offsets
