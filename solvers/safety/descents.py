"""Many local searches side by side on tall rows, so that one matrix product serves them all.

With the squared hinge and the best labels for each model, the S3VM's objective is piecewise quadratic in the model.
A search is conjugate gradients on that, preconditioned by the mean of all searches' Hessians.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared

from ..native.backend import NativeBackend
from ..native.compiled import compile_loop
from ..native.space import LinearSpace, factorized
from ..native.task import State
from ..search import Search
from ..subproblem import Fit

AT_ONCE = 20
# On fewer rows, switching labels stops at shallow optima that these descents pass, and a pool needs that variety.
_LEAST_ROWS, _LEAST_ROWS_PER_COLUMN = 5000, 50
_MOST_COLUMNS = 1000
_MOST_STEPS = 300
_WORTHWHILE = 5e-5  # of the objective, in a step
_LINE_STEPS = 5
_COLUMNS_PER_PRODUCT = 3  # a Hessian of this many columns costs about as much as one search's step


def can_descend_together(search: Search) -> bool:
    structure, features = search.structure, search.structure.model.features
    is_plain = structure.keeps_given_labels and not structure.label_edits and structure.costs.weights is None
    if not (
        is_plain
        and isinstance(search.backend, NativeBackend)
        and is_squared(structure)
        and features.is_linear
    ):
        return False
    n_rows, n_columns = features.X.shape
    return n_rows > max(_LEAST_ROWS, _LEAST_ROWS_PER_COLUMN * n_columns) and n_columns <= _MOST_COLUMNS


@dataclass(eq=False)
class Point:
    """An unlabeled row is positive if its score is above ``cut``."""

    model: Array
    scores: Array
    cut: float = 0.0
    objective: float = np.inf


class Descents:
    def __init__(self, search: Search) -> None:
        self._search, structure = search, search.structure
        self._space, self._signs = LinearSpace(structure.model.features.X), structure.labels.signs
        self._costs, self._is_free = structure.row_costs, structure.labels.signs == 0
        self._least_squares = self._solver(1.0)

    def ends(self, labelings: Array) -> list[Point]:
        """For each labeling, the local optimum that is reached from its least-squares model."""
        pulls, precondition = 2 * self._costs * labelings, self._least_squares
        models = precondition(self._totals(pulls).T).T
        points = moving = [Point(*each) for each in zip(models, self._scores(models), strict=True)]
        directions, last_gradients, last_sizes = 0 * models, 0 * models, np.ones(len(models))
        for number in range(_MOST_STEPS):
            pulls = pulls[: len(moving)]
            goes_on = np.array([self._relabel(*each) for each in zip(moving, pulls, strict=True)])
            if self._search.limit_reached or not goes_on.any():
                break
            gradients = (np.array([point.model for point in moving]) - self._totals(pulls))[goes_on]
            moving = list(itertools.compress(moving, goes_on))
            if number % (1 + self._space.width // (_COLUMNS_PER_PRODUCT * len(moving))) == 0:
                precondition = self._solver((pulls != 0).sum(axis=0, dtype=np.uint8) / len(pulls))
            steps = precondition(gradients.T).T
            carried = np.vecdot(steps, gradients - last_gradients[goes_on]) / last_sizes[goes_on]
            directions = carried.clip(0)[:, None] * directions[goes_on] - steps
            last_gradients, last_sizes = gradients, np.maximum(np.vecdot(steps, gradients), 1e-300)
            for point, direction, change in zip(moving, directions, self._scores(directions), strict=True):
                along, curve = point.model @ direction, direction @ direction
                length = _move(point.scores, change, point.cut, self._signs, self._costs, along, curve)
                point.model += length * direction
            self._search.backend.iterations += len(moving)
        return points

    def warm_start(self, model: Array, y: Array) -> Fit:
        """An end's model as the native back end's start for its labeling."""
        scores = self._space.scores(model)
        beta = 2 * self._costs * y * np.maximum(1 - y * scores, 0)
        return Fit(scores, np.inf, "converged", State(beta, self._space.accumulate(beta), model))

    def _relabel(self, point: Point, pulls: Array) -> bool:
        """Also writes each row's pull on the model, and tells whether the last step was worthwhile."""
        balance, free = self._search.structure.balance, point.scores[self._is_free]
        n_positive, point.cut = int(np.count_nonzero(free > 0)), 0.0
        if (count := min(max(n_positive, balance.least), balance.most)) != n_positive:
            place = len(free) - count - 1
            point.cut = np.partition(free, place)[place] if place >= 0 else -np.inf
        last = point.objective
        point.objective = point.model @ point.model / 2 + _loss(
            point.scores, point.cut, self._signs, self._costs, pulls
        )
        return last - point.objective > _WORTHWHILE * point.objective

    def _solver(self, shares: Any) -> Callable[[Array], Array]:
        """With the Hessian for these shares of the searches in which each row has a loss."""
        return factorized(self._space.hessian(2 * self._costs * shares) + np.eye(self._space.width + 1))

    def _totals(self, pulls: Array) -> Array:
        X = self._space.matrix
        return np.column_stack([pulls.astype(X.dtype, copy=False) @ X, pulls.sum(axis=1)])

    def _scores(self, models: Array) -> Array:
        X = self._space.matrix
        scores = np.ascontiguousarray(models[:, :-1].astype(X.dtype) @ X.T, dtype=float)
        scores += models[:, -1:]
        return scores


@compile_loop
def _label(sign: float, score: float, cut: float) -> float:
    return sign + (sign == 0) * (2.0 * (score > cut) - 1)


@compile_loop
def _loss(scores: Array, cut: float, signs: Array, costs: Array, pulls: Array) -> float:
    loss = 0.0
    for i in range(len(scores)):
        y = _label(signs[i], scores[i], cut)
        shortfall = max(1 - y * scores[i], 0.0)
        pulls[i] = 2 * costs[i] * y * shortfall
        loss += costs[i] * shortfall * shortfall
    return loss


@compile_loop
def _move(
    scores: Array, change: Array, cut: float, signs: Array, costs: Array, along: float, curve: float
) -> float:
    """Newton's method on the line. It moves the scores, and returns the length.

    The labels follow the scores, unless the balance binds.
    """
    length = 0.0
    for _ in range(_LINE_STEPS):
        slope, curvature = along + length * curve, curve
        for i in range(len(scores)):
            score = scores[i] + length * change[i]
            y = _label(signs[i], scores[i] if cut else score, cut)
            shortfall = 1 - y * score
            weight = 2 * costs[i] * change[i] * (shortfall > 0)
            slope -= weight * y * shortfall
            curvature += weight * change[i]
        length -= slope / max(curvature, 1e-300)
    for i in range(len(scores)):
        scores[i] += length * change[i]
    return length
