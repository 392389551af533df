"""The cvxpy back end: the program as declared, with the weights read from its multipliers."""

import cvxpy as cp
import numpy as np

from semicvx.formulations.entropy.records import ClassShares, MaxEntFamily
from semicvx.formulations.errors import require_memory
from semicvx.formulations.expressions import Scratch, guarded_problem
from semicvx.formulations.program import Program

from .. import conic
from ..direct import solve_as_declared
from ..result import Result
from ..settings import CONVEX_TOLERANCE, Settings

_CONIC_BYTES_PER_ENTRY = 1000  # of X, for each class


def solve_declared(program: Program, settings: Settings) -> Result:
    family = program.family
    assert isinstance(family, MaxEntFamily)
    n_classes = len(family.sample.q)
    require_memory(
        _CONIC_BYTES_PER_ENTRY * family.sample.X.size * n_classes * bool(program.definitions),
        f"A cvxpy program on {len(family.sample.pi):,} rows",
        'Solve it unedited with backend="native", or use fewer rows or features.',
    )
    if not program.maximize:
        return solve_as_declared(program, settings)

    scratch = Scratch()
    named = {name: [scratch(tree) for tree in trees] for name, trees in program.constraints.items()}
    links = [scratch(define() - program[name] == 0) for name, define in program.definitions.items()]
    objective = cp.Maximize(scratch(sum(program.terms.values(), cp.Constant(0))))
    problem = guarded_problem(objective, [*links, *(tree for trees in named.values() for tree in trees)])
    solver = conic.pick_solver(problem, settings.solver)
    outcome = conic.run(problem, solver, settings.tolerance or CONVEX_TOLERANCE, settings.remaining)
    variables = scratch.values(program.variables)
    if links and links[0].dual_value is not None:
        variables |= {"W": np.reshape(links[0].dual_value, links[0].shape), "b": np.zeros(n_classes)}
        for name, part in program.parts.items():
            if isinstance(part.record, ClassShares):
                variables["b"][:-1] = named[name][0].dual_value
    is_optimal = outcome.status == "optimal"
    return Result(
        outcome.status,
        outcome.value,
        bound=outcome.value if is_optimal else None,
        certificate="solver" if is_optimal else None,
        variables=variables,
        backend="cvxpy",
        iterations=outcome.iterations,
    )
