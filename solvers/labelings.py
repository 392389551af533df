"""The label step: the best admissible labeling for fixed scores."""

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.losses import Hinge
from semicvx.formulations.structure import Structure

from .label_programs import by_integer_program, no_labeling
from .label_sorting import sort_within_limits
from .settings import Settings

_ACCURACY = 1e-6
ROUGH = 1e-2  # enough for a labeling that only starts a search


def top(preference: Array, least: int, most: int) -> Array:
    """The signs of ``preference``, with the fewest changes that leave ``least`` to ``most`` positive."""
    count = least if least == most else min(max(int(np.count_nonzero(preference > 0)), least), most)
    signs = np.full(len(preference), -1.0)
    if count:
        signs[np.argpartition(preference, -count)[-count:]] = 1.0
    return signs


def best_labeling(structure: Structure, scores: Array, row_costs: Array, settings: Settings) -> Array:
    """Minimize ``sum_i cost_i loss(y_i f_i)`` and the label terms."""
    has_one_cost = structure.label_edits is None and structure.costs.weights is None
    if has_one_cost and isinstance(structure.loss, Hinge):
        return sorted_labeling(structure, scores)  # the savings rise with the scores
    return preferred_labeling(structure, savings(structure, scores, row_costs), settings)


def savings(structure: Structure, scores: Array, row_costs: Array) -> Array:
    """By how much the objective is lower if a row is positive than if it is negative."""
    saving = row_costs * (structure.loss(-scores) - structure.loss(scores))
    return saving - 2 * structure.label_edits.price if structure.label_edits else saving


def preferred_labeling(
    structure: Structure, preference: Array, settings: Settings, accuracy: float = _ACCURACY
) -> Array:
    """An admissible labeling that maximizes ``preference @ y``, to ``accuracy`` times ``sum(|preference|)``."""
    edits = structure.label_edits
    if edits is None:
        return sorted_labeling(structure, preference)
    admissible, slack = structure.admissible, accuracy * np.abs(preference).sum()
    if admissible.is_empty:
        raise no_labeling(structure)
    y = sort_within_limits(admissible, preference, slack)
    return by_integer_program(structure, preference, slack, settings) if y is None else y


def sorted_labeling(structure: Structure, preference: Array) -> Array:
    """`preferred_labeling` without the edits on the labels."""
    labels, balance = structure.labels, structure.balance
    y = labels.signs.copy() if structure.keeps_given_labels else np.where(preference > 0, 1.0, -1.0)
    y[labels.unlabeled] = top(preference[labels.unlabeled], balance.least, balance.most)
    return y
