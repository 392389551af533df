"""Newton's method for the subproblem, whose speed does not depend on the scale of the features.

The squared hinge is minimized as it is. The hinge is smoothed around the current dual point, which is then
updated: the method of multipliers.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from semicvx.formulations.arguments import Array

from ..subproblem import Fit
from . import compiled
from .compiled import RowCosts
from .line_search import step_length
from .task import Task

MOST_STEPS = 1000
_NARROWING = 0.3  # of the hinge's rounded corner, when an update of the multipliers gains little
_SLOW_PROGRESS = 0.3
_MOST_NARROWINGS = 20


class Smoothing:
    """The method of multipliers: each row's loss is rounded off over ``widths``, around a dual point."""

    def __init__(self, costs: RowCosts, centre: Array) -> None:
        # In a unit of score, a dual variable may move by its cost, or by the largest one so far if less.
        reach = np.minimum(costs.plus + costs.minus, np.abs(centre).max() or np.inf)
        self.widths = np.zeros(len(centre)) if costs.squared else 1 / np.where(reach > 0, reach, 1)
        self._centre, self._narrowings, self._last_gap = centre, 0, np.inf

    def shifted(self, scores: Array) -> Array:
        return scores - self.widths * self._centre

    def recentre(self, beta: Array, gap: float) -> None:
        if gap > _SLOW_PROGRESS * self._last_gap and self._narrowings < _MOST_NARROWINGS:
            self.widths, self._narrowings = self.widths * _NARROWING, self._narrowings + 1
        self._centre, self._last_gap = beta, gap


def newton_steps(task: Task, beta: Array, model: Array, tolerance: float) -> Iterator[Fit]:
    """The certified fit after each step, from a primal and a dual point that need not agree."""
    space, costs, smoothing = task.space, task.costs, Smoothing(task.costs, beta)

    def dual_point(at: Array) -> tuple[Array, Array, Array]:
        beta, curvature = compiled.pulls(costs, smoothing.shifted(at), smoothing.widths)
        return beta, space.accumulate(beta), curvature

    model, scores = task.feasible(model, space.scores(model))
    beta, total, curvature = dual_point(scores)
    for _ in range(MOST_STEPS):
        direction, change = _direction(task, space.model(beta, total) - model, curvature, scores)
        along, curve = space.inner(model, direction, change), space.inner(direction, direction, change)
        pull = partial(compiled.pull_along, costs, smoothing.shifted(scores), smoothing.widths, change)
        length = step_length(pull, along, curve)
        model, scores = model + length * direction, scores + length * change
        beta, total, curvature = dual_point(scores)
        fit = task.certify(beta, total, model, scores, tolerance)
        yield fit
        if costs.squared and length == 0:
            return
        if not costs.squared:
            # The gap has a part that Newton's steps close, and a part that is due to the smoothing.
            gap = fit.objective - fit.bound
            smoothed = compiled.primal_sum(costs, scores) + beta @ scores - compiled.dual_sum(costs, beta)
            if length == 0 or gap <= 2 * smoothed:
                smoothing.recentre(beta, gap)
                beta, total, curvature = dual_point(scores)


def _direction(task: Task, residual: Array, curvature: Array, scores: Array) -> tuple[Array, Array]:
    """The step to the minimum of the quadratic model within the limits, and its change of the scores."""
    solve = task.space.newton_solver(curvature)
    direction = solve(residual)
    change = task.space.scores(direction)
    if task.mean_row is None:
        return direction, change
    response = solve(task.mean_row.model)
    response_scores = task.space.scores(response)
    weights = task.mean_row.weights
    multiplier = task.shortfall(weights @ (scores + change)) / (weights @ response_scores)
    return direction + multiplier * response, change + multiplier * response_scores
