"""UMVP (Li, Kwok and Zhou, AAAI 2016): the largest gain in any measure, under the worst learner weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arguments import Array
from ..errors import TooLargeError
from ..program import Program, constraint, term
from .measures import Accuracy, BuiltIn, Measure, Ranking, named_measure, undefined_for
from .votes import read_votes, require_codes
from .weights import SafetyPart, WorstCase, declare_weights

MOST_BREAKEVEN_ROWS = 500  # each cut is an assignment problem, in cubic time


@dataclass(frozen=True, eq=False)
class WorstCaseGain(WorstCase):
    """The record of `umvp`."""

    labelings: Array
    baseline: Array
    confidence: Array
    measure: BuiltIn | Measure


def umvp(
    predictions: Any,
    baseline: Any,
    measure: str | Measure = "accuracy",
    *,
    k: int | None = None,
    beta: float = 1.0,
    weights: Any = None,
    confidence: Any = None,
) -> Program:
    """``min_alpha max_s alpha @ g(s)``, where ``g_t(s)`` is the gain of s over the baseline if learner t is right.

    The program shows its master problem, with one row of G per prediction s; `solve` adds rows. Its optimum
    is the ``bound`` of the result. ``result["prediction"]`` is the baseline, or a prediction whose least gain
    over the admissible weights was checked to be positive. That gain is the ``value``, and
    ``result["gains"]`` has the gain against each learner. For a ranking measure the prediction holds ranks,
    from 1 to u for the most positive row. ``result["changed"]`` marks the rows whose label, rank, or place in
    the top k differs from the baseline's.

    Parameters
    ----------
    predictions
        One row per unlabeled row, one column per learner: 0 and 1, -1 and +1, or for accuracy any class codes.
    baseline
        Labels in the same coding, or real scores for "top_k", "auc" and "breakeven".
    measure
        "accuracy", "f1" (with ``beta``), "top_k" (with ``k``), "auc", "breakeven", or a `Measure`.
    weights
        Mixtures of the learners, one per row, whose convex hull is admissible. The default is the simplex.
        Linear constraints on ``program["alpha"]`` narrow the set further.
    confidence
        The baseline's, by row. Among rows that the learners do not tell apart, the least confident change first.

    Examples
    --------
    >>> from semicvx import solve
    >>> result = solve(umvp([[1, 1], [1, 0], [0, 0], [1, 1]], baseline=[0, 0, 0, 1]))
    >>> result["prediction"].tolist(), result.value
    ([1, 0, 0, 1], 0.25)
    """
    votes, base, sureness = read_votes(predictions, baseline, confidence)
    chosen = read_measure(measure, len(votes), k, beta)
    if not isinstance(chosen, Measure):
        _require_fitting(chosen, votes, base)
    return master_program(
        f"{type(chosen).__name__ if isinstance(chosen, Measure) else chosen} on {len(votes):,} rows",
        weights,
        votes.shape[1],
        lambda mixtures, parts: WorstCaseGain(mixtures, parts, votes, base, sureness, chosen),
    )


def master_program(
    subject: str, weights: Any, n_learners: int, record: Callable[[Array, frozenset[str]], WorstCase]
) -> Program:
    """``record`` makes the program's own, from the fields that all `WorstCase` records have."""
    mixtures, variables, admissible, data = declare_weights(weights, n_learners)
    alpha, theta, G = variables["alpha"], cp.Variable(name="theta"), np.zeros((1, n_learners))
    parts = {
        "gain": term(lambda: theta, SafetyPart()),
        "predictions": constraint(lambda: G @ alpha <= theta, SafetyPart()),
        **admissible,
    }
    return Program(
        f"UMVP master for {subject}, with one row of gains G per prediction found",
        variables={"theta": theta, **variables},
        parts=parts,
        data={"G": G, **data},
        family=record(mixtures, frozenset(parts)),
    )


def read_measure(measure: str | Measure, n_rows: int, k: int | None, beta: float) -> BuiltIn | Measure:
    if isinstance(measure, Measure):
        if k is not None or beta != 1:
            raise ValueError("k and beta belong to the built-in measures. Give yours its own parameters.")
        return measure
    if measure == "breakeven" and n_rows > MOST_BREAKEVEN_ROWS:
        raise TooLargeError(
            f'"breakeven" takes at most {MOST_BREAKEVEN_ROWS} unlabeled rows, got {n_rows:,}. '
            'Use "top_k", with k the expected number of positives.'
        )
    return named_measure(measure, n_rows, k, beta)


def _require_fitting(measure: BuiltIn, votes: Array, baseline: Array) -> None:
    if isinstance(measure, Accuracy):
        require_codes(votes, baseline)
        return
    labels = votes if isinstance(measure, Ranking) else np.column_stack([votes, baseline])
    negatives = labels[labels != 1]
    if not ((negatives == 0).all() or (negatives == -1).all()):
        which = "predictions" if isinstance(measure, Ranking) else "predictions and baseline"
        raise ValueError(f"For {measure}, {which} must hold two classes: 0 and 1, or -1 and +1.")
    if len(columns := undefined_for(measure, votes)):
        raise ValueError(
            f"Column {columns[0]} of predictions has one class only, so {measure} is undefined. Leave it out."
        )
