"""Bregman divergences ``D(v || w) = F(v) - F(w) - F'(w)(v - w)``, with F a sum over the entries.

The centre w is the second argument, so the best centre of a set is its mean. With ``theta = F'(w)``,
``D = F(v) + F*(theta) - v'theta`` is convex in theta for every F, which is not true of w.
"""

from abc import ABC, abstractmethod
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from ..arguments import Array, one_of

_ENTRIES_PER_BATCH = 2**16


class Divergence(ABC):
    """Subclass it for a divergence of your own. For sparse rows, ``generator(0)`` must be 0."""

    name: str
    variable = "theta"  # what programs call F'(w)
    is_infinite_at_zero = False  # whether a zero in the centre puts other rows infinitely far away

    @abstractmethod
    def generator(self, v: Array) -> Array:
        """The summands of F, entry by entry."""

    @abstractmethod
    def gradient(self, w: Array) -> Array:
        """``theta = F'(w)``."""

    @abstractmethod
    def curvature(self, w: Array) -> Array:
        """The diagonal of ``F''(w)``."""

    @abstractmethod
    def centre(self, theta: Array) -> Array:
        """The inverse of `gradient`, along the last axis."""

    @abstractmethod
    def expression(self, w: cp.Expression) -> cp.Expression:
        """F of a vector, in cvxpy."""

    @abstractmethod
    def conjugate(self, theta: cp.Expression, axis: int | None = None) -> cp.Expression:
        """F* of a vector or, with ``axis=1``, of each row of a matrix, in cvxpy."""

    def read(self, X: Any) -> Any:
        """The points that the rows of X stand for. Raises ``ValueError`` outside the domain."""
        return X

    def of_rows(self, X: Any) -> Array:
        """F of each row."""
        if sp.issparse(X):
            return sp.csr_array((self.generator(X.data), X.indices, X.indptr), X.shape).sum(axis=1)
        batches = np.array_split(X, X.size // _ENTRIES_PER_BATCH + 1)
        return np.concatenate([self.generator(batch).sum(axis=1) for batch in batches])

    def _refuse(self, entries: Any, is_outside: Any, need: str) -> None:
        rows, columns = is_outside.nonzero()
        raise ValueError(
            f'{need}, but X[{rows[0]}, {columns[0]}] is {entries[rows[0], columns[0]]:g}. Use divergence="l2", '
            "or transform X."
        )


class SquaredEuclidean(Divergence):
    """``||v - w||^2 / 2``. Here theta is the centre itself."""

    name, variable = "l2", "w"

    def generator(self, v: Array) -> Array:
        return 0.5 * v * v

    def gradient(self, w: Array) -> Array:
        return w

    def curvature(self, w: Array) -> Array:
        return np.ones_like(w)

    def centre(self, theta: Array) -> Array:
        return theta

    def expression(self, w: cp.Expression) -> cp.Expression:
        return 0.5 * cp.sum_squares(w)

    def conjugate(self, theta: cp.Expression, axis: int | None = None) -> cp.Expression:
        return 0.5 * cp.sum_squares(theta, axis=axis)

    def of_rows(self, X: Any) -> Array:
        return 0.5 * row_norms(X, squared=True)


class UnnormalizedKL(Divergence):
    """``sum(v log(v / w) - v + w)``, for counts and intensities whose totals matter."""

    name, is_infinite_at_zero = "unnormalized_kl", True

    def generator(self, v: Array) -> Array:
        return v * (np.log(v + (v == 0)) - 1)

    def gradient(self, w: Array) -> Array:
        return np.log(w)

    def curvature(self, w: Array) -> Array:
        return 1 / w

    def centre(self, theta: Array) -> Array:
        return np.exp(theta)

    def expression(self, w: cp.Expression) -> cp.Expression:
        return -cp.sum(cp.entr(w) + w)

    def conjugate(self, theta: cp.Expression, axis: int | None = None) -> cp.Expression:
        return cp.sum(cp.exp(theta), axis=axis)

    def read(self, X: Any) -> Any:
        if (X.data if sp.issparse(X) else X).min(initial=0) < 0:
            self._refuse(X, X < 0, f"Negative values in data: divergence={self.name!r} needs entries >= 0")
        return X


class KL(UnnormalizedKL):
    """``sum(v log(v / w))``. Each row is divided by its sum, so counts become distributions.

    The best centre of distributions is one too, so the unnormalized conjugate serves. With ``logsumexp`` instead,
    a shift of theta would be free, and could meet an edit without moving the centre.
    """

    name = "kl"

    def read(self, X: Any) -> Any:
        totals = super().read(X) @ np.ones(X.shape[1])
        if not totals.all():
            raise ValueError(
                f'divergence="kl" reads each row as a distribution, but row {totals.argmin()} of X is all zero. '
                'Leave such rows out, or use divergence="unnormalized_kl".'
            )
        if sp.issparse(X):
            return sp.csr_array((X.data / np.repeat(totals, np.diff(X.indptr)), X.indices, X.indptr), X.shape)
        return X / totals[:, None]


class ItakuraSaito(Divergence):
    """``sum(v / w - log(v / w) - 1)``, for power spectra. No column's unit matters."""

    name = "itakura_saito"

    def generator(self, v: Array) -> Array:
        return -np.log(v)

    def gradient(self, w: Array) -> Array:
        return -1 / w

    def curvature(self, w: Array) -> Array:
        return w**-2.0

    def centre(self, theta: Array) -> Array:
        return -1 / theta

    def expression(self, w: cp.Expression) -> cp.Expression:
        return -cp.sum(cp.log(w))

    def conjugate(self, theta: cp.Expression, axis: int | None = None) -> cp.Expression:
        return -cp.sum(cp.log(-theta) + 1, axis=axis)

    def read(self, X: Any) -> Any:
        need = 'divergence="itakura_saito" needs entries > 0'
        if sp.issparse(X) and X.nnz < X.shape[0] * X.shape[1]:
            raise ValueError(
                f'{need}, but this sparse X has zeros. Use divergence="kl" or "unnormalized_kl".'
            )
        X = X.toarray() if sp.issparse(X) else X
        if (least := X.min()) <= 0:
            self._refuse(X, X <= 0, f"Negative values in data: {need}" if least < 0 else need)
        return X


DIVERGENCES = {each.name: each for each in (SquaredEuclidean(), KL(), UnnormalizedKL(), ItakuraSaito())}


def read_divergence(divergence: str | Divergence) -> Divergence:
    if isinstance(divergence, Divergence):
        return divergence
    return DIVERGENCES[one_of("divergence", divergence, DIVERGENCES)]
