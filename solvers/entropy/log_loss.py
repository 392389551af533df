"""The supervised dual with the Gaussian prior, as a function of each class's lead over the first.

V has a row for every class but the first, so two classes cost one product. Its last column is the intercept.
"""

import math
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from semicvx.formulations.arguments import Array

from ..native.matrices import sparse_hessian
from .compiled import compile_loop, sum_of_logs, vector_exp
from .task import Point, Task

_CACHED_ROWS = 512


class LogLoss:
    """The dual along a path of straight moves. Trying a move's length costs no product with X.

    ``value``, ``gradient()`` and ``P``, which has a row for each class, are those of the latest length tried.
    """

    def __init__(self, task: Task, start: Point) -> None:
        self.task, n, n_classes = task, task.X.shape[0], len(task.sample.q)
        self.P, self._misfits = np.empty((n_classes, n)), np.empty((n_classes - 1, n))
        self._leads, self._work = np.zeros((n_classes, n)), np.empty((2, _CACHED_ROWS))
        self._ridge = task.prior.alpha * (np.eye(n_classes - 1) - 1 / n_classes)
        self._codes = task.sample.labels.codes.astype(np.int64, copy=False)
        weights = np.vstack([start.W, start.b]).T
        self._V, self._start_leads = np.zeros(weights[1:].shape), np.zeros((n_classes, n))
        self.aim(np.subtract(weights[1:], weights[0], order="C"))
        self.at(1.0)

    def aim(self, direction: Array) -> None:
        """Begin a move from here."""
        W = direction[:, :-1]
        self._products = self.task.features.by_class(W) if W.any() else np.zeros(self._misfits.shape)
        self._direction, self._start = direction, self._V
        self._start_leads, self._leads = self._leads, self._start_leads

    def at(self, length: float) -> tuple[float, float]:
        """The value and the slope."""
        self._V = self._start + length * self._direction
        self._gradient = np.dot(self._ridge, self._V)
        self._gradient[:, -1] = 0
        penalty = np.vdot(self._gradient, self._V) / 2
        given = self._direction, self._products, self._codes, self._start_leads
        loss, slope = _advance(length, *given, self._leads, self.P, self._misfits, self._gradient, self._work)
        self.value = float(loss + penalty)
        return self.value, float(slope + np.vdot(self._gradient, self._direction))

    def gradient(self) -> Array:
        gradient = self._gradient.copy()
        gradient[:, :-1] += self.task.features.transposed_times(self._misfits.T).T
        if not self.task.has_intercept:
            gradient[:, -1] = 0
        return gradient

    def point(self) -> Point:
        weights = np.vstack([np.zeros_like(self._V[0]), self._V])
        weights -= weights.sum(axis=0) / len(weights)
        nothing = np.zeros((0, len(weights)))
        return Point(weights[:, :-1].T.copy(), weights[:, -1].copy(), nothing, nothing)

    def hessian(self, k: int, n_terms: int) -> Array:
        """Of the loss in the weights of class k, estimated from about so many rows, drawn by their size."""
        X, spreads = self.task.X, self.P[k] * (1 - self.P[k])
        count = _thin(spreads, self._leverages, n_terms / (spreads @ self._leverages + 1e-200))
        if sp.issparse(X):
            return sparse_hessian(self.task.features.rows, spreads, X.shape[1])
        _copy_scaled(X, spreads, rows := np.empty((count, X.shape[1] + 1)))
        return rows.T @ rows

    @cached_property
    def _leverages(self) -> Array:
        """A row with a rare or an outlying entry must not be missed."""
        scales = 1 / (self.task.mean_squares[:, None] + 1e-300)
        return 1 + np.concatenate([block.times(scales)[:, 0] for _, block in self.task.features.squares()])


@compile_loop
def _advance(
    length: float,
    direction: Array,
    products: Array,
    codes: Array,
    start_leads: Array,
    leads: Array,
    P: Array,
    misfits: Array,
    gradient: Array,
    work: Array,
) -> tuple[float, float]:
    """Fill the moved leads, P, ``misfits = (P - Y) / n``, and the intercept's column of the gradient.

    Returns the mean loss, and its slope along the products. Inner loops run along the rows with unsigned
    indices, so that they are vectorized.
    """
    n, loss, slope, (tops, totals) = len(codes), 0.0, 0.0, (work[0], work[1])
    for first in range(0, n, _CACHED_ROWS):
        start, size = np.uint64(first), np.uint64(min(_CACHED_ROWS, n - first))
        for i in range(size):
            tops[i] = totals[i] = 0.0
        for k in range(1, len(P)):
            shift = direction[k - 1, -1]
            for i in range(size):
                lead = start_leads[k, start + i] + length * (products[k - 1, start + i] + shift)
                leads[k, start + i] = lead
                tops[i] = lead if lead > tops[i] else tops[i]
        for k in range(len(P)):
            for i in range(size):
                behind = leads[k, start + i] - tops[i]
                P[k, start + i] = odds = vector_exp(behind)
                totals[i] += odds
                loss -= behind if codes[start + i] == k else 0.0
        loss += sum_of_logs(totals, size)
        for i in range(size):
            totals[i] = 1 / totals[i]
            P[0, start + i] *= totals[i]
        for k in range(1, len(P)):
            share = 0.0
            for i in range(size):
                P[k, start + i] = p = P[k, start + i] * totals[i]
                misfits[k - 1, start + i] = misfit = (p - (1.0 if codes[start + i] == k else 0.0)) / n
                share += misfit
                slope += misfit * products[k - 1, start + i]
            gradient[k - 1, -1] += share
    return loss / n, slope


@compile_loop
def _thin(spreads: Array, leverages: Array, rate: float) -> int:
    """Keep a systematic sample, weighted so that its sum stands for the mean of all. Returns its size."""
    count, due = 0, 0.5
    for i in range(len(spreads)):
        chance = min(rate * spreads[i] * leverages[i], 1.0)
        due += chance
        if due >= 1:
            spreads[i], count, due = spreads[i] / (chance * len(spreads)), count + 1, due - 1
        else:
            spreads[i] = 0.0
    return count


@compile_loop
def _copy_scaled(X: Array, curvatures: Array, rows: Array) -> None:
    """The rows that have a curvature, with a one appended, times its root."""
    count = 0
    for i in range(len(X)):
        if curvatures[i] > 0:
            rows[count, -1] = root = math.sqrt(curvatures[i])
            for j in range(X.shape[1]):
                rows[count, j] = root * X[i, j]
            count += 1
