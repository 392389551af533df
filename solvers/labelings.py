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
        y if edits is None or edits.admits(y) else _by_integer_program(structure, edits, preference, settings)
    )


def sorted_labeling(structure: Structure, preference: Array) -> Array:
    labels, balance = structure.labels, structure.balance
    y = labels.signs.copy() if structure.keeps_given_labels else np.where(preference > 0, 1.0, -1.0)
    y[labels.unlabeled] = top(preference[labels.unlabeled], balance.least, balance.most)
    return y


def _by_integer_program(
    structure: Structure, edits: LabelEdits, preference: Array, settings: Settings
) -> Array:
    """In the bits ``(y + 1) / 2``."""
    labels, balance = structure.labels, structure.balance
    fixed = labels.signs * structure.keeps_given_labels
    row_sums = edits.rows @ np.ones(len(fixed))
    solution = milp(
        -preference / max(np.abs(preference).max(), np.finfo(float).tiny),
        integrality=np.ones(len(fixed)),
        bounds=Bounds(1.0 * (fixed > 0), 1.0 * (fixed >= 0)),
        constraints=[
            LinearConstraint(2 * edits.rows, edits.lower + row_sums, edits.upper + row_sums),
            LinearConstraint(1.0 * (labels.codes < 0), balance.least, balance.most),
        ],
        options={"time_limit": max(settings.remaining, _LEAST_SECONDS), "mip_rel_gap": 1e-7},
    )
    if solution.x is not None:
        return 2 * np.round(solution.x) - 1
    names = ", ".join(map(repr, edits.names))
    if solution.status == 2:
        raise NoSolution(
            "infeasible", f"No labeling meets {names} along with the given labels and the balance."
        )
    raise NoSolution("time_limit", f"No labeling that meets {names} was found in time.")
