"""One call to a cvxpy solver, with its options set and its status checked."""

import copy
import math
import warnings
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from .result import NoSolution, Status

SOLVERS = ("CLARABEL", "SCS", "OSQP", "ECOS", "HIGHS", "ECOS_BB", "SCIP")
FEASIBILITY = 1e-5  # relative to the size of a constraint's sides

_SHORTEST_LIMIT = 1e-3  # SCS and OSQP read 0 as "no limit" or reject it
_CLARABEL_AIMS = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
_NO_LIMIT = 1e9
_FIRST_ORDER_ITERATIONS = 200_000
_BRANCH_AND_BOUND_NODES = 200_000


@dataclass(frozen=True)
class Outcome:
    """The problem's variables hold a point that meets its constraints, to `FEASIBILITY`."""

    status: Status
    value: float
    iterations: int


def pick_solver(problem: cp.Problem, requested: str | None) -> str:
    """Always a named solver: cvxpy's own choice for a QP or an MIQP is a less reliable one."""
    if requested is not None:
        return requested
    if not problem.is_mixed_integer():
        return "CLARABEL"
    if problem.is_lp():
        return "HIGHS"
    for solver in ("SCIP", "ECOS_BB"):
        if solver in cp.installed_solvers():
            return solver
    raise ValueError("A mixed-integer program with a nonlinear part needs `pip install pyscipopt` (or ecos).")


def run(problem: cp.Problem, solver: str, tolerance: float, seconds: float, *, warm: bool = False) -> Outcome:
    """Solve ``problem``, or raise `NoSolution` if the solver leaves no feasible point."""
    options = _options(solver, tolerance, min(max(seconds, _SHORTEST_LIMIT), _NO_LIMIT))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the status says so
            warnings.filterwarnings("ignore", category=RuntimeWarning, module="cvxpy")
            # Without DPP, a warm OSQP returns wrong optima.
            options |= {"warm_start": warm, "enforce_dpp": True}
            problem.solve(solver=solver, **options)
            if solver == "CLARABEL" and _is_worth_repeating(problem, seconds):
                problem.solve(solver=solver, **options | dict.fromkeys(_CLARABEL_AIMS, min(tolerance, 1e-6)))
    except cp.SolverError as error:
        if "failed" not in str(error):
            raise ValueError(
                f"solver={solver!r} cannot solve this program: {error} Choose another solver or method."
            ) from error
        raise NoSolution(_early_stop(problem, seconds), f"{solver} ended without a solution.") from error

    if problem.status in (cp.INFEASIBLE, cp.UNBOUNDED):
        raise NoSolution(problem.status, f"{solver} found the program {problem.status}.")
    status: Status = "optimal" if problem.status == cp.OPTIMAL else _early_stop(problem, seconds)
    # At a limit, solvers fill the variables whether or not they have found a feasible point.
    if problem.status not in cp.settings.SOLUTION_PRESENT or not _is_feasible(problem, tolerance):
        status = "inaccurate" if status == "optimal" else status
        raise NoSolution(status, f"{solver} stopped ({problem.status}) before it had a feasible point.")
    # Atoms such as entr evaluate to infinity a rounding error outside their domain.
    value = problem.value if math.isfinite(problem.value) else problem.solution.opt_val
    return Outcome(status, float(value), problem.solver_stats.num_iters or 0)


def _is_worth_repeating(problem: cp.Problem, seconds: float) -> bool:
    """On degenerate cones Clarabel stalls short of its own aim, which is finer than ours.

    An SDP keeps the stalled point, since its bound is recomputed from the multipliers.
    """
    if problem.status != cp.OPTIMAL_INACCURATE or 3 * problem.solver_stats.solve_time > seconds:
        return False
    return not any(isinstance(each, cp.PSD) for each in problem.constraints)


def multipliers(problem: cp.Problem) -> dict[int, Any]:
    """The dual values by the constraints' ids, which copies keep. A later solve leaves them as they are."""
    return {each.id: copy.deepcopy(each.dual_value) for each in problem.constraints}


def _options(solver: str, tolerance: float, seconds: float) -> dict[str, Any]:
    """Every option on every call, since OSQP and Clarabel remember the previous call's."""
    residual = min(max(tolerance / 100, 1e-9), 1e-5)
    first_order = {"eps_abs": residual, "eps_rel": residual}
    options: dict[str, dict[str, Any]] = {
        "CLARABEL": {"time_limit": seconds, **dict.fromkeys(_CLARABEL_AIMS, 1e-8)},
        "SCS": {**first_order, "max_iters": _FIRST_ORDER_ITERATIONS, "time_limit_secs": seconds},
        # A step size that was adapted to the last costs makes a warm solve slower than a cold one.
        "OSQP": {**first_order, "rho": 0.1, "max_iter": _FIRST_ORDER_ITERATIONS, "time_limit": seconds},
        "HIGHS": {"time_limit": seconds, "mip_rel_gap": tolerance},
        "SCIP": {"scip_params": {"limits/time": seconds}},
        "ECOS": {},
        "ECOS_BB": {"mi_max_iters": _BRANCH_AND_BOUND_NODES, "mi_rel_eps": tolerance},
    }
    return options[solver]


def _early_stop(problem: cp.Problem, seconds: float) -> Status:
    """SCS and SCIP report a time limit as "inaccurate", so the clock decides."""
    spent = problem.solver_stats and problem.solver_stats.solve_time
    if seconds < math.inf and (not spent or spent >= 0.9 * seconds):
        return "time_limit"
    return "iteration_limit" if problem.status == cp.USER_LIMIT else "inaccurate"


def _is_feasible(problem: cp.Problem, tolerance: float) -> bool:
    allowed = max(FEASIBILITY, tolerance)
    for constraint in problem.constraints:
        size = max(1.0, *(np.abs(side.value).max(initial=0) for side in constraint.args))
        if not np.max(constraint.violation(), initial=0) <= allowed * size:
            return False
    return True
