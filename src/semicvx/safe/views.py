"""The scalings of X that learners work on. No one scaling suits every table, so there are up to three."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from ..formulations.arguments import Array
from ..formulations.features import require_finite_norms
from ..formulations.neighbors import has_unit_rows

N_COMPONENTS = 32
WIDEST_COVARIANCE = 1000

_TEXT_DENSITY, _TABLE_DENSITY = 0.05, 1 / 3
_LIKE_SCALES = 5.0  # the largest column's scale over the median one's
_RANK_KNOTS = 500
_MANY_ENTRIES = 2**24
_NEGLIGIBLE_VARIANCE = 1e-10  # relative to the largest


class Ranks:
    """Each entry's rank in its column, ties sharing theirs: long tails shrink, and rare values stay small."""

    def fit(self, X: Array) -> Self:
        self._knots = []
        for column in X[:: len(X) // _RANK_KNOTS + 1].T:
            values, first = np.unique(column, return_index=True)
            self._knots.append((values, rankdata(column)[first]))
        return self

    def transform(self, X: Array) -> Array:
        ranks = np.empty(X.shape[::-1], dtype=X.dtype)
        for row, column, knots in zip(ranks, X.T, self._knots, strict=True):
            row[:] = np.interp(column, *knots)
        return ranks.T


def damped(X: sp.csr_array) -> sp.csr_array:
    """``1 + log(count)``. A new row may hold entries below 1, which stay as they are."""
    X = X.copy()
    X.data = np.minimum(X.data, 1) + np.log(np.maximum(X.data, 1))
    return X


class View:
    """One scaling, after which the columns' variances sum to about one. Dense rows are centred too."""

    def __init__(self, name: str, scaling: Any) -> None:
        self.name, self._scaling = name, scaling

    def fit(self, X: Any) -> "Placed":
        is_sparse = sp.issparse(X)
        self._dtype = np.float32 if X.size > _MANY_ENTRIES else np.float64
        scaled = self._scaling.fit(X).transform(X)
        self._centre = None if is_sparse else scaled.mean(axis=0, dtype=np.float64)
        self._unit = 1.0 if is_sparse and has_unit_rows(scaled) else np.sqrt(spread(scaled))
        return Placed(self, self._normalized(scaled))

    def place(self, X: Any) -> "Placed":
        return Placed(self, self._normalized(self._scaling.transform(X)))

    def _normalized(self, scaled: Any) -> Any:
        if self._centre is None:
            return sp.csr_array(scaled if self._unit == 1 else scaled / self._unit)
        rows = np.subtract(scaled, self._centre, out=np.empty(scaled.shape, self._dtype))
        rows /= self._unit
        return rows


@dataclass(frozen=True, eq=False)
class Placed:
    """Rows under a view."""

    view: View
    rows: Any

    @cached_property
    def axes(self) -> "Axes":
        return Axes.of(self.rows)


@dataclass(frozen=True, eq=False)
class Axes:
    """Principal axes as columns, and their variances: all of them for narrow rows, else the leading ones."""

    directions: Array
    variances: Array
    centre: Array

    @classmethod
    def of(cls, rows: Any) -> Self:
        if rows.shape[1] <= WIDEST_COVARIANCE:
            search = PCA(svd_solver="covariance_eigh")
        else:
            search = PCA(min(N_COMPONENTS, rows.shape[0] - 1), svd_solver="arpack", tol=1e-2, random_state=0)
        variances = search.fit(rows).explained_variance_
        kept = variances > _NEGLIGIBLE_VARIANCE * variances[0]
        return cls(search.components_[kept].T, variances[kept], search.mean_)


def as_stored(X: Any, is_sparse: bool | None = None) -> Any:
    """Sparse if X is nearly all zeros, dense if it has few, and in between as it came."""
    if sp.issparse(X) and not (X.has_canonical_format and X.data.all()):
        X = X.copy()  # tf-idf reads every stored entry as a word that occurs
        X.sum_duplicates()
        X.eliminate_zeros()
    if is_sparse is None:
        density = (X.count_nonzero() if sp.issparse(X) else np.count_nonzero(X)) / np.prod(
            X.shape, dtype=float
        )
        is_sparse = density <= (_TABLE_DENSITY if sp.issparse(X) else _TEXT_DENSITY)
    return sp.csr_array(X) if is_sparse else X.toarray() if sp.issparse(X) else X


def choose_views(X: Any, is_prepared: bool) -> list[View]:
    """The view that most learners use comes first."""
    require_finite_norms(row_norms(X, squared=True).sum(dtype=np.float64))
    given = View("as given", FunctionTransformer())
    if not sp.issparse(X):
        scales, ranks = X.std(axis=0, dtype=np.float64), View("ranks", Ranks())
        if np.allclose(scales[scales > 0], scales.max(), rtol=0.1, atol=0):
            return [given, ranks]
        standard = View("standardized", StandardScaler())
        views = [given, ranks, standard] if is_prepared or _are_alike(scales) else [standard, ranks, given]
        return views[: 2 if X.size > _MANY_ENTRIES else 3]  # each holds a copy of X
    if is_prepared or has_unit_rows(X):
        return [given]
    is_counts = X.data.min(initial=0) >= 0 and not (X.data % 1).any()
    weighted = View("tf-idf", make_pipeline(FunctionTransformer(damped), TfidfTransformer()))
    if is_counts and X.nnz <= _TEXT_DENSITY * np.prod(X.shape, dtype=float) and X.data.max(initial=0) > 1:
        return [weighted, given]
    bounded = View("scaled to 1", MaxAbsScaler())
    views = [given] if _are_alike(abs(X).max(axis=0).toarray().ravel()) else [bounded, given]
    return [*views, weighted] if is_counts else views


def spread(rows: Any) -> float:
    """The sum of the columns' variances, or 1 if there is none."""
    if sp.issparse(rows):
        centre = safe_sparse_dot(np.full(rows.shape[0], 1 / rows.shape[0]), rows)
        total = row_norms(rows, squared=True).mean(dtype=np.float64) - centre @ centre
    else:
        total = rows.var(axis=0, dtype=np.float64).sum()
    return float(total) if total > 0 else 1.0


def varies(rows: Any) -> bool:
    return bool((rows.max(axis=0) - rows.min(axis=0)).max() > 0)


def _are_alike(scales: Array) -> bool:
    return not scales.any() or bool(scales.max() <= _LIKE_SCALES * np.median(scales[scales > 0]))
