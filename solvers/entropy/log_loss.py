"""The supervised dual with the Gaussian prior, as a function of each class's lead over the first.

V has a row for every class but the first, so two classes cost one product. Its last column is the intercept.
"""

import itertools
import math
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numba import njit

from semicvx.formulations.arguments import Array

from ..native.compiled import sparse_hessian
from ..native.rows import OPTIONS
from .compiled import compile_loop
from .task import Point, Task

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_CACHED_ROWS = 512
_ROWS_PER_LOGARITHM = 32


class LogLoss:
    """The dual along a path of straight moves. Trying a move's length costs no product with X.

    ``value``, ``gradient()`` and ``P``, which has a row for each class, are those of the latest length tried.
    """

    def __init__(self, task: Task, start: Point) -> None:
        self.task, n, n_classes = task, task.X.shape[0], len(task.sample.q)
        self.P, self._misfits = np.empty((n_classes, n)), np.empty((n_classes - 1, n))
        self._ridge = task.prior.alpha * (np.eye(n_classes - 1) - 1 / n_classes)
        self._codes = task.sample.labels.codes.astype(np.int64, copy=False)
        weights = np.vstack([start.W, start.b]).T
        self._V, self._leads = np.zeros_like(weights[1:], order="C"), np.zeros((n_classes, n))
        self._length = 0.0
        self.aim(np.subtract(weights[1:], weights[0], order="C"))
        self.slope_at(1.0)

    def aim(self, direction: Array) -> None:
        """Begin a move from here."""
        W = direction[:, :-1]
        self._products = self.task.features.by_class(W) if W.any() else np.zeros(self._misfits.shape)
        self._direction, self._length = direction, 0.0

    def slope_at(self, length: float) -> float:
        self._gradient = np.empty(self._V.shape)
        self.value, slope = _advance(
            length - self._length,
            self._direction,
            self._products,
            self._ridge,
            self._codes,
            self._V,
            self._leads,
            self.P,
            self._misfits,
            self._gradient,
        )
        self._length = length
        return slope

    def gradient(self) -> Array:
        gradient = self._gradient.copy()
        gradient[:, :-1] += self.task.features.transposed_times(self._misfits.T).T
        gradient[:, -1] *= self.task.has_intercept
        return gradient

    def point(self) -> Point:
        weights = np.vstack([np.zeros(self._V.shape[1]), self._V])
        weights -= weights.sum(axis=0) / len(weights)
        nothing = np.zeros((0, len(weights)))
        return Point(weights[:, :-1].T.copy(), weights[:, -1].copy(), nothing, nothing)

    def hessian(self, n_terms: int) -> Array:
        """An estimate from about so many terms, drawn by their size. Each row has one per pair of classes."""
        P, X, width = self.P, self.task.X, self.task.X.shape[1] + 1
        hessian = np.zeros((len(P) - 1, width, len(P) - 1, width))
        rate = 2 * n_terms / (((P - P * P) @ self._leverages).sum() + 1e-300)
        for k, m in itertools.combinations(range(len(P)), 2):
            curvatures = _thinned(P[k], P[m], self._leverages, rate)
            if sp.issparse(X):
                block = sparse_hessian(self.task.features.rows, curvatures, width - 1)
            else:
                rows = _scaled_rows(X, curvatures)
                block = rows.T @ rows
            hessian[m - 1, :, m - 1] += block
            if k:
                hessian[k - 1, :, k - 1] += block
                hessian[k - 1, :, m - 1] = hessian[m - 1, :, k - 1] = -block
        np.einsum("kjmj->jkm", hessian)[:-1] += self._ridge
        if not self.task.has_intercept:
            hessian[:, -1] = hessian[..., -1] = 0
            hessian[:, -1, :, -1] = np.eye(len(P) - 1)
        return hessian.reshape(-1, (len(P) - 1) * width)

    @cached_property
    def _leverages(self) -> Array:
        """A row with a rare or an outlying entry must not be missed."""
        return 1 + self.task.features.row_squares(1 / (self.task.mean_squares + 1e-300))


@compile_loop
def _advance(
    length: float,
    direction: Array,
    products: Array,
    ridge: Array,
    codes: Array,
    V: Array,
    leads: Array,
    P: Array,
    misfits: Array,
    gradient: Array,
) -> tuple[float, float]:
    """Move V and the leads. Fill P, ``misfits = (P - Y) / n``, and the gradient but for ``misfits @ X``.

    Returns the value and the slope. Every inner loop runs along the rows, so that it is vectorized.
    """
    n, d, loss, slope, penalty = len(codes), V.shape[1] - 1, 0.0, 0.0, 0.0
    for k in range(len(V)):
        for j in range(d + 1):
            V[k, j] += length * direction[k, j]
            gradient[k, j] = 0.0
    for k in range(len(V)):
        for m in range(len(V)):
            for j in range(d):
                gradient[k, j] += ridge[k, m] * V[m, j]
        for j in range(d):
            penalty += gradient[k, j] * V[k, j] / 2
            slope += gradient[k, j] * direction[k, j]
    tops, totals = np.empty(_CACHED_ROWS), np.empty(_CACHED_ROWS)
    for start in range(0, n, _CACHED_ROWS):
        own, size = codes[start:], min(_CACHED_ROWS, n - start)
        for i in range(size):
            tops[i] = totals[i] = 0.0
        for k in range(len(V)):
            lead, product, shift = leads[k + 1, start:], products[k, start:], direction[k, d]
            for i in range(size):
                lead[i] = moved = lead[i] + length * (product[i] + shift)
                tops[i] = moved if moved > tops[i] else tops[i]
        for k in range(len(P)):
            lead, odds = leads[k, start:], P[k, start:]
            for i in range(size):
                behind = lead[i] - tops[i]
                odds[i] = odd = _exp(behind)
                totals[i] += odd
                loss -= behind if own[i] == k else 0.0
        for first in range(0, size, _ROWS_PER_LOGARITHM):
            joint = 1.0
            for i in range(np.uint64(first), np.uint64(min(first + _ROWS_PER_LOGARITHM, size))):
                joint *= totals[i]
            loss += math.log(joint)
        odds = P[0, start:]
        for i in range(size):
            totals[i] = 1 / totals[i]
            odds[i] *= totals[i]
        for k in range(len(V)):
            odds, product, misfit, share = P[k + 1, start:], products[k, start:], misfits[k, start:], 0.0
            for i in range(size):
                odds[i] = p = odds[i] * totals[i]
                misfit[i] = excess = (p - (1.0 if own[i] == k + 1 else 0.0)) / n
                share += excess
                slope += excess * product[i]
            gradient[k, d] += share
            slope += share * direction[k, d]
    return loss / n + penalty, slope


@njit(inline="always", **OPTIONS)
def _exp(x: float) -> float:
    """``exp(x)`` for ``x <= 0``, but at least 1e-100. Unlike the library's, it lets a loop be vectorized."""
    x = -230.0 if x < -230.0 else x
    halvings = np.int32(0.5 - x * (1 / math.log(2)))
    rest, series = x + halvings * math.log(2), 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * np.int64((1023 - halvings) << 52).view(np.float64)


@compile_loop
def _thinned(p: Array, q: Array, leverages: Array, rate: float) -> Array:
    """``p q / n`` for a systematic sample of the rows, enlarged to stand for the others, which get zero."""
    curvatures, due = np.zeros(len(p)), 0.5
    for i in range(len(p)):
        chance = min(rate * p[i] * q[i] * leverages[i], 1.0)
        due += chance
        if due >= 1:
            curvatures[i], due = p[i] * q[i] / (chance * len(p)), due - 1
    return curvatures


@compile_loop
def _scaled_rows(X: Array, curvatures: Array) -> Array:
    """The rows that have a curvature, with a one appended, times its root."""
    count = 0
    for i in range(len(X)):
        count += curvatures[i] > 0
    rows, count = np.empty((count, X.shape[1] + 1)), 0
    for i in range(len(X)):
        if curvatures[i] > 0:
            rows[count, -1] = root = math.sqrt(curvatures[i])
            for j in range(X.shape[1]):
                rows[count, j] = root * X[i, j]
            count += 1
    return rows
