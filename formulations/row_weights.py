"""The loss term of the SVM and the S3VM, with a cost for each row."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from .errors import EditError
from .program import Program, term
from .records import RowLosses, SVMFamily


def with_row_weights(program: Program, weights: Any) -> Program:
    """Multiply each row's cost, ``C`` or ``C_unlabeled``, by its weight. Earlier weights are replaced.

    Parameters
    ----------
    program
        Made by `svm` or `s3vm`. Its other edits are kept.
    weights
        A nonnegative number for each row of X.

    Examples
    --------
    >>> from semicvx import formulations
    >>> program = formulations.svm([[-2.0], [0.5], [2.0]], ["no", None, "yes"], loss="hinge")
    >>> print(with_row_weights(program, [3, 1, 1]))  # doctest: +ELLIPSIS
    SVM: ...
              + C * (weights[L] @ pos(1 - y_L * f[L]))  [loss]
    ...
    """
    family, part = program.family, program.parts.get("loss")
    if not isinstance(family, SVMFamily) or part is None or not isinstance(part.record, RowLosses):
        raise EditError("Row weights need the built-in 'loss' of formulations.svm or formulations.s3vm.")
    f, data, weights = program["f"], program.data, np.array(weights, dtype=float)
    if weights.shape != f.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise EditError(
            f"The row weights must be {f.size:,} finite nonnegative numbers, one for each row of X."
        )

    def losses(cost: str, rows: Any) -> cp.Expression:
        y = program["y"][rows] if program.signs else cp.Constant(data["y_L"], "y_L")
        weighted = cp.Constant(weights, "weights")[rows] @ family.loss.expression(cp.multiply(y, f[rows]))
        return cp.Constant(data[cost], cost) * weighted

    def row_losses() -> cp.Expression:
        labeled = losses("C", data["L"])
        return labeled + losses("C_unlabeled", data["U"]) if len(data.get("U", ())) else labeled

    weighted = term(row_losses, replace(part.record, weights=weights))
    return replace(program, parts={**program.parts, "loss": weighted}, data={**data, "weights": weights})
