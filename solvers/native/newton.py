"""Newton's method for the subproblem, whose speed does not depend on the scale of the features.

The squared hinge is minimized as it is. The hinge is smoothed around the current dual point, which is then
updated: the method of multipliers.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq

from semicvx.formulations.arguments import Array

from ..subproblem import Fit
from . import compiled
from .task import Task

MOST_STEPS = 1000
_NARROWING = 0.3  # of the hinge's rounded corner, when an update of the multipliers gains little
_SLOW_PROGRESS = 0.3
_MOST_NARROWINGS = 20


def newton_steps(task: Task, beta: Array, model: Array, tolerance: float) -> Iterator[Fit]:
    """The certified fit after each step, from a primal and a dual point that need not agree."""
    space, costs = task.space, task.costs
    model, scores = task.feasible(model, space.scores(model))
    smoothing = np.zeros(space.n) if costs.squared else _first_smoothing(task, beta)
    centre, narrowings, last_gap = beta, 0, np.inf
    beta, curvature = compiled.pulls(costs, scores - smoothing * centre, smoothing)
    for _ in range(MOST_STEPS):
        direction, change = _direction(task, space.model(beta) - model, curvature, scores)
        length = _line_search(task, model, direction, change, scores - smoothing * centre, smoothing)
        model, scores = model + length * direction, scores + length * change
        beta, curvature = compiled.pulls(costs, scores - smoothing * centre, smoothing)
        fit = task.certify(beta, space.accumulate(beta), model, scores, tolerance)
        yield fit

        # The gap has a part that Newton's steps close, and a part that is due to the smoothing.
        gap = fit.objective - fit.bound
        due_to_smoothing = compiled.primal_sum(costs, scores) + beta @ scores - compiled.dual_sum(costs, beta)
        if costs.squared and length == 0:
            return
        if not costs.squared and (length == 0 or gap <= 2 * due_to_smoothing):
            if gap > _SLOW_PROGRESS * last_gap and narrowings < _MOST_NARROWINGS:
                smoothing, narrowings = smoothing * _NARROWING, narrowings + 1
            centre, last_gap = beta, gap
            beta, curvature = compiled.pulls(costs, scores - smoothing * centre, smoothing)


def _first_smoothing(task: Task, beta: Array) -> Array:
    """In a unit of score, a dual variable may move by its cost, or by the largest one so far if less."""
    reach = np.minimum(task.costs.plus + task.costs.minus, np.abs(beta).max())
    return 1 / np.where(reach > 0, reach, 1)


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


def _line_search(
    task: Task, model: Array, direction: Array, change: Array, shifted: Array, smoothing: Array
) -> float:
    """The best step length up to 1."""
    along, curve = task.space.inner(model, direction, change), task.space.inner(direction, direction, change)

    def slope(length: float) -> float:
        beta, _ = compiled.pulls(task.costs, shifted + length * change, smoothing)
        return along + length * curve - beta @ change

    first = slope(0.0)
    if not first < 0:
        return 0.0
    return 1.0 if slope(1.0) <= -1e-6 * first else brentq(slope, 0, 1, xtol=1e-14, rtol=1e-3, disp=False)
