"""Starts for the one-class IB: the densest neighbourhoods of some rows, refined together on a sample.

A random subset is a bad start, since its mean is the global mean. Trying every row against every row costs n^2.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from semicvx.formulations.arguments import Array
from semicvx.formulations.one_class.points import Points

from ..settings import Settings
from .assignment import smallest

SAMPLED_ROWS = 1500

_MOST_SAMPLED_ROWS = 10_000
_SAMPLED_ROWS_INSIDE = 30
_SEEDS, _MOST_SEEDS = 128, 1000
_SEEDS_INSIDE = 6
_SEED_ENTRIES = 2**18  # small inputs try as many seeds as this many distances allow
_BATCH = 32
_REFINED = 32
_STEPS_PER_HALVING = 2
_LADDER_RATIO = 2.5


def promising_sets(
    points: Points, size: int | None, costs: Sequence[float], n_kept: int, settings: Settings
) -> tuple[Array, Array]:
    """The centres of some tight sets, and how many of all the rows each stands for.

    For a ``size``, the best ``n_kept`` of that size. Otherwise the best of each size on a ladder, and for each
    of the ``costs`` the best ball around a seed.
    """
    n, rng = points.n, settings.rng
    rarity = n / size if size else 1.0
    n_sampled = min(n, int(np.clip(_SAMPLED_ROWS_INSIDE * rarity, SAMPLED_ROWS, _MOST_SAMPLED_ROWS)))
    whole = points if n_sampled == n else points.take(np.sort(rng.choice(n, n_sampled, replace=False)))
    sample = _on_used_columns(whole)
    n_seeds = int(np.clip(_SEEDS_INSIDE * rarity, max(_SEEDS, _SEED_ENTRIES / n_sampled), _MOST_SEEDS))
    D = _seed_distances(sample, rng.permutation(n_sampled)[:n_seeds], settings)
    totals = np.sort(D, axis=1).cumsum(axis=1)

    if size:
        sizes = [min(max(round(size * n_sampled / n), 2), n_sampled, size)]
    else:
        steps = int(np.log(n_sampled) / np.log(_LADDER_RATIO)) + 1
        sizes = sorted({round(each) for each in np.geomspace(min(2, n), n_sampled, steps)})
    n_refined = max(_REFINED // len(sizes), n_kept, 4)
    sets = []
    for each in sizes:
        seeds = _spread_out(D, np.argsort(totals[:, each - 1])[:_SEEDS], each, n_refined)
        sets.append(_refine(sample, np.array([smallest(row, each) for row in D[seeds]]), n_kept, settings))
    for K in costs:
        seed = np.minimum(D, K).sum(axis=1).argmin()
        sets.append(smallest(D[seed], int(np.count_nonzero(D[seed] < K)) or 1)[None])
    members = np.concatenate(sets)
    counts = np.full(len(members), size) if size else np.rint(members.sum(axis=1) * n / n_sampled)
    return whole.centres(members), counts.astype(int)


def concentrate(points: Points, D: Array, counts: Array) -> tuple[Array, Array, Array]:
    """For each row of D, take its nearest rows and centre on them: their memberships, centres and distances."""
    members = np.array([smallest(row, count) for row, count in zip(D, counts, strict=True)])
    centres = points.centres(members)
    return members, centres, points.distances(centres)


def _seed_distances(sample: Points, seeds: Array, settings: Settings) -> Array:
    batches = []
    for batch in np.array_split(seeds, len(seeds) // _BATCH + 1):
        batches.append(sample.distances(sample.centres(batch[:, None] == np.arange(sample.n))))
        if settings.expired:
            break
    return np.concatenate(batches)


def _spread_out(D: Array, ranked: Array, size: int, count: int) -> list[int]:
    """The first of these rows of D, with those last whose neighbourhoods mostly repeat an earlier one."""
    covered, fresh, repeats = np.zeros(D.shape[1], dtype=bool), list[int](), list[int]()
    for seed in ranked:
        members = smallest(D[seed], size)
        if not fresh or np.count_nonzero(members & covered) < 0.8 * size:
            fresh.append(seed)
            covered |= members
        else:
            repeats.append(seed)
        if len(fresh) == count:
            break
    n_first = max(count * 3 // 4, 1)
    return (fresh[:n_first] + repeats + fresh[n_first:])[:count]


def _refine(sample: Points, members: Array, n_kept: int, settings: Settings) -> Array:
    """Successive halving: all sets take a few steps, and the costlier ones are dropped.

    A sample can rank two clusters wrongly, so variants of one cluster do not crowd out the others.
    """
    size, D = int(members[0].sum()), sample.distances(sample.centres(members))
    while True:
        for _ in range(_STEPS_PER_HALVING):
            members, centres, D = concentrate(sample, D, np.full(len(D), size))
        costs = np.einsum("ci,ci->c", D, members) + sample.smoothing_costs(centres)
        distinct = np.unique(costs, return_index=True)[1]
        if len(distinct) <= 2 * n_kept or settings.expired:
            return members[_spread_out(D, distinct, size, n_kept)]
        D = D[_spread_out(D, distinct, size, max(len(D) // 4, n_kept))]


def _on_used_columns(points: Points) -> Points:
    """A sample of sparse rows uses few of the columns, and centres are dense."""
    if not sp.issparse(points.X) or not points.X.nnz:
        return points
    is_used = np.bincount(points.X.indices, minlength=points.X.shape[1]) > 0
    return replace(points, X=points.X[:, is_used], u=points.u[is_used], origin=points.origin[is_used])
