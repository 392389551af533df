"""Deterministic annealing for the S3VM (Sindhwani, Keerthi and Chapelle, ICML 2006)."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize
from scipy.special import entr, expit

from semicvx.formulations.admissible import Admissible
from semicvx.formulations.arguments import Array
from semicvx.formulations.program import Program
from semicvx.formulations.records import Balance

from .labelings import savings
from .result import Result
from .roots import root_between
from .search import MOST_ROUNDS, Search
from .settings import Settings
from .subproblem import Costs, Fit

FIRST_TEMPERATURE = 10.0  # times the unlabeled cost
COOLING = 1.5
_MOST_TEMPERATURES = 30
_MOST_ROUNDS_PER_TEMPERATURE = 50
_SETTLED_CHANGE = 2e-3  # of a probability, on average
_FROZEN_ENTROPY = 1e-3  # per row
_PROJECTION_STEPS = 30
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
    structure = search.structure
    is_open = search.has_choice and (structure.label_edits is None or len(structure.admissible.leaders))
    fit = _anneal(search) if is_open else search.supervised
    return search.finish_from_scores(fit)


def _anneal(search: Search) -> Fit:
    """The fit, of all temperatures, whose rounded labels have the least objective."""
    structure = search.structure
    row_costs, unlabeled, edits = structure.row_costs, structure.labels.unlabeled, structure.label_edits
    if edits:
        search.relabel(search.supervised, row_costs)  # which raises if there is no labeling
        probabilities: Callable[[Array], tuple[Array, float]] = _WithinEdits(structure.admissible, unlabeled)
    else:
        probabilities = partial(_within_balance, balance=structure.balance)
    q, _ = probabilities(np.zeros(len(unlabeled)))
    positive_share = 1.0 * (structure.labels.signs > 0)
    fit = best = search.supervised
    least = np.inf
    for temperature in (
        FIRST_TEMPERATURE * row_costs[unlabeled].mean() / COOLING ** np.arange(_MOST_TEMPERATURES)
    ):
        last_objective = np.inf
        for _ in range(_MOST_ROUNDS_PER_TEMPERATURE):
            if search.limit_reached:
                return best
            positive_share[unlabeled] = q
            costs = Costs(row_costs * positive_share, row_costs * (1 - positive_share))
            fit = search.advance(costs, fit)
            saving = savings(structure, fit.scores, row_costs)[unlabeled]
            previous, (q, entropy) = q, probabilities(saving / temperature)
            value = fit.objective + search.label_terms(2 * positive_share - 1)
            objective = value - saving @ (q - previous) - temperature * entropy
            search.record("anneal", float(objective), temperature=float(temperature), entropy=entropy)
            if np.abs(q - previous).mean() <= _SETTLED_CHANGE or objective >= last_objective:
                break
            last_objective = objective
        y = search.relabel(fit, row_costs)
        rounded = value - saving @ ((y[unlabeled] > 0) - previous)
        if rounded < least:
            best, least = fit, rounded
        if entropy <= _FROZEN_ENTROPY * len(q):
            break
    return best


class _WithinEdits:
    """The probabilities nearest to ``expit(logits)`` whose expected labels meet the edits, and their entropy.

    Linked rows share one. The limits' multipliers are improved from call to call.
    """

    def __init__(self, admissible: Admissible, unlabeled: Array) -> None:
        self._admissible, self._unlabeled = admissible, unlabeled
        rows, (middle, reach) = (
            admissible.leader_rows[:, admissible.leaders],
            admissible.ranges(admissible.signs),
        )
        scales = 1 / np.sqrt(np.maximum(rows.power(2).sum(axis=1), 1))
        self._rows = sp.diags_array(scales) @ rows
        self._ends = (
            np.tile(scales, 2)
            * np.minimum([admissible.upper - middle, middle - admissible.lower], reach).ravel()
        )
        self._multipliers = np.zeros(len(self._ends))

    def __call__(self, logits: Array) -> tuple[Array, float]:
        admissible, unlabeled = self._admissible, self._unlabeled
        signed = admissible.orientation[unlabeled] * logits
        gathered = (
            np.bincount(admissible.leader[unlabeled], signed, len(admissible.signs))[admissible.leaders] / 2
        )

        def fields(multipliers: Array) -> Array:
            return gathered - np.subtract(*np.split(multipliers, 2)) @ self._rows

        def dual(multipliers: Array) -> tuple[float, Array]:
            h = fields(multipliers)
            sums = self._rows @ np.tanh(h)
            return np.logaddexp(h, -h).sum() + multipliers @ self._ends, self._ends - np.append(sums, -sums)

        options = {"maxiter": _PROJECTION_STEPS}
        self._multipliers = minimize(
            dual, self._multipliers, jac=True, bounds=Bounds(0, np.inf), options=options
        ).x
        means = admissible.signs.copy()
        means[admissible.leaders] = np.tanh(fields(self._multipliers))
        q = (1 + admissible.orientation * means[admissible.leader]) / 2
        return q[unlabeled], _entropy(q[admissible.leaders])


def _within_balance(logits: Array, balance: Balance) -> tuple[Array, float]:
    q = _probabilities(logits, balance)
    return q, _entropy(q)


def _entropy(q: Array) -> float:
    return float((entr(q) + entr(1 - q)).sum())


def _probabilities(logits: Array, balance: Balance) -> Array:
    """``expit(logits + shift)``, with the least shift that brings the expected count into the balance."""
    q = expit(logits)
    count = min(max(q.sum(), balance.least), balance.most)
    if count == q.sum():
        return q
    if count in (0, len(q)):
        return np.full(len(q), count / len(q))
    low, high = -logits.max() - _SATURATED, -logits.min() + _SATURATED
    return expit(
        logits + root_between(lambda shift: expit(logits + shift).sum() - count, low, high, disp=False)
    )
