"""The numbers behind "auto" in `MaxEnt`. They follow the unit of X, and never read hidden labels."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from ..formulations import Labels
from ..formulations.arguments import Array, one_of
from ..formulations.features import require_finite_norms
from ..formulations.graphs import N_TOPICS
from ..formulations.neighbors import has_unit_rows

# For rows whose variances sum to one.
_SUPERVISED_ALPHA = 0.001
_SEMI_SUPERVISED_ALPHA = 0.01
_GRAPH_ALPHA = 10.0  # times the square of the largest principal variance
_WIDTH = 0.1  # of the standard error of a moment
_POWER_STEPS = 12

_TEXT_DENSITY = 0.1
_FEW_LABELS, _MANY_LABELS = 10, 500  # between them, alpha for text falls with this power of their number
_TEXT_DECAY = 1.5

# Larger absolute penalties flatten P into a few plateaus, and take ten times the iterations.
_GAMMAS = {"squared": 3000.0, "absolute": 10.0}
UNCLAMPED_SHARE = 0.5


def is_text(X: Any) -> bool:
    """Whether X is like tf-idf: rows of length one over many features, nearly all of them zero."""
    if X.shape[1] <= N_TOPICS or not has_unit_rows(X):
        return False
    n_entries = X.count_nonzero() if sp.issparse(X) else np.count_nonzero(X)
    return bool(n_entries <= _TEXT_DENSITY * X.shape[0] * X.shape[1])


def automatic_gamma(penalty: str, is_clamped: bool) -> float:
    """Unclamped, the labels reach P through the moments alone, and a strong graph would flatten it."""
    return _GAMMAS[one_of("graph_penalty", penalty, _GAMMAS)] / (1 if is_clamped else 10)


def automatic_alpha(
    X: Any, n_labeled: int, is_semi_supervised: bool, has_graph: bool, is_clamped: bool = True
) -> float:
    """Beside a graph, features count most where variance is spread thin and neighbours are poor.

    In text they count more as labels are added: the words' moments get better, and the graph does not.
    """
    total = float(_variances(X).sum())
    if total == 0:
        return 1.0
    if has_graph and is_clamped:
        alpha = _GRAPH_ALPHA * total * max(_top_variance(X) / total, 1 / X.shape[1]) ** 2
        growth = min(max(n_labeled, _FEW_LABELS), _MANY_LABELS) / _FEW_LABELS
        return alpha / growth**_TEXT_DECAY if is_text(X) else alpha
    return total * (_SEMI_SUPERVISED_ALPHA if is_semi_supervised and not has_graph else _SUPERVISED_ALPHA)


def automatic_widths(X: Any, labels: Labels) -> Array:
    """A share of each moment's standard error."""
    deviations = np.sqrt(_variances(X))
    n_moments = len(labels.labeled) * len(labels.classes)
    return _WIDTH * np.maximum(deviations, deviations.mean() or 1.0) / np.sqrt(n_moments)


def _variances(X: Any) -> Array:
    require_finite_norms(row_norms(X, squared=True))
    if not sp.issparse(X):
        return X.var(axis=0, dtype=np.float64)
    weights = np.full(X.shape[0], 1 / X.shape[0])
    return np.maximum(weights @ X.power(2) - (weights @ X) ** 2, 0)


def _top_variance(X: Any) -> float:
    """About the variance along the first principal axis, by the power method."""
    axis, columns = np.random.default_rng(0).normal(size=X.shape[1]), X.T
    for _ in range(_POWER_STEPS):
        scores = X @ (axis / (np.abs(axis).max() or 1.0)).astype(X.dtype)
        axis = columns @ ((scores - scores.mean()) / (np.abs(scores).max() or 1.0))
    return float((X @ (axis / (np.linalg.norm(axis) or 1.0))).var())
