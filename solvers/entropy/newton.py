"""Proximal Newton steps for an edited dual: cvxpy sees the edits, and a quadratic in place of the rows."""

import itertools
import math
from dataclasses import replace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.special import entr
from sklearn.utils.extmath import safe_sparse_dot

from semicvx.formulations.arguments import Array
from semicvx.formulations.entropy.records import Essential
from semicvx.formulations.expressions import Scratch, substitute
from semicvx.formulations.program import Program

from .. import conic
from ..result import NoSolution, Result, Round, Status, relative_gap
from ..settings import CONVEX_TOLERANCE, Settings
from .task import Task

FEWEST_ROWS = 200
MOST_WEIGHTS = 2000  # the Hessian is dense

_MOST_ROUNDS = 100
_HALVINGS = 40
_SUFFICIENT = 0.1  # of the decrease that the slope promises


def suits_newton(program: Program, task: Task) -> bool:
    """Whether the sum over rows is as it was built, and much larger than a quadratic in the weights."""
    n, d = task.X.shape
    n_essential = sum(isinstance(part.record, Essential) for part in program.parts.values())
    is_integer = any(v.attributes["boolean"] or v.attributes["integer"] for v in program.variables.values())
    return (
        not (program.maximize or is_integer or "Z" in program.variables or "V" in program.variables)
        and n_essential == 2 + task.has_intercept
        and n >= max(FEWEST_ROWS, d)
        and d * len(task.sample.q) <= MOST_WEIGHTS
    )


class RowSum:
    """The log partition less the moments and class shares, as a function of W with b as its last row."""

    def __init__(self, task: Task) -> None:
        self.task, self.X, self.moments = task, task.X, task.sample.M
        if task.has_intercept:
            columns = [task.X, np.ones((task.X.shape[0], 1))]
            self.X = sp.hstack(columns, format="csr") if sp.issparse(task.X) else np.hstack(columns)
            self.moments = np.vstack([task.sample.M, task.sample.q])

    def at(self, weights: Array) -> tuple[float, Array]:
        """The value and P."""
        P, log_partition = self.task.softmax(self.X @ weights)
        return log_partition - float(np.vdot(self.moments, weights)), P

    def gradient(self, P: Array) -> Array:
        return self.X.T @ (self.task.row_weights * P) - self.moments

    def hessian(self, P: Array) -> Array:
        """For the weights of one class after another."""
        d, n_classes = self.moments.shape
        blocks = np.zeros((n_classes, d, n_classes, d))
        for k, m in itertools.combinations(range(n_classes), 2):
            rows = sp.diags_array(np.sqrt(self.task.sample.pi * P[:, k] * P[:, m])) @ self.X
            block = safe_sparse_dot(rows.T, rows, dense_output=True)
            blocks[k, :, m] = blocks[m, :, k] = -block
            blocks[k, :, k] += block
            blocks[m, :, m] += block
        return blocks.reshape(d * n_classes, -1)

    def minorant(self, P: Array, step: Array, weights: Array) -> float:
        """At ``weights``, a plane under the sum whose slope is the quadratic's after ``step`` from P.

        The quadratic's minimizer also minimizes this plane plus the other terms, so that gives a bound.
        """
        change = self.X @ step
        moved = P * (1 + change - np.einsum("ij,ij->i", P, change)[:, None])
        if moved.min() < -1e-12:
            return -math.inf
        moved = moved.clip(min=0)
        return float(np.vdot(self.task.row_weights, entr(moved)) + np.vdot(self.gradient(moved), weights))


def proximal_newton(program: Program, task: Task, settings: Settings, max_iterations: int) -> Result:
    """The result is always a point that cvxpy returned, so it meets the edits and has their multipliers."""
    rows, scratch, tolerance = RowSum(task), Scratch(), settings.tolerance or CONVEX_TOLERANCE
    unknowns = scratch(cp.vstack([program["W"], program["b"]]) if task.has_intercept else program["W"])
    scores = [(program["S"], program.definitions["S"]())]
    kept = {name: part for name, part in program.parts.items() if not isinstance(part.record, Essential)}
    trees = {name: [scratch(substitute(tree, scores)) for tree in part.trees] for name, part in kept.items()}
    named = {name: trees[name] for name, part in kept.items() if part.kind == "constraint"}
    penalty = sum((trees[name][0] for name in kept if name not in named), cp.Constant(0))

    weights, cost, bound = np.zeros(unknowns.shape), math.inf, -math.inf
    best: Result | None = None
    status: Status = "iteration_limit"
    trace: list[Round] = []
    for _ in range(min(max_iterations, _MOST_ROUNDS)):
        value, P = rows.at(weights)
        gradient, move = rows.gradient(P), cp.vec(unknowns - weights, order="F")
        model = gradient.ravel("F") @ move + cp.quad_form(move, rows.hessian(P), assume_PSD=True) / 2
        problem = cp.Problem(cp.Minimize(model + penalty), [*itertools.chain(*named.values())])
        try:
            outcome = conic.run(problem, "CLARABEL", tolerance, settings.remaining if best else math.inf)
        except NoSolution:
            if best is None:
                raise
            status = "time_limit" if settings.expired else "inaccurate"
            break
        step, new_cost = unknowns.value - weights, outcome.value - float(model.value)
        new_value, new_P = rows.at(weights + step)
        if outcome.status == "optimal":
            bound = max(bound, rows.minorant(P, step, weights + step) + new_cost)
        if not trace or new_value + new_cost <= trace[-1]["dual"] + tolerance * abs(trace[-1]["dual"]):
            variables = {"b": np.zeros_like(task.sample.q), "P": new_P, "S": rows.X @ (weights + step)}
            variables |= scratch.values(program.variables)
            duals = {name: tuple(each.dual_value for each in listed) for name, listed in named.items()}
            best = Result(status, new_value + new_cost, variables=variables, duals=duals, backend="cvxpy")
        assert best is not None and best.value is not None
        gap = relative_gap(best.value, bound)
        trace.append(
            {"iteration": len(trace) + 1, "dual": best.value, "gap": gap, "seconds": settings.elapsed}
        )
        # The start need not meet the edits, so the first step is taken whole.
        length = (
            1.0 if cost == math.inf else _step_length(rows, weights, step, value, gradient, new_cost - cost)
        )
        if gap <= tolerance or settings.expired or length == 0:
            status = "optimal" if gap <= tolerance else "time_limit" if settings.expired else "inaccurate"
            break
        weights = weights + length * step
        cost = new_cost if length == 1 else cost + length * (new_cost - cost)  # by convexity, at most this
    assert best is not None
    best = replace(best, status=status, trace=tuple(trace), iterations=len(trace))
    return replace(best, bound=bound, certificate="solver") if math.isfinite(bound) else best


def _step_length(rows: RowSum, weights: Array, step: Array, value: float, slope: Array, rise: float) -> float:
    """Armijo's rule, where the other terms rise by at most ``rise`` times the length."""
    promised = np.vdot(slope, step) + rise
    for length in 0.5 ** np.arange(_HALVINGS):
        if rows.at(weights + length * step)[0] - value + length * rise <= _SUFFICIENT * length * promised:
            return float(length)
    return 0.0
