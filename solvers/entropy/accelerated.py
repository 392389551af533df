"""Proximal gradients on the dual, for every prior and penalty."""

import math

import numpy as np

from semicvx.formulations.arguments import Array

from .progress import Progress
from .task import Point, Task

_CHECK_EVERY = 10
_POWER_STEPS = 8
_GROWTH = 1.05
_HALVINGS = 60
_LONGEST_STEP = 1e8


def accelerated_gradients(task: Task, progress: Progress, start: Point) -> None:
    """Nesterov's momentum, dropped whenever it points uphill."""
    _descend(task, progress, start, has_momentum=True)


def gradient_descent(task: Task, progress: Progress, start: Point) -> None:
    """The same steps without momentum."""
    _descend(task, progress, start, has_momentum=False)


class Metric:
    """Scales under which every block of the dual has a curvature near one."""

    def __init__(self, task: Task) -> None:
        self.task, self.centre = task, task.means * task.has_intercept
        variances = np.where(task.variances > 0, task.variances, 1.0)
        self.W = (variances * self._top_correlation(np.sqrt(variances)[:, None]))[:, None]
        self.Z = np.ones((0, 1))
        if task.smoothness and task.has_cut:
            sizes = abs(task.smoothness.D)
            self.Z = (sizes @ (sizes.sum(axis=0) / task.sample.pi))[:, None]

    def step(self, point: Point, P: Array, R: Array, length: float) -> Point:
        """The proximal step from a point whose probabilities are P and whose residual is R."""
        task, (W, b, Q, Z), shares = self.task, point, self.task.share_residual(P)
        steps = length / self.W
        W = task.prior.shrink(W + steps * (R - np.outer(self.centre, shares)), steps)
        b = b + length * shares - self.centre @ (W - point.W)
        if task.has_coupling:
            Q = Q + (P - Q) / (1 + 2 * task.stiffness / length)
        if task.smoothness and task.has_cut:
            gamma = task.smoothness.gamma
            Z = np.clip(Z + length / self.Z * (task.smoothness.D @ P), -gamma, gamma)
        return Point(W, b, Q, Z)

    def inner(self, left: Point, right: Point) -> float:
        total = np.vdot(self.W * left.W, right.W) + np.vdot(self.Z * left.Z, right.Z)
        total += (left.b + self.centre @ left.W) @ (right.b + self.centre @ right.W)
        if self.task.has_coupling:
            total += 2 * self.task.stiffness * np.vdot(left.Q, self.task.couple(right.Q))
        return float(total)

    def _top_correlation(self, deviations: Array) -> float:
        task, size = self.task, 1.0
        vector = np.random.default_rng(0).normal(size=deviations.shape)
        for _ in range(_POWER_STEPS):
            weights = vector / deviations
            scores = task.sample.pi[:, None] * (task.features.times(weights) - self.centre @ weights)
            vector = task.features.transposed_times(scores) / deviations
            size = max(float(np.linalg.norm(vector)), 1.0)
            vector /= size
        return size


def _descend(task: Task, progress: Progress, start: Point, *, has_momentum: bool) -> None:
    metric, point, S = Metric(task), start, task.scores(start)
    ahead, S_ahead, length, age = point, S, 1.0, 1.0
    progress.check(point, S)
    while not progress.is_over:
        P = task.softmax(S_ahead)[0]
        R, length = task.residual(P), min(length * _GROWTH, _LONGEST_STEP)
        for _ in range(_HALVINGS):
            new = metric.step(ahead, P, R, length)
            S_new, move = task.scores(new), _minus(new, ahead)
            # Differences of gradients keep their digits where those of objectives have none left.
            bending = np.vdot(task.row_weights * (task.softmax(S_new)[0] - P), S_new - S_ahead)
            if length * bending <= metric.inner(move, move):
                break
            length /= 2
        stride = _minus(new, point)
        if not has_momentum or metric.inner(move, stride) < 0:
            age = 1.0
        older = (1 + math.sqrt(1 + 4 * age**2)) / 2
        momentum, age = (age - 1) / older, older
        ahead = Point(*(block + momentum * change for block, change in zip(new, stride, strict=True)))
        point, S, S_ahead = new, S_new, S_new + momentum * (S_new - S)
        progress.iterations += 1
        if progress.iterations % _CHECK_EVERY == 0 or not has_momentum:
            progress.check(point, S)
    if not progress.is_solved:
        progress.check(point, S)


def _minus(left: Point, right: Point) -> Point:
    return Point(*map(np.subtract, left, right))
