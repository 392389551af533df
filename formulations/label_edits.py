"""Edits on the labels, as the sparse rows that searches and relaxations work with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from .arguments import Array
from .errors import EditError
from .expressions import bind
from .program import Part

FEASIBILITY = 1e-7
_LINEAR_CONSTRAINTS = ("Equality", "Inequality", "Zero", "NonNeg")


@dataclass(frozen=True, eq=False)
class LabelEdits:
    """``lower <= rows @ y <= upper``, and ``price @ y + offset`` added to the objective."""

    names: tuple[str, ...]
    rows: Any
    lower: Array
    upper: Array
    price: Array
    offset: float

    def admits(self, y: Array) -> bool:
        values = self.rows @ y
        return bool(np.all(values >= self.lower - FEASIBILITY) and np.all(values <= self.upper + FEASIBILITY))


def read_label_edits(parts: Mapping[str, Part], y: cp.Variable) -> LabelEdits:
    for name, part in parts.items():
        if not all(map(_is_linear, part.trees)):
            raise EditError(
                f"The {part.kind} {name!r} on the labels is not linear in y. Write it with sums of y: "
                "|a| <= c as the two constraints a <= c and a >= -c."
            )
    terms = [bind(part.trees[0]) for part in parts.values() if part.kind == "term"]
    constraints = [bind(tree) for part in parts.values() if part.kind == "constraint" for tree in part.trees]
    # cvxpy's standard form is rows @ y + slack == upper, with the equalities (zero slack) first.
    problem = cp.Problem(cp.Minimize(sum(terms, cp.sum(0 * y))), constraints)
    data, _, inverse = problem.get_problem_data(cp.CLARABEL)
    rows = sp.csr_array(data["A"] if constraints else (0, y.size))
    upper = data["b"] if constraints else np.zeros(0)
    # Rows of one size, so that one tolerance serves them all.
    sizes = (
        np.where(rows.count_nonzero(axis=1), abs(rows).max(axis=1).toarray().ravel(), 1)
        if constraints
        else upper
    )
    rows, upper = sp.csr_array(rows / sizes[:, None]), upper / sizes
    lower = np.where(np.arange(len(upper)) < data["dims"].zero, upper, -np.inf)
    return LabelEdits(tuple(parts), rows, lower, upper, data["c"], float(inverse[-1]["offset"]))


def _is_linear(tree: Any) -> bool:
    if isinstance(tree, cp.Expression):
        return tree.is_affine()
    return type(tree).__name__ in _LINEAR_CONSTRAINTS and tree.expr.is_affine()
