"""S4VM (Li and Zhou, ICML 2011): the most rows mended, less the rows spoilt, under the worst separator."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.optimize import LinearConstraint

from ..arguments import Array, positive
from ..label_edits import FEASIBILITY
from ..program import Program, constraint, term
from .votes import Changes, read_votes, require_codes
from .weights import SafetyPart, WorstCase, read_mixtures


@dataclass(frozen=True, eq=False)
class GainLoss(WorstCase):
    """The record of `s4vm`."""

    changes: Changes
    risk: float
    integer: bool


def s4vm(
    predictions: Any,
    baseline: Any,
    *,
    risk: float = 3.0,
    integer: bool = True,
    weights: Any = None,
    confidence: Any = None,
    limits: LinearConstraint | None = None,
) -> Program:
    """Maximize the least of ``mended - risk * spoilt`` over the labelings that may be the truth.

    Rows with the same predictions and baseline label are interchangeable. So ``x[j]`` counts the rows of one
    such group that change to one class, S sums x by group, and n holds the groups' sizes. ``B[t, j]`` is 1 if
    labeling t agrees with change j, and ``-risk`` if it agrees with the baseline. ``result["prediction"]`` is
    the baseline unless the worst case of the final labels, the ``value``, is positive.

    Parameters
    ----------
    predictions, baseline, weights, confidence
        As for accuracy in `umvp`.
    risk
        What a spoilt row costs, in mended rows. It is at least 1, or the guarantee would be lost.
    integer
        The grouped mixed-integer program, or if False its linear relaxation, which `solve` rounds.
    limits
        Linear constraints on the prediction, which the baseline meets. Rows that they tell apart share no group.

    Examples
    --------
    >>> from semicvx import solve
    >>> result = solve(s4vm([[1, 1], [1, 0], [0, 0], [1, 1]], baseline=[0, 0, 0, 1]))
    >>> result["prediction"].tolist(), result.value
    ([1, 0, 0, 1], 1.0)
    """
    votes, base, sureness = read_votes(predictions, baseline, confidence)
    require_codes(votes, base)
    risk, W = read_risk(risk), read_mixtures(weights, votes.shape[1])
    changes = Changes.proposed(votes, base, sureness, None if limits is None else _kinds(limits, base))
    B, n, count = changes.payoffs(risk).T, changes.sizes, len(changes.group)
    S = sp.csr_array((np.ones(count), (changes.group, np.arange(count))), shape=(len(n), count))
    x, tau, part = cp.Variable(count, integer=bool(integer), name="x"), cp.Variable(name="tau"), SafetyPart()
    parts = {
        "gain": term(lambda: tau, part),
        "separators": constraint(lambda: tau <= (B @ x if weights is None else W @ (B @ x)), part),
        "safety": constraint(lambda: tau >= 0, part),
        "groups": constraint(lambda: [x >= 0, S @ x <= n], part),
    }
    built_in = frozenset(parts)
    if limits is not None and count:
        parts["limits"] = constraint(lambda: _on_counts(limits, changes, x), None)
    return Program(
        f"S4VM on {len(votes):,} rows",
        variables={"x": x, "tau": tau},
        parts=parts,
        data={"B": B, "S": S, "n": n, "risk": risk} | ({} if weights is None else {"W": W}),
        maximize=True,
        family=GainLoss(W, built_in, changes, risk, bool(integer)),
    )


def read_risk(risk: Any) -> float:
    if positive("risk", risk) < 1:
        raise ValueError(f"risk must be at least 1, got {risk!r}: below it, the result can be less accurate.")
    return float(risk)


def _kinds(limits: LinearConstraint, baseline: Array) -> Array:
    """Codes that are equal for rows with equal columns in the limits."""
    if limits.A.shape[1] != len(baseline) or np.min(limits.residual(baseline)) < -FEASIBILITY:
        raise ValueError("limits must have a column for each row, and the baseline must meet them.")
    fingerprints = np.random.default_rng(0).random(limits.A.shape[0]) @ sp.csr_array(limits.A)
    return np.unique(fingerprints, return_inverse=True)[1]


def _on_counts(limits: LinearConstraint, changes: Changes, x: cp.Variable) -> list[cp.Constraint]:
    examples = np.unique(changes.group_of_row, return_index=True)[1][changes.group]
    steps = 1.0 * changes.classes[changes.target] - changes.baseline[examples]
    A = sp.csr_array(sp.csc_array(limits.A)[:, examples] * steps)
    room = np.concatenate(limits.residual(changes.baseline)).clip(0)
    rows = sp.vstack([-A, A], format="csr")[np.isfinite(room)]
    return [rows @ x <= room[np.isfinite(room)]]
