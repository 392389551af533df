"""A graph kernel's columns, in time proportional to the number of edges."""

import numpy as np
import scipy.sparse as sp

from ..formulations.arguments import Array
from ..formulations.graphs import Graph

LEAK = 0.01
_STEPS = 18


def diffuse(graph: Graph, rows: Array) -> Array:
    """The columns ``rows`` of ``D^-1/2 (L + LEAK I)^-2 D^-1/2``, for the normalized Laplacian L, up to a factor.

    A fixed polynomial stands for the inverse. It is within 16% on every eigenvector, and its square is a kernel
    in its own right.
    """
    degrees = graph.adjacency.sum(axis=1)
    scaling = np.sqrt(degrees.mean() / degrees).astype(np.float32)
    roots = sp.diags_array(1 / np.sqrt(degrees))
    walk = sp.csr_array(roots @ graph.adjacency @ roots / (1 + LEAK), dtype=np.float32)
    columns = np.zeros((graph.n_rows, len(rows)), dtype=np.float32)
    columns[rows, np.arange(len(rows))] = scaling[rows]
    return scaling[:, None] * _nearly_solve(walk, _nearly_solve(walk, columns))


def _nearly_solve(walk: sp.csr_array, target: Array) -> Array:
    """Chebyshev's iteration for ``x = walk @ x + target``."""
    squared_radius, weight = (1 + LEAK) ** -2, 2.0
    before, now = np.zeros_like(target), target.copy()
    for _ in range(_STEPS - 1):
        weight = 1 / (1 - squared_radius * weight / 4)
        after = walk @ now
        after += target
        after *= weight
        before *= 1 - weight
        after += before
        before, now = now, after
    return now
