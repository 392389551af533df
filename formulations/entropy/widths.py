"""How wide the Laplacian prior's box should be, how wide it must be, and what a width guarantees."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arguments import Array, positive
from ..program import Program
from .primal import describe
from .reading import read_rows
from .records import MaxEntPrimal


def hoeffding_widths(X: Any, y: Any, delta: float = 0.05, *, unlabeled: Any = None) -> Array:
    """One width per feature, within which all labeled moments lie of the true ones.

    That holds with probability ``1 - delta`` if the labeled rows are drawn independently from the rows of X.
    With few labels the widths are so large that every weight is zero.

    Examples
    --------
    >>> hoeffding_widths([[0.0], [1.0]] * 50, ["no", "yes"] * 50).round(3).tolist()
    [0.148]
    """
    X, labels = read_rows(X, y, unlabeled)
    if positive("delta", delta) >= 1:
        raise ValueError(f"delta is a probability of failure and must be below 1, got {delta!r}.")
    high, low = (end.toarray().ravel() if sp.issparse(end) else end for end in (X.max(axis=0), X.min(axis=0)))
    ranges = np.maximum(high, 0) - np.minimum(low, 0)
    return ranges * np.sqrt(np.log(2 * X.shape[1] * len(labels.classes) / delta) / (2 * len(labels.labeled)))


def estimation_bound(W: Any, width: Any) -> float:
    """``2 sum(width |W|)``: the Laplacian solution's true log loss exceeds that of any W by at most this.

    The premise is that every labeled moment is within its width of the true one, and that there is no
    intercept (Dudik, Phillips and Schapire).

    Examples
    --------
    >>> estimation_bound([[1.0, -2.0]], 0.25)
    1.5
    """
    widths = np.asarray(width, dtype=float)
    return float(2 * np.sum((widths[:, None] if widths.ndim == 1 else widths) * np.abs(W)))


def least_width(program: Program, *, one_sided: bool = False) -> Program:
    """The linear program for the least single width at which a `maxent` program is feasible.

    It keeps every other constraint, edits included. ``one_sided`` is for the exponential prior.

    Examples
    --------
    >>> from semicvx import formulations, solve
    >>> program = formulations.maxent([[0.0], [1.0], [5.0]], ["no", "yes", None])
    >>> round(solve(least_width(program)).value, 3)
    0.75
    """
    if not isinstance(program.family, MaxEntPrimal):
        raise ValueError(f"Expected a program made by formulations.maxent, got {program.title!r}.")
    kept = {name: part for name, part in program.parts.items() if part.kind == "constraint"}
    title = describe("Least width", program.family.sample.labels)
    R, t = program["R"], cp.Variable(name="width", nonneg=True)
    return (
        replace(program, title=title, parts=kept, maximize=False, family=None)
        .with_variable("width", t)
        .with_term("width", t)
        .with_constraint("prior", (R if one_sided else cp.abs(R)) <= t)
    )
