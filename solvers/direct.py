"""Methods without an outer loop: a program goes whole to one solver."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from semicvx.formulations.expressions import Scratch
from semicvx.formulations.features import Features
from semicvx.formulations.model import Model
from semicvx.formulations.program import Program
from semicvx.formulations.records import SupervisedDual
from semicvx.formulations.structure import Structure, read_structure

from . import conic
from .backends import make_backend, wants_native
from .native.backend import NativeBackend
from .native.space import space_of
from .result import Result, relative_gap
from .search import fit_result
from .settings import CONVEX_TOLERANCE, Settings
from .subproblem import Costs

_FEW_LABELS = 0.2  # of the rows


def solve_as_declared(program: Program, settings: Settings) -> Result:
    """Hand ``program.problem`` to a cvxpy solver."""
    wants_native(settings, [f"the program {program.title!r}"])
    scratch, declared = Scratch(), program.derive(program)
    problem = cp.Problem(scratch(declared.objective), [scratch(each) for each in declared.constraints])
    solver = conic.pick_solver(problem, settings.solver)
    outcome = conic.run(problem, solver, settings.tolerance or CONVEX_TOLERANCE, settings.remaining)
    # A derived form may restate a constraint, which then has no multipliers.
    multipliers: dict[int, Any] = defaultdict(lambda: None, conic.multipliers(problem))
    result = Result(
        outcome.status,
        outcome.value,
        variables=scratch.values(program.variables),
        backend="cvxpy",
        iterations=outcome.iterations,
        duals={name: tuple(multipliers[t.id] for t in trees) for name, trees in program.constraints.items()},
    )
    return (
        replace(result, bound=outcome.value, certificate="solver") if outcome.status == "optimal" else result
    )


def solve_supervised(program: Program, settings: Settings) -> Result:
    structure = read_structure(program)
    features, labeled = structure.model.features, structure.labels.labeled
    has_few_labels = len(labeled) < _FEW_LABELS * features.n_rows
    if (
        features.kernel.name in ("rbf", "poly")
        and has_few_labels
        and wants_native(settings, structure.model_edits)
    ):
        return _solve_on_labeled_rows(structure, settings)
    return _supervised_result(structure, settings)


def _supervised_result(structure: Structure, settings: Settings) -> Result:
    backend = make_backend(structure, settings)
    costs = Costs.of_labels(structure.labels.signs, structure.row_costs)
    return fit_result(backend, backend.solve(costs, None, settings.tolerance or CONVEX_TOLERANCE))


def _solve_on_labeled_rows(structure: Structure, settings: Settings) -> Result:
    """The other rows are only scored, which needs no kernel matrix of all rows."""
    X, kernel, labels = structure.model.features.X, structure.model.features.kernel, structure.labels
    rows = X[labels.labeled]
    costs = replace(structure.costs, C=1.0, weights=structure.row_costs[labels.labeled])
    few = replace(structure, model=Model(Features(rows, kernel)), labels=labels.only_labeled(), costs=costs)
    result, a = _supervised_result(few, settings), np.zeros(X.shape[0])
    a[labels.labeled] = result["a"]
    scores = kernel.times(X, rows, result["a"][:, None])[:, 0] + a.sum()
    return replace(result, variables={"a": a, "f": scores})


def solve_supervised_dual(program: Program, settings: Settings) -> Result:
    """The primal objective of the model that alpha gives is the bound, unless the dual was edited."""
    family = program.family
    assert isinstance(family, SupervisedDual)
    edits = program.changes_from(family.built_in)
    if not wants_native(settings, edits) and edits:
        return solve_as_declared(program, settings)

    tolerance, labels = settings.tolerance or CONVEX_TOLERANCE, family.labels
    squared, space = family.loss.name == "squared hinge", space_of(family.model.features)
    backend = NativeBackend(space, squared, labels.unlabeled, settings)
    costs = Costs.of_labels(labels.signs, np.full(space.n, family.C))
    if wants_native(settings, edits):
        fit = backend.solve(costs, None, tolerance)
        result = Result(fit.status, backend=backend.name, iterations=backend.iterations)
    else:
        result = solve_as_declared(program, settings)
        beta = labels.signs.copy()
        beta[labels.labeled] *= np.clip(result["alpha"], 0, np.inf if squared else family.C)
        fit = backend.certify(costs, beta, tolerance)
    is_inaccurate = result.status == "optimal" and relative_gap(fit.bound, fit.objective) > 2 * tolerance
    return replace(
        result,
        status="inaccurate" if is_inaccurate else result.status,
        value=fit.bound,
        bound=fit.objective,
        certificate="verified",
        variables={"alpha": np.abs(fit.state.beta[labels.labeled])},
    )
