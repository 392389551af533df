"""The native back end: sweeps while they converge, Newton's method once they do not."""

from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.losses import Hinge
from semicvx.formulations.structure import Structure

from ..settings import Settings
from ..subproblem import Costs, Fit
from . import compiled
from .compiled import MeanLimits, RowCosts
from .newton import newton_steps
from .space import Space, space_of
from .task import MeanRow, State, Task

# Sweeps get the time of this many Newton steps to converge, before Newton's method takes over.
_PATIENCE = 8
_BACK_OFF = 6  # each stall in a row puts off the next try by this factor
_ENTRIES_BETWEEN_CLOCK_CHECKS = 5e7
_SMALL = 256


class NativeBackend:
    name = "native"

    def __init__(self, space: Space, squared: bool, unlabeled: Array, settings: Settings) -> None:
        self.iterations = 0
        self._space, self._squared, self._unlabeled, self._settings = space, squared, unlabeled, settings
        self._no_tilt = np.zeros(space.n)
        self._mean_row: MeanRow | None = None
        self._newton_solves_left, self._stalls = 0, 0

    @classmethod
    def for_structure(cls, structure: Structure, settings: Settings) -> "NativeBackend":
        squared = isinstance(structure.loss, Hinge) and structure.loss.power == 2
        return cls(space_of(structure.model.features), squared, structure.labels.unlabeled, settings)

    def solve(self, costs: Costs, start: Fit | None, tolerance: float) -> Fit:
        if start is None and costs.tilt is None and costs.mean_score is None and self._space.n > _SMALL:
            paying = np.flatnonzero(costs.plus + costs.minus)
            if 0 < 2 * len(paying) < self._space.n:
                return self._solve_on(paying, costs, tolerance)
        return self._solve(costs, start, tolerance, certified=True)

    def improve(self, costs: Costs, start: Fit, tolerance: float) -> Fit:
        return self._solve(costs, start, tolerance, certified=False)

    def variables(self, fit: Fit) -> dict[str, Array]:
        return {**self._space.variables(fit.state.model), "f": fit.scores}

    def certify(self, costs: Costs, beta: Array, tolerance: float) -> Fit:
        """The fit of the feasible dual point nearest to ``beta``, a guess at ``alpha * y`` from anywhere."""
        task = self._task(costs)
        low, high = -costs.minus, costs.plus
        if self._squared:
            low, high = np.where(low < 0, -np.inf, 0), np.where(high > 0, np.inf, 0)
        beta = np.clip(beta + task.costs.tilt, low, high) - task.costs.tilt
        return task.certify_dual(beta, self._space.accumulate(beta), tolerance)

    def _solve(self, costs: Costs, start: Fit | None, tolerance: float, *, certified: bool) -> Fit:
        task, space = self._task(costs), self._space
        is_warm = start is not None and self._settings.warm_start
        state = start.state if start and is_warm else State(np.zeros(space.n), np.zeros(space.width + 1))
        self._newton_solves_left -= 1
        if self._newton_solves_left < 0:
            fit = self._sweep(task, state, tolerance, certified=certified)
            if fit.status != "iteration_limit":
                self._stalls = 0
                return fit
            self._stalls += 1
            self._newton_solves_left = _BACK_OFF**self._stalls
            # A warm primal point is a better start than what unconverged sweeps make of it.
            state = replace(fit.state, model=state.model) if state.model is not None else fit.state
        return self._newton(task, state, tolerance)

    def _sweep(self, task: Task, state: State, tolerance: float, *, certified: bool) -> Fit:
        space, beta, total = self._space, state.beta.copy(), state.total.copy()
        runs = compiled.plan_runs(task.costs, space.diagonal, beta)
        certified = certified or not task.is_paid_by_all()
        budget = int(_PATIENCE * space.sweeps_per_newton_step())
        batch = int(_ENTRIES_BETWEEN_CLOCK_CHECKS / max(space.matrix.size, 1)) + 1
        aim, seen = tolerance, np.zeros(space.n)
        while True:
            sweeps, objective, gap = compiled.ascend(
                space.rows, space.diagonal, task.costs, task.limits, runs, beta, total, seen,
                task.constant, aim, min(batch, budget), self._settings.rng.integers(2**62),
            )  # fmt: skip
            self.iterations += sweeps
            budget -= sweeps
            looks_solved, must_stop = gap <= aim * objective, budget <= 0 or self._settings.expired
            if looks_solved and not certified:
                return Fit(seen, objective, "converged", State(beta, total))
            if looks_solved or must_stop:
                fit = task.certify_dual(beta, total, tolerance)
                if fit.status == "optimal" or must_stop:
                    return self._timed(fit)
                # The estimate was too low by about this factor.
                aim = max(gap, 0) / max(objective, 1e-300) * tolerance / max(fit.gap, tolerance)

    def _newton(self, task: Task, state: State, tolerance: float) -> Fit:
        model = self._space.model(state.beta, state.total) if state.model is None else state.model
        for fit in newton_steps(task, state.beta, model, tolerance):
            self.iterations += 1
            if fit.status == "optimal" or self._settings.expired:
                break
        return self._timed(fit)

    def _solve_on(self, rows: Array, costs: Costs, tolerance: float) -> Fit:
        """Solve on the few rows that have a cost, and read the others' scores once."""
        small = NativeBackend(self._space.take(rows), self._squared, rows[:0], self._settings)
        fit = small._solve(Costs(costs.plus[rows], costs.minus[rows]), None, tolerance, certified=True)
        self.iterations += small.iterations
        beta = np.zeros(self._space.n)
        beta[rows] = fit.state.beta
        model = self._space.widen(fit.state.model, rows)
        return replace(
            fit, scores=self._space.scores(model), state=State(beta, self._space.accumulate(beta), model)
        )

    def _task(self, costs: Costs) -> Task:
        tilt = self._no_tilt if costs.tilt is None else costs.tilt
        task = Task(self._space, RowCosts(costs.plus, costs.minus, tilt, self._squared), costs.constant)
        if costs.mean_score is None:
            return task
        mean = self._mean_row = self._mean_row or MeanRow.of(self._space, self._unlabeled)
        limits = MeanLimits(mean.scores, float(mean.weights @ mean.scores), *costs.mean_score)
        return replace(task, limits=limits, mean_row=mean)

    def _timed(self, fit: Fit) -> Fit:
        return (
            replace(fit, status="time_limit") if fit.status != "optimal" and self._settings.expired else fit
        )
