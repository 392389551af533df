"""Newton steps on one class at a time, over a working set of weights, for a supervised program."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from semicvx.formulations.arguments import Array

from ..native.rows import SparseRows
from .accelerated import accelerated_gradients
from .compiled import compile_loop, sparse_rows, sum_of_logs, vector_exp
from .progress import Progress
from .task import Point, Task

_MOST_ROUNDS = 30
_SWEEPS_PER_ROUND = 30
_MOST_VISITS = 30
_REVISITED = 0.3
_REACH = 2.5  # the most that one weight moves a score in one step
_STRETCH = 1.3
_ASLEEP = 0.6
_NEAR_THE_EDGE = 0.8
_SAFE_CHANGE = 0.5  # over a change of scores this small, the curvature less than doubles
_LARGEST_CHANGE = 20.0


class WorkingSet(NamedTuple):
    """Weights sorted by class, with their prior for a loss that is summed over the rows."""

    starts: Array
    features: Array
    weights: Array
    slips: Array  # how far each was from its optimum when last seen; negative once it is well inside its box
    reach: Array
    A: Array
    B: Array
    alpha: float
    low: float
    high: float


def coordinate_descent(task: Task, progress: Progress, start: Point) -> None:
    """Work on the weights that are not zero or whose moments near the box's edge, then look at all again.

    A run that stalls is finished by accelerated gradients.
    """
    columns, (n, n_classes) = sparse_rows(sp.csc_array(task.X)), task.targets.shape
    reach = np.full(len(start.W), np.inf)
    is_used = np.diff(columns.indptr) > 0
    reach[is_used] = _REACH / np.maximum.reduceat(
        np.abs(columns.data), columns.indptr[:-1][is_used].astype(int)
    )
    point, targets = start, np.ascontiguousarray(task.targets.T)
    S = task.scores(start) if start.W.any() else np.tile(start.b, (n, 1))
    P = task.softmax(S)[0]
    R, error = task.residual(P), 1.0
    for _ in range(_MOST_ROUNDS):
        if progress.is_over:
            break
        is_chosen = (point.W != 0) | (task.prior.A * _NEAR_THE_EDGE < R)
        if task.prior.low < 0:
            is_chosen |= -task.prior.B * _NEAR_THE_EDGE > R
        classes, features = np.nonzero(is_chosen.T.copy())
        prior, starts = task.prior.at((features, classes)), np.searchsorted(classes, np.arange(n_classes + 1))
        A, B = (np.full(len(features), n * width) for width in (prior.A, prior.B))
        weights = point.W[features, classes]
        chosen = WorkingSet(
            starts,
            features.copy(),
            weights,
            np.zeros(len(A)),
            reach[features],
            A,
            B,
            n * prior.alpha,
            prior.low,
            prior.high,
        )
        b, odds, totals, scores = point.b.copy(), P.T.copy(), np.ones(n), S.T.copy()
        wanted = max(3 * progress.tolerance, min(error**2, 0.7))
        for _ in range(_SWEEPS_PER_ROUND):
            slip = _sweep(columns, chosen, b, task.has_intercept, targets, scores, odds, totals)
            progress.iterations += 1
            if slip <= wanted or progress.is_over:
                break
        W = np.zeros_like(point.W)
        W[features, classes] = weights
        point, S = point._replace(W=W, b=b), scores.T.copy()
        pair = progress.check(point, S)
        P, error = task.softmax(S)[0], min(pair.error, error / 2)
        R = pair.R / pair.pull
    if not progress.is_solved:
        accelerated_gradients(task, progress, point)


@compile_loop
def _sweep(
    columns: SparseRows,
    chosen: WorkingSet,
    b: Array,
    has_intercept: bool,
    targets: Array,
    scores: Array,
    odds: Array,
    totals: Array,
) -> float:
    """One Newton step for each class, with ``P = odds / totals``. Returns the largest relative slope met."""
    data, rows, bounds = columns
    n, slip = len(totals), 0.0
    slopes, curvatures, change = np.empty(n), np.empty(n), np.empty(n)
    moves = np.zeros(len(chosen.weights))
    for k in range(len(b)):
        entries, shift = range(chosen.starts[k], chosen.starts[k + 1]), 0.0
        for i in range(n):
            p = min(odds[k, i] / totals[i], 1.0)
            slopes[i], curvatures[i] = p - targets[k, i], p * (1 - p) + 1e-12
            change[i] = 0.0
        # Nearly equal columns need many passes, so the entries that slip most are visited again.
        worst = budget = 0.0
        for visit in range(_MOST_VISITS):
            for e in entries:
                if chosen.slips[e] < _REVISITED * worst * (visit > 0):
                    continue
                j, old, slope, bend = chosen.features[e], chosen.weights[e] + moves[e], 0.0, 1e-300
                for at in range(bounds[j], bounds[j + 1]):
                    curved = data[at] * curvatures[rows[at]]
                    slope += data[at] * slopes[rows[at]] + curved * change[rows[at]]
                    bend += data[at] * curved
                budget += (bounds[j + 1] - bounds[j]) * (-1.0 if visit else 1.0)
                pull = bend * old - slope
                new = (pull - min(max(pull, -chosen.B[e]), chosen.A[e])) / (bend + chosen.alpha)
                new = min(max(new, chosen.low), chosen.high)
                chosen.slips[e] = abs(new - old) * bend / (max(chosen.A[e], abs(slope)) + 1e-300)
                if new == old == 0 and -_ASLEEP * chosen.B[e] < -slope < _ASLEEP * chosen.A[e]:
                    chosen.slips[e] = -1
                if visit == 0:
                    worst = max(worst, chosen.slips[e])
                if new != old:
                    moves[e] = min(max(new - chosen.weights[e], -chosen.reach[e]), chosen.reach[e])
                    move = chosen.weights[e] + moves[e] - old
                    for at in range(bounds[j], bounds[j + 1]):
                        change[rows[at]] += move * data[at]
            if budget < 0 or worst == 0:
                break
        slip = max(slip, worst)
        if has_intercept:
            slope = bend = 0.0
            for i in range(n):
                slope += slopes[i] + curvatures[i] * change[i]
                bend += curvatures[i]
            shift = -slope / bend
            for i in range(n):
                change[i] += shift

        largest = 0.0
        for i in range(n):
            largest = max(largest, abs(change[i]))
        length = min(1.0, _LARGEST_CHANGE / (largest + 1e-300))
        # Classes that are confused undo part of each other's steps, so a small step is stretched.
        is_settled = largest * _STRETCH <= _SAFE_CHANGE / 2
        for e in entries:
            is_settled &= moves[e] == 0 or chosen.weights[e] * (chosen.weights[e] + _STRETCH * moves[e]) > 0
            is_settled &= chosen.low <= chosen.weights[e] + _STRETCH * moves[e] <= chosen.high
        length = _STRETCH if is_settled else length
        while length * largest > _SAFE_CHANGE:
            rise = 0.0
            for i in range(n):
                slopes[i] = 1 + odds[k, i] / totals[i] * (vector_exp(length * change[i]) - 1)
                rise -= length * change[i] * targets[k, i]
            rise += sum_of_logs(slopes, n)
            for e in entries:
                old = chosen.weights[e]
                new = old + length * moves[e]
                rise += max(chosen.A[e] * new, -chosen.B[e] * new) - max(
                    chosen.A[e] * old, -chosen.B[e] * old
                )
                rise += chosen.alpha / 2 * (new * new - old * old)
            if rise < 0:
                break
            length /= 2
        b[k] += length * shift
        for e in entries:
            chosen.weights[e] = min(max(chosen.weights[e] + length * moves[e], chosen.low), chosen.high)
        for i in range(n):
            x = length * change[i]
            scores[k, i] += x
            grown = odds[k, i] * vector_exp(x)
            totals[i] = max(totals[i] + (grown - odds[k, i]), grown)
            odds[k, i] = grown
    return slip
