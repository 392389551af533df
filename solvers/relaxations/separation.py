"""WellSVM's oracle: the admissible labelings whose model ``sum_i alpha_i y_i phi_i`` is longest."""

import itertools

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.label_edits import FEASIBILITY
from semicvx.formulations.structure import Structure

from ..labelings import ROUGH, preferred_labeling
from ..search import SMALL
from ..settings import Settings
from . import climbing
from .certificates import OpenLabels
from .mixture import Mixture

MOST_ENUMERATED = 32  # free labels
_MOST_CLIMBS = 20
_IDLE_WEIGHT, _NEAR = 1e-6, 0.1
_BLOCK = 2**22


class Sorting:
    """Each search returns labelings, and lower bounds on their models' squared norms."""

    def __init__(self, structure: Structure, settings: Settings) -> None:
        self._structure, self._settings = structure, settings

    def beside_heaviest(self, mixture: Mixture) -> tuple[Array, Array]:
        """Two sorting steps from the labeling of the largest weight.

        That is seldom the longest model, but it can take much weight: 20 such cuts lower the master further than
        20 of the most violated ones do.
        """
        alpha, t = mixture.alpha, mixture.mu.argmax()
        # A row's pull on its own score is the same for either label, and would only hold it in place.
        others = mixture.scores[t] - (mixture.sample.space.diagonal - 1) * alpha * mixture.labelings[t]
        return self._climb(mixture, others[None], np.array([t]), 1, 0.0)

    def from_all(self, mixture: Mixture, restarts: int, least_gain: float) -> tuple[Array, Array]:
        """Local maxima from every known labeling and ``restarts`` random ones."""
        random = self._settings.rng.normal(size=(restarts, len(mixture.alpha)))
        starts = np.concatenate([mixture.scores, random])
        return self._climb(
            mixture, starts, np.arange(len(starts)) % len(mixture.mu), _MOST_CLIMBS, least_gain
        )

    def _climb(
        self, mixture: Mixture, starts: Array, near: Array, steps: int, least_gain: float
    ) -> tuple[Array, Array]:
        """The squared norm is convex in y, so a step gains at least what its tangent does."""
        structure, alpha, room = self._structure, mixture.alpha, np.maximum(mixture.mixed_margins - 1, 0)
        # Rows whose multiplier is 0 make up the balance. A cut is deeper if those far from the margin do.
        weights = alpha + _IDLE_WEIGHT * alpha.max() / (room + _NEAR)
        if len(alpha) <= SMALL and not structure.label_edits and structure.keeps_given_labels:
            labelings, counts = (
                mixture.labelings[near].astype(float),
                (structure.balance.least, structure.balance.most),
            )
            return labelings, climbing.climb(
                mixture.sample.gram, alpha, weights, structure.labels.signs, counts, starts, labelings,
                mixture.scores[near], steps, least_gain,
            )  # fmt: skip

        def sort(scores: Array) -> Array:
            return np.stack(
                [preferred_labeling(structure, weights * f, self._settings, ROUGH) for f in scores]
            )

        labelings, norms, moving = sort(starts), np.empty(len(starts)), np.arange(len(starts))
        for _ in range(steps):
            _, scores, before = mixture.sample.models(alpha, labelings[moving])
            labelings[moving] = moved = sort(scores)
            gains = 2 * ((moved * scores) @ alpha - before)
            norms[moving], moving = before + gains, moving[gains > least_gain]
            if len(moving) == 0:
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
