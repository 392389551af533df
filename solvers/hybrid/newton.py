"""Proximal Newton steps: cvxpy sees the edits, and a quadratic in place of the sum over rows.

A loss other than the squared hinge is smoothed around the last dual point, as in `native.newton`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.readings import Readings
from semicvx.formulations.structure import Structure

from ..cvxpy_backend import Point, mean_limits
from ..native.line_search import step_length
from ..native.newton import Smoothing
from ..native.space import WIDEST_FACTORIZED, LinearSpace, space_of
from ..subproblem import Costs, Fit
from .master import Master, ReadingMaster, Step, WeightMaster
from .pulls import Pulls, RowModel, is_tabulable
from .steps import row_costs

_ROWS_PER_UNKNOWN = 2
_MOST_ITERATIVE_READINGS = 50  # each takes a run of conjugate gradients in every step
_FIRST_DAMPING, _LEAST_DAMPING = 1e-4, 1e-12
_NOISE = 1e-9  # of the objective, in a master's solution
# Without the margin, only a feasible dual point gives a bound. This is finer than Clarabel's own test of that.
_DUAL_FEASIBILITY = 1e-10


@dataclass(frozen=True, eq=False)
class _Warm:
    step: Step
    beta: Array
    mean_score: tuple[float, float] | None


def suits_newton(structure: Structure) -> bool:
    """Whether a master would be much smaller than the subproblem."""
    return _master_type(structure) is not None and is_tabulable(structure.loss)


def _readings(structure: Structure, limits: list[cp.Constraint]) -> Readings:
    terms, constraints = structure.declared_edits()
    return Readings([*terms, *constraints, *limits], structure.model)


def _master_type(structure: Structure) -> type | None:
    features, readings = structure.model.features, _readings(structure, [])
    (n, width), most = features.X.shape, min(features.n_rows // _ROWS_PER_UNKNOWN, WIDEST_FACTORIZED)
    if not features.is_linear:
        return ReadingMaster if structure.has_margin and readings.size <= most else None
    few = min(width // 4, most) if width <= WIDEST_FACTORIZED else _MOST_ITERATIVE_READINGS
    if structure.has_margin and readings.size <= few:
        return ReadingMaster
    return WeightMaster if width <= most and readings.n_of_scores <= n // 10 else None


class ProximalNewton:
    patience = 300

    def __init__(self, structure: Structure) -> None:
        self._structure, self._space = structure, space_of(structure.model.features)
        self._pulls = RowModel(structure.loss)
        self._masters: dict[tuple[float, float] | None, Master] = {}

    @cached_property
    def _column_norms(self) -> Array:
        assert isinstance(self._space, LinearSpace)
        return np.sqrt(self._space.hessian(np.ones(self._space.n)).diagonal())

    def _master(self, mean_score: tuple[float, float] | None) -> Master:
        if mean_score not in self._masters:
            structure = self._structure
            limits = mean_limits(structure.model.f, structure.labels.unlabeled, mean_score)
            kind = _master_type(structure)
            assert kind is not None
            self._masters[mean_score] = kind(structure, self._space, _readings(structure, limits), limits)
        return self._masters[mean_score]

    def steps(self, costs: Costs, warm: Any) -> Iterator[tuple[Fit, float]]:
        """The fit at each master's solution, and an estimate of its absolute gap."""
        space, master, margin = self._space, self._master(costs.mean_score), float(self._structure.has_margin)
        rows, warm = row_costs(costs, self._structure.loss), warm if isinstance(warm, _Warm) else None
        model = space.model(np.zeros(space.n)) if warm is None else warm.step.model
        price = warm.step.price if warm is not None and warm.mean_score == costs.mean_score else np.inf
        smoothing = Smoothing(rows, np.zeros(space.n) if warm is None else warm.beta)
        scores, damping = space.scores(model), _FIRST_DAMPING

        def pulls(at: Array) -> Pulls:
            return self._pulls(rows, smoothing.shifted(at), smoothing.widths)

        def pull_along(start: Array, change: Array, length: float) -> float:
            return float(pulls(start + length * change).beta @ change)

        while True:
            beta, curvature, _ = pulls(scores)
            if price == np.inf:  # the start need not meet the edits, so this step is short and taken whole
                curvature = np.maximum(curvature, rows.plus + rows.minus)
            step = master.step(model, scores, beta, curvature, damping)
            reached = space.scores(step.model)
            there, direction, change = pulls(reached), step.model - model, reached - scores
            fit, due_to_smoothing = self._fit(costs, step, reached, there)
            mismatch = np.abs(there.beta - beta + curvature * change) @ np.abs(change) / 2
            yield fit, due_to_smoothing + mismatch

            length, noise = 1.0, _NOISE * abs(fit.objective)
            if price < np.inf and mismatch > noise:
                # By convexity, the edits' terms rise by at most their share of the whole step's rise.
                along = margin * space.inner(model, direction, change) + step.price - price
                curve = margin * space.inner(direction, direction, change)
                length = step_length(partial(pull_along, scores, change), along, curve)
            model, scores = model + length * direction, scores + length * change
            price = step.price if length == 1 else price + length * (step.price - price)
            damping = max(damping / 10, _LEAST_DAMPING) if length > 0.5 else damping * 10 ** (length < 0.1)
            # Without the margin, the dual point is feasible only where the smoothed problem is solved.
            is_solved = (length > 0.5 and mismatch <= due_to_smoothing) if margin else fit.bound > -np.inf
            is_settled = length == 0 or is_solved
            if is_settled and due_to_smoothing > noise:
                smoothing.recentre(pulls(scores).beta, due_to_smoothing)
            elif length == 0 and margin:
                return

    def _fit(self, costs: Costs, step: Step, scores: Array, pulls: Pulls) -> tuple[Fit, float]:
        """The fit of a step, and the part of its gap that is due to the smoothing.

        The edits lie above their tangent, so the other part depends only on how far ``beta`` is from balancing it.
        """
        space, structure = self._space, self._structure
        losses = costs.at(scores, structure.loss)
        due_to_smoothing = max(losses - costs.constant + pulls.beta @ scores - pulls.floor, 0.0)
        residual, terms = space.model(pulls.beta) - step.push, step.price
        if structure.has_margin:
            residual = residual - step.model
            terms += space.inner(step.model, step.model, scores) / 2
            seen = residual if isinstance(space, LinearSpace) else space.scores(residual)
            imbalance = space.inner(residual, residual, seen) / 2
        else:
            allowed = _DUAL_FEASIBILITY * self._column_norms * np.linalg.norm(pulls.beta)
            is_feasible = (np.abs(residual) <= allowed).all()  # or the optimum may be anywhere, or nowhere
            imbalance = float(np.abs(residual) @ np.abs(step.model)) if is_feasible else np.inf
        variables = {**step.variables, **space.variables(step.model), "f": scores}
        point = Point(variables, terms, _Warm(step, pulls.beta, costs.mean_score))
        bound = terms + losses - due_to_smoothing - imbalance
        return Fit(scores, terms + losses, "converged", point, bound, "solver", step.duals), due_to_smoothing
