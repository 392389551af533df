"""The label step: the best admissible labeling for fixed scores."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from semicvx.formulations.arguments import Array
from semicvx.formulations.label_edits import LabelEdits
from semicvx.formulations.losses import Hinge
from semicvx.formulations.structure import Structure

from .result import NoSolution
from .settings import Settings

_LEAST_SECONDS = 1.0  # even past the time limit, a search needs one labeling to return


def top(preference: Array, least: int, most: int) -> Array:
    """The signs of ``preference``, with the fewest changes that leave ``least`` to ``most`` positive."""
    count = least if least == most else min(max(int(np.count_nonzero(preference > 0)), least), most)
    signs = np.full(len(preference), -1.0)
    if count:
        signs[np.argpartition(preference, -count)[-count:]] = 1.0
    return signs


def best_labeling(structure: Structure, scores: Array, row_costs: Array, settings: Settings) -> Array:
    """Minimize ``sum_i cost_i loss(y_i f_i)`` and the label terms. Unlabeled rows share one cost."""
    edits, loss = structure.label_edits, structure.loss
    if edits is None and isinstance(loss, Hinge):
        return sorted_labeling(structure, scores)  # the saving below rises with the score
    saving = row_costs * (loss(-scores) - loss(scores))
    return preferred_labeling(structure, saving - 2 * edits.price if edits else saving, settings)


def preferred_labeling(structure: Structure, preference: Array, settings: Settings) -> Array:
    """The admissible labeling that maximizes ``preference @ y``."""
    y, edits = sorted_labeling(structure, preference), structure.label_edits
    return (
        y
        if edits is None or edits.admits(y)
        else _by_integer_program(structure, edits, preference, y, settings)
    )


def sorted_labeling(structure: Structure, preference: Array) -> Array:
    labels, balance = structure.labels, structure.balance
    y = labels.signs.copy() if structure.keeps_given_labels else np.where(preference > 0, 1.0, -1.0)
    y[labels.unlabeled] = top(preference[labels.unlabeled], balance.least, balance.most)
    return y


def _by_integer_program(
    structure: Structure, edits: LabelEdits, preference: Array, y: Array, settings: Settings
) -> Array:
    """Repair the sorted labeling ``y``, in the bits ``(y + 1) / 2`` of the few rows that may have to change."""
    is_unlabeled, balance = structure.labels.codes < 0, structure.balance
    is_open = np.zeros(len(y), dtype=bool)
    is_open[edits.rows.indices] = True
    is_open &= is_unlabeled | (not structure.keeps_given_labels)
    # The other rows only make up the count, and those nearest to the cut do so at the least cost.
    n_edited, spare = int(is_open.sum()), is_unlabeled & ~is_open
    for sign in (1, -1):
        side = np.flatnonzero(spare & (y == sign))
        is_open[side[np.argsort(sign * preference[side])[:n_edited]]] = True

    names = ", ".join(map(repr, edits.names))
    infeasible = NoSolution("infeasible", f"No labeling meets {names}, the given labels and the balance.")
    if not is_open.any():
        raise infeasible
    repaired = np.where(is_open, -1.0, y)
    offsets, taken = edits.rows @ repaired, np.count_nonzero(repaired[is_unlabeled] > 0)
    solution = milp(
        -preference[is_open] / max(np.abs(preference).max(), np.finfo(float).tiny),
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=[
            LinearConstraint(2 * edits.rows[:, is_open], edits.lower - offsets, edits.upper - offsets),
            LinearConstraint(1.0 * is_unlabeled[is_open], balance.least - taken, balance.most - taken),
        ],
        # HiGHS's presolve takes quadratic time on the dense row of the count.
        options={
            "time_limit": max(settings.remaining, _LEAST_SECONDS),
            "mip_rel_gap": 1e-6,
            "presolve": False,
        },
    )
    if solution.status == 2:
        raise infeasible
    if solution.x is None:
        raise NoSolution("time_limit", f"No labeling that meets {names} was found in time.")
    repaired[is_open] = 2 * np.round(solution.x) - 1
    return repaired
