"""From a maximum-entropy program and a method's name to a result."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array, whole
from semicvx.formulations.entropy.primal import primal_of
from semicvx.formulations.entropy.records import ClassShares, MaxEntFamily
from semicvx.formulations.errors import EditError
from semicvx.formulations.program import Program

from ..backends import wants_native
from ..result import NoSolution, Result
from ..settings import Settings
from . import classical
from .accelerated import accelerated_gradients, gradient_descent
from .ascent import row_ascent
from .choice import Algorithm, choose_algorithm, unmet_need
from .conjugate import conjugate_gradients
from .coordinate import coordinate_descent
from .declared import solve_declared
from .feasibility import BoxTooNarrow, narrowest_box, require_solvable, with_advice
from .generation import generate_natively, generate_with_cvxpy
from .newton import proximal_newton, suits_newton
from .progress import Pair, Progress
from .quasi_newton import quasi_newton
from .task import Point, Task, read_task

MAX_ITERATIONS = 20_000

ALGORITHMS: dict[str, Algorithm] = {
    "auto": lambda task, progress, start: choose_algorithm(task)(task, progress, start),
    "cg": conjugate_gradients,
    "accelerated": accelerated_gradients,
    "newton": quasi_newton,
    "ascent": row_ascent,
    "coordinate": coordinate_descent,
    "generation": generate_natively,
    "gis": classical.generalized_scaling,
    "iis": classical.improved_scaling,
    "sequential": classical.sequential_update,
    "gradient": gradient_descent,
    "lbfgs": classical.limited_memory_bfgs,
}


def method_named(name: str) -> Callable[..., Result]:
    def method(
        program: Program,
        settings: Settings,
        *,
        max_iterations: int = MAX_ITERATIONS,
        start: Result | None = None,
    ) -> Result:
        task, edits = read_task(program)
        is_native = _runs_natively(name, program, edits, settings)
        if need := unmet_need(name, task):
            raise ValueError(f'method={name!r} needs {need}. method="auto" solves every program.')
        try:
            if not edits:
                require_solvable(task, settings)
            if is_native:
                progress = Progress(task, settings, whole("max_iterations", max_iterations))
                ALGORITHMS[name](
                    task, progress, _starting_point(task, start if settings.warm_start else None)
                )
                result = _result(program, progress)
            elif name == "generation":
                result = generate_with_cvxpy(program, task, settings)
            elif settings.backend == "auto" and not settings.solver and suits_newton(program, task):
                result = proximal_newton(program, task, settings, whole("max_iterations", max_iterations))
            else:
                result = solve_declared(program, task, settings, verify=not edits)
        except BoxTooNarrow as failure:
            raise with_advice(failure, _least_width(program, task, settings)) from None
        except NoSolution:
            if program.maximize or not edits:
                _require_wide_enough(program, task, settings)
            raise
        if result.status in ("iteration_limit", "inaccurate") and not edits:
            _require_wide_enough(program, task, settings)
        return result

    return method


def _runs_natively(name: str, program: Program, edits: list[str], settings: Settings) -> bool:
    if wants_native(settings, edits):
        return True
    if name == "auto" or (name == "generation" and program.maximize):
        return False
    if edits:
        raise EditError(f'method={name!r} cannot carry {", ".join(edits)}. Use method="auto".')
    raise ValueError(f'method={name!r} runs natively on this program. With cvxpy, use method="auto".')


def _least_width(program: Program, task: Task, settings: Settings) -> float | None:
    assert isinstance(program.family, MaxEntFamily)
    primal = program if program.maximize else primal_of(program.family, task.prior)
    return narrowest_box(primal, task, settings)


def _require_wide_enough(program: Program, task: Task, settings: Settings) -> None:
    """After a failed solve. The dual of a box that is only just too narrow falls too slowly to prove it."""
    if task.prior.is_hard and not task.sample.is_supervised:
        width = _least_width(program, task, settings)
        if width is not None and width > max(task.prior.A.max(), task.prior.B.max()) + 1e-8:
            raise with_advice(BoxTooNarrow(), width)


def _starting_point(task: Task, start: Result | None) -> Point:
    origin = task.origin()
    if start is None:
        return origin
    if not isinstance(start, Result) or "W" not in start.variables or start["W"].shape[1] != len(origin.b):
        raise ValueError("start must be the result of a maximum-entropy program on the same data.")

    def carried(name: str, default: Array) -> Array:
        known = start.variables.get(name)
        return known.copy() if known is not None and known.shape == default.shape else default

    W, b, Q, Z = map(carried, Point._fields, origin)
    gamma = task.smoothness.gamma if task.smoothness else 0.0
    return Point(W.clip(task.prior.low, task.prior.high), b * task.has_intercept, Q, Z.clip(-gamma, gamma))


def _result(program: Program, progress: Progress) -> Result:
    task, pair, family = progress.task, progress.best, program.family
    assert pair is not None and isinstance(family, MaxEntFamily)
    variables = {"P": pair.P, "R": pair.R, "S": pair.S}
    variables |= {name: block for name, block in pair.point._asdict().items() if len(block)}
    if task.sample is not family.sample:  # the prior was removed, and the features with it
        R = replace(task, sample=family.sample).residual(pair.P)
        variables |= {"R": R, "W": np.zeros_like(R)}
    if not program.maximize:
        variables |= task.flows(pair.point)
    is_feasible = pair.violation <= progress.tolerance
    bound = pair.dual if program.maximize else pair.primal if is_feasible else None
    return Result(
        progress.status,
        pair.primal if program.maximize else pair.dual,
        bound,
        certificate=None if bound is None else "verified",
        variables=variables,
        backend="native",
        duals=_multipliers(program, task, pair),
        trace=tuple(progress.trace),
        iterations=progress.iterations,
        message="" if is_feasible else f"P still violates its constraints by {pair.violation:.2g}.",
    )


def _multipliers(program: Program, task: Task, pair: Pair) -> dict[str, tuple[Array, ...]]:
    """Of the class shares and of the prior's constraints, with cvxpy's signs."""
    (W, b, *_), prior = pair.point, task.prior
    duals: dict[str, tuple[Array, ...]] = {}
    for name, part in program.parts.items():
        if isinstance(part.record, ClassShares):
            duals[name] = (b[:-1] - b[-1],)
        elif part.record is not prior or part.kind == "term":
            continue
        elif not program.maximize:
            duals[name] = (np.maximum(prior.A - pair.R, 0) if prior.low == 0 else prior.excess(pair.R),)
        else:
            duals[name] = (np.maximum(-W, 0), np.maximum(W, 0)) if prior.name == "laplacian" else (W,)
    return duals
