"""Joachims' label switching (ICML 1999): raise the unlabeled rows' cost in stages, and swap labels."""

import math

import numpy as np

from semicvx.formulations.arguments import Array, one_of
from semicvx.formulations.errors import EditError
from semicvx.formulations.program import Program

from .result import Result
from .search import MOST_ROUNDS, Search
from .settings import Settings
from .subproblem import Costs, Fit

GROWTH = 2.0
PUBLISHED_FIRST_COST = 1e-5
# At the first cost, all unlabeled rows together can add about this share to the supervised objective.
_FIRST_SHARE = 0.5
_MOST_STAGES = 30
# A stage ends when a round's switches save less than this share of the objective.
_STAGE_SAVING = 1e-3
_LAST_STAGE_SAVING = 2e-4
# Once every unlabeled row is this far on its own side, a higher cost only pushes it further, and stages are skipped.
_CLEAR_MARGIN = 0.2


def label_switching(
    program: Program,
    settings: Settings,
    *,
    switches: str = "many",
    round_tolerance: float | None = None,
    max_rounds: int = MOST_ROUNDS,
) -> Result:
    """``switches="many"`` makes all gainful swaps before the next solve, ``"one"`` only the best."""
    one_of("switches", switches, ("many", "one"))
    search = Search(program, settings, round_tolerance, max_rounds)
    return search.finish(*switched_labels(search, switches))


def switched_labels(search: Search, switches: str = "many") -> tuple[Array, Fit]:
    y, fit = search.relabel(search.supervised, search.structure.row_costs), search.supervised
    if not search.has_choice:
        return y, fit
    if switches == "one":
        return _switch_one(search, y, fit)
    unlabeled, stage = search.structure.labels.unlabeled, min(_first_stage(search), _MOST_STAGES)
    while stage > 0:
        y, fit = switch_many(search, y, fit, stage)
        stage = 0 if (y * fit.scores)[unlabeled].min() > _CLEAR_MARGIN else stage - 1
    return switch_many(search, y, fit)


def _first_stage(search: Search) -> int:
    """How often the unlabeled rows' cost doubles from where it is small beside the supervised objective."""
    total = search.structure.row_costs[search.structure.labels.unlabeled].sum()
    first_total = _FIRST_SHARE * abs(search.supervised.objective)
    return max(math.ceil(math.log(total / first_total, GROWTH)), 0) if first_total > 0 else 0


def switch_many(search: Search, y: Array, fit: Fit, stage: int = 0) -> tuple[Array, Fit]:
    """Sorting the scores swaps all pairs that gain, at once. Stage 0 has the full cost."""
    structure, previous = search.structure, np.inf
    row_costs, cost = structure.row_costs.copy(), structure.costs.C_unlabeled / GROWTH**stage
    row_costs[structure.labels.unlabeled] /= GROWTH**stage
    worthwhile = min(_STAGE_SAVING if stage else _LAST_STAGE_SAVING, search.round_tolerance)
    while not search.limit_reached:
        fit = search.advance(Costs.of_labels(y, row_costs), fit)
        proposed = search.relabel(fit, row_costs)
        saved, switched = search.saving(fit, y, proposed, row_costs)
        objective = fit.objective + search.label_terms(y)
        search.record("switch", objective, C_unlabeled=cost, switched=switched, saved=saved)
        y = proposed
        if min(saved, previous - objective) <= worthwhile * abs(fit.objective):
            break
        previous = objective
    return y, fit


def _switch_one(search: Search, y: Array, fit: Fit) -> tuple[Array, Fit]:
    """As published, with a cost for each class, except that the last costs are solved at too."""
    structure = search.structure
    if structure.label_edits:
        names = ", ".join(map(repr, structure.label_edits.names))
        raise EditError(f'switches="one" cannot carry {names}: a swap may break it. Use switches="many".')
    unlabeled, last_cost = structure.labels.unlabeled, structure.costs.C_unlabeled
    positives = int(np.count_nonzero(y[unlabeled] > 0))
    odds = max(positives, 1) / max(len(unlabeled) - positives, 1)
    minus, plus = min(PUBLISHED_FIRST_COST, last_cost), min(PUBLISHED_FIRST_COST * odds, last_cost)
    row_costs, weights = structure.row_costs.copy(), structure.row_costs[unlabeled] / last_cost
    while not search.limit_reached:
        row_costs[unlabeled] = weights * np.where(y[unlabeled] > 0, plus, minus)
        fit = search.backend.solve(Costs.of_labels(y, row_costs), fit, search.tolerance)
        pair, saved = _best_pair(search, y, fit.scores, weights * plus, weights * minus)
        search.record("switch", fit.objective, C_plus=plus, C_minus=minus, switched=len(pair), saved=saved)
        if pair:
            y = y.copy()
            y[pair] *= -1
        elif plus == minus == last_cost:
            break
        else:
            plus, minus = min(GROWTH * plus, last_cost), min(GROWTH * minus, last_cost)
    return y, fit


def _best_pair(search: Search, y: Array, f: Array, plus: Array, minus: Array) -> tuple[list[int], float]:
    """The positive and the negative row that save most by a swap, if both have a slack.

    At equal weights those are the rows of largest slack, and the published test is that these sum to over 2.
    """
    unlabeled, loss = search.structure.labels.unlabeled, search.structure.loss
    signs, scores = y[unlabeled], f[unlabeled]
    if abs(signs.sum()) == len(signs):
        return [], 0.0
    gains = signs * (plus * loss(scores) - minus * loss(-scores))
    pair = [int(np.argmax(np.where(signs == sign, gains, -np.inf))) for sign in (1, -1)]
    margins, saved = signs[pair] * scores[pair], float(gains[pair].sum())
    # The tolerance keeps a solver's noise from swapping a pair back and forth.
    shortfall = (plus + minus)[pair] @ (margins + search.tolerance / 2)
    is_gain = loss(margins).min() > 0 and shortfall < 0 and saved > 0
    return (unlabeled[pair].tolist(), saved) if is_gain else ([], 0.0)
