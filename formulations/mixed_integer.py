"""The S3VM as a mixed-integer program that cvxpy accepts."""

import cvxpy as cp
import numpy as np

from .arguments import Array
from .errors import EditError
from .expressions import Scratch, bind, guarded_problem
from .program import Program
from .structure import Structure, read_structure

_SOLVER_ERROR_MARGIN = 1.001


def mixed_integer_form(program: Program) -> cp.Problem:
    """Replace each product ``y_i f_i`` by a variable, which is exact while ``|f_i| <= M_i``."""
    structure = read_structure(program)
    f, y = program["f"], program["y"]
    is_positive, margins = cp.Variable(y.size, boolean=True, name="positive"), cp.Variable(y.size, name="yf")
    model_terms, model_constraints = _model(structure)
    label_terms, label_constraints = _labels(program, structure)
    label_constraints.append(y == 2 * is_positive - 1)

    try:
        M = _score_limits(program, structure)
    except cp.SolverError as error:
        raise EditError(
            f"No limit on the scores was found for {', '.join(structure.model_edits) or 'this scale of X'}, so "
            'there is no mixed-integer form. Use method="exact", which needs none.'
        ) from error
    products = [
        margins - f <= cp.multiply(M, 1 - y),
        f - margins <= cp.multiply(M, 1 - y),
        margins + f <= cp.multiply(M, 1 + y),
        -margins - f <= cp.multiply(M, 1 + y),
    ]
    objective = model_terms + label_terms + structure.row_costs @ structure.loss.expression(margins)
    return guarded_problem(cp.Minimize(objective), model_constraints + label_constraints + products)


def _model(structure: Structure) -> tuple[cp.Expression, list[cp.Constraint]]:
    terms, constraints = structure.declared_model()
    return bind(terms), [bind(each) for each in constraints]


def _labels(program: Program, structure: Structure) -> tuple[cp.Expression, list[cp.Constraint]]:
    """Edits enter as their scaled rows, so that a solver's tolerance means the same in any unit."""
    edits, y = structure.label_edits, program["y"]
    built_in = [p for p in program.parts.values() if p.kind == "constraint" and p.record is not None]
    constraints = [bind(tree) for part in built_in for tree in part.trees]
    if edits is None:
        return cp.Constant(0), constraints
    for sign, ends in ((1, edits.upper), (-1, -edits.lower)):
        if (binds := ends < np.inf).any():
            constraints.append(sign * edits.rows[binds] @ y <= ends[binds])
    return edits.price @ y + edits.offset, constraints


def any_labeling(program: Program, structure: Structure) -> Array | None:
    """An admissible labeling, if there is one."""
    scratch, y = Scratch(), program["y"]
    constraints = [*_labels(program, structure)[1], y == 2 * cp.Variable(y.size, boolean=True) - 1]
    cp.Problem(cp.Minimize(0), [scratch(each) for each in constraints]).solve(cp.HIGHS)
    return None if scratch(y).value is None else np.sign(scratch(y).value)


def _score_limits(program: Program, structure: Structure) -> Array:
    """An M that every optimum respects, from the value of one feasible point of the *edited* program."""
    scratch, y = Scratch(), program["y"]
    if (labeling := any_labeling(program, structure)) is None:
        return np.ones(y.size)  # no labeling is feasible, whatever M is
    declared_terms, declared_constraints = structure.declared_model()
    terms, constraints = scratch(declared_terms), [scratch(each) for each in declared_constraints]
    f = scratch(structure.model.f)
    losses = structure.row_costs @ structure.loss.expression(cp.multiply(labeling, f))
    fit = cp.Problem(cp.Minimize(terms + losses), constraints)
    fit.solve(cp.CLARABEL)
    if fit.status in cp.settings.INF_OR_UNB and fit.value > 0:
        return np.ones(y.size)  # no model is feasible either

    # Losses are nonnegative, so an optimum's model terms are at most this.
    ceiling = fit.value + (2 * np.abs(structure.label_edits.price).sum() if structure.label_edits else 0)
    if not structure.has_margin:
        return _SOLVER_ERROR_MARGIN * _largest_scores(structure, f, [*constraints, terms <= ceiling + 1]) + 1
    # The margin makes the model terms rise at least by half the squared distance from their own minimum.
    floor = cp.Problem(cp.Minimize(terms), constraints).solve(cp.CLARABEL)
    reach = np.sqrt(2 * max(ceiling - floor, 0) * structure.model.features.diagonal())
    return _SOLVER_ERROR_MARGIN * (np.abs(f.value) + reach) + 1


def _largest_scores(structure: Structure, f: cp.Variable, constraints: list[cp.Constraint]) -> Array:
    direction = cp.Parameter(f.size)
    reach = cp.Problem(cp.Maximize(direction @ f), constraints)
    largest = np.zeros(f.size)
    for row in range(f.size):
        for sign in (1.0, -1.0):
            direction.value = sign * (np.arange(f.size) == row)
            reach.solve(cp.CLARABEL)
            if reach.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
                raise EditError(
                    f"The mixed-integer form cannot carry {', '.join(structure.model_edits)}: nothing limits "
                    "the scores. Add a norm of the model as a term or a constraint."
                )
            largest[row] = max(largest[row], reach.value)
    return largest
