"""Proximal Newton steps on the subproblem. What they cannot finish goes whole to cvxpy.

A loss other than the squared hinge is smoothed around the last dual point, as in `native.newton`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.readings import Readings
from semicvx.formulations.structure import Structure

from ..cvxpy_backend import CvxpyBackend, Point, stay
from ..native.compiled import RowCosts
from ..native.newton import Smoothing, step_length
from ..native.space import WIDEST_FACTORIZED, LinearSpace, space_of
from ..result import NoSolution
from ..settings import Settings
from ..subproblem import Costs, Fit
from .master import Master, ReadingMaster, Step, WeightMaster
from .pulls import Pulls, RowModel, is_tabulable

FEWEST_ROWS = 300
FEWEST_KERNEL_ROWS = 60
_ROWS_PER_UNKNOWN = 2
_MOST_ITERATIVE_READINGS = 50  # each takes a run of conjugate gradients in every step
_MOST_STEPS = 300
_FIRST_DAMPING, _LEAST_DAMPING = 1e-4, 1e-12
_REACH = 100.0  # without the margin, a dual residual is charged as if the optimum were this many times as long
_ROUGH_SHARE = 0.1  # of an intermediate solve's tolerance, since its gap is only estimated


@dataclass(frozen=True, eq=False)
class _Warm:
    step: Step
    beta: Array
    mean_score: tuple[float, float] | None


def suits_hybrid(structure: Structure) -> bool:
    """Whether a master would be much smaller than the subproblem."""
    features = structure.model.features
    if features.n_rows <= (FEWEST_ROWS if features.is_linear else FEWEST_KERNEL_ROWS):
        return False
    return _master_type(structure, _readings(structure, [])) is not None and is_tabulable(structure.loss)


def _readings(structure: Structure, limits: list[cp.Constraint]) -> Readings:
    terms, constraints = structure.declared_edits()
    return Readings([*terms, *constraints, *limits], structure.model)


def _master_type(structure: Structure, readings: Readings) -> type | None:
    features = structure.model.features
    (n, width), most = features.X.shape, min(features.n_rows // _ROWS_PER_UNKNOWN, WIDEST_FACTORIZED)
    if not features.is_linear:
        return ReadingMaster if structure.has_margin and readings.size <= most else None
    few = min(width // 4, most) if width <= WIDEST_FACTORIZED else _MOST_ITERATIVE_READINGS
    if structure.has_margin and readings.size <= few:
        return ReadingMaster
    return WeightMaster if width <= most and readings.n_of_scores <= n // 10 else None


class HybridBackend:
    def __init__(self, structure: Structure, settings: Settings) -> None:
        self.name, self.iterations = "hybrid", 0
        self._structure, self._settings = structure, settings
        self._space, self._pulls = space_of(structure.model.features), RowModel(structure.loss)
        self._masters: dict[tuple[float, float] | None, Master] = {}

    def solve(self, costs: Costs, start: Fit | None, tolerance: float) -> Fit:
        return self._solve(costs, start, tolerance, 0.0)

    def improve(self, costs: Costs, start: Fit, tolerance: float) -> Fit:
        return self._solve(costs, start, tolerance, _ROUGH_SHARE * tolerance)

    def variables(self, fit: Fit) -> dict[str, Array]:
        return fit.state.variables

    def _solve(self, costs: Costs, start: Fit | None, tolerance: float, enough: float) -> Fit:
        """It also ends when an estimate of the gap is within ``enough``."""
        if start is not None and self._settings.expired:
            return stay(costs, start, self._structure.loss)
        warm = start.state.warm if start is not None and self._settings.warm_start else None
        best, bound = None, -np.inf
        try:
            for fit, doubt in islice(self._steps(costs, warm), _MOST_STEPS * (self.name == "hybrid")):
                self.iterations += 1
                best = fit if best is None or fit.objective <= best.objective else best
                bound = min(max(bound, fit.bound), best.objective)
                best = replace(best, bound=bound)
                if best.gap <= tolerance:
                    return replace(best, status="optimal")
                if doubt < enough * abs(fit.objective):
                    return best
                if self._settings.expired:
                    return replace(best, status="time_limit")
        except NoSolution as failure:
            if failure.status == "infeasible" and best is None:
                raise
        self.name = "cvxpy"
        return self._whole.solve(costs, best or start, tolerance)

    @cached_property
    def _whole(self) -> CvxpyBackend:
        return CvxpyBackend(self._structure, self._settings)

    def _master(self, mean_score: tuple[float, float] | None) -> Master:
        if mean_score not in self._masters:
            structure, limits = self._structure, []
            if mean_score is not None:
                mean, (low, high) = cp.mean(structure.model.f[structure.labels.unlabeled]), mean_score
                limits = [mean == low] if low == high else [mean >= low] * (low > -1) + [mean <= high] * (high < 1)
            kind = _master_type(structure, _readings(structure, []))
            assert kind is not None
            self._masters[mean_score] = kind(structure, self._space, _readings(structure, limits), limits)
        return self._masters[mean_score]

    def _steps(self, costs: Costs, warm: _Warm | None) -> Iterator[tuple[Fit, float]]:
        """The fit at each master's solution, and an estimate of its absolute gap."""
        space, master, margin = self._space, self._master(costs.mean_score), float(self._structure.has_margin)
        tilt = np.zeros(space.n) if costs.tilt is None else costs.tilt
        rows = RowCosts(costs.plus, costs.minus, tilt, self._structure.loss.name == "squared hinge")
        model = space.model(np.zeros(space.n)) if warm is None else warm.step.model
        price = warm.step.price if warm is not None and warm.mean_score == costs.mean_score else np.inf
        smoothing = Smoothing(rows, np.zeros(space.n) if warm is None else warm.beta)
        scores, damping = space.scores(model), _FIRST_DAMPING

        def pulls(at: Array) -> Pulls:
            return self._pulls(rows, smoothing.shifted(at), smoothing.widths)

        while True:
            here = pulls(scores)
            step = master.step(model, scores, here.beta, here.curvature, damping)
            reached = space.scores(step.model)
            there, direction, change = pulls(reached), step.model - model, reached - scores
            fit, due_to_smoothing = self._fit(costs, step, reached, there)
            mismatch = np.abs(there.beta - here.beta + here.curvature * change) @ np.abs(change) / 2
            yield fit, due_to_smoothing + mismatch

            # By convexity, the edits' terms rise by at most their share of the whole step's rise.
            along = margin * space.inner(model, direction, change) + step.price - price
            curve = margin * space.inner(direction, direction, change)
            is_first = price == np.inf  # the start need not meet the edits
            length = 1.0 if is_first else step_length(pulls, scores, change, along, curve)
            model, scores = model + length * direction, scores + length * change
            price = step.price if is_first else price + length * (step.price - price)
            damping = max(damping / 10, _LEAST_DAMPING) if length > 0.5 else damping * 10 ** (length < 0.1)
            if length == 0 and rows.squared and margin:
                return
            if not rows.squared and (length == 0 or mismatch <= due_to_smoothing):
                smoothing.recentre(pulls(scores).beta, due_to_smoothing)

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
            imbalance = _REACH * float(np.abs(residual) @ (np.abs(step.model) + np.abs(step.model).mean()))
        variables = {**step.variables, **space.variables(step.model), "f": scores}
        point = Point(variables, terms, _Warm(step, pulls.beta, costs.mean_score))
        bound = terms + losses - due_to_smoothing - imbalance
        return Fit(scores, terms + losses, "converged", point, bound, "solver", step.duals), due_to_smoothing
