"""Exact nearest rows by brute force: screened by products in single precision, then measured in double."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from .arguments import Array
from .compiling import compiler

# Rows of X, and batches of queries with their products.
Tiles = Iterator[tuple[Array, Iterable[tuple[Array, Array]]]]

_COMMON = 1 / 8  # the share of the rows from which a sparse column is multiplied faster as a dense one
_MEMBERS_PER_TILE, _PRODUCTS_PER_TILE = 2000, 2**18
_WIDE = 128  # columns, from which a product costs more than moving it
_LANES = 128
_BISECTIONS = 24
_ROUNDING = float(np.finfo(np.float32).eps)
_UNDERFLOW = 1e-30


def search_rows(
    X: Any, k: int, queries: Any = None, blocks: Iterable[tuple[Array, Array]] | None = None
) -> tuple[Array, Array]:
    """The distances to, and the numbers of, each query's ``k`` nearest rows of X, nearest first.

    Without ``queries`` each row searches the others. ``blocks`` limits the search to pairs of (queries, rows).
    It is fastest if dense rows are centred. For repeated searches, pass X as `SplitRows`.

    Examples
    --------
    >>> search_rows(np.array([[0.0], [1.0], [3.0]]), 2, np.array([[2.5]]))[1].tolist()
    [[2, 1]]
    """
    known = X if isinstance(X, SplitRows) else SplitRows(X)
    asking = known if queries is None else SplitRows(queries, known.is_common)
    longest = math.sqrt(max(known.squares.max(), asking.squares.max())) or 1.0
    unit = 2.0 ** math.frexp(longest)[1]  # a round one, which later queries mostly share
    best, found = np.full((len(asking.squares), k), np.inf), np.zeros((len(asking.squares), k), dtype=np.intp)
    coarse = known.coarse(unit)
    if queries is None and blocks is None and coarse.shape[1] >= _WIDE:
        tiles = _mirrored_tiles(coarse)
    else:
        blocks = [(np.arange(len(best)), np.arange(len(coarse)))] if blocks is None else blocks
        tiles = _tiles(coarse if queries is None else asking.coarse(unit), coarse, blocks)
    for members, batches in tiles:
        offered = members, *known.parts, *known.by_feature(members)
        for rows, products in batches:
            wanted = rows, *asking.parts, *asking.by_row
            _keep_nearest(products, unit**2, queries is None, best, found, *wanted, *offered)
    return np.sqrt(best.clip(min=0)), found


def _tiles(queries: Array, X: Array, blocks: Iterable[tuple[Array, Array]]) -> Tiles:
    for searchers, rows_of_X in blocks:
        for members in _pieces(rows_of_X, _MEMBERS_PER_TILE):
            columns, batches = (
                X.take(members, axis=0).T,
                _pieces(searchers, _PRODUCTS_PER_TILE // len(members)),
            )
            yield members, ((rows, queries.take(rows, axis=0) @ columns) for rows in batches)


def _mirrored_tiles(X: Array) -> Tiles:
    """Each product of two rows serves both."""
    pieces = [(rows, X[rows[0] : rows[-1] + 1]) for rows in _pieces(np.arange(len(X)), _MEMBERS_PER_TILE)]
    for (rows, left), (members, right) in itertools.combinations_with_replacement(pieces, 2):
        products = left @ right.T
        if rows is not members:
            yield rows, [(members, products.T.copy())]
        yield members, [(rows, products)]


class SplitRows:
    """Rows as a dense matrix of their common columns, and a sparse one of the rest."""

    def __init__(self, X: Any, is_common: Array | None = None) -> None:
        if is_common is None and sp.issparse(X):
            is_common = np.bincount(X.indices, minlength=X.shape[1]) > _COMMON * X.shape[0]
        self.is_common, self._rare, rare_squares = is_common, None, np.zeros(X.shape[0])
        self._scaled: tuple[float, Array] = 0.0, np.zeros(0)
        if is_common is not None:
            X, self._rare = X[:, is_common].toarray(), X[:, ~is_common].astype(np.float64, copy=False)
            self._rare.sum_duplicates()
            rare_squares = row_norms(self._rare, squared=True)
        self._dense = np.require(X, np.float64, ["C", "W"])
        self.squares = row_norms(self._dense, squared=True) + rare_squares
        self.parts, self.by_row = (self._dense, self.squares, rare_squares), _arrays(self._rare)

    def coarse(self, unit: float) -> Array:
        if (scaled := self._scaled)[0] != unit:
            single = np.multiply(self._dense, 1 / unit, out=np.empty(self._dense.shape, np.float32))
            self._scaled = scaled = unit, single
        return scaled[1]

    def by_feature(self, rows: Array) -> tuple[Array, Array, Array]:
        if self._rare is None:
            return self.by_row
        return _arrays((self._rare if len(rows) == len(self.squares) else self._rare[rows]).tocsc())


def _arrays(matrix: Any) -> tuple[Array, Array, Array]:
    """With unsigned indices, which spare every access a test for negative ones."""
    if matrix is None:
        return np.zeros(0), np.zeros(0, np.uint32), np.zeros(0, np.uint64)
    return matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint64)


def _pieces(numbers: Array, size: int) -> Iterable[Array]:
    return (numbers[start : start + size] for start in range(0, len(numbers), size))


@compiler(nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
def _keep_nearest(
    products: Array,
    unit: float,
    skips_itself: bool,
    best: Array,
    found: Array,
    rows: Array,
    queries: Array,
    query_squares: Array,
    query_rare_squares: Array,
    entries: Array,
    features: Array,
    row_starts: Array,
    members: Array,
    X: Array,
    squares: Array,
    rare_squares: Array,
    member_entries: Array,
    holders: Array,
    feature_starts: Array,
) -> None:
    """Merge the members into each row's sorted ``best`` squared distances, and their numbers into ``found``.

    Members are dealt into lanes. If k lanes have a cost under some limit, no nearer member has a cost further
    above it than rounding explains, so only those few are measured.
    """
    m, k, d = len(members), best.shape[1], X.shape[1]
    width, error = min(max(_LANES, 4 * k), m), (d + 8) * _ROUNDING
    halves, rare, least = np.empty(m, np.float32), np.zeros(m), np.empty(width, np.float32)
    lanes, near = np.empty(width, np.uint64), np.empty(m, np.uint64)
    for j in range(m):
        halves[j] = squares[members[j]] / (2 * unit)
    for r in range(len(rows)):
        i, costs = rows[r], products[r]
        if len(row_starts):
            for j in range(m):
                rare[j] = 0.0
            for e in range(row_starts[i], row_starts[i + 1]):
                entry, feature = entries[e], np.intp(features[e])
                for f in range(feature_starts[feature], feature_starts[feature + 1]):
                    rare[holders[f]] += entry * member_entries[f]
            for j in range(m):
                costs[j] += rare[j] * (1 / unit)
        for lane in range(width):
            least[lane] = np.inf
        for start in range(0, m, width):
            for lane in range(min(width, m - start)):
                at = np.uint64(start + lane)
                costs[at] = cost = halves[at] - costs[at]
                least[lane] = cost if cost < least[lane] else least[lane]

        # A cost is half a squared distance less `own`. No row is longer than one.
        own, enough = query_squares[i] / (2 * unit), k + skips_itself
        low, high = -own, min(best[i, k - 1] / (2 * unit), 2.0) - own
        limit = high
        for _ in range(_BISECTIONS):
            count, tried = 0, np.float32(limit)
            for lane in range(width):
                count += least[lane] <= tried
            low, high = limit if count < enough else low, high if count < enough else limit
            if (count <= enough + 2) & (limit == high):
                break
            limit = (low + high) / 2
        limit = high + error * (6 * own + 5 * abs(high + own)) + _UNDERFLOW

        n_lanes = count = 0
        for lane in range(width):
            lanes[n_lanes] = lane
            n_lanes += least[lane] <= limit
        for c in range(n_lanes):
            at = lanes[c]
            while at < np.uint64(m):
                near[count] = at
                count += costs[at] <= limit
                at += np.uint64(width)
        for c in range(count):
            j, square = members[near[c]], 0.0
            if skips_itself and j == i:
                continue
            for column in range(d):
                square += (queries[i, column] - X[j, column]) * (queries[i, column] - X[j, column])
            square += query_rare_squares[i] + rare_squares[j] - 2 * rare[near[c]]
            if square < best[i, k - 1]:
                place = k - 1
                while place and best[i, place - 1] > square:
                    best[i, place], found[i, place] = best[i, place - 1], found[i, place - 1]
                    place -= 1
                best[i, place], found[i, place] = square, j
