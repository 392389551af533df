"""Weighted graphs over the rows of X: nearest neighbours, a spanning tree, or the user's own pairs."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lu
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms

from .arguments import Array, one_of, whole
from .errors import TooLargeError
from .features import LINEAR, Features, read_features, require_finite_norms
from .neighbors import first_copies, has_unit_rows, nearest_rows, with_empty_rows_apart

MOST_TREE_ROWS = 30_000
N_TOPICS = 50

_SHORTEST_EDGE = 0.1  # of the median length; duplicate rows would get infinite weights
_SVD_STEPS, _SPARE_TOPICS = 5, 10
_DECAY = 6.0
_NEAREST = 0.6  # of the reach; heavier edges between near duplicates would make solvers crawl


@dataclass(frozen=True, eq=False)
class Graph:
    """Undirected edges ``pairs[e] = (i, j)`` with ``i < j``, whose positive ``weights`` sum to 1."""

    n_rows: int
    pairs: Array
    weights: Array

    @classmethod
    def from_pairs(cls, n_rows: int, pairs: Any, weights: Any = 1.0) -> Self:
        """The graph of pairs of row numbers. The weights of a repeated pair add up.

        Examples
        --------
        >>> Graph.from_pairs(4, [(0, 1), (3, 2)], [3, 1]).weights.tolist()
        [0.75, 0.25]
        """
        pairs, weights = np.asarray(pairs), np.asarray(weights, dtype=float)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
            raise ValueError(f"pairs must be a list of (row, row) numbers, got shape {pairs.shape}.")
        if not ((pairs >= 0) & (pairs < whole("n_rows", n_rows))).all():
            raise ValueError(f"pairs must hold row numbers from 0 to {n_rows - 1}.")
        if weights.shape not in ((), (len(pairs),)) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("A graph's weights must be finite and nonnegative, one for each pair.")
        rows, others = pairs.T.astype(np.int64)
        return cls._summed(n_rows, rows, others, np.broadcast_to(weights, len(pairs)))

    @classmethod
    def _summed(cls, n_rows: int, rows: Array, others: Array, weights: Array) -> Self:
        is_edge = (rows != others) & (weights > 0)
        keys = (np.minimum(rows, others) * n_rows + np.maximum(rows, others))[is_edge]
        if len(keys) == 0:
            raise ValueError("The graph has no edge between two rows. Give it one, or pass graph=None.")
        order = np.argsort(keys)
        keys = keys[order]
        is_new = np.append(True, keys[1:] != keys[:-1])
        sums, keys = np.bincount(is_new.cumsum(), weights[is_edge][order])[1:], keys.compress(is_new)
        first = keys // n_rows
        return cls(n_rows, np.column_stack([first, keys - first * n_rows]), sums / sums.sum())

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.pairs.ravel(), self.weights.repeat(2), self.n_rows)

    @cached_property
    def adjacency(self) -> sp.csr_array:
        return self._symmetric(self.weights, np.zeros(0))

    @cached_property
    def laplacian(self) -> sp.csr_array:
        return self._symmetric(-self.weights, self.degrees)

    @cached_property
    def components(self) -> Array:
        """The number of each row's connected component."""
        return connected_components(self.laplacian, connection="strong")[1]

    def _symmetric(self, entries: Array, diagonal: Array) -> sp.csr_array:
        """In this order, sorted pairs leave nothing to sort."""
        (first, second), own = self.pairs.T, np.arange(len(diagonal))
        places = tuple(
            np.concatenate(ends, dtype=np.int32) for ends in ([second, own, first], [first, own, second])
        )
        return sp.csr_array((np.concatenate([entries, diagonal, entries]), places), shape=(self.n_rows,) * 2)

    def equalized(self, rows: Array) -> "Graph":
        """The graph with the edges of each of ``rows`` rescaled by the mean degree over its own."""
        degrees, factors = self.degrees, np.ones(self.n_rows)
        joined = rows[degrees[rows] > 0]
        factors[joined] = degrees.mean() / degrees[joined]
        weights = self.weights * factors[self.pairs[:, 0]] * factors[self.pairs[:, 1]]
        return Graph(self.n_rows, self.pairs, weights / weights.sum())

    def differences(self, power: int) -> sp.csr_array:
        """The D with ``sum(abs(D @ f) ** power) = sum_e w_e |f_i - f_j| ** power``."""
        entries = np.outer(self.weights ** (1 / power), [1, -1]).ravel()
        starts = np.arange(0, self.pairs.size + 1, 2)
        return sp.csr_array((entries, self.pairs.ravel(), starts), shape=(len(self.pairs), self.n_rows))


def knn_graph(X: Any, n_neighbors: int = 10) -> Graph:
    """Join each row to its nearest rows, with weights ``exp(-6 max(distance / reach, 0.6)^2)``.

    A row's reach is the distance to its farthest neighbour, so dense and thin regions are joined alike. An
    edge that both its ends choose gets both weights. Copies of a row are joined to each other, and count
    as one among anybody's neighbours, so they never form an island.

    Examples
    --------
    >>> knn_graph([[0.0], [1.0], [5.0], [6.0]], 1).pairs.tolist()
    [[0, 1], [2, 3]]
    """
    return knn_graphs(X, [whole("n_neighbors", n_neighbors)])[0]


def knn_graphs(X: Any, neighbor_counts: list[int]) -> list[Graph]:
    """`knn_graph` for each of these numbers of neighbours, from one search."""
    X = _measurable(X)
    distinct, group = np.unique(first_copies(X), return_inverse=True)
    distances, near = np.zeros((2, 1, 0), dtype=int)
    if len(distinct) > 1:
        rows = X if len(distinct) == X.shape[0] else X[distinct]
        distances, near = nearest_rows(rows, min(max(neighbor_counts), len(distinct) - 1))
    return [_joined(group, k, distances[:, :k], near[:, :k]) for k in neighbor_counts]


def _joined(group: Array, k: int, distances: Array, near: Array) -> Graph:
    """Each row is in a ``group`` of copies, and each group has its ``near`` groups."""
    n, sizes = len(group), np.bincount(group)
    if len(sizes) == n:  # no copies
        return Graph._summed(
            n, group.repeat(near.shape[1]), near.ravel(), neighbor_weights(distances).ravel()
        )
    by_group, starts = np.argsort(group, kind="stable"), sizes.cumsum() - sizes
    rank = np.argsort(by_group) - starts[group]  # of a row among its copies

    rows, steps = np.nonzero(np.arange(1, min(k + 1, sizes.max())) < sizes[group, None])
    groups, places = group[rows], rank[rows] + steps + 1
    weights = neighbor_weights(np.zeros((len(rows), 1))).ravel()
    if near.size:
        # Many copies together pull a neighbour no harder than one row does.
        pulls = neighbor_weights(distances) * np.minimum(sizes[near] / sizes[:, None], 1)
        choosers = np.repeat(np.arange(n), near.shape[1])
        rows, places = np.append(rows, choosers), np.append(places, rank[choosers])
        groups, weights = np.append(groups, near[group]), np.append(weights, pulls[group])
    chosen = by_group[starts[groups] + places % sizes[groups]]
    return Graph._summed(n, rows, chosen, weights)


def topic_graph(X: Any, n_neighbors: int = 10) -> Graph:
    """For documents: the sum of two `knn_graph`, by words and by angles among `N_TOPICS` latent topics.

    Neighbours by words often share a few rare words and little else. Topics, the leading singular vectors,
    also join documents that treat one subject in different words.
    """
    features = read_features(X)
    X, by_words = features.X, knn_graph(features, n_neighbors)
    if min(X.shape) <= N_TOPICS:
        return by_words
    by_topics = knn_graph(Features(normalize(_topic_scores(X)), LINEAR), n_neighbors)
    pairs = np.vstack([by_words.pairs, by_topics.pairs])
    return Graph.from_pairs(X.shape[0], pairs, np.concatenate([by_words.weights, by_topics.weights]))


def _topic_scores(X: Any) -> Array:
    """The rows along about the leading singular vectors. Unlike ``randomized_svd``, it factors nothing long."""
    coarse = (X / math.sqrt(row_norms(X, squared=True).max() or 1.0)).astype(np.float32)
    columns, size = coarse.T, min(N_TOPICS + _SPARE_TOPICS, *X.shape)
    mixes = np.random.RandomState(0).normal(size=(X.shape[0], size)).astype(np.float32)
    for _ in range(_SVD_STEPS):
        mixes = lu(coarse @ (columns @ mixes), permute_l=True, check_finite=False)[0]
    topics = (columns @ mixes).astype(np.float64)
    sizes, axes = np.linalg.eigh(topics.T @ topics)
    scores = X @ topics @ (axes / np.sqrt(sizes.clip(min=1e-12 * sizes[-1] + 1e-300)))
    return scores @ np.linalg.eigh(scores.T @ scores).eigenvectors[:, -N_TOPICS:]


def neighbor_weights(distances: Array) -> Array:
    """The weights of `knn_graph`, from one row of neighbours' distances per point, in rising order."""
    reach = distances[:, -1:]
    return np.exp(-_DECAY * np.maximum(distances / np.where(reach > 0, reach, 1), _NEAREST) ** 2)


def spanning_tree(X: Any) -> Graph:
    """The Euclidean minimum spanning tree (Prim's algorithm), with weights ``1 / distance``.

    Examples
    --------
    >>> spanning_tree([[0.0], [5.0], [1.0]]).pairs.tolist()
    [[0, 2], [1, 2]]
    """
    X = _measurable(X).astype(np.float64)
    n = X.shape[0]
    if n > MOST_TREE_ROWS:
        raise TooLargeError(
            f'A spanning tree takes at most {MOST_TREE_ROWS:,} rows, and X has {n:,}. Use graph="knn".'
        )
    X = X if sp.issparse(X) else X - X.mean(axis=0)
    columns, norms = X.T.tocsr() if sp.issparse(X) else X.T, row_norms(X, squared=True)
    squares, parents, is_outside = np.full(n, np.inf), np.zeros(n, dtype=int), np.ones(n, dtype=bool)
    newest = 0
    for _ in range(n - 1):
        is_outside[newest] = False
        products = X[newest : newest + 1] @ columns
        offered = norms + norms[newest] - 2 * (products.toarray() if sp.issparse(X) else products)[0]
        is_closer = is_outside & (offered < squares)
        squares[is_closer], parents[is_closer] = offered[is_closer], newest
        newest = int(np.where(is_outside, squares, np.inf).argmin())
    lengths = np.sqrt(squares[1:].clip(min=0))
    shortest = _SHORTEST_EDGE * np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    return Graph.from_pairs(n, np.column_stack([np.arange(n), parents])[1:], 1 / lengths.clip(min=shortest))


def read_graph(graph: Any, X: Any, n_neighbors: int = 10) -> Graph:
    """A graph over the rows of a checked X, from "knn", "topics", "mst", a matrix of similarities or a `Graph`."""
    if isinstance(graph, str):
        features = Features(X, LINEAR)
        if one_of("graph", graph, ("knn", "topics", "mst")) == "mst":
            return spanning_tree(features)
        return (knn_graph if graph == "knn" else topic_graph)(features, n_neighbors)
    n = X.shape[0]
    shape = (graph.n_rows,) * 2 if isinstance(graph, Graph) else np.shape(graph)
    if shape != (n, n):
        raise ValueError(
            f'graph must be "knn", "topics", "mst" or a {n} by {n} matrix over the rows of X; '
            f"got shape {shape}. "
            "Give a list of pairs as Graph.from_pairs(n_rows, pairs, weights)."
        )
    if isinstance(graph, Graph):
        return graph
    entries = sp.coo_array(check_array(graph, accept_sparse="csr", input_name="graph"))
    return Graph.from_pairs(n, np.column_stack(entries.coords), entries.data)


def _measurable(X: Any) -> Any:
    X = read_features(X).X
    require_finite_norms(4 * row_norms(X, squared=True))
    if X.shape[0] < 2:
        raise ValueError("A graph needs at least two rows, and X has one.")
    return with_empty_rows_apart(X) if has_unit_rows(X) else X
