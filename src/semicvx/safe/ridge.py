"""Kernel ridge regression on the class indicators, whose leave-one-out scores cost no further fit.

Kernels that the unlabeled rows shape, such as those of principal components and graphs, make it
semi-supervised.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..formulations.arguments import Array
from ..formulations.features import LINEAR
from ..graph_extension import GraphExtension
from ..model_selection import sample_labeled
from .diffusion import diffuse
from .opinions import Expansion, HeldOut, Lesson, Linear, Model, Opinion
from .spaces import Space

MOST_CENTRES = 400
_FEWEST_CENTRES, _GRAPH_ENTRIES = 100, 10**7
_ROWS_PER_BATCH = 2000
# Ridges, for a kernel whose variance over the labeled rows is one, and a log-normal prior on them.
_RIDGES = np.geomspace(0.003, 30, 9)
_RIDGE_PRIOR = -0.5 * (np.log(_RIDGES / 0.5) / 1.5) ** 2
_JITTER = 1e-7


@dataclass(frozen=True, eq=False)
class Columns:
    """A kernel between two sets of rows and the ``centres``, which are positions in the labeled rows."""

    centres: Array
    labeled: Array
    reference: Array


def fit_ridge(lesson: Lesson, columns: Columns, ridge: float | None = None) -> tuple[Array, HeldOut]:
    """The centres' coefficients, and the leave-one-out scores. ``ridge`` defaults to the most probable one."""
    labeled = lesson.labels.labeled
    origin, targets = columns.labeled.mean(axis=0), lesson.one_hot(labeled)
    targets -= targets.mean(axis=0)
    variances, basis = _principal_features(columns.labeled[columns.centres], columns.labeled - origin)
    features, reference = (columns.labeled - origin) @ basis, (columns.reference - origin) @ basis
    moments = features.T @ targets
    ridge = ridge or _most_probable_ridge(variances, moments, targets)

    # Leaving out row i takes the outer product of influence[i] and residuals[i] from the weights.
    weights, influence = moments / (variances + ridge)[:, None], features / (variances + ridge)
    slack = 1 - 1 / len(labeled) - np.einsum("ij,ij->i", features, influence)
    residuals = (targets - features @ weights) / np.maximum(slack, _JITTER)[:, None]
    centre = reference.mean(axis=0)
    features, reference = features - centre, reference - centre
    covariance = reference.T @ reference / len(reference)
    scores = _standardized(features, weights, covariance, [(influence, residuals)])

    # Centres are chosen by class, so being one would give a row's label away. A second step takes its own
    # coefficient to zero. That is so already if all rows are centres.
    if len(own := columns.centres) < len(labeled):
        influence, residuals = influence[own], residuals[own]
        overlap, release = _dots(influence, basis), basis / (variances + ridge)
        release += influence * overlap / np.maximum(slack[own], _JITTER)[:, None]
        excess = (basis @ weights - overlap * residuals) / _dots(release, basis)
        scores[own] = _standardized(
            features[own], weights, covariance, [(influence, residuals), (release, excess)]
        )
    return basis @ weights, HeldOut(labeled, scores)


def _standardized(
    features: Array, weights: Array, covariance: Array, steps: list[tuple[Array, Array]]
) -> Array:
    """Row i's scores over their spread, under ``weights`` less each step's outer product of its rows i."""
    scores, spread = features @ weights, np.einsum("ik,ik", weights, covariance @ weights)
    for directions, amounts in steps:
        scores -= _dots(features, directions) * amounts
        shifts = directions @ covariance
        spread = spread - 2 * _dots(shifts @ weights, amounts)
        spread += sum(_dots(shifts, others) * _dots(amounts, theirs) for others, theirs in steps)
    return scores / np.sqrt(np.maximum(spread / weights.shape[1], np.finfo(float).tiny))


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)[:, None]


def kernel_ridge(lesson: Lesson, space: Space, width: float | None, ridge: float | None) -> list[object]:
    """With an RBF kernel of this ``width``, or with the linear one."""
    kernel, centres = LINEAR if width is None else space.rbf(width), _centres(lesson, MOST_CENTRES)
    columns = _columns(lesson, centres, lambda rows: kernel(space.rows[rows], space.rows[centres]))
    coefficients, held_out = fit_ridge(lesson, columns, ridge)
    model: Model = Expansion(kernel, space.rows[centres], coefficients)
    if width is None:
        model = Linear(space.rows[centres].T @ coefficients)
    return [held_out, Opinion.of(lesson, space, model(space.rows), model)]


def graph_ridge(lesson: Lesson, space: Space, n_neighbors: int, with_rbf: bool = False) -> list[object]:
    """With the kernel of `diffuse`, to which the RBF kernel may be added in equal measure."""
    n_rows = len(lesson.labels.codes)
    centres = _centres(lesson, int(np.clip(_GRAPH_ENTRIES // n_rows, _FEWEST_CENTRES, MOST_CENTRES)))
    similarity = diffuse(space.graphs[n_neighbors], centres)
    if with_rbf:
        direct = space.rbf()(space.rows, space.rows[centres])
        similarity = similarity / _variance(similarity[centres]) + direct / _variance(direct[centres])
    columns = _columns(lesson, centres, lambda rows: similarity[rows].astype(np.float64))
    coefficients, held_out = fit_ridge(lesson, columns)
    scores = similarity @ coefficients.astype(similarity.dtype)
    return [held_out, Opinion.of(lesson, space, scores, GraphExtension(space.rows, scores, n_neighbors))]


def _centres(lesson: Lesson, most: int) -> Array:
    return sample_labeled(lesson.labels, most, lesson.seed, per_class=True)


def _columns(lesson: Lesson, centres: Array, kernel_of: Callable[[Array], Array]) -> Columns:
    def against(rows: Array) -> Array:
        return np.vstack(
            [kernel_of(batch) for batch in np.array_split(rows, len(rows) // _ROWS_PER_BATCH + 1)]
        )

    labeled = lesson.labels.labeled
    return Columns(np.searchsorted(labeled, centres), against(labeled), against(lesson.reference))


def _principal_features(gram: Array, labeled: Array) -> tuple[Array, Array]:
    """The map from kernel values to features that are orthogonal over the labeled rows, and their squares."""
    jitter = _JITTER * max(np.trace(gram), _JITTER)
    # A kernel in single precision is symmetric and positive only to its rounding.
    metric = (gram + gram.T) / 2 + jitter * np.eye(len(gram))
    variances, basis = scipy.linalg.eigh(labeled.T @ labeled, metric, check_finite=False)
    variances = np.maximum(variances, 0)
    unit = variances.sum() / (len(labeled) - 1) or 1.0
    return variances / unit, basis / np.sqrt(unit)


def _most_probable_ridge(variances: Array, moments: Array, targets: Array) -> float:
    """By the marginal likelihood of a Gaussian process, with its amplitude at the best value."""
    inflated = variances + _RIDGES[:, None]
    unexplained = np.square(targets).sum() - (np.square(moments).sum(axis=1) / inflated).sum(axis=1)
    misfit = (len(targets) - 1) * np.log(np.maximum(unexplained, _JITTER))
    complexity = np.log(inflated / _RIDGES[:, None]).sum(axis=1)
    return float(_RIDGES[np.argmax(_RIDGE_PRIOR - (targets.shape[1] - 1) * (misfit + complexity) / 2)])


def _variance(gram: Array) -> float:
    return float(gram.diagonal().mean() - gram.mean()) or 1.0
