"""The subproblem as the program declares it, whatever was edited, compiled once under DPP."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.expressions import Scratch, guarded_problem
from semicvx.formulations.losses import Loss
from semicvx.formulations.structure import Structure

from . import conic
from .native.backend import NativeBackend
from .result import NoSolution
from .settings import Settings
from .subproblem import Costs, Fit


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
        self._tilt, self._mean_score = cp.Parameter(n), cp.Parameter(2)
        self._verifier = None if structure.model_edits else NativeBackend.for_structure(structure, settings)
        self._problems: dict[tuple[bool, bool], cp.Problem] = {}

    def solve(self, costs: Costs, start: Fit | None, tolerance: float) -> Fit:
        if start is not None and self._settings.expired:
            return stay(costs, start, self._structure.loss)
        self._plus.value, self._minus.value = costs.plus, costs.minus
        self._tilt.value = np.zeros_like(costs.plus) if costs.tilt is None else costs.tilt
        self._mean_score.value = np.nan_to_num(costs.mean_score or (0, 0), posinf=0, neginf=0)
        problem = self._problem(*np.isfinite(costs.mean_score or (-np.inf, np.inf)).tolist())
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

    def _problem(self, has_low: bool, has_high: bool) -> cp.Problem:
        """The same object every time, since cvxpy keeps its compilation and warm start there."""
        if (has_low, has_high) not in self._problems or not self._settings.warm_start:
            f, loss = self._scratch(self._structure.model.f), self._structure.loss.expression
            objective = self._terms + self._plus @ loss(f) + self._minus @ loss(-f) + self._tilt @ f
            constraints = list(self._constraints)
            if has_low or has_high:
                mean = cp.mean(f[self._structure.labels.unlabeled])
                constraints += [mean >= self._mean_score[0]] * has_low + [
                    mean <= self._mean_score[1]
                ] * has_high
            self._problems[has_low, has_high] = guarded_problem(cp.Minimize(objective), constraints)
        return self._problems[has_low, has_high]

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
