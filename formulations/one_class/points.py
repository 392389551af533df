"""The rows of X as points of a divergence: their distances from centres, and the centres of their subsets."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array
from sklearn.utils.extmath import safe_sparse_dot

from ..arguments import Array, positive
from ..expressions import deferred
from ..features import require_finite_norms
from .divergences import Divergence, SquaredEuclidean, read_divergence

POINT_FORMAT: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}

_PROBED_ROWS = 32
_FAR_FROM_ORIGIN = 1e3  # in squared spreads


@dataclass(frozen=True, eq=False)
class Points:
    """The rows ``X``, less ``origin``, with their values ``F``.

    Every ball also holds ``smoothing`` copies of the flat row ``u``, which keep a KL centre free of zeros.
    Smoothing the rows themselves would make them dense. Arrays of centres, of memberships and of distances
    have one row for each ball.
    """

    X: Any
    F: Array
    divergence: Divergence
    smoothing: float
    u: Array
    origin: Array

    @property
    def n(self) -> int:
        return self.X.shape[0]

    def take(self, rows: Any) -> Self:
        return replace(self, X=self.X[rows], F=self.F[rows])

    def like(self, X: Any) -> Self:
        """Other rows, in `POINT_FORMAT`, under the same divergence and origin."""
        X = self.divergence.read(_canonical(X))
        return self._holding(X)

    def distances(self, centres: Array) -> Array:
        theta, conjugates = self.natural(centres)
        D = np.subtract(self.F, theta @ self.X.T, order="C")
        D += conjugates[:, None]
        return np.maximum(D, 0, out=D)

    def natural(self, centres: Array) -> tuple[Array, Array]:
        """Each centre's theta and F*(theta)."""
        theta = self.divergence.gradient(centres)
        return theta, np.einsum("cj,cj->c", theta, centres) - self.divergence.of_rows(centres)

    def sums(self, q: Array) -> tuple[Array, Array]:
        """Each ball's weighted sum of rows and its weight, smoothing included."""
        weights = sp.csr_array(q, dtype=float) if q.dtype == bool else q  # which skips the rows outside
        sums = safe_sparse_dot(weights, self.X, dense_output=True)
        if self.smoothing:
            sums += self.smoothing * self.u
        return np.ascontiguousarray(sums), q.sum(axis=1) + self.smoothing

    def centres(self, q: Array) -> Array:
        """The weighted means. An empty ball sits at ``u``."""
        return self.means(*self.sums(q))

    def means(self, sums: Array, weights: Array) -> Array:
        centres = sums / np.where(weights > 0, weights, 1)[:, None]
        centres[weights <= 0] = self.u
        return centres

    def smoothing_costs(self, centres: Array) -> Array:
        """``smoothing * D(u || w)`` for each centre."""
        if not self.smoothing:
            return np.zeros(len(centres))
        return (
            self.smoothing
            * replace(self, X=self.u[None], F=self.divergence.of_rows(self.u[None])).distances(centres)[:, 0]
        )

    def spread(self) -> float:
        """The mean divergence from the mean, or 1 if that is 0: a unit of cost for conic solvers."""
        return float(self.distances(self.centres(np.ones((1, self.n)))).mean()) or 1.0

    def data(self) -> dict[str, Any]:
        """The arrays that `symbols` and `smoothing_expression` mention, by their printed names."""
        data = {self._name: self.X, "F": self.F} | ({"origin": self.origin} if self.origin.any() else {})
        return data | ({"s": self.smoothing, "u": self.u} if self.smoothing else {})

    def symbols(self) -> tuple[cp.Expression, cp.Expression]:
        return deferred(self._name, self.X.shape, lambda: self.X), cp.Constant(self.F, "F")

    def shifted(self, centre: cp.Expression) -> cp.Expression:
        return (
            centre - cp.Constant(np.broadcast_to(self.origin, centre.shape), "origin")
            if self.origin.any()
            else centre
        )

    def conjugate(self, theta: cp.Expression) -> cp.Expression:
        return self.divergence.conjugate(self.shifted(theta), axis=1 if theta.ndim == 2 else None)

    def smoothing_symbols(self) -> tuple[cp.Expression, cp.Expression, cp.Expression]:
        """``s``, ``u`` and ``F(u)``."""
        F_u = self.divergence.generator(self.u).sum()
        return cp.Constant(self.smoothing, "s"), cp.Constant(self.u, "u"), cp.Constant(F_u, "F_u")

    def smoothing_expression(self, theta: cp.Expression) -> cp.Expression:
        """`smoothing_costs` in cvxpy, summed over the balls and divided by n."""
        s, u, F_u = self.smoothing_symbols()
        distance = F_u + self.conjugate(theta) - self.shifted(theta) @ u
        return s * (cp.sum(distance) if distance.shape else distance) / cp.Constant(self.n, "n")

    @property
    def _name(self) -> str:
        return "X_centred" if self.origin.any() else "X"

    def _holding(self, X: Any) -> Self:
        if self.origin.any():  # of a sparse X, it moves only the columns that are mostly filled
            shift = self.origin[None]
            X = X - (
                sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(shift) if sp.issparse(X) else shift
            )
        with np.errstate(over="ignore"):
            F = self.divergence.of_rows(X)
            require_finite_norms(np.abs(F).sum() * len(F))
        return replace(self, X=X, F=F)


def read_points(X: Any, divergence: str | Divergence = "l2", smoothing: float | None = None) -> Points:
    """Check X against the divergence's domain. Sparse X stays sparse."""
    if isinstance(X, Points):
        return X
    return points_of(check_array(X, input_name="X", **POINT_FORMAT), divergence, smoothing)


def points_of(X: Any, divergence: str | Divergence, smoothing: float | None) -> Points:
    """`read_points` for a matrix that is already checked to be in `POINT_FORMAT`."""
    divergence = read_divergence(divergence)
    X = divergence.read(_canonical(X))
    (n, d), entries = X.shape, X.data if sp.issparse(X) else X
    needs_smoothing = divergence.is_infinite_at_zero and (entries.size < n * d or entries.min() == 0)
    if smoothing is None:
        smoothing = float(needs_smoothing)
    if not positive("smoothing", smoothing, or_zero=True) and needs_smoothing:
        raise ValueError(
            f"X has zeros, so with smoothing=0 a centre can be infinitely far from other rows in "
            f"divergence={divergence.name!r}. Leave smoothing at its default, or make X positive."
        )
    origin = _origin(X) if isinstance(divergence, SquaredEuclidean) else np.zeros(d)
    level = entries.sum() / (n * d) if smoothing else X[0, 0]  # without smoothing, any point of the domain
    if needs_smoothing and level == 0:
        raise ValueError(f"X is all zero, which divergence={divergence.name!r} has no centre for.")
    blank = Points(X[:0], np.empty(0), divergence, float(smoothing), level - origin, origin)
    return blank._holding(X)


def share_of(fraction: Any, n: int) -> float:
    """``fraction`` of n rows, with rounding errors removed."""
    if positive("fraction", fraction) > 1:
        raise ValueError(f"fraction is the share of rows inside, so it is at most 1; got {fraction!r}.")
    return round(float(fraction) * n, 9)


def _canonical(X: Any) -> Any:
    """F is not linear, so entries that a sparse matrix stores in pieces are added up first."""
    if not sp.issparse(X):
        return X
    is_canonical = X.has_canonical_format
    X = sp.csr_array(X, copy=not is_canonical)
    X.has_canonical_format = is_canonical
    X.sum_duplicates()
    return X


def _origin(X: Any) -> Array:
    """Distances come from inner products, which cancel for rows far from the origin."""
    probed, origin = X[:: X.shape[0] // _PROBED_ROWS + 1], np.zeros(X.shape[1])
    columns = np.unique(probed.indices) if sp.issparse(X) else slice(None)
    probed = probed[:, columns].toarray() if sp.issparse(X) else probed
    middle = np.median(probed, axis=0)
    with np.errstate(over="ignore"):
        if middle @ middle > _FAR_FROM_ORIGIN * np.median(((probed - middle) ** 2).sum(axis=1)):
            origin[columns] = middle
    return origin
