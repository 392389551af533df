"""The concave-convex procedure for the S3VM (Collobert, Sinz, Weston and Bottou, JMLR 2006)."""

from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.program import Program
from semicvx.formulations.structure import Structure

from .labelings import ROUGH, preferred_labeling
from .result import NoSolution, Result
from .search import MOST_ROUNDS, Search
from .settings import Settings
from .subproblem import Costs

_MOST_TANGENTS = 200


def cccp(program: Program, settings: Settings, *, s: float = -0.3, max_rounds: int = MOST_ROUNDS) -> Result:
    """Minimize over the model alone, with an unlabeled row's loss ``min(loss(f), loss(-f), loss(-s))``.

    A limit on the mean unlabeled score stands in for the count. Both are changes to the program, so the
    scores are then turned into an admissible labeling and polished on the program itself.
    """
    if not -1 < s <= 0:
        raise ValueError(f"s must lie in (-1, 0], got {s!r}.")
    search = Search(program, settings, max_rounds=max_rounds)
    fit, previous = search.supervised, np.inf
    signs, mean_score = search.structure.known_signs, _soft_balance(search)
    for _ in range(_MOST_TANGENTS if search.has_choice else 0):
        if search.limit_reached:
            break
        majorant = replace(_majorant(search.structure, signs, fit.scores, s), mean_score=mean_score)
        try:
            fit = search.backend.solve(majorant, fit, search.tolerance)
        except NoSolution:  # the model's constraints exclude that mean score, though not the count
            search.record("soft balance infeasible", np.nan)
            break
        model_terms = fit.objective - majorant.at(fit.scores, search.structure.loss)
        objective = model_terms + _clipped_losses(search.structure, signs, fit.scores, s)
        search.record("cccp", objective)
        if previous - objective <= search.tolerance * abs(objective):
            break
        previous = objective
    return search.finish_from_scores(fit)


def _soft_balance(search: Search) -> tuple[float, float]:
    """The range of the unlabeled rows' mean label, which edits may narrow, as limits on their mean score."""
    structure, unlabeled = search.structure, search.structure.labels.unlabeled
    counts = [structure.balance.least, structure.balance.most]
    if structure.label_edits:
        # Equal preferences would leave the links' prices undecided.
        liking = (structure.labels.codes < 0) * (
            1 + ROUGH * search.settings.rng.random(len(structure.row_costs))
        )
        extremes = (preferred_labeling(structure, sign * liking, search.settings, ROUGH) for sign in (-1, 1))
        counts = sorted(int(np.count_nonzero(y[unlabeled] > 0)) for y in extremes)
    (least, most), u = counts, len(unlabeled)
    return 2 * least / u - 1 if least > 0 else -np.inf, 2 * most / u - 1 if most < u else np.inf


def _clipped_losses(structure: Structure, signs: Array, scores: Array, s: float) -> float:
    loss = structure.loss
    clipped = np.minimum(np.minimum(loss(scores), loss(-scores)), loss(np.array([-s])))
    return float(structure.row_costs @ np.where(signs == 0, clipped, loss(signs * scores)))


def _majorant(structure: Structure, signs: Array, scores: Array, s: float) -> Costs:
    """The convex problem that lies above the objective and touches it at ``scores``.

    The clipped loss is ``loss(f) + loss(-f)`` less the convex function
    ``max(loss(f), loss(-f), loss(f) + loss(-f) - loss(-s))``, which is replaced by its tangent.
    """
    loss, free = structure.loss, np.flatnonzero(signs == 0)
    f = scores[free]
    as_plus, as_minus = loss(f), loss(-f)
    is_clipped = np.minimum(as_plus, as_minus) >= loss(np.array([-s]))
    prefers_plus = as_plus < as_minus
    tangent = loss.slope(f) * (is_clipped | ~prefers_plus) - loss.slope(-f) * (is_clipped | prefers_plus)
    tilt = np.zeros(len(scores))
    tilt[free] = -structure.row_costs[free] * tangent

    plus, minus = structure.row_costs * (signs >= 0), structure.row_costs * (signs <= 0)
    constant = _clipped_losses(structure, signs, scores, s) - Costs(plus, minus, tilt).at(scores, loss)
    return Costs(plus, minus, tilt, constant)
