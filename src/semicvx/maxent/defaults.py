"""The numbers behind "auto" in `MaxEnt`. They follow the unit of X, and never read hidden labels."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from ..formulations import Labels, harmonic
from ..formulations.arguments import Array, one_of
from ..formulations.entropy.reading import labeled_shares
from ..formulations.features import LINEAR, Features, require_finite_norms
from ..formulations.graphs import N_TOPICS, Graph
from ..formulations.neighbors import has_unit_rows
from ..solvers import solve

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

_PLAIN = 0.6  # the stretched probability from which a row counts for a class
_DOUBT = 1.2  # in the end, a row that counts leaves the other classes at most this many equal shares
_ROUGH_TOLERANCE = 0.3  # of a first-order gap, at which probabilities are within about 0.02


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


def shrunken_shares(labels: Labels) -> Array:
    """James and Stein's rule, with twice the chi-square that equal shares would give by chance."""
    shares, n_classes = labeled_shares(labels), len(labels.classes)
    chi_square = len(labels.labeled) * n_classes * np.square(shares - 1 / n_classes).sum()
    trust = 1 - 2 * (n_classes - 1) / max(chi_square, 2 * (n_classes - 1))
    return trust * shares + (1 - trust) / n_classes


def mean_probabilities(
    shares: Array, X: Any, labels: Labels, graph: Graph, time_limit: float | None
) -> Array:
    """The mean of P to impose on a graph's unlabeled rows, so that about these shares of them get each class.

    With few labels among many rows, P is nearly flat: a row of class k has about ``(1 - c) / K + c e_k``, for
    a small contrast c. Its mean is then only c times as far from equal as the shares are. Imposing the shares
    themselves would lift the commonest class above the others on every row.

    The harmonic function shows the contrast. It also shows clusters that are larger than their share.
    """
    equal = 1 / len(shares)
    P = _rough_harmonic(X, labels, graph, time_limit)[labels.unlabeled]
    P = P[np.ptp(P, axis=1) > 0]  # rows that no label reaches tell nothing
    if len(P) < 2 or not (spread := float(P.var(axis=0).sum())):
        return shares
    raised = _with_clusters(shares, np.ascontiguousarray((P - P.mean(axis=0)).T), spread)
    contrast = _contrast(spread, raised)
    if np.ptp(shares) > 0:  # the less the graph knows, the more rows are best left to the commonest class
        contrast /= max(_reliability(X, labels, graph, time_limit), contrast)
    return equal + contrast * (raised - equal)


def _with_clusters(shares: Array, deviations: Array, spread: float) -> Array:
    """The shares, raised where the harmonic function's ``deviations`` plainly give a class more rows.

    The first round finds a large cluster. The stricter ones confirm it, or fall back to ``shares``.
    """
    raised = shares
    for plain in (1 / 2, _PLAIN, _PLAIN, _PLAIN, max(_PLAIN, 1 - _DOUBT / len(shares))):
        stretched = raised[:, None] + deviations / _contrast(spread, raised)  # about the classes' indicators
        floors = np.mean(stretched >= stretched.max(axis=0).clip(min=plain), axis=1)
        spare = np.maximum(shares - floors, 0)
        raised = floors + max(1 - floors.sum(), 0) * spare / (spare.sum() or 1.0)
    return raised / raised.sum()


def _contrast(spread: float, shares: Array) -> float:
    """The c at which c times the indicators of classes with these shares have this total variance."""
    return float(np.sqrt(spread / max(1 - shares @ shares, spread)))


def _reliability(X: Any, labels: Labels, graph: Graph, time_limit: float | None) -> float:
    """How half of the labels correlate with the other half's harmonic function, plus a standard error."""
    by_class = labels.labeled[np.argsort(labels.codes[labels.labeled], kind="stable")]
    held = by_class[1::2][np.diff(labels.codes[by_class])[::2] == 0]  # every class keeps a label
    if len(held) < 2:
        return 1.0
    codes = labels.codes.copy()
    codes[held] = -1
    P = _rough_harmonic(X, Labels(labels.classes, codes), graph, time_limit)[held]
    Y = np.eye(len(labels.classes))[labels.codes[held]]
    P, Y = P - P.mean(axis=0), Y - Y.mean(axis=0)
    scale = np.linalg.norm(P) * np.linalg.norm(Y)
    return min(np.vdot(P, Y) / scale + len(held) ** -0.5, 1.0) if scale else 1.0


def _rough_harmonic(X: Any, labels: Labels, graph: Graph, time_limit: float | None) -> Array:
    program = harmonic(Features(X, LINEAR), labels, graph=graph)
    return solve(program, tolerance=_ROUGH_TOLERANCE, time_limit=time_limit)["P"]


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
