"""The subproblem as the program declares it, whatever was edited."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.errors import require_memory
from semicvx.formulations.expressions import Scratch, guarded_problem
from semicvx.formulations.losses import Loss
from semicvx.formulations.structure import Structure

from . import conic
from .native.backend import NativeBackend
from .result import NoSolution
from .settings import Settings
from .subproblem import Costs, Fit

# Compiling with the costs as parameters takes memory in the square of the rows.
_MOST_PARAMETRIZED_ROWS, _MOST_WARM_ROWS = 100, 1000
_BYTES_PER_FACTOR_ENTRY = 16  # the factor is dense on the rows or on the features


@dataclass(frozen=True, eq=False)
class Point:
    """The state of a fit. ``warm`` is for a back end that can start from more than the variables."""

    variables: dict[str, Array]
    model_terms: float
    warm: Any = None


def stay(costs: Costs, start: Fit, loss: Loss) -> Fit:
    """The fit that keeps the model of ``start``."""
    objective = start.state.model_terms + costs.at(start.scores, loss)
    return Fit(start.scores, objective, "time_limit", start.state)


def mean_limits(f: cp.Expression, rows: Array, mean_score: tuple[float, float] | None) -> list[cp.Constraint]:
    low, high = mean_score or (-np.inf, np.inf)
    lower = [cp.mean(f[rows]) >= low] if low > -np.inf else []
    return [*lower, cp.mean(f[rows]) <= high] if high < np.inf else lower


class CvxpyBackend:
    name = "cvxpy"

    def __init__(self, structure: Structure, settings: Settings) -> None:
        self.iterations = 0
        self._structure, self._settings = structure, settings
        self._scratch = Scratch()
        terms, constraints = structure.declared_model()
        self._terms, self._scores = self._scratch(terms), self._scratch(structure.model.scores())
        self._constraints = [self._scratch(each) for each in constraints]
        n = structure.model.features.n_rows
        self._plus, self._minus = cp.Parameter(n, nonneg=True), cp.Parameter(n, nonneg=True)
        self._tilt, self._f = cp.Parameter(n), self._scratch(structure.model.f)
        can_start_warm = settings.solver in ("OSQP", "SCS")
        self._keeps_problem = n <= (_MOST_WARM_ROWS if can_start_warm else _MOST_PARAMETRIZED_ROWS)
        self._verifier = None if structure.model_edits else NativeBackend.for_structure(structure, settings)
        self._problems: dict[tuple[float, float] | None, cp.Problem] = {}

    def solve(self, costs: Costs, start: Fit | None, tolerance: float) -> Fit:
        if start is not None and self._settings.expired:
            return stay(costs, start, self._structure.loss)
        problem = self._parametrized(costs) if self._keeps_problem else self._for_these(costs)
        solver = conic.pick_solver(problem, self._settings.solver)
        try:
            outcome = conic.run(
                problem, solver, tolerance, self._settings.remaining, warm=self._settings.warm_start
            )
        except NoSolution as failure:
            if start is None or failure.status in ("infeasible", "unbounded"):
                raise
            return replace(stay(costs, start, self._structure.loss), status=failure.status)
        self.iterations += outcome.iterations

        point = Point(self._variables(), float(self._terms.value))
        scores = point.variables["f"]
        fit = Fit(scores, point.model_terms + costs.at(scores, self._structure.loss), outcome.status, point)
        fit = replace(fit, duals=self._structure.duals_of(conic.multipliers(problem)))
        if self._verifier is not None:
            bound = self._verifier.certify(costs, self._dual_point(problem, costs), tolerance).bound
            fit = replace(fit, bound=min(bound, fit.objective), certificate="verified")
        elif outcome.status == "optimal":
            fit = replace(fit, bound=min(outcome.value + costs.constant, fit.objective), certificate="solver")
        return replace(fit, status="inaccurate") if fit.status == "optimal" and fit.gap > tolerance else fit

    improve = solve

    def variables(self, fit: Fit) -> dict[str, Array]:
        return fit.state.variables

    def _parametrized(self, costs: Costs) -> cp.Problem:
        """The same object every time, since cvxpy keeps its compilation and warm start there."""
        self._plus.value, self._minus.value = costs.plus, costs.minus
        self._tilt.value = np.zeros_like(costs.plus) if costs.tilt is None else costs.tilt
        if costs.mean_score not in self._problems or not self._settings.warm_start:
            f, loss = self._f, self._structure.loss.expression
            losses = self._plus @ loss(f) + self._minus @ loss(-f) + self._tilt @ f
            self._problems[costs.mean_score] = self._problem(losses, costs.mean_score)
        return self._problems[costs.mean_score]

    def _for_these(self, costs: Costs) -> cp.Problem:
        """With only the losses that have a cost."""
        features = self._structure.model.features
        size = min(len(np.flatnonzero(costs.plus + costs.minus)), features.factor_width)
        require_memory(
            _BYTES_PER_FACTOR_ENTRY * size**2 * (self._settings.solver != "SCS"),
            f"A conic solve with {', '.join(self._structure.model_edits) or 'no edits'} on {features.n_rows:,} rows",
            'Use fewer rows or features. The manual\'s "Editing programs" lists the edits that scale.',
        )
        losses = cp.Constant(0) if costs.tilt is None else costs.tilt @ self._f
        for sign, row_costs in ((1, costs.plus), (-1, costs.minus)):
            if len(paying := np.flatnonzero(row_costs)):
                losses += row_costs[paying] @ self._structure.loss.expression(sign * self._f[paying])
        return self._problem(losses, costs.mean_score)

    def _problem(self, losses: cp.Expression, mean_score: tuple[float, float] | None) -> cp.Problem:
        limits = mean_limits(self._f, self._structure.labels.unlabeled, mean_score)
        return guarded_problem(cp.Minimize(self._terms + losses), self._constraints + limits)

    def _dual_point(self, problem: cp.Problem, costs: Costs) -> Array:
        """The multiplier of "f = scores", less the part that comes from the limits on the mean score."""
        beta, unlabeled = np.array(self._constraints[0].dual_value), self._structure.labels.unlabeled
        limits = problem.constraints[len(self._constraints) :]
        signs = [sign for sign, end in zip((1, -1), costs.mean_score or (), strict=False) if np.isfinite(end)]
        for sign, limit in zip(signs, limits, strict=False):
            beta[unlabeled] -= sign * limit.dual_value / len(unlabeled)
        return beta

    def _variables(self) -> dict[str, Array]:
        model = self._structure.model
        values = self._scratch.values(self._structure.variables)
        values["f"] = np.array(self._scores.value)  # of the model itself, free of the solver's residual
        if not model.features.is_linear:
            axes = model.features.principal_axes
            values["a"] = axes @ (self._scratch(model.v).value[: axes.shape[1]] / (axes**2).sum(axis=0))
        return values
