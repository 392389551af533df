"""S4VM's pool: many local optima of one S3VM, as unlike each other as can be found."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from semicvx.formulations.arguments import Array, whole
from semicvx.formulations.program import Program

from ..labelings import ROUGH, best_labeling, preferred_labeling
from ..pivoting_backend import pivot_if_slow
from ..result import Result
from ..search import Search
from ..settings import Settings
from ..switching import switch_many, switched_labels
from .descents import AT_ONCE, Descents, can_descend_together

# The published starts: most are random, and the others are the supervised labels with some of them flipped.
_STARTS_PER_NEAR_START = 5
_NEAR_FLIPS = 0.2
_RANDOM_FLIPS = 0.5
_LEAST_DISTANCE = 0.25  # the share of unlabeled rows in which two annealed separators should differ
_CROWDING_COST = 1e5
_FIRST_TEMPERATURE = 0.1  # times the first objective
_LAST_HEAT = 0.1


@dataclass(frozen=True, eq=False)
class _Optimum:
    """``model`` is known after `Descents`."""

    is_positive: Array
    objective: float
    model: Array | None = None

    @property
    def y(self) -> Array:
        return 2.0 * self.is_positive - 1


def sample_separators(
    program: Program, settings: Settings, *, n_separators: int = 10, n_starts: int = 100
) -> Result:
    """Search from many starts, cluster the labelings found, and keep the best of each cluster."""
    size, (search, first, best) = whole("n_separators", n_separators), _begin(program, settings, n_starts)
    found, together = [best], Descents(search) if can_descend_together(search) else None
    while len(found) < n_starts and search.has_choice and not search.limit_reached:
        numbers = range(len(found), min(len(found) + (AT_ONCE if together else 1), n_starts))
        starts = [_flipped(search, first, _flips(number)) for number in numbers]
        found += _descend_together(search, together, starts) if together else [_descend(search, starts[0])]
    found.sort(key=lambda optimum: optimum.objective)
    if len(found) > size:
        bits = np.packbits([optimum.is_positive for optimum in found], axis=1)
        distances = np.concatenate(
            [np.bitwise_count(row ^ bits[t + 1 :]).sum(axis=1) for t, row in enumerate(bits)]
        )
        clusters = fcluster(linkage(np.sqrt(distances), "ward"), size, "maxclust")
        found = [found[place] for place in np.unique(clusters, return_index=True)[1]]
    return _pooled(search, found, together)


def anneal_separators(
    program: Program, settings: Settings, *, n_separators: int = 10, n_starts: int = 100
) -> Result:
    """Simulated annealing on the sum of the separators' objectives, with a high cost for similar pairs.

    A move flips labels of one separator, fewer as the temperature falls, and searches from there.
    """
    size, (search, first, best) = whole("n_separators", n_separators), _begin(program, settings, n_starts)
    pool, rng = [best], settings.rng
    while len(pool) < min(size, n_starts) and search.has_choice and not search.limit_reached:
        pool.append(_descend(search, _flipped(search, first, _RANDOM_FLIPS)))
    n_unlabeled, scale = len(search.structure.labels.unlabeled), abs(pool[0].objective)

    def energy(optimum: _Optimum, place: int) -> float:
        others = pool[:place] + pool[place + 1 :]
        distances = np.array([np.count_nonzero(optimum.is_positive != each.is_positive) for each in others])
        crowding = (1 - distances / (_LEAST_DISTANCE * n_unlabeled)).clip(0).sum()
        return optimum.objective + _CROWDING_COST * scale * crowding

    for move, heat in enumerate(np.geomspace(1, _LAST_HEAT, n_starts - len(pool))):
        if search.limit_reached or not search.has_choice:
            break
        place = move % len(pool)
        moved = _descend(search, _flipped(search, pool[place].y, heat * _RANDOM_FLIPS))
        rise = energy(moved, place) - energy(pool[place], place)
        if rise < heat * _FIRST_TEMPERATURE * scale * rng.exponential():
            pool[place] = moved
    return _pooled(search, pool)


def _begin(program: Program, settings: Settings, n_starts: int) -> tuple[Search, Array, _Optimum]:
    """The supervised labels, and the TSVM's separator, which a search at the full costs often misses."""
    whole("n_starts", n_starts)
    search = Search(program, settings)
    y, _ = switched_labels(search)
    pivot_if_slow(search)
    return search, search.relabel(search.supervised, search.structure.row_costs), _reached(search, y)


def _flips(number: int) -> float:
    return 0.0 if number == 1 else _RANDOM_FLIPS if number % _STARTS_PER_NEAR_START else _NEAR_FLIPS


def _flipped(search: Search, y: Array, flips: float) -> Array:
    """Flip a share of the labels at random, and make them admissible."""
    if not flips:
        return y
    preference = y * (search.settings.rng.random(len(y)) - flips)
    return preferred_labeling(search.structure, preference, search.settings, ROUGH)


def _descend(search: Search, y: Array) -> _Optimum:
    """Switch labels at the full costs."""
    return _reached(search, switch_many(search, y, search.supervised)[0])


def _descend_together(search: Search, together: Descents, starts: list[Array]) -> list[_Optimum]:
    structure, optima = search.structure, []
    for end in together.ends(np.array(starts)):
        y, model = best_labeling(structure, end.scores, structure.row_costs, search.settings), end.model
        objective = float(model @ model / 2 + structure.row_costs @ structure.loss(y * end.scores))
        search.record("descent", objective)
        optima.append(_Optimum(y > 0, objective, model))
    return optima


def _reached(search: Search, y: Array) -> _Optimum:
    last = search.trace[-1]
    return _Optimum(y > 0, last["objective"] - last.get("saved", 0.0))


def _pooled(search: Search, optima: list[_Optimum], together: Descents | None = None) -> Result:
    """The result of the best separator, with all distinct ones, polished and best first, as its ``pool``."""
    results: dict[bytes, Result] = {}
    for optimum in {each.is_positive.tobytes(): each for each in optima}.values():
        y, model = optimum.y, optimum.model
        result = search.finish(
            y, together.warm_start(model, y) if together and model is not None else search.supervised
        )
        results[result["y"].tobytes()] = replace(result, trace=(), supervised=None)
    pool = sorted(results.values(), key=lambda each: each.value or 0.0)
    whole_run = {name: getattr(result, name) for name in ("trace", "iterations", "supervised")}
    return replace(pool[0], pool=tuple(pool), status=search.limit_reached or pool[0].status, **whole_run)
