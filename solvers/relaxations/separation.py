"""WellSVM's oracle: the admissible labelings whose model ``sum_i alpha_i y_i phi_i`` is longest."""

import itertools

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.label_edits import FEASIBILITY

from ..labelings import preferred_labelings
from ..native.space import Space
from ..settings import Settings
from .certificates import OpenLabels
from .mixture import Mixture

MOST_ENUMERATED = 32  # free labels
_MOST_CLIMBS = 20
_BLOCK = 2**22


def beside_heaviest(mixture: Mixture, space: Space, settings: Settings) -> tuple[Array, Array]:
    """Two sorting steps from the labeling of the largest weight, and a lower bound on its squared norm.

    That is seldom the longest model, but it can take much weight: 20 such cuts lower the master further than 20
    of the most violated ones do.
    """
    alpha, t = mixture.alpha, mixture.mu.argmax()
    # A row's pull on its own score is the same for either label, and would only hold it in place.
    others = mixture.scores[t] - (space.diagonal - 1) * alpha * mixture.labelings[t]
    return _climb(mixture, space, others[None], 1, 0.0, settings)


def by_sorting(
    mixture: Mixture, space: Space, restarts: int, settings: Settings, least_gain: float
) -> tuple[Array, Array]:
    """Local maxima from every known labeling and ``restarts`` random ones, with bounds on their squared norms."""
    starts = np.vstack([mixture.scores, settings.rng.normal(size=(restarts, space.n))])
    return _climb(mixture, space, starts, _MOST_CLIMBS, least_gain, settings)


def _sorted(mixture: Mixture, scores: Array, settings: Settings) -> Array:
    """For each row of scores, the labeling that maximizes the tangent of the squared norm."""
    weights = mixture.alpha + 1e-12 * mixture.alpha.max()  # lets the scores order rows whose multiplier is 0
    return preferred_labelings(mixture.structure, weights * scores, settings)


def _climb(
    mixture: Mixture, space: Space, scores: Array, steps: int, least_gain: float, settings: Settings
) -> tuple[Array, Array]:
    """The squared norm is convex in y, so a step gains at least what its tangent does."""
    labelings = _sorted(mixture, scores, settings)
    norms, climbing = np.empty(len(labelings)), np.arange(len(labelings))
    for _ in range(steps):
        _, scores, norms[climbing] = space.models_of(mixture.alpha * labelings[climbing])
        labelings[climbing] = _sorted(mixture, scores, settings)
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
    H, half = node.quadratic(alpha), len(node.leaders) // 2 + 1
    fronts = np.array([(1, *rest) for rest in itertools.product((-1.0, 1.0), repeat=half - 1)])
    backs = np.array(list(itertools.product((-1.0, 1.0), repeat=len(H) - half)))
    A, radii = node.limits[0], node.limits[1] + FEASIBILITY * np.abs(node.limits[0][:, 1:]).max(axis=1)
    front_sums, back_sums = A[:, :half] @ fronts.T, A[:, half:] @ backs.T
    lefts = np.c_[
        2 * fronts @ H[:half, half:], ((fronts @ H[:half, :half]) * fronts).sum(axis=1), fronts[:, 0]
    ]
    rights = np.c_[backs, np.ones(len(backs)), ((backs @ H[half:, half:]) * backs).sum(axis=1)]
    labelings, norms = [], []
    _, kinds = np.unique(front_sums[0].round(9), return_inverse=True)
    for kind in range(kinds.max() + 1):  # fronts that add the same to the balance
        rows = np.flatnonzero(kinds == kind)
        fitting = np.flatnonzero(np.abs(front_sums[0, rows[0]] + back_sums[0]) <= radii[0])
        for block in np.array_split(rows, len(rows) * len(fitting) // _BLOCK + 1) if len(fitting) else ():
            values = lefts[block] @ rights[fitting].T
            for k in range(1, len(radii)):
                values[np.abs(front_sums[k, block, None] + back_sums[k, fitting]) > radii[k]] = -np.inf
            front, back = np.unravel_index(values.argmax(), values.shape)
            if values[front, back] > -np.inf:
                labelings.append(node.E @ np.append(fronts[block[front]], backs[fitting[back]]))
                norms.append(values[front, back])
    return np.array(labelings), np.array(norms)
