"""Solutions of the one-class IB along the cost K."""

from collections.abc import Iterable
from dataclasses import replace
from inspect import signature
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from semicvx.formulations.arguments import Array, whole
from semicvx.formulations.one_class import with_cost
from semicvx.formulations.one_class.blocks import bottleneck_of
from semicvx.formulations.one_class.records import Bottleneck
from semicvx.formulations.program import Program

from ..result import Result
from ..settings import Settings
from .methods import hard_result, is_sequential
from .search import best_solution, descend_from, ranked_starts, start_centres
from .sequential import Solution, descend
from .starts import SAMPLED_ROWS

_MOST_SWEEPS = 6
_SEEDED_COSTS = 3
_SMALLEST_SHARE, _FEWEST_ROWS = 0.01, 3


def cost_path(
    program: Program, costs: int | Iterable[float] = 20, method: str = "auto", **settings: Any
) -> list[Result]:
    """Solve a `one_class_ib` program for each cost K, keeping its edits. Each result holds its ``"K"``.

    The best sets are not nested, and can jump. Each set's objective is a line in K, so every set found is a
    start wherever it beats the set there, in sweeps up and down the path.

    Parameters
    ----------
    costs
        The values of K, in any order, or how many to choose between a ball of 1% of the rows and one of nearly all.
    method, **settings
        Those of `solve`. ``time_limit`` is for the whole path.

    Examples
    --------
    >>> from semicvx.formulations import one_class_ib
    >>> program = one_class_ib([[0.0], [0.1], [1.0], [9.0]], K=1.0)
    >>> [int(result["q"].sum()) for result in cost_path(program, [0.1, 1.0, 100.0])]
    [2, 3, 4]
    """
    from ..dispatch import read_settings  # which imports this package for its table of methods

    shared = {name: settings[name] for name in signature(read_settings).parameters if name in settings}
    clock, single, D = read_settings(**shared), replace(bottleneck_of(with_cost(program, 1)), n_balls=1), None
    if not isinstance(costs, Iterable):
        count = whole("costs, unless it lists the values of K,", costs)
        centres, D = start_centres(single, [], clock)
        costs = _spanning_costs(D, single.points.smoothing_costs(centres), count)
    programs = [with_cost(program, K) for K in costs]
    if not programs:
        raise ValueError("costs is empty. List at least one value of K, or say how many to choose.")
    tasks = [bottleneck_of(each) for each in programs]
    order = sorted(range(len(tasks)), key=lambda position: tasks[position].K or 0.0)
    is_pooled = method in ("auto", "sequential") and clock.warm_start and len(shared) == len(settings)
    if is_pooled and is_sequential(program, clock):
        solutions = _pooled(tasks, order, D, clock)
        D = single.points.distances(np.concatenate([solution.centres for solution in solutions]))
        each = zip(tasks, solutions, np.split(D, len(tasks)), strict=True)
        results = list(starmap(hard_result, each))
        results = [replace(result, method="sequential", seconds=clock.elapsed) for result in results]
    else:
        results = _one_by_one(programs, order, method, clock, settings)
    return [
        replace(result, variables={**result.variables, "K": np.array(task.K)}) if result.variables else result
        for result, task in zip(results, tasks, strict=True)
    ]


def _spanning_costs(D: Array, smoothing_costs: Array, count: int) -> Array:
    """The radii of the tightest of these centres' balls, for sizes in geometric steps."""
    n, ordered = D.shape[1], np.sort(D, axis=1)
    tightest = ordered.min(axis=0)
    # Below this cost, none of the balls saves as much as its flat rows cost, so the empty one is better.
    least = ((ordered.cumsum(axis=1) + smoothing_costs[:, None]) / np.arange(1, n + 1)).min()
    fewest = max(_SMALLEST_SHARE * n, _FEWEST_ROWS, int(np.searchsorted(tightest, least)) + 1)
    radii = np.interp(np.geomspace(min(fewest, n), n, count) - 1, np.arange(n), tightest)
    radii[-1] = 1.01 * D.max(axis=1).min() if count > 1 else radii[-1]
    return np.unique(radii[radii > 0]) if radii.any() else np.ones(1)


def _one_by_one(
    programs: list[Program], order: list[int], method: str, clock: Settings, settings: dict[str, Any]
) -> list[Result]:
    """Each cost on its own, and then from its neighbours' solutions."""
    from ..dispatch import solve

    def solved(position: int, **start: Any) -> Result:
        limit: Any = {"time_limit": max(clock.remaining, 0)} if clock.time_limit < np.inf else {}
        return solve(programs[position], method, **settings | limit | start)

    results = [solved(position) for position in range(len(programs))]
    for direction in (order, order[::-1]) if clock.warm_start and method != "exact" else ():
        for before, position in pairwise(direction):
            if results[before].variables and results[position].variables and not clock.expired:
                rivals = results[position], solved(position, start=results[before])
                results[position] = min(rivals, key=lambda each: np.inf if each.value is None else each.value)
    return results


def _pooled(tasks: list[Bottleneck], order: list[int], D: Array | None, settings: Settings) -> list[Solution]:
    """Large inputs share one set of starts among all costs. Small ones can afford a search at each."""
    first, best = tasks[0], dict[int, Solution]()
    if first.n_balls == 1 and first.points.n > SAMPLED_ROWS:
        seeded = [tasks[position].K or 0.0 for position in order[:: -(-len(order) // _SEEDED_COSTS)]]
        D = start_centres(first, seeded, settings)[1] if D is None else D
        last = D[:0]
        for position in order:
            (start, *_) = ranked_starts(tasks[position], [*D, *last])
            best[position] = found = descend_from(tasks[position], start, settings)
            last = last if found.prices is None else found.prices[None]
    else:
        step = 1 if first.points.n <= SAMPLED_ROWS else -(-len(order) // _SEEDED_COSTS)
        best = {position: best_solution(tasks[position], settings) for position in order[::step]}

    for direction in [order[::-1], order] * (_MOST_SWEEPS // 2):
        before = dict(best)
        for position in direction:
            task = tasks[position]
            rival = min(best.values(), key=lambda solution: solution.cost(task.K))
            if position not in best or rival.cost(task.K) < best[position].cost(task.K):
                best[position] = descend(task, rival.q, settings, prices=rival.prices)
        if best == before:
            break
    return [best[position] for position in range(len(tasks))]
