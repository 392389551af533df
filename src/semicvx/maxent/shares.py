"""The class shares behind ``class_prior="auto"``."""

from typing import Any

import numpy as np

from ..formulations import Labels, harmonic
from ..formulations.arguments import Array
from ..formulations.entropy.reading import labeled_shares
from ..formulations.features import LINEAR, Features
from ..formulations.graphs import Graph
from ..solvers import solve

_PLAIN = 0.6  # the stretched probability from which a row counts for a class
_DOUBT = 1.2  # in the end, a row that counts leaves the other classes at most this many equal shares
_ROUGH_TOLERANCE = 0.3  # of a first-order gap, at which probabilities are within about 0.02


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
