"""The sequential algorithm: move one row at a time, by the exact change in the objective."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from semicvx.formulations.arguments import Array
from semicvx.formulations.one_class.divergences import KL, ItakuraSaito, SquaredEuclidean, UnnormalizedKL
from semicvx.formulations.one_class.points import Points
from semicvx.formulations.one_class.records import Bottleneck

from ..native.rows import DenseRows, Rows, SparseRows
from ..result import Round, Status
from ..settings import Settings
from .assignment import boundary, hard_memberships, smallest
from .compiled import ENTROPY, LOGARITHM, OUTSIDE, SQUARED, Balls, swap, sweep

KINDS = {SquaredEuclidean: SQUARED, KL: ENTROPY, UnnormalizedKL: ENTROPY, ItakuraSaito: LOGARITHM}
MAX_ROUNDS = 300

_ROUNDING = 1e-13
_RUNS = 512  # rows are visited in this many shuffled runs, which keeps memory access sequential
_NEAR_SHARE, _FEWEST_NEAR = 0.08, 200
_NEAR_SWEEPS = 30


@dataclass(frozen=True, eq=False)
class Solution:
    """Hard memberships with their means. ``distortion`` is summed over the rows, smoothing included."""

    q: Array
    centres: Array
    distortion: float
    status: Status = "converged"
    trace: tuple[Round, ...] = ()
    prices: Array | None = None  # what each row costs, or would cost, in its best ball

    @cached_property
    def n_outside(self) -> int:
        return self.q.shape[1] - np.count_nonzero(self.q)

    def cost(self, K: float | None) -> float:
        return (self.distortion + (K or 0) * self.n_outside) / self.q.shape[1]


def solution_of(points: Points, q: Array, sums: Array, weights: Array) -> Solution:
    centres = points.means(sums, weights)
    flat = points.smoothing and points.smoothing * len(q) * points.divergence.generator(points.u).sum()
    distortion = points.F @ q.any(axis=0) + flat - weights @ points.divergence.of_rows(centres)
    return Solution(q, centres, max(float(distortion), 0.0))


def descend(
    task: Bottleneck, q: Array, settings: Settings, max_rounds: int = MAX_ROUNDS, prices: Array | None = None
) -> Solution:
    """Rounds of moves from ``q``, until a sweep over all rows finds no gain.

    Rows far from the boundary seldom move, so most sweeps visit only the near ones, judged by their last prices or
    at first by the estimates ``prices``. A divergence without compiled prices has only "assign, then re-centre".
    """
    points, trace = task.points, list[Round]()
    mover = _Mover(task, settings, prices) if type(points.divergence) in KINDS else None
    sums, weights = points.sums(q)
    best, is_settled = solution_of(points, q, sums, weights), False
    status: Status = "converged"
    while True:
        trace.append({"round": len(trace), "objective": best.cost(task.K), "seconds": settings.elapsed})
        if is_settled and task.K is not None:
            break
        if settings.expired or len(trace) > max_rounds:
            status = "time_limit" if settings.expired else "iteration_limit"
            break
        proposal, is_settled = (
            mover.round(best, sums, weights) if mover and not is_settled else (best.q, False)
        )
        # Where no single row gains by entering or leaving, this step changes nothing. Swaps can miss it.
        if (task.K is None or mover is None) and np.array_equal(proposal, best.q):
            proposal, is_settled = hard_memberships(task, points.distances(best.centres)), False
        if np.array_equal(proposal, best.q):
            break
        sums, weights = points.sums(proposal)
        found = solution_of(points, proposal, sums, weights)
        if found.cost(task.K) >= best.cost(task.K):
            break
        best = found
    return replace(
        best, status=status, trace=tuple(trace), prices=mover.prices if mover and mover.has_prices else None
    )


def rows_of(points: Points) -> Rows:
    X = points.X
    if sp.issparse(X):
        return SparseRows(X.data, *(each.view(f"u{each.itemsize}") for each in (X.indices, X.indptr)))
    return DenseRows(np.ascontiguousarray(X))


def balls_of(points: Points, solution: Solution, sums: Array, weights: Array) -> Balls:
    """The compiled state. Made anew each round, so that rounding errors do not pile up."""
    kind, q, centres = KINDS[type(points.divergence)], solution.q, solution.centres
    labels = np.full(points.n, OUTSIDE)
    for ball, members in enumerate(q):
        labels[members] = ball
    entropies = np.empty((0, 0))
    if kind == SQUARED:
        totals = np.einsum("cj,cj->c", sums, sums)
        magnitude = np.einsum("cj,cj->", centres, centres) + solution.distortion / max(weights.sum(), 1)
    else:
        logs = np.log(np.where(sums > 0, sums, 1))
        entropies = sums * logs
        totals = (sums if kind == ENTROPY else logs).sum(axis=1)
        magnitude = (
            (np.abs(logs) + 1).sum() * weights.max()
            if kind == LOGARITHM
            else np.abs(entropies).sum() + sums.sum()
        )
    noise = float(_ROUNDING * magnitude)
    return Balls(kind, points.F, points.smoothing, noise, labels, q.sum(axis=1), sums, entropies, totals)


class _Mover:
    def __init__(self, task: Bottleneck, settings: Settings, prices: Array | None) -> None:
        n = task.points.n
        self.task, self.settings, self.rows = task, settings, rows_of(task.points)
        run = n // _RUNS + 1
        order = (settings.rng.permutation(-(-n // run))[:, None] * run + np.arange(run)).ravel()
        self.order = order[order < n]
        self.has_prices, self.targets = prices is not None, np.zeros(n, dtype=np.int64)
        self.prices = np.empty(n) if prices is None else prices.copy()

    def round(self, solution: Solution, sums: Array, weights: Array) -> tuple[Array, bool]:
        """Sweeps over the rows near the boundary, then one over all: the memberships, and whether that moved none."""
        task, n = self.task, len(self.order)
        balls = balls_of(task.points, solution, sums, weights)
        if n > _FEWEST_NEAR and self.has_prices:
            edge = boundary(self.prices, task.size or 0) if task.K is None else task.K
            is_near = smallest(np.abs(self.prices - edge), max(int(_NEAR_SHARE * n), _FEWEST_NEAR))
            near = self.order[is_near[self.order]]
            for _ in range(_NEAR_SWEEPS):
                if self.settings.expired or not self._sweep(balls, near):
                    break
        self.has_prices, is_settled = True, not self._sweep(balls, self.order)
        return balls.labels == np.arange(task.n_balls)[:, None], is_settled

    def _sweep(self, balls: Balls, order: Array) -> int:
        K, prices = self.task.K, self.prices
        n_moves = sweep(self.rows, balls, order, np.nan if K is None else K, prices, self.targets)
        if K is not None:
            return n_moves
        # At a fixed size, the costliest rows inside are paired with the cheapest outside.
        is_inside = balls.labels[order] != OUTSIDE
        belongs = smallest(prices[order], int(is_inside.sum()))
        leaving, entering = order[is_inside & ~belongs], order[belongs & ~is_inside]
        leaving, entering = leaving[np.argsort(-prices[leaving])], entering[np.argsort(prices[entering])]
        return n_moves + swap(self.rows, balls, leaving, entering, self.targets)
