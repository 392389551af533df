"""The cvxpy back end: the program as declared, with the weights read from its multipliers."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.entropy.reading import one_hot
from semicvx.formulations.entropy.records import ClassShares, Essential, MaxEntFamily, Smoothness
from semicvx.formulations.errors import require_memory
from semicvx.formulations.expressions import Scratch, guarded_problem
from semicvx.formulations.program import Program, constraint, term

from .. import conic
from ..direct import solve_as_declared
from ..result import Result, relative_gap
from ..settings import CONVEX_TOLERANCE, Settings
from .progress import certify
from .task import Point, Task

_CONIC_BYTES_PER_ENTRY = 1000  # of X, for each class
_MULTIPLIERS = {"R": "W", "D P": "Z"}
_LINK = "definition of S"


def solve_declared(program: Program, task: Task, settings: Settings, *, verify: bool = False) -> Result:
    """``verify`` recomputes the bound from the task, so it is for unedited programs."""
    family = program.family
    assert isinstance(family, MaxEntFamily)
    require_memory(
        _CONIC_BYTES_PER_ENTRY * family.sample.X.size * len(family.sample.q),
        f"A cvxpy program on {len(family.sample.pi):,} rows",
        'Solve it unedited with backend="native", or use fewer rows or features.',
    )
    if program.maximize:
        result = _solve_primal(program, task, settings)
        return _verified(result, result["P"], program, task, settings) if verify else result

    # The multipliers of the scores' definition are Pi P, and more accurate than the scores' softmax.
    link = constraint(lambda: program.definitions["S"]() - program["S"] == 0, Essential())
    result = solve_as_declared(
        replace(program, parts={**program.parts, _LINK: link}, definitions={}), settings
    )
    duals = dict(result.duals)
    (weighted,) = duals.pop(_LINK)
    implied = {"b": np.zeros_like(task.sample.q), "P": task.softmax(np.array(result["S"], order="C"))[0]}
    result = replace(result, variables={**implied, **result.variables}, duals=duals)
    return _verified(result, weighted / task.row_weights, program, task, settings) if verify else result


def _verified(result: Result, P: Array, program: Program, task: Task, settings: Settings) -> Result:
    """The result with the recomputed bound. If that is too loose, the solver's certificate stays."""
    if result.status != "optimal" or result.value is None:
        return result
    origin, P = task.origin(), np.array(P, order="C").clip(min=0)
    if task.is_clamped:
        P[task.sample.labels.labeled] = one_hot(task.sample.labels)
    P /= P.sum(axis=1, keepdims=True)
    W = result["W"].clip(task.prior.low, task.prior.high) if len(origin.W) else origin.W
    gamma = task.smoothness.gamma if task.smoothness else 0.0
    Z = result["Z"].clip(-gamma, gamma) if task.has_cut else origin.Z
    pair = certify(task, Point(W, result["b"], P if task.has_coupling else origin.Q, Z), P=P)
    bound, violation = (pair.dual, 0.0) if program.maximize else (pair.primal, pair.violation)
    if max(relative_gap(result.value, bound), violation) <= (settings.tolerance or CONVEX_TOLERANCE):
        return replace(result, bound=bound, certificate="verified")
    return result


def _solve_primal(program: Program, task: Task, settings: Settings) -> Result:
    scratch, linked = Scratch(), _with_edge_differences(program) if task.has_cut else program
    named = {name: [scratch(tree) for tree in trees] for name, trees in program.constraints.items()}
    links = {name: scratch(define() - linked[name] == 0) for name, define in linked.definitions.items()}
    objective = cp.Maximize(scratch(sum(linked.terms.values(), cp.Constant(0))))
    constraints = [*links.values(), *(tree for trees in named.values() for tree in trees)]
    problem = guarded_problem(objective, constraints)
    solver = conic.pick_solver(problem, settings.solver)
    outcome = conic.run(problem, solver, settings.tolerance or CONVEX_TOLERANCE, settings.remaining)
    multipliers = {each.id: each.dual_value for each in problem.constraints}  # copies keep their ids
    duals = {name: tuple(multipliers[tree.id] for tree in trees) for name, trees in named.items()}
    variables = scratch.values(program.variables)
    if links["R"].dual_value is not None:  # a mixed-integer program has none
        found = {_MULTIPLIERS[name]: np.reshape(link.dual_value, link.shape) for name, link in links.items()}
        found["b"] = np.zeros_like(task.sample.q)
        for name, part in program.parts.items():
            if isinstance(part.record, ClassShares):
                found["b"][:-1] = duals[name][0]
        variables = found | variables
    is_optimal = outcome.status == "optimal"
    return Result(
        outcome.status,
        outcome.value,
        bound=outcome.value if is_optimal else None,
        certificate="solver" if is_optimal else None,
        variables=variables,
        backend="cvxpy",
        iterations=outcome.iterations,
        duals=duals,
    )


def _with_edge_differences(program: Program) -> Program:
    """The absolute penalty on a variable that stands for D P. Its link's multipliers are the flows Z."""
    smoothness = program.parts["graph"].record
    assert isinstance(smoothness, Smoothness)
    D, gamma = smoothness.symbols()
    differences = cp.Variable((D.shape[0], program["P"].shape[1]))
    return replace(
        program,
        variables={**program.variables, "D P": differences},
        parts={**program.parts, "graph": term(lambda: -gamma * cp.sum(cp.abs(differences)), smoothness)},
        definitions={**program.definitions, "D P": lambda: D @ program["P"]},
    )
