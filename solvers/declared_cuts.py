"""A user's program with a family of cuts (`Program.with_cuts`), on the cutting-plane engine."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.expressions import bind, substitute
from semicvx.formulations.program import CutFamily, Program

from .cutting_planes import MasterSolution, WarmStart, cutting_planes
from .direct import solve_as_declared
from .result import NoSolution, Result
from .settings import CONVEX_TOLERANCE, Settings


def solve_with_cuts(program: Program, settings: Settings, *, max_rounds: int = 1000) -> Result:
    """A master has fewer constraints, so its value is a bound. "optimal" trusts the oracle to miss no cut."""
    families = [(name, p.record) for name, p in program.parts.items() if isinstance(p.record, CutFamily)]
    if not families:
        return solve_as_declared(program, settings)
    (name, family), tolerance = families[0], settings.tolerance or CONVEX_TOLERANCE

    def master(cuts: Array, warm: WarmStart | None) -> MasterSolution:
        # Rebuilding with the cuts stacked in one constraint is faster than keeping slots for them.
        result = solve_as_declared(program.with_constraint(name, family.constraint(cuts)), settings)
        if result.status != "optimal" or result.value is None:
            raise NoSolution(result.status, "A master problem was left unsolved.")
        (multipliers,) = result.duals[name]  # none in a mixed-integer program, which so keeps all cuts
        weights = np.ones(len(cuts)) if multipliers is None else np.abs(multipliers).ravel()
        return MasterSolution(result.value, weights, result)

    def oracle(solution: MasterSolution, cuts: Array) -> Array:
        point = solution.point.variables
        found = np.asarray(family.oracle(point), dtype=float)
        if found.size == 0:
            return found
        found = np.atleast_2d(found)
        if found.shape[1:] != cuts.shape[1:] or not np.isfinite(found).all():
            raise ValueError(f"The oracle of {name!r} must return finite rows of shape {cuts.shape[1:]}.")
        values = [(program[key], cp.Constant(value)) for key, value in point.items()]
        at_point = substitute(bind(family.constraint(found)), values)
        sizes = sum(np.abs(side.value) for side in at_point.args) / len(at_point.args)
        return found[np.ravel(np.abs(at_point.residual) > tolerance * np.maximum(sizes, 1))]

    run = cutting_planes(master, oracle, family.first, max_rounds=max_rounds, settings=settings)
    last = run.solution.point
    result = replace(last, variables={name: run.cuts, **last.variables}, trace=run.trace)
    return result if run.status == "converged" else replace(result, status=run.status)
