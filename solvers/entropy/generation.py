"""Feature generation: solve without most moment constraints, and add those that the solution violates."""

from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.entropy.primal import residual_moments
from semicvx.formulations.program import Program

from ..result import Result
from ..settings import CONVEX_TOLERANCE, Settings
from .choice import choose_algorithm
from .declared import solve_declared
from .progress import Progress
from .task import Point, Task

FEATURES_PER_ROUND = 10  # at first; a round may double the set


def generate_natively(task: Task, progress: Progress, start: Point) -> None:
    point, active = start, np.flatnonzero(start.W.any(axis=1))
    for _ in range(len(start.W) + 1):
        narrow = task.on_features(active)
        # Half the tolerance leaves room for the features that are just outside their box.
        settings = replace(progress.settings, tolerance=progress.tolerance / 2)
        inner = Progress(narrow, settings, progress.max_iterations - progress.iterations)
        choose_algorithm(narrow)(narrow, inner, point._replace(W=point.W[active]))
        assert inner.best is not None
        W = np.zeros_like(start.W)
        W[active] = inner.best.point.W
        point = inner.best.point._replace(W=W)
        progress.iterations += max(inner.iterations, 1)
        pair = progress.check(point)
        progress.trace[-1]["features"] = len(active)
        grown = _with_violated(task, pair.R / pair.pull, active, 0.0)
        if progress.is_over or len(grown) == len(active):
            return
        active = grown


def generate_with_cvxpy(program: Program, task: Task, settings: Settings) -> Result:
    """Each round's program is a relaxation of the whole one, so the last round's bound holds for it too."""
    uses_R = any(program["R"].id in part.variable_ids() for part in program.parts.values() if not part.record)
    rounds, iterations, R = [], 0, task.residual(np.tile(task.sample.q, (len(task.sample.pi), 1)))
    active = np.argsort(-task.prior.excess(R).max(axis=1))[:FEATURES_PER_ROUND]
    for _ in range(len(R)):
        narrow = task.on_features(active)
        if uses_R:
            relaxed = replace(
                program, parts={**program.parts, "prior": narrow.prior.on_moments(program["R"][active])}
            )
        else:
            relaxed = _on_fewer_features(program, narrow)
        result = solve_declared(relaxed, task, settings)
        R, iterations = task.residual(result["P"]), iterations + result.iterations
        rounds.append({"features": len(active), "dual": result.value, "seconds": settings.elapsed})
        grown = _with_violated(task, R, active, (settings.tolerance or CONVEX_TOLERANCE) / 10)
        is_complete = len(grown) == len(active)
        if is_complete or result.status != "optimal" or settings.expired:
            break
        active = grown
    variables = {**result.variables, "R": R}
    if not uses_R and "W" in variables:
        variables["W"] = np.zeros_like(R)
        variables["W"][active] = result["W"]
    if not is_complete:
        status = "time_limit" if result.status == "optimal" else result.status
        value = result.value - task.prior.moment_cost(R) + narrow.prior.moment_cost(R[active])  # type: ignore[operator]
        result = replace(
            result, status=status, value=value, message="Some moments are still outside their box."
        )
    return replace(result, variables=variables, trace=tuple(rounds), iterations=iterations)


def _on_fewer_features(program: Program, narrow: Task) -> Program:
    R = type(program["R"])(narrow.sample.M.shape, name="R")
    return replace(
        program,
        variables={**program.variables, "R": R},
        parts={**program.parts, "prior": narrow.prior.on_moments(R)},
        definitions={"R": lambda: residual_moments(narrow.sample, program["P"])},
        family=replace(program.family, sample=narrow.sample),  # type: ignore[type-var]
    )


def _with_violated(task: Task, R: Array, active: Array, allowed: float) -> Array:
    excess = task.prior.excess(R).max(axis=1) - allowed * np.sqrt(task.mean_squares)
    excess[active] = 0
    worst = np.argsort(-excess)[: max(FEATURES_PER_ROUND, len(active))]
    return np.append(active, worst[excess[worst] > 0])
