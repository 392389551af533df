"""Deterministic annealing for the S3VM (Sindhwani, Keerthi and Chapelle, ICML 2006)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr, expit

from semicvx.formulations.arguments import Array
from semicvx.formulations.program import Program
from semicvx.formulations.records import Balance

from .result import Result
from .search import MOST_ROUNDS, Search
from .settings import Settings
from .subproblem import Costs, Fit

FIRST_TEMPERATURE = 10.0  # times the unlabeled cost
COOLING = 1.5
_MOST_TEMPERATURES = 30
_MOST_ROUNDS_PER_TEMPERATURE = 50
_SETTLED_CHANGE = 2e-3  # of a probability, on average
_FROZEN_ENTROPY = 1e-3  # per row
_SATURATED = 40.0  # expit of this is 1 in double precision


def deterministic_annealing(
    program: Program,
    settings: Settings,
    *,
    round_tolerance: float | None = None,
    max_rounds: int = MOST_ROUNDS,
) -> Result:
    """Give each unlabeled row a probability q of being positive, and reward its entropy less and less."""
    search = Search(program, settings, round_tolerance, max_rounds)
    fit = _anneal(search) if search.has_choice else search.supervised
    return search.finish_from_scores(fit)


def _anneal(search: Search) -> Fit:
    """The fit, of all temperatures, whose rounded labels have the least objective."""
    structure = search.structure
    loss, balance, row_costs = structure.loss, structure.balance, structure.row_costs
    unlabeled = structure.labels.unlabeled
    unlabeled_costs = row_costs[unlabeled]
    q = _probabilities(np.zeros(len(unlabeled)), balance)
    positive_share = 1.0 * (structure.labels.signs > 0)
    fit = best = search.supervised
    least = np.inf
    for temperature in FIRST_TEMPERATURE * unlabeled_costs.mean() / COOLING ** np.arange(_MOST_TEMPERATURES):
        last_objective = np.inf
        for _ in range(_MOST_ROUNDS_PER_TEMPERATURE):
            if search.limit_reached:
                return best
            positive_share[unlabeled] = q
            costs = Costs(row_costs * positive_share, row_costs * (1 - positive_share))
            fit = search.advance(costs, fit)
            f = fit.scores[unlabeled]
            saving = unlabeled_costs * (loss(-f) - loss(f))
            previous, q = q, _probabilities(saving / temperature, balance)
            entropy = float((entr(q) + entr(1 - q)).sum())
            objective = fit.objective - saving @ (q - previous) - temperature * entropy
            search.record("anneal", float(objective), temperature=float(temperature), entropy=entropy)
            if np.abs(q - previous).mean() <= _SETTLED_CHANGE or objective >= last_objective:
                break
            last_objective = objective
        y = search.relabel(fit, row_costs)
        rounded = fit.objective - saving @ ((y[unlabeled] > 0) - previous) + search.label_terms(y)
        if rounded < least:
            best, least = fit, rounded
        if entropy <= _FROZEN_ENTROPY * len(q):
            break
    return best


def _probabilities(logits: Array, balance: Balance) -> Array:
    """``expit(logits + shift)``, with the least shift that brings the expected count into the balance."""
    q = expit(logits)
    count = min(max(q.sum(), balance.least), balance.most)
    if count == q.sum():
        return q
    if count in (0, len(q)):
        return np.full(len(q), count / len(q))
    low, high = -logits.max() - _SATURATED, -logits.min() + _SATURATED
    return expit(logits + brentq(lambda shift: expit(logits + shift).sum() - count, low, high, disp=False))
