"""Limited-memory BFGS around sampled Hessians, for the supervised program with the Gaussian prior."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, lapack

from semicvx.formulations.arguments import Array
from semicvx.formulations.entropy.records import Sample
from semicvx.formulations.labels import Labels

from .compiled import compile_loop
from .conjugate import conjugate_gradients
from .line_search import line_minimum
from .log_loss import LogLoss
from .progress import Progress
from .task import Point, Task

_MEMORY = 10
_MOST_FACTORED_ENTRIES = 2**23
_TERMS_PER_FEATURE = 10
_ROWS_PER_FEATURE, _ROWS_PER_CLASS, _LEAST_THINNING = 64, 30, 6  # of the sample that gives a start
_CHEAP = 2  # steps. A Hessian that costs no more is used from the start.
_STALE = 0.03  # the relative fall of the objective that outdates a Hessian
_OLD = 6  # steps, beyond twice its cost, that do so too
_FLAT_ENOUGH = 0.2
_ROUNDING = 1e-13


def quasi_newton(task: Task, progress: Progress, start: Point) -> None:
    """A run that stalls is finished by conjugate gradients."""
    loss, threshold = LogLoss(task, start if start.W.any() else _rough_start(task, start)), progress.tolerance
    if loss.value > 2 * math.log(
        len(task.sample.q)
    ):  # far worse than no weights: the sample missed an outlier
        loss = LogLoss(task, start)
    for gap in _steps(loss):
        progress.log(loss.value)
        if gap <= threshold * loss.value:
            progress.check(loss.point())
            threshold = gap / loss.value / 2
        if progress.is_over:
            break
        progress.iterations += 1
    if not progress.is_solved:
        conjugate_gradients(task, progress, loss.point())


def _rough_start(task: Task, origin: Point) -> Point:
    """For very tall X, a few steps on a sample. Fewer rows get a stronger prior."""
    sample, every = task.sample, len(task.sample.pi) // (_ROWS_PER_FEATURE * (task.X.shape[1] + 1))
    if every < _LEAST_THINNING:
        return origin
    codes = sample.labels.codes[::every].copy()
    shares = np.bincount(codes, minlength=len(sample.q)) / len(codes)
    if shares.min() * len(codes) < _ROWS_PER_CLASS:
        return origin
    labels, pi = Labels(sample.labels.classes, codes), np.full(len(codes), 1 / len(codes))
    few = Sample(task.X[::every].copy(), labels, pi, shares, has_known_shares=False)
    loss = LogLoss(
        replace(task, sample=few, prior=replace(task.prior, alpha=task.prior.alpha * every)), origin
    )
    before = math.inf
    for _ in _steps(loss):
        if loss.value > (1 - _STALE) * before:
            break
        before = loss.value
    return loss.point()


def _steps(loss: LogLoss) -> Iterator[float]:
    """Move the loss downhill until that stalls, and yield about its duality gap before each step.

    The first steps are scaled by a diagonal. New Hessians are taken only when the steps since the last have
    cost as much as they will.
    """
    n_terms, cost = _hessian_plan(loss.task)
    gradient, diagonal = loss.gradient(), Diagonal(loss.task)
    secants, factored = Secants(gradient.size), None
    age, value_then = _CHEAP * (cost <= _CHEAP), math.inf
    while True:
        yield diagonal.gap(gradient)
        if age >= max(cost - 1, 1) and (loss.value < (1 - _STALE) * value_then or age >= _OLD + 2 * cost):
            factored, age, value_then = _inverse(loss, n_terms), 0, loss.value
            secants.forget()
        direction = secants.direction(gradient, factored or diagonal)
        descent = float(np.vdot(direction, gradient))
        if not descent < -(_ROUNDING**2) * loss.value:
            return
        loss.aim(direction)
        value = loss.value
        length = line_minimum(loss.at, value, descent, 1.0, _FLAT_ENOUGH)
        if (
            not loss.value < 2 * value
        ):  # a nearly singular Hessian aimed further than the search can come back
            loss.at(0.0)
            return
        before, gradient, age = gradient, loss.gradient(), age + 1
        step, change = length * direction, gradient - before
        bending = float(np.vdot(step, change))
        if not bending > 0:
            return
        secants.add(step, change, bending)
        if not factored:
            diagonal.adapt(change, bending)


def _hessian_plan(task: Task) -> tuple[int, float]:
    """How many rows a class's Hessian gets, and about how many steps all of them cost. Times are in nanoseconds."""
    (n, d), n_classes = task.X.shape, len(task.sample.q)
    n_blocks, row = 1 if n_classes == 2 else n_classes, task.X.size / n
    if n_blocks * d**2 > max(_MOST_FACTORED_ENTRIES, task.X.size):
        return 0, math.inf
    if sp.issparse(task.X):
        per_row, per_term = row * (1 + n_classes / 4), 20 + row**2 / 2
    else:
        per_row, per_term = d * (0.15 + n_classes / 15), 40 + d + d**2 / 50
    step = 30_000 + n * (per_row + 2 * n_classes) + n_blocks * d**2 / 4
    n_terms = max(_TERMS_PER_FEATURE * (d + 1), int(step / per_term / n_blocks))
    block = 20_000 + 5 * n + min(n_terms, 2 * n / n_classes) * per_term + d**2 * (2 + d / 120)
    return n_terms, n_blocks * block / step


def _inverse(loss: LogLoss, n_terms: int) -> Callable[[Array], Array] | None:
    """Of the Hessian without its blocks between classes. None if rounding leaves it indefinite.

    Two classes have just one row of leads, whose Hessian is whole.
    """
    task, is_pair, factors = loss.task, len(loss.P) == 2, []
    for k in range(1 if is_pair else len(loss.P)):
        hessian = loss.hessian(k, n_terms)
        if not task.has_intercept:
            hessian[-1, :-1] = hessian[:-1, -1] = 0
        diagonal = np.einsum("ii->i", hessian)
        diagonal[:-1] += task.prior.alpha / (1 + is_pair)
        diagonal *= 1 + _ROUNDING
        factor, failure = lapack.dpotrf(hessian.T, lower=True, clean=False, overwrite_a=True)
        if failure:
            return None
        factors.append(factor)

    def solve(factor: Array, slopes: Array) -> Array:
        return blas.dtrsv(factor, blas.dtrsv(factor, slopes, lower=True), lower=True, trans=True)

    def invert(G: Array) -> Array:
        moves = np.array([*map(solve, factors[not is_pair :], G)])
        return moves if is_pair else moves + solve(factors[0], G.sum(axis=0))

    return invert


class Diagonal:
    """The inverse Hessian if the features were uncorrelated, and every row had the same curvature."""

    def __init__(self, task: Task) -> None:
        self._features = task.means * task.has_intercept, task.variances, task.prior.alpha
        self._curvature = 1 / len(task.sample.q)

    def __call__(self, G: Array) -> Array:
        return _scaled(G, self._curvature, *self._features)[0]

    def adapt(self, change: Array, bending: float) -> None:
        """Move towards the curvature that the last step met."""
        self._curvature *= np.vdot(change, self(change)) / bending

    def gap(self, gradient: Array) -> float:
        """About the duality gap, which grants the weights no curvature but the prior's."""
        return _scaled(gradient, 0.0, *self._features)[1] / 2


@compile_loop
def _scaled(G: Array, curvature: float, centre: Array, variances: Array, alpha: float) -> tuple[Array, float]:
    """`Diagonal` of G, and their inner product over the weights of the centred features."""
    d = len(centre)
    sums, moves, norm = np.zeros(d + 1), np.empty(G.shape), 0.0
    for k in range(len(G)):
        for j in range(d + 1):
            sums[j] += G[k, j]
    for k in range(len(G)):
        own, share, shift = G[k, d], G[k, d] + sums[d], 0.0
        for j in range(d):
            moves[k, j] = move = (G[k, j] + sums[j] - share * centre[j]) / (curvature * variances[j] + alpha)
            shift += move * centre[j]
            norm += move * (G[k, j] - own * centre[j])
        moves[k, d] = share / curvature - shift
    return moves, norm


class Secants:
    """The latest steps, and how they changed the gradient."""

    def __init__(self, size: int) -> None:
        self._steps, self._changes = np.empty((2, _MEMORY, size))
        self._bendings, self._count = np.empty(_MEMORY), 0

    def add(self, step: Array, change: Array, bending: float) -> None:
        slot, self._count = self._count % _MEMORY, self._count + 1
        self._steps[slot], self._changes[slot], self._bendings[slot] = step.ravel(), change.ravel(), bending

    def forget(self) -> None:
        self._count = 0

    def direction(self, gradient: Array, invert: Callable[[Array], Array]) -> Array:
        """The two-loop recursion."""
        oldest, end = max(self._count - _MEMORY, 0), self._count
        downhill, amounts = -gradient, np.zeros(_MEMORY)
        _project(downhill.ravel(), self._steps, self._changes, self._bendings, amounts, end - 1, oldest - 1)
        direction = invert(downhill)
        _project(direction.ravel(), self._changes, self._steps, self._bendings, amounts, oldest, end)
        return direction


@compile_loop
def _project(
    vector: Array, across: Array, along: Array, bendings: Array, amounts: Array, start: int, stop: int
) -> None:
    """Either loop. The first leaves the ``amounts`` that the second adds back."""
    for count in range(start, stop, 1 if start < stop else -1):
        slot, amount = count % _MEMORY, 0.0
        for j in range(len(vector)):
            amount += across[slot, j] * vector[j]
        amounts[slot], move = amount / bendings[slot], amounts[slot] - amount / bendings[slot]
        for j in range(len(vector)):
            vector[j] += move * along[slot, j]
