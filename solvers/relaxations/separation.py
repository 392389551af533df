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


def by_sorting(
    mixture: Mixture, space: Space, restarts: int, rng: np.random.Generator, least_gain: float
) -> tuple[Array, Array]:
    """Local maxima and their squared norms. The norm is convex in y, so maximizing its tangent ascends.

    With ``restarts``, that many random labelings and all known ones are starts; without, only the known one
    whose first step promises most.
    """
    structure, alpha = mixture.structure, mixture.alpha

    def step(scores: Array) -> Array:
        # The second term lets the scores order the rows whose multiplier is 0.
        return np.stack([sorted_labeling(structure, (alpha + 1e-12 * alpha.max()) * f) for f in scores])

    labelings = step(mixture.scores)
    if restarts:
        labelings = np.vstack([labelings, step(rng.normal(size=(restarts, space.n)))])
    else:
        promised = (labelings * mixture.scores) @ alpha / np.sqrt(np.maximum(mixture.norms, 1e-300))
        labelings = labelings[[promised.argmax()]]
    norms, climbing = np.empty(len(labelings)), np.arange(len(labelings))
    for _ in range(_MOST_CLIMBS):
        _, scores, norms[climbing] = space.models_of(alpha * labelings[climbing])
        proposed = step(scores)
        # By convexity, the new squared norm is at least the tangent's value.
        gains = 2 * ((proposed * scores) @ alpha - norms[climbing])
        labelings[climbing], norms[climbing] = proposed, norms[climbing] + gains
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
