"""Nearest rows in Euclidean distance, and the projection that makes the search cheap."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from .arguments import Array
from .row_search import search_rows

EXACT_SEARCH_ROWS = 20_000

_UNIT_ROUNDING = 1.1e-4
_PROBED_CELLS = 6
_ROWS_PER_CENTRE = 40  # in the sample that places the cells
_ROWS_FOR_AXES = 10_000
_WIDEST_FOR_A_TREE = 4


def nearest_rows(X: Any, k: int) -> tuple[Array, Array]:
    """The distances to, and the numbers of, each row's ``k`` nearest other rows, nearest first.

    The search is exact, but for dense X of more than `EXACT_SEARCH_ROWS` rows: there a row is compared with
    the rows of the k-means cells nearest to it.

    Examples
    --------
    >>> nearest_rows(np.array([[0.0], [1.0], [3.0]]), 1)[1].ravel().tolist()
    [1, 0, 1]
    """
    if sp.issparse(X):
        return search_rows(X, k)
    centred = X - X.mean(axis=0)  # squared distances from inner products lose digits far from the origin
    if len(X) > EXACT_SEARCH_ROWS:
        return search_rows(centred, k, blocks=_cells(centred, k))
    if X.shape[1] <= _WIDEST_FOR_A_TREE:
        return NearestNeighbors(n_neighbors=k).fit(centred).kneighbors()
    return search_rows(centred, k)


def first_copies(X: Any) -> Array:
    """For each row, the number of the first row that equals it.

    Examples
    --------
    >>> first_copies(np.array([[5.0], [1.0], [5.0]])).tolist()
    [0, 1, 0]
    """
    mix = np.random.default_rng(0).normal(size=X.shape[1])
    keys = X @ mix if sp.issparse(X) else np.einsum("ij,j->i", X, mix)  # BLAS may round equal rows apart
    _, firsts, group = np.unique(keys, return_index=True, return_inverse=True)
    firsts = firsts[group]
    later = np.flatnonzero(firsts != np.arange(len(keys)))
    if len(later) == 0:
        return firsts
    unequal = later[np.ravel((X[later] != X[firsts[later]]).sum(axis=1)) > 0]
    firsts[unequal] = unequal
    return firsts


def has_unit_rows(X: Any) -> bool:
    """Whether every row that is not empty has length one, as after tf-idf."""
    squares = row_norms(X, squared=True)
    return X.shape[1] > 1 and bool(((np.abs(squares - 1) <= _UNIT_ROUNDING) | (squares == 0)).all())


def with_empty_rows_apart(X: Any) -> Any:
    """X with one more feature, which marks the empty rows.

    Among unit rows that are nearly orthogonal, an empty one would be everybody's nearest neighbour.
    """
    is_empty = row_norms(X, squared=True) == 0
    if not sp.issparse(X):
        return np.column_stack([X, is_empty])
    wider = sp.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], X.shape[1] + 1))
    rows = np.flatnonzero(is_empty)
    if len(rows) == 0:
        return wider
    return wider + sp.csr_array((np.ones(len(rows)), (rows, np.full(len(rows), X.shape[1]))), wider.shape)


def principal_axes(X: Array, n_components: int) -> Array:
    """The directions of largest variance as columns, from an evenly spaced sample of the rows."""
    sample = X[:: math.ceil(len(X) / _ROWS_FOR_AXES)]
    centred = sample - sample.mean(axis=0, dtype=np.float64)
    if centred.shape[1] > len(centred):
        return np.linalg.svd(centred, full_matrices=False).Vh[:n_components].T
    return np.linalg.eigh(centred.T @ centred).eigenvectors[:, : -n_components - 1 : -1].copy()


def _cells(X: Array, k: int) -> list[tuple[Array, Array]]:
    """Rows that search a cell, and the rows in it."""
    n_cells = math.isqrt(len(X))
    sample = np.unique(X[:: max(1, len(X) // (n_cells * _ROWS_PER_CENTRE))], axis=0)
    n_cells = min(n_cells, len(sample))
    means = KMeans(n_cells, init="random", n_init=1, max_iter=8, random_state=0).fit(sample)
    probed = search_rows(means.cluster_centers_, min(_PROBED_CELLS, n_cells), X)[1]
    home = probed[:, 0]
    is_short = np.bincount(home, minlength=n_cells)[probed].sum(axis=1) <= k
    searchers, members = np.flatnonzero(~is_short), _groups(home, n_cells)
    cells: list[tuple[Array, Array]] = []
    # Home cells come first: after them, most rows find nothing nearer in another cell.
    for visited in (probed[searchers, :1], probed[searchers, 1:]):
        visitors = (
            searchers[positions // visited.shape[1]] for positions in _groups(visited.ravel(), n_cells)
        )
        cells += zip(visitors, members, strict=True) if visited.size else []
    return [*cells, (np.flatnonzero(is_short), np.arange(len(X)))]


def _groups(keys: Array, n_groups: int) -> list[Array]:
    return np.split(np.argsort(keys, kind="stable"), np.bincount(keys, minlength=n_groups).cumsum()[:-1])
