"""The native back end: sweeps while they converge, and Newton's method where they do not or it is cheap."""

import math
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
from .space import KernelSpace, Space, space_of
from .task import MeanRow, State, Task

# Sweeps get the time of this many Newton steps to converge, or of fewer if the last Newton solve took fewer.
_PATIENCE = 8
_CORNER_PATIENCE = 32  # Newton's method is slow on the hinge, and on a hard margin
_HARD_MARGIN = 100  # the mean cost of a row, over the objective
_BACK_OFF = 6  # each stall in a row puts off the next try by this factor
_CHEAP_STEP = 5  # sweeps
_ENTRIES_BETWEEN_CLOCK_CHECKS = 5e7
_TIGHT = 1e-5  # a tolerance that takes sweeps longer than it takes cheap Newton steps
_SELECTIVE_SAVING = 2
_SMALL = 256
_OVERSHOOT = 4 / 3  # of each coordinate's step on the way to a tight tolerance; any factor under 2 converges
_PLAIN_SWEEPS, _MOST_REVISITS = 3, 30


class NativeBackend:
    name = "native"

    def __init__(self, space: Space, squared: bool, unlabeled: Array, settings: Settings) -> None:
        self.iterations = 0
        self._space, self._squared, self._unlabeled, self._settings = space, squared, unlabeled, settings
        self._no_tilt = np.zeros(space.n)
        self._mean_row: MeanRow | None = None
        self._newton_solves_left, self._stalls = 0, 0
        self._last_newton_steps = math.inf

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
        if self._squared and tolerance <= _TIGHT and space.has_cheap_newton_steps:
            return self._newton(task, state if is_warm else self._first_guess(task, state), tolerance)
        self._newton_solves_left -= 1
        if self._newton_solves_left < 0:
            objective = start.objective if start and is_warm else np.inf
            fit = self._sweep(task, state, objective, tolerance, certified=certified)
            if fit.status != "iteration_limit":
                self._stalls = 0
                return fit
            self._stalls += 1
            self._newton_solves_left = _BACK_OFF**self._stalls
            # A warm primal point is a better start than what unconverged sweeps make of it.
            state = replace(fit.state, model=state.model) if state.model is not None else fit.state
        return self._newton(task, state, tolerance)

    def _sweep(self, task: Task, state: State, objective: float, tolerance: float, *, certified: bool) -> Fit:
        space, beta, total = self._space, state.beta.copy(), state.total.copy()
        runs = compiled.plan_runs(task.costs, space.diagonal, beta)
        diagonal = space.diagonal / _OVERSHOOT if tolerance <= _TIGHT else space.diagonal
        # A kernel row's score is free and its step is dear, so only the longer steps are taken.
        is_selective = isinstance(space, KernelSpace) and tolerance <= _TIGHT and space.n > _SMALL
        least_step = np.zeros(int(is_selective))
        certified = certified or not task.is_paid_by_all()
        longest_batch = int(_ENTRIES_BETWEEN_CLOCK_CHECKS / max(space.matrix.size, 1)) + 1
        batch = min(math.ceil(space.sweeps_per_newton_step(0) / 2), longest_batch)
        mean_cost = (task.costs.plus.sum() + task.costs.minus.sum()) / space.n
        aim, seen, gaps, first = tolerance, np.zeros(space.n), list[float](), self.iterations
        while True:
            # A kernel's idle rows cost nothing, and a search finds better labels with plain first sweeps.
            size = batch if gaps else min(_PLAIN_SWEEPS, longest_batch)
            revisits = _MOST_REVISITS if gaps and not isinstance(space, KernelSpace) else 0
            sweeps, objective, gap = compiled.ascend(
                space.rows, diagonal, task.costs, task.limits, runs, beta, total, seen,
                task.constant, aim, size, self._settings.rng.integers(2**62), objective, revisits, least_step,
            )  # fmt: skip
            self.iterations += sweeps
            gaps.append(gap)
            looks_solved = gap <= aim * objective
            has_corner = not self._squared or mean_cost > _HARD_MARGIN * objective
            patience = min(_CORNER_PATIENCE if has_corner else _PATIENCE, self._last_newton_steps + 1)
            budget = patience * space.sweeps_per_newton_step(int(np.count_nonzero(beta)))
            budget *= _SELECTIVE_SAVING if is_selective else 1
            left = (first + budget - self.iterations) / batch
            is_slow = left <= 0 or (not looks_solved and _is_too_slow(gaps, aim * objective, left))
            must_stop = is_slow or self._settings.expired
            if looks_solved and not certified:
                return Fit(seen, objective, "converged", State(beta, total))
            if looks_solved or must_stop:
                fit = task.certify_dual(beta, total, tolerance)
                if fit.status == "optimal" or must_stop:
                    return self._timed(fit)
                # The estimate was too low by about this factor.
                aim = max(gap, 0) / max(objective, 1e-300) * tolerance / max(fit.gap, tolerance)

    def _first_guess(self, task: Task, zero: State) -> State:
        """Sweeps for the price of one Newton step find most rows that have a loss, which saves several."""
        space, beta, total = self._space, zero.beta, zero.total
        runs = compiled.plan_runs(task.costs, space.diagonal, beta)
        most_sweeps = max(int(space.sweeps_per_newton_step(0)) - 3, 1)
        self.iterations += compiled.ascend(
            space.rows, space.diagonal, task.costs, task.limits, runs, beta, total, np.empty(space.n),
            0.0, _TIGHT, most_sweeps, self._settings.rng.integers(2**62), np.inf, _MOST_REVISITS, np.zeros(0),
        )[0]  # fmt: skip
        return State(beta, total)

    def _newton(self, task: Task, state: State, tolerance: float) -> Fit:
        model = self._space.model(state.beta, state.total) if state.model is None else state.model
        first = self.iterations
        for fit in newton_steps(task, state.beta, model, tolerance):
            self.iterations += 1
            if fit.status == "optimal" or self._settings.expired:
                break
        self._last_newton_steps = self.iterations - first
        return self._timed(fit)

    def _solve_on(self, rows: Array, costs: Costs, tolerance: float) -> Fit:
        """Solve on the few rows that have a cost, and read the others' scores once."""
        small = NativeBackend(self._space.take(rows), self._squared, rows[:0], self._settings)
        fit = small._solve(Costs(costs.plus[rows], costs.minus[rows]), None, tolerance, certified=True)
        self.iterations += small.iterations
        if small._stalls and self._space.sweeps_per_newton_step(self._space.n) <= _CHEAP_STEP:
            self._stalls, self._newton_solves_left = 1, _BACK_OFF  # those rows are in every later solve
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


def _is_too_slow(gaps: list[float], wanted: float, batches_left: float) -> bool:
    """Whether the gap, at its best rate so far, would need more than twice the batches that are left."""
    if len(gaps) < 3 or not gaps[0] > 0:
        return False
    rate = (max(min(gaps), 0) / gaps[0]) ** (1 / (len(gaps) - 1))
    return min(gaps) * rate ** (2 * batches_left) > wanted
