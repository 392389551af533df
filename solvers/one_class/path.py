"""Solutions of the one-class IB along the cost K."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from semicvx.formulations.one_class import with_cost
from semicvx.formulations.one_class.blocks import bottleneck_of
from semicvx.formulations.one_class.records import Bottleneck
from semicvx.formulations.program import Program

from ..result import Result
from ..settings import Settings
from .methods import hard_result, is_sequential
from .search import best_solution, ranked_starts, start_distances
from .sequential import Solution, descend
from .starts import SAMPLED_ROWS

_MOST_SWEEPS = 6
_SEEDED_COSTS = 3


def cost_path(program: Program, costs: Iterable[float], **settings: Any) -> list[Result]:
    """Solve a `one_class_ib` program for each cost K, keeping its edits. The results are in the order given.

    The best sets are not nested, and can jump. Each set's objective is a line in K, so every set found is a
    start wherever it beats the set there, in sweeps up and down the path.

    Parameters
    ----------
    **settings
        Those of `solve`. ``time_limit`` is for the whole path.

    Examples
    --------
    >>> from semicvx.formulations import one_class_ib
    >>> program = one_class_ib([[0.0], [0.1], [1.0], [9.0]], K=1.0)
    >>> [int(result["q"].sum()) for result in cost_path(program, [0.1, 1.0, 100.0])]
    [2, 3, 4]
    """
    from ..dispatch import read_settings, solve  # which imports this package for its table of methods

    programs = [with_cost(program, K) for K in costs]
    tasks = [bottleneck_of(each) for each in programs]
    order = sorted(range(len(tasks)), key=lambda position: tasks[position].K or 0.0)
    shared = {name: settings.pop(name) for name in read_settings.__kwdefaults__ or () if name in settings}
    clock = read_settings(**shared)
    if tasks and is_sequential(program, clock) and clock.warm_start and not settings:
        solutions = _pooled(tasks, order, clock)
        results = [hard_result(task, solutions[position]) for position, task in enumerate(tasks)]
        return [replace(result, method="sequential", seconds=clock.elapsed) for result in results]

    def solved(position: int, **start: Result) -> Result:
        limit = {"time_limit": max(clock.remaining, 0)} if clock.time_limit < np.inf else {}
        return solve(programs[position], **(shared | limit), **settings, **start)

    results = [solved(position) for position in range(len(programs))]
    if clock.warm_start and settings.get("method") != "exact":
        for direction in (order, order[::-1]):
            for before, position in zip(direction, direction[1:], strict=False):
                if results[before].variables and results[position].variables and not clock.expired:
                    rivals = results[position], solved(position, start=results[before])
                    results[position] = min(
                        rivals, key=lambda each: np.inf if each.value is None else each.value
                    )
    return results


def _pooled(tasks: list[Bottleneck], order: list[int], settings: Settings) -> dict[int, Solution]:
    """Large inputs share one set of starts among all costs. Small ones can afford a search at each."""
    first, best = tasks[0], dict[int, Solution]()
    if first.n_balls == 1 and first.points.n > SAMPLED_ROWS:
        seeded = [tasks[position].K or 0.0 for position in order[:: -(-len(order) // _SEEDED_COSTS)]]
        D = start_distances(first, seeded, settings)
        for position in order:
            task = tasks[position]
            best[position] = found = descend(task, ranked_starts(task, D)[0], settings)
            D = np.vstack([D[: len(D) - (position != order[0])], task.points.distances(found.centres)])
    else:
        step = 1 if first.points.n <= SAMPLED_ROWS else -(-len(order) // _SEEDED_COSTS)
        best = {position: best_solution(tasks[position], settings) for position in order[::step]}

    for direction in [order[::-1], order] * (_MOST_SWEEPS // 2):
        before = dict(best)
        for position in direction:
            task = tasks[position]
            rival = min(best.values(), key=lambda solution: solution.cost(task.K))
            if position not in best or rival.cost(task.K) < best[position].cost(task.K):
                best[position] = descend(task, rival.q, settings)
        if best == before:
            break
    return best
