"""The methods of the one-class IB."""

from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.errors import EditError, TooLargeError
from semicvx.formulations.one_class.blocks import bottleneck_of, read_edits
from semicvx.formulations.one_class.mixed_integer import one_class_mip
from semicvx.formulations.one_class.records import Bottleneck
from semicvx.formulations.program import Program

from ..backends import wants_native
from ..declared_cuts import solve_with_cuts
from ..mixed_integer import INTEGRALITY_ERROR
from ..result import NoSolution, Result, relative_gap
from ..settings import CONVEX_TOLERANCE, Settings
from .alternating import alternate, terms_at
from .assignment import result_of
from .search import best_solution
from .sequential import KINDS, MAX_ROUNDS, Solution

EXACT_ROWS = 40


def is_sequential(program: Program, settings: Settings) -> bool:
    task = bottleneck_of(program)
    is_plain = task.beta is None and type(task.points.divergence) in KINDS
    return wants_native(settings, program.changes_from(task.built_in)) and is_plain


def automatic(
    program: Program,
    settings: Settings,
    *,
    start: Result | None = None,
    n_init: int = 1,
    max_rounds: int = 1000,
) -> Result:
    method = sequential if is_sequential(program, settings) else alternate
    return method(program, settings, start=start, n_init=n_init, max_rounds=max_rounds)


def sequential(
    program: Program,
    settings: Settings,
    *,
    start: Result | None = None,
    n_init: int = 1,
    max_rounds: int = MAX_ROUNDS,
) -> Result:
    task = bottleneck_of(program)
    if edits := program.changes_from(task.built_in):
        raise EditError(f'method="sequential" cannot carry {", ".join(edits)}. Use method="alternate".')
    if not is_sequential(program, settings):
        raise ValueError(
            'method="sequential" needs the hard limit, a built-in divergence and the native back end. Use '
            'method="alternate".'
        )
    solution = best_solution(task, settings, start, n_init, max_rounds)
    return hard_result(task, solution, task.points.distances(solution.centres))


def hard_result(task: Bottleneck, solution: Solution, D: Array) -> Result:
    trace = solution.trace
    return result_of(
        task, solution.q, solution.centres, D, solution.status, trace=trace, iterations=len(trace)
    )


def exact(program: Program, settings: Settings, *, max_rounds: int = 1000) -> Result:
    """Cutting planes on the mixed-integer form. At a limit, the local search's set may be the better one."""
    task, edits = bottleneck_of(program), read_edits(program)
    points = task.points
    if points.n > EXACT_ROWS and settings.time_limit == np.inf:
        raise TooLargeError(
            f'method="exact" takes exponential time, and X has {points.n:,} rows. Beyond {EXACT_ROWS}, give a '
            "time_limit, or use the default method."
        )
    if settings.backend == "native":
        raise ValueError('method="exact" solves its masters with cvxpy. Use backend="auto".')
    master = one_class_mip(program)
    local = automatic(program, replace(settings, backend="auto", solver=None))
    try:
        claimed = solve_with_cuts(master, replace(settings, backend="cvxpy"), max_rounds=max_rounds)
    except NoSolution as failure:
        return replace(local, status="time_limit" if failure.status == "time_limit" else "inaccurate")

    q, unit = claimed["q"][None] > 0.5, master.data["unit"]
    centres = points.centres(q)
    found = result_of(task, q, centres, points.distances(centres), claimed.status)
    own = {name: value for name, value in claimed.variables.items() if name in program.variables}
    point = {**own, **found.variables}
    value = terms_at(program, program.parts if edits.on_memberships else (), point) or found.value
    best = min(replace(found, value=value, variables=point), local, key=lambda result: result.value or 0.0)
    assert best.value is not None and claimed.value is not None
    bound = min(claimed.value * unit, best.value)
    allowed = max(settings.tolerance or CONVEX_TOLERANCE, INTEGRALITY_ERROR)
    is_tight = relative_gap(best.value / unit, bound / unit) <= allowed
    return replace(
        best,
        status="optimal" if is_tight else "inaccurate" if claimed.status == "optimal" else claimed.status,
        bound=bound,
        certificate="solver",
        backend="cvxpy",
        trace=tuple({**each, "master": each["master"] * unit} for each in claimed.trace),
    )
