"""The numbers behind "auto" in `MaxEnt`. They follow the unit of X, and never read hidden labels."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from .formulations import Labels
from .formulations.arguments import Array
from .formulations.entropy.reading import labeled_shares
from .formulations.features import require_finite_norms

# For rows whose variances sum to one.
_SUPERVISED_ALPHA = 0.001
_SEMI_SUPERVISED_ALPHA = 0.01
_GRAPH_ALPHA = 10.0  # times the square of the largest principal variance
_WIDTH = 0.1  # of the standard error of a moment
_POWER_STEPS = 12


def automatic_alpha(X: Any, is_semi_supervised: bool, has_graph: bool) -> float:
    """Beside a graph, features count most where variance is spread thin and neighbours are poor."""
    total = float(_variances(X).sum())
    if total == 0:
        return 1.0
    if has_graph:
        return _GRAPH_ALPHA * total * max(_top_variance(X) / total, 1 / X.shape[1]) ** 2
    return total * (_SEMI_SUPERVISED_ALPHA if is_semi_supervised else _SUPERVISED_ALPHA)


def automatic_widths(X: Any, labels: Labels, may_be_empty: bool) -> Array:
    """A share of each moment's standard error, or a wide box where a narrow one may be infeasible."""
    n_labeled, shares = len(labels.labeled), labeled_shares(labels)
    deviations = np.sqrt(_variances(X))
    errors = np.maximum(deviations, deviations.mean() or 1.0) / np.sqrt(n_labeled * len(shares))
    if not may_be_empty:
        return _WIDTH * errors
    shift = np.ravel(X[labels.labeled].mean(axis=0)) - np.ravel(X.mean(axis=0))
    return 2 * errors + np.abs(shift) * shares.max()


def shrunken_shares(labels: Labels) -> Array:
    """James and Stein's rule, with twice the chi-square that equal shares would give by chance."""
    shares, n_classes = labeled_shares(labels), len(labels.classes)
    chi_square = len(labels.labeled) * n_classes * np.square(shares - 1 / n_classes).sum()
    trust = 1 - 2 * (n_classes - 1) / max(chi_square, 2 * (n_classes - 1))
    return trust * shares + (1 - trust) / n_classes


def _variances(X: Any) -> Array:
    require_finite_norms(row_norms(X, squared=True))
    if not sp.issparse(X):
        return X.var(axis=0, dtype=np.float64)
    return np.maximum(np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2, 0)


def _top_variance(X: Any) -> float:
    """About the variance along the first principal axis, by the power method."""
    axis = np.random.default_rng(0).normal(size=X.shape[1])
    for _ in range(_POWER_STEPS):
        scores = X @ (axis / (np.abs(axis).max() or 1.0)).astype(X.dtype)
        axis = X.T @ ((scores - scores.mean()) / (np.abs(scores).max() or 1.0))
    return float((X @ (axis / (np.linalg.norm(axis) or 1.0))).var())
