"""SAFER (Li, Zha and Zhou, AAAI 2017) and SafeW (Li, Guo and Zhou, TPAMI 2021): worst cases for real scores."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arguments import Array, one_of
from ..program import Program, constraint, term
from .votes import numbers
from .weights import SafetyPart, WorstCase, declare_weights


@dataclass(frozen=True, eq=False)
class Projection(WorstCase):
    """The record of `safer`."""

    scores: Array
    baseline: Array


def safer(scores: Any, baseline: Any, *, weights: Any = None) -> Program:
    """The projection f of the baseline's scores f0 on the admissible mixtures of the learners' scores.

    If the truth t is such a mixture, then ``||f0 - t||^2 - ||f - t||^2 >= ||f - f0||^2``. The result's
    ``bound`` is the least left side over all of them, recomputed for ``result["prediction"]``, and its
    ``value`` is the right side. Where that bound is not positive, the prediction is the baseline.

    Parameters
    ----------
    scores
        Of shape (rows, learners) or (rows, classes, learners).
    baseline
        Of shape (rows,) or (rows, classes), like the prediction.
    weights
        See `umvp`.

    Examples
    --------
    >>> from semicvx import solve
    >>> solve(safer([[1.0, 1.0], [-1.0, 1.0]], baseline=[0.0, 0.5]))["prediction"].round(6).tolist()
    [1.0, 0.5]
    """
    scores, baseline = _read_scores(scores, baseline)
    Y, f0 = scores.reshape(baseline.size, -1), baseline.ravel()
    mixtures, variables, admissible, data = declare_weights(weights, Y.shape[1])
    alpha = variables["alpha"]
    parts = {"distance": term(lambda: cp.sum_squares(Y @ alpha - f0), SafetyPart()), **admissible}
    return Program(
        "SAFER projection",
        variables=variables,
        parts=parts,
        data={"Y": Y, "f0": f0, **data},
        family=Projection(mixtures, frozenset(parts), scores, baseline),
    )


def safew(scores: Any, baseline: Any, form: str = "prediction", *, weights: Any = None) -> Program:
    """The largest worst-case fall in the mean hinge loss, for scores between -1 and 1.

    The form "prediction" has the safe scores ``f``. The form "weights" is its dual, with the same value and
    the worst mixture ``alpha``; the signs of that mixture are not a safe prediction.

    Examples
    --------
    >>> from semicvx import solve
    >>> round(solve(safew([[1, 1], [-1, 1]], baseline=[-1, 1])).value, 6)
    1.0
    """
    scores, baseline = _read_scores(scores, baseline)
    if baseline.ndim != 1 or max(np.abs(scores).max(), np.abs(baseline).max()) > 1:
        raise ValueError("safew takes scores of shape (rows, learners) and a baseline, all between -1 and 1.")
    Y, f0, u, part = scores, baseline, len(baseline), SafetyPart()
    W, variables, admissible, data = declare_weights(weights, Y.shape[1])
    alpha, f, tau = variables["alpha"], cp.Variable(u, name="f"), cp.Variable(name="tau")
    data = {"Y": Y, "f0": f0, **data}
    if one_of("form", form, ("prediction", "weights")) == "weights":
        gain = term(lambda: (cp.norm1(Y @ alpha) - f0 @ (Y @ alpha)) / u, part)
        return Program("SafeW, hinge loss, over the weights", variables, {"gain": gain, **admissible}, data)
    gains = (f - f0) @ Y / u
    parts = {
        "gain": term(lambda: tau, part),
        "learners": constraint(lambda: tau <= (gains if weights is None else W @ gains), part),
        "range": constraint(lambda: [f >= -1, f <= 1], part),
    }
    return Program("SafeW, hinge loss", {"f": f, "tau": tau}, parts, data, maximize=True)


def _read_scores(scores: Any, baseline: Any) -> tuple[Array, Array]:
    scores, baseline = numbers("scores", scores), numbers("baseline", baseline)
    if scores.ndim not in (2, 3) or not scores.size or scores.shape[:-1] != baseline.shape:
        raise ValueError(
            "scores must have the shape (rows, learners) or (rows, classes, learners), and baseline the same "
            f"without the learners; got {scores.shape} and {baseline.shape}."
        )
    return scores.astype(np.float64, copy=False), baseline.astype(np.float64, copy=False)
