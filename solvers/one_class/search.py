"""The hard one-class IB from several starts, with further balls found by peeling."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array, whole
from semicvx.formulations.one_class.records import Bottleneck

from ..result import Result
from ..settings import Settings
from .assignment import hard_memberships, smallest
from .sequential import MAX_ROUNDS, Solution, descend
from .starts import SAMPLED_ROWS, concentrate, promising_sets

_FINALISTS = 4


def best_solution(
    task: Bottleneck,
    settings: Settings,
    start: Result | None = None,
    n_init: int = 1,
    max_rounds: int = MAX_ROUNDS,
) -> Solution:
    """The best of ``n_init`` searches, or one descent from the centres of ``start``."""
    n_init, max_rounds = whole("n_init", n_init), whole("max_rounds", max_rounds)
    found = []
    for _ in range(n_init if start is None else 1):
        if start is not None:
            starts = [task.points.distances(centres_of(task, start))]
        else:
            starts = _finalists(task, settings) if task.n_balls == 1 else _peelings(task, settings)
        found += [descend_from(task, D, settings, max_rounds) for D in starts]
        if settings.expired:
            break
    best = min(found, key=lambda solution: solution.cost(task.K))
    return replace(best, status="time_limit") if found[-1].status == "time_limit" else best


def centres_of(task: Bottleneck, start: Result) -> Array:
    expected = (task.n_balls, task.points.X.shape[1])
    centres = np.atleast_2d(start["w"]) if isinstance(start, Result) else np.empty(0)
    if centres.shape != expected:
        raise ValueError(
            f"start must be a one-class result with {expected[0]} centres of {expected[1]} features."
        )
    return centres - task.points.origin


def start_centres(task: Bottleneck, costs: Sequence[float], settings: Settings) -> tuple[Array, Array]:
    """Several promising centres, and the distances of all rows from each."""
    points, is_large = task.points, task.points.n > SAMPLED_ROWS
    n_kept = _FINALISTS if task.size else 1 if is_large else 2
    centres, counts = promising_sets(points, task.size, costs, n_kept, settings)
    D = points.distances(centres)
    # The mean of a few sampled rows is farther from the other rows than the mean of all its neighbours.
    return concentrate(points, D, counts)[1:] if is_large and not settings.expired else (centres, D)


def descend_from(task: Bottleneck, D: Array, settings: Settings, max_rounds: int = MAX_ROUNDS) -> Solution:
    """From the sets that some centres attract, given the distances from them."""
    return descend(task, hard_memberships(task, D), settings, max_rounds, D.min(axis=0))


def ranked_starts(task: Bottleneck, D: Array | list[Array]) -> list[Array]:
    """The distances from those of these centres that attract distinct sets, the cheapest first."""
    costs = [cost_around(task, row) for row in D]
    return [D[position][None] for position in np.unique(costs, return_index=True)[1]]


def cost_around(task: Bottleneck, distances: Array) -> float:
    """The cost of the best set for these distances, up to a constant."""
    if task.size is None:
        return float(np.minimum(distances, task.K or 0).sum())
    return float(distances @ smallest(distances, task.size))


def _finalists(task: Bottleneck, settings: Settings) -> list[Array]:
    starts = ranked_starts(task, start_centres(task, [] if task.K is None else [task.K], settings)[1])
    return starts[: 1 if task.points.n > SAMPLED_ROWS else 2 * _FINALISTS]


def peel(task: Bottleneck, sizes: Sequence[int | None], settings: Settings) -> Array:
    """The centres of single balls, each fitted to the rows that the earlier ones left."""
    points, centres = task.points, []
    for size in sizes:
        single = replace(task, points=points, n_balls=1, size=size and min(size, points.n))
        solution = best_solution(single, settings)
        centres.append(solution.centres[0])
        if solution.n_outside and len(centres) < len(sizes):
            points = points.take(np.flatnonzero(~solution.q[0]))
    return np.array(centres)


def _peelings(task: Bottleneck, settings: Settings) -> list[Array]:
    """At a fixed size, equal shares can split a large cluster and miss a small one, so spare balls are peeled."""
    points, n_balls = task.points, task.n_balls
    size = task.size and task.size // n_balls
    D = points.distances(peel(task, [size] * (n_balls + 2), settings))
    kept = list(range(len(D)))

    def cost_without(ball: int) -> float:
        return cost_around(task, D[[other for other in kept if other != ball]].min(axis=0))

    while len(kept) > n_balls:
        kept.remove(min(kept, key=cost_without))
    return [D[:n_balls]] + [D[kept]] * (kept != list(range(n_balls)))
