"""WellSVM (Li, Tsang, Kwok and Zhou, JMLR 2013): the S3VM with its min and max swapped."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np

from ..arguments import Array, one_of
from ..errors import EditError
from ..expressions import deferred
from ..mixed_integer import any_labeling
from ..program import Part, Program, constraint, term
from ..structure import Structure
from .source import Relaxation, RelaxedPart, is_squared, relaxable

FORMS = ("primal", "socp", "qcqp")
_PART = RelaxedPart()

Declaration = tuple[dict[str, cp.Variable], dict[str, Part]]


@dataclass(frozen=True, eq=False)
class Minimax(Relaxation):
    """The record of `wellsvm`."""

    form: str = "primal"
    labelings: Array | None = None


def wellsvm(program: Program, form: str = "primal", labelings: Any = None) -> Program:
    """Multiple kernel learning with one kernel ``K * y y'`` for every admissible labeling y.

    The S3VM is ``min_y max_alpha G(alpha, y)``, where G is the SVM's dual objective. Swapping the two gives a
    convex lower bound with exponentially many cuts, one per labeling. The program shows its master problem,
    whose cuts are the columns of Y; `solve` adds columns. **A master's value is not a bound on the S3VM.**

    Parameters
    ----------
    form
        "primal": a model for each labeling, under a group norm. "qcqp": the dual, in which a labeling is a
        constraint, whose multiplier is its weight in the mixture. "socp": the same with norms for squares.
    labelings
        Rows of -1 and +1 to start from, and for ``problem`` to hold. By default `solve` starts from the
        supervised model's labeling, and ``problem`` holds an arbitrary one.

    Examples
    --------
    >>> from semicvx import formulations, solve
    >>> program = formulations.s3vm([[-2.0], [-1.0], [0.5], [2.0]], ["no", None, None, "yes"])
    >>> result = solve(wellsvm(program))
    >>> result.status, round(float(result["mu"].sum()), 6)
    ('optimal', 1.0)
    """
    structure = relaxable(program, "wellsvm")
    given = None if labelings is None else _admissible(structure, labelings)
    features, c = structure.model.features, structure.row_costs
    Y = _first_column(program, structure) if given is None else given.T
    Phi = deferred("Phi", (features.n_rows, features.factor_width), features.factor)
    declare = _primal if one_of("form", form, FORMS) == "primal" else _dual
    variables, parts = declare(structure, Phi, Y, form)
    return Program(
        f"WellSVM master, with one column of Y per labeling found, of the {program.title}",
        variables=variables,
        parts=parts,
        data={"Y": Y, "c": c} if isinstance(Y, np.ndarray) else {"c": c},
        maximize=form != "primal",
        family=Minimax(program, structure, frozenset(parts), form, given),
    )


def _primal(structure: Structure, Phi: cp.Expression, Y: Any, form: str) -> Declaration:
    c, squared = structure.row_costs, is_squared(structure)
    W, xi = (
        cp.Variable((Phi.shape[1], Y.shape[1]), name="W"),
        cp.Variable(Y.shape[0], nonneg=not squared, name="xi"),
    )
    return {"W": W, "xi": xi}, {
        "margin": term(lambda: 0.5 * cp.square(cp.sum(cp.norm(W, axis=0))), _PART),
        "loss": term(lambda: c @ (cp.square(xi) if squared else xi), _PART),
        "mixture": constraint(lambda: cp.sum(cp.multiply(Y, Phi @ W), axis=1) + xi >= 1, _PART),
    }


def _dual(structure: Structure, Phi: cp.Expression, Y: Any, form: str) -> Declaration:
    c = structure.row_costs
    alpha, s = cp.Variable(Y.shape[0], nonneg=True, name="alpha"), cp.Variable(name="s")

    def cuts() -> cp.Constraint:
        models = Phi.T @ cp.multiply(cp.reshape(alpha, (Y.shape[0], 1), order="F"), Y)
        return cp.norm(models, axis=0) <= s if form == "socp" else 0.5 * cp.sum_squares(models, axis=0) <= s

    return {"alpha": alpha, "s": s}, {
        "support": term(lambda: cp.sum(alpha), _PART),
        "margin": term(lambda: -(0.5 * cp.square(s)) if form == "socp" else -s, _PART),
        "loss": term(lambda: -(0.25 * cp.sum(cp.square(alpha) / c)), _PART)
        if is_squared(structure)
        else constraint(lambda: alpha <= c, _PART),
        "labelings": constraint(cuts, _PART),
    }


def _first_column(program: Program, structure: Structure) -> Any:
    """An admissible labeling. Under edits it takes an integer program, so it is found on first use."""

    @cache
    def found() -> Array:
        if (y := any_labeling(program, structure)) is None:
            raise EditError("No labeling meets the edits on the labels, so the master has no first column.")
        return y[:, None]

    if structure.label_edits:
        return deferred("Y", (program["y"].size, 1), found)
    unlabeled, y = structure.labels.unlabeled, structure.labels.signs.copy()
    y[unlabeled] = np.where(np.arange(len(unlabeled)) < structure.balance.least, 1, -1)
    return y[:, None]


def _admissible(structure: Structure, labelings: Any) -> Array:
    rows, labels, balance = (
        np.atleast_2d(np.asarray(labelings, dtype=float)),
        structure.labels,
        structure.balance,
    )
    if rows.ndim == 2 and len(rows) and rows.shape[1] == len(labels.signs) and (np.abs(rows) == 1).all():
        counts = (rows[:, labels.unlabeled] > 0).sum(axis=1)
        if (
            (rows * labels.signs >= 0).all()
            and balance.least <= counts.min()
            and counts.max() <= balance.most
            and (structure.label_edits is None or all(map(structure.label_edits.admits, rows)))
        ):
            return rows
    raise ValueError(
        "labelings must be rows of -1 and +1, with an entry for each row of X, that keep the given labels, meet "
        f"the edits and make {balance.least} to {balance.most} of the unlabeled rows positive."
    )
