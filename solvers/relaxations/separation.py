"""WellSVM's oracle: the admissible labelings whose model ``sum_i alpha_i y_i phi_i`` is longest."""

import itertools

import numpy as np

from semicvx.formulations.arguments import Array

from ..labelings import sorted_labeling
from ..native.space import Space
from .certificates import OpenLabels
from .mixture import Mixture

MOST_ENUMERATED = 32  # unlabeled rows
_MOST_CLIMBS = 20
_BLOCK = 2**22


def beside_heaviest(mixture: Mixture, space: Space) -> tuple[Array, Array]:
    """Two sorting steps from the labeling of the largest weight, and a lower bound on its squared norm.

    That is seldom the longest model, but it can take much weight: 20 such cuts lower the master further than 20
    of the most violated ones do.
    """
    alpha, t = mixture.alpha, mixture.mu.argmax()
    # A row's pull on its own score is the same for either label, and would only hold it in place.
    others = mixture.scores[t] - (space.diagonal - 1) * alpha * mixture.labelings[t]
    return _climb(mixture, space, _sorted(mixture, others[None]), 1, 0.0)


def by_sorting(
    mixture: Mixture, space: Space, restarts: int, rng: np.random.Generator, least_gain: float
) -> tuple[Array, Array]:
    """Local maxima from every known labeling and ``restarts`` random ones, with bounds on their squared norms."""
    starts = _sorted(mixture, np.vstack([mixture.scores, rng.normal(size=(restarts, space.n))]))
    return _climb(mixture, space, starts, _MOST_CLIMBS, least_gain)


def _sorted(mixture: Mixture, scores: Array) -> Array:
    """For each row of scores, the labeling that maximizes the tangent of the squared norm."""
    weights = mixture.alpha + 1e-12 * mixture.alpha.max()  # lets the scores order rows whose multiplier is 0
    return np.stack([sorted_labeling(mixture.structure, weights * f) for f in scores])


def _climb(
    mixture: Mixture, space: Space, labelings: Array, steps: int, least_gain: float
) -> tuple[Array, Array]:
    """The squared norm is convex in y, so a step gains at least what its tangent does."""
    norms, climbing = np.empty(len(labelings)), np.arange(len(labelings))
    for _ in range(steps):
        _, scores, norms[climbing] = space.models_of(mixture.alpha * labelings[climbing])
        labelings[climbing] = _sorted(mixture, scores)
        gains = 2 * ((labelings[climbing] * scores) @ mixture.alpha - norms[climbing])
        norms[climbing] += gains
        climbing = climbing[gains > least_gain]
        if len(climbing) == 0:
            break
    return labelings, norms


def by_enumeration(node: OpenLabels, alpha: Array) -> tuple[Array, Array]:
    """The longest model of all, among other long ones, and their squared norms.

    The free labels are split in halves, so that one matrix product evaluates a block of labelings.
    """
    H, half = node.quadratic(alpha), len(node.free) // 2 + 1
    fronts = np.array([(1, *rest) for rest in itertools.product((-1.0, 1.0), repeat=half - 1)])
    backs = np.array(list(itertools.product((-1.0, 1.0), repeat=len(H) - half)))
    front_counts, back_counts = (fronts > 0).sum(axis=1) - 1, (backs > 0).sum(axis=1)
    lefts = np.c_[
        2 * fronts @ H[:half, half:], ((fronts @ H[:half, :half]) * fronts).sum(axis=1), fronts[:, 0]
    ]
    rights = np.c_[backs, np.ones(len(backs)), ((backs @ H[half:, half:]) * backs).sum(axis=1)]
    labelings, norms = [], []
    for count in range(half):
        fitting = np.flatnonzero(
            (count + back_counts >= node.counts[0]) & (count + back_counts <= node.counts[1])
        )
        rows = np.flatnonzero(front_counts == count)
        for block in np.array_split(rows, len(rows) * len(fitting) // _BLOCK + 1) if len(fitting) else ():
            values = lefts[block] @ rights[fitting].T
            front, back = np.unravel_index(values.argmax(), values.shape)
            y = node.signs.copy()
            y[node.free] = np.append(fronts[block[front], 1:], backs[fitting[back]])
            labelings.append(y)
            norms.append(values[front, back])
    return np.array(labelings), np.array(norms)
