"""The dual's sum over rows as a function of the weights alone, and two quadratic models of it."""

import itertools
import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.special import entr
from sklearn.utils.extmath import safe_sparse_dot

from semicvx.formulations.arguments import Array

from ..settings import CONVEX_TOLERANCE, Settings
from .accelerated import Metric
from .choice import choose_algorithm
from .feasibility import require_solvable
from .progress import Progress
from .task import Task

_SECANTS = 5
_INNER_ITERATIONS = 1000  # the next solve goes on from where this one stopped
_INNER_TOLERANCE = 1e-3  # of the outer one; a gradient's error is the root of the gap
_INDEPENDENT = 1e-6  # the least eigenvalue of the secants' products, relative to the largest


class Tangent(NamedTuple):
    """The sum is at most ``value`` at ``weights``, and above the plane through ``floor`` with this slope.

    Weights and slopes are vectors, one class after another.
    """

    weights: Array
    value: float
    floor: float
    slope: Array
    variables: dict[str, Array]


class ExactCurvature:
    """For few weights and no side information. The task has no intercept, but may have a column of ones."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def at(self, weights: Array) -> Tangent:
        S = self._scores(weights)
        P, log_partition = self.task.softmax(S)
        value = log_partition - float(self.task.sample.M.ravel("F") @ weights)
        return Tangent(weights, value, value, -self.task.residual(P).ravel("F"), {"P": P, "S": S})

    def curvature(self, here: Tangent, move: cp.Expression) -> cp.Expression:
        P, (d, n_classes) = here.variables["P"], self.task.sample.M.shape
        blocks = np.zeros((n_classes, d, n_classes, d))
        for k, m in itertools.combinations(range(n_classes), 2):
            rows = sp.diags_array(np.sqrt(self.task.sample.pi * P[:, k] * P[:, m])) @ self.task.X
            block = safe_sparse_dot(rows.T, rows, dense_output=True)
            blocks[k, :, m] = blocks[m, :, k] = -block
            blocks[k, :, k] += block
            blocks[m, :, m] += block
        return cp.quad_form(move, blocks.reshape(d * n_classes, -1), assume_PSD=True) / 2

    def minorant(self, here: Tangent, step: Array) -> float:
        """After ``step``, the height of a plane under the sum that has the model's slope there.

        The model's minimizer also minimizes this plane plus the other terms, so that gives a bound.
        """
        P, change = here.variables["P"], self._scores(step)
        moved = P * (1 + change - np.einsum("ij,ij->i", P, change)[:, None])
        if moved.min() < -1e-12:
            return -math.inf
        moved = moved.clip(min=0)
        entropy = np.vdot(self.task.row_weights, entr(moved))
        return float(entropy - self.task.residual(moved).ravel("F") @ (here.weights + step))

    def _scores(self, weights: Array) -> Array:
        return self.task.features.times(weights.reshape(self.task.sample.M.shape, order="F"))


class SecantCurvature:
    """For any task. A native solve minimizes over the intercept and the flows, with the weights fixed."""

    def __init__(self, task: Task, settings: Settings) -> None:
        self.task, self.rest = task, task.without_features()
        require_solvable(self.rest, settings)
        tolerance = _INNER_TOLERANCE * (settings.tolerance or CONVEX_TOLERANCE)
        self.settings, self.point = replace(settings, tolerance=max(tolerance, 1e-12)), self.rest.origin()
        self.diagonal = np.tile(Metric(task).W.ravel(), len(task.sample.q)) / len(task.sample.q)
        self.latest: deque[Tangent] = deque(maxlen=_SECANTS + 1)

    def at(self, weights: Array) -> Tangent:
        W = weights.reshape(self.task.sample.M.shape, order="F")
        # The row weights sum to one, so the moments' term can go into every score.
        shift = np.vdot(self.task.sample.M, W)
        rest = replace(self.rest, offsets=self.task.features.times(W) - shift)
        progress = Progress(rest, self.settings, _INNER_ITERATIONS)
        choose_algorithm(rest)(rest, progress, self.point)
        pair = progress.best
        assert pair is not None
        self.point = pair.point
        floor = pair.primal if pair.violation <= progress.tolerance else -math.inf
        variables = {"P": pair.P, "S": pair.S + shift, "b": pair.point.b, **rest.flows(pair.point)}
        tangent = Tangent(weights, pair.dual, floor, -self.task.residual(pair.P).ravel("F"), variables)
        self.latest.append(tangent._replace(variables={}))
        return tangent

    def curvature(self, here: Tangent, move: cp.Expression) -> cp.Expression:
        """Block BFGS: what the latest steps measured along them, and a diagonal across them."""
        # Adding one vector to every class's weights changes no probability, so it has no curvature.
        d, n_classes = self.task.sample.M.shape
        spread = move - cp.hstack([cp.Variable(d)] * n_classes)
        visited = np.reshape([each.weights for each in self.latest], (-1, n_classes, d))
        S = np.diff((visited - visited.mean(axis=1, keepdims=True)).reshape(len(visited), -1), axis=0)
        Y = np.diff([each.slope for each in self.latest], axis=0)
        bending = np.einsum("ij,ij->i", S, Y)
        if not (bending > 0).any():
            return cp.sum_squares(cp.multiply(np.sqrt(self.diagonal), spread)) / 2
        S, Y = (rows[bending > 0] / np.sqrt(bending[bending > 0, None]) for rows in (S, Y))
        root = np.sqrt(self.diagonal * (np.square(Y[-1]) / self.diagonal).sum())
        products = S @ Y.T
        sizes, axes = np.linalg.eigh(products + products.T)
        # The products of a quadratic would be symmetric. What is smaller than their asymmetry is noise.
        is_clear = sizes >= min(max(_INDEPENDENT * sizes[-1], np.abs(products - products.T).max()), sizes[-1])
        mix = (axes[:, is_clear] / np.sqrt(sizes[is_clear] / 2)).T
        along = np.linalg.qr((mix @ S * root).T).Q
        across = cp.multiply(root, spread) - along @ cp.Variable(along.shape[1])
        return (cp.sum_squares(across) + cp.sum_squares(mix @ Y @ move)) / 2

    def plane(self, here: Tangent, move: cp.Expression) -> cp.Expression:
        """A function under the sum, for a move from ``here``."""
        plane = here.floor + here.slope @ move
        return cp.pos(plane) if self.task.is_likelihood else plane  # a log loss is never negative
