"""Proximal Newton steps for an edited dual: cvxpy sees the edits, and a quadratic in place of the rows."""

import itertools
import math
from dataclasses import replace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from semicvx.formulations.entropy.records import Essential, MaxEntDual, SimilarClasses, Smoothness
from semicvx.formulations.expressions import Scratch, substitute
from semicvx.formulations.program import Part, Program

from .. import conic
from ..result import NoSolution, Result, Round, Status, relative_gap
from ..settings import CONVEX_TOLERANCE, Settings
from .feasibility import least_value
from .row_sums import ExactCurvature, SecantCurvature, Tangent
from .task import Task

FEWEST_ROWS = 200
MOST_EXACT_WEIGHTS = 1000  # their Hessian is dense
FEWEST_WIDE_SCORES = 2000  # with fewer, cvxpy solves a wide program faster whole

_MOST_ROUNDS = 500
_HALVINGS = 30
_SUFFICIENT = 0.1  # of the decrease that the slope promises
_RUNAWAY = 1e4  # how far the objective may fall below any that a hard prior allows
_STALLED = 1e-3  # of the tolerance


def suits_newton(program: Program, task: Task) -> bool:
    """Whether the rows are many, their sum is as it was built, and the edits are on the weights."""
    if not isinstance(program.family, MaxEntDual) or len(task.sample.pi) < FEWEST_ROWS:
        return False
    on_rows = program.parts.keys() - _on_weights(program).keys()
    is_integer = any(v.attributes["boolean"] or v.attributes["integer"] for v in program.variables.values())
    if is_integer or on_rows != program.family.built_in - {"prior", "weight limits"}:
        return False
    if task.smoothness or task.similar_classes:
        return not _uses(program, "S", "Z", "V")
    return _is_narrow(task) or program["S"].size >= FEWEST_WIDE_SCORES


class Master:
    """The edits and the prior, on one vector of weights."""

    def __init__(self, program: Program, has_intercept: bool, settings: Settings) -> None:
        self.program, self.settings, self.scratch = program, settings, Scratch()
        weights = cp.vstack([program["W"], program["b"]]) if has_intercept else program["W"]
        self.weights = cp.vec(self.scratch(weights), order="F")
        scores = [(program["S"], program.definitions["S"]())]
        self.penalty, self.constraints = cp.Constant(0), {}
        for name, part in _on_weights(program).items():
            trees = [self.scratch(substitute(tree, scores)) for tree in part.trees]
            if part.kind == "term":
                self.penalty += trees[0]
            else:
                self.constraints[name] = trees

    def minimize(self, model: cp.Expression, seconds: float) -> conic.Outcome:
        problem = cp.Problem(
            cp.Minimize(model + self.penalty), [*itertools.chain(*self.constraints.values())]
        )
        return conic.run(problem, "CLARABEL", self.settings.tolerance or CONVEX_TOLERANCE, seconds)

    def bound(self, minorant: cp.Expression) -> float:
        try:
            outcome = self.minimize(minorant, self.settings.remaining)
        except NoSolution:  # the other terms do not stop a plane's fall
            return -math.inf
        return outcome.value if outcome.status == "optimal" else -math.inf

    def require_hold(self, at: Tangent, value: float) -> None:
        """Raise unless the other terms outgrow the slope of the sum over rows."""
        W = self.scratch(self.program["W"])
        slopes = at.slope.reshape((-1, W.shape[1]), order="F")[: W.shape[0]]
        if self.bound(cp.sum(cp.multiply(slopes, W))) == -math.inf:
            raise NoSolution(
                "unbounded",
                f"The objective fell to {value:.3g} as the weights grew, and their penalty is too weak to hold "
                "them. Strengthen it, add a squared term, or limit the weights.",
            )

    def result(self, at: Tangent, cost: float) -> Result:
        """Of the last minimization."""
        variables = {"b": np.zeros(self.program["W"].shape[1]), **at.variables}
        variables |= self.scratch.values(self.program.variables)
        duals = {name: tuple(each.dual_value for each in trees) for name, trees in self.constraints.items()}
        return Result("iteration_limit", at.value + cost, variables=variables, duals=duals, backend="cvxpy")


def proximal_newton(program: Program, task: Task, settings: Settings, max_iterations: int) -> Result:
    """The result is always a point that cvxpy returned, so it meets the edits and has their multipliers."""
    is_exact, tolerance = _is_narrow(task), settings.tolerance or CONVEX_TOLERANCE
    steps_intercept = task.has_intercept and (is_exact or _uses(program, "b", "S"))
    task = _with_ones(task) if steps_intercept else task
    rows = ExactCurvature(task) if is_exact else SecantCurvature(task, settings)
    master = Master(program, steps_intercept, settings)

    here, cost, bound = rows.at(np.zeros(master.weights.size)), math.inf, -math.inf
    best: Result | None = None
    status: Status = "iteration_limit"
    trace: list[Round] = []
    for _ in range(min(max_iterations, _MOST_ROUNDS)):
        move = master.weights - here.weights
        model = here.slope @ move + rows.curvature(here, move)
        try:
            outcome = master.minimize(model, settings.remaining if best else math.inf)
        except NoSolution:
            if best is None:
                raise
            status = "time_limit" if settings.expired else "inaccurate"
            break
        step, new_cost = np.array(move.value), outcome.value - float(model.value)
        there = rows.at(here.weights + step)
        allowed = tolerance * abs(there.value + new_cost)
        if not trace or there.value + new_cost <= trace[-1]["dual"] + _STALLED * allowed:
            best = master.result(there, new_cost)
        assert best is not None and best.value is not None

        if task.prior.is_hard and best.value < least_value(task) - _RUNAWAY:
            master.require_hold(there, best.value)
        promised = cost - new_cost - here.slope @ step
        if isinstance(rows, ExactCurvature):
            if outcome.status == "optimal":
                bound = max(bound, rows.minorant(here, step) + new_cost)
        elif promised <= allowed and math.isfinite(there.floor):
            bound = max(bound, master.bound(rows.plane(there, move - step)))
        gap = relative_gap(best.value, bound)
        trace.append(
            {"iteration": len(trace) + 1, "dual": best.value, "gap": gap, "seconds": settings.elapsed}
        )
        is_stalled = promised <= _STALLED * allowed and there.value - there.floor <= allowed
        if gap <= tolerance or settings.expired or is_stalled:
            status = "optimal" if gap <= tolerance else "time_limit" if settings.expired else "converged"
            break

        # The start need not meet the edits, so the first step is taken whole.
        length, here = (
            (1.0, there) if cost == math.inf else _backtrack(rows, here, there, promised, new_cost - cost)
        )
        if length == 0:
            status = "inaccurate"
            break
        cost = new_cost if length == 1 else cost + length * (new_cost - cost)  # by convexity, at most this
    assert best is not None
    best = replace(best, status=status, trace=tuple(trace), iterations=len(trace))
    return replace(best, bound=bound, certificate="solver") if math.isfinite(bound) else best


def _backtrack(
    rows: ExactCurvature | SecantCurvature, here: Tangent, there: Tangent, promised: float, rise: float
) -> tuple[float, Tangent]:
    """Armijo's rule, where the other terms rise by at most ``rise`` times the step's length."""
    for length in 0.5 ** np.arange(_HALVINGS):
        if there.floor - here.value + length * rise <= -_SUFFICIENT * length * promised:
            return float(length), there
        there = rows.at((here.weights + there.weights) / 2)
    return 0.0, here


def _on_weights(program: Program) -> dict[str, Part]:
    on_rows = Essential | Smoothness | SimilarClasses
    return {name: part for name, part in program.parts.items() if not isinstance(part.record, on_rows)}


def _uses(program: Program, *names: str) -> bool:
    ids = {program[name].id for name in names if name in program.variables}
    return any(ids & part.variable_ids() for part in _on_weights(program).values())


def _is_narrow(task: Task) -> bool:
    has_flows = task.smoothness or task.similar_classes
    return not has_flows and task.X.shape[0] >= task.X.shape[1] and task.sample.M.size <= MOST_EXACT_WEIGHTS


def _with_ones(task: Task) -> Task:
    """The intercept as the weights of one more feature, whose moments are the class shares."""
    columns = [task.X, np.ones((task.X.shape[0], 1))]
    X = sp.hstack(columns, format="csr") if sp.issparse(task.X) else np.hstack(columns)
    return replace(task, sample=replace(task.sample, X=X), has_intercept=False)
