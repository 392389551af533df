"""WellSVM's master by a primal-dual interior-point method, for data on which sweeps stall.

It solves the QCQP: minimize ``s - sum(alpha) + alpha' Diag(ridge) alpha / 2`` subject to
``||model_t||^2 / 2 <= s`` for every labeling t (multipliers mu), ``alpha >= 0`` and, for the hinge, ``alpha <= cost``.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared, ridge
from semicvx.formulations.structure import Structure

from ..native.space import KernelSpace, Space, factorized
from .mixture import Mixture

_MOST_STEPS = 150
_TYPICAL_STEPS = 25
_LARGEST_SYSTEM = 3000
_LARGEST_DESIGN = 5e7
_TO_BOUNDARY = 0.99
_BLAS_SPEEDUP = 16


def sweeps_per_solve(space: Space, n_labelings: int) -> float:
    """About what a solve costs, in sweeps; infinite where it is out of reach."""
    size = _system_size(space, n_labelings)
    if size > _LARGEST_SYSTEM or size * space.n > _LARGEST_DESIGN:
        return np.inf
    flops = size**3 / 3 if size == space.n else space.n * size**2
    return _TYPICAL_STEPS * flops / _BLAS_SPEEDUP / (2 * n_labelings * space.matrix.size + 1)


def steps(structure: Structure, space: Space, labelings: Array) -> Iterator[Mixture]:
    """The best point so far, after each step."""
    costs, ridges, count = structure.row_costs, ridge(structure), len(labelings)
    # Each limit on alpha is ``offset + sign alpha >= 0``.
    signs, offsets = np.array([[1.0], [-1.0]]), np.stack([0 * costs, costs])
    signs, offsets = (signs[:1], offsets[:1]) if is_squared(structure) else (signs, offsets)
    mu = np.full(count, 1 / count)
    # Far inside the limits, and infeasible in s: a feasible start would hug the boundary on badly scaled data.
    alpha, prices = costs / 2, np.ones_like(offsets)
    point = best = Mixture.of(structure, space, labelings, alpha, mu)
    s, slack, length = 0.0, np.full(count, alpha.sum()), 1.0
    for _ in range(_MOST_STEPS):
        room, M = offsets + signs * alpha, point.margins
        centring = np.clip(1 - length, 0.1, 0.7)  # more after a short step
        barrier = centring * (np.vdot(room, prices) + slack @ mu) / (room.size + count)
        solve = _solver(structure, space, labelings, mu, ridges + (prices / room).sum(axis=0))
        pull = 1 - ridges * alpha - mu @ M + (signs * barrier / room).sum(axis=0)
        responses = solve(np.column_stack([pull, M.T]))
        system = np.ones((count + 1, count + 1))
        system[:-1, :-1], system[-1, -1] = M @ responses[:, 1:] + np.diag(slack / mu), 0
        target = np.append(barrier / mu - s + point.norms / 2 + M @ responses[:, 0], 1 - mu.sum())
        try:
            d_mu, (d_s,) = np.split(np.linalg.solve(system, target), [count])
        except np.linalg.LinAlgError:
            break
        d_alpha = responses[:, 0] - responses[:, 1:] @ d_mu
        d_slack = (barrier - slack * (mu + d_mu)) / mu
        d_prices = (barrier - prices * (room + signs * d_alpha)) / room

        pairs = (room, signs * d_alpha), (prices, d_prices), (mu, d_mu), (slack, d_slack)
        length = _TO_BOUNDARY / max(_TO_BOUNDARY, *(np.max(-step / value) for value, step in pairs))
        alpha, mu, s = alpha + length * d_alpha, mu + length * d_mu, s + length * d_s
        slack, prices = slack + length * d_slack, prices + length * d_prices
        point = Mixture.of(structure, space, labelings, alpha, mu / mu.sum())
        if not (np.isfinite(point.gap) and (offsets + signs * alpha).min() > 0):
            break
        best = point if point.value - point.floor < best.value - best.floor else best
        yield best
    yield best


def _system_size(space: Space, n_labelings: int) -> int:
    return space.n if isinstance(space, KernelSpace) else min(space.n, (space.width + 1) * n_labelings)


def _solver(
    structure: Structure, space: Space, labelings: Array, mu: Array, diagonal: Array
) -> Callable[[Array], Array]:
    """Solves with the mixed kernel plus a diagonal, through the features if those are fewer than the rows."""
    weighted = labelings.T * np.sqrt(mu)
    if _system_size(space, len(mu)) == space.n:
        mixed = (structure.model.features.gram + 1.0) * (weighted @ weighted.T)
        return factorized(mixed + np.diag(diagonal))
    X = np.c_[space.matrix.toarray() if sp.issparse(space.matrix) else space.matrix, np.ones(space.n)]
    scale = 1 / np.sqrt(diagonal)[:, None]
    design = ((weighted * scale)[:, :, None] * X[:, None, :]).reshape(space.n, -1)
    solve_features = factorized(np.eye(design.shape[1]) + design.T @ design)

    def solve_scaled(B: Array) -> Array:
        return B - design @ solve_features(design.T @ B)

    def solve(B: Array) -> Array:
        """Woodbury's formula cancels when the diagonal is small, so it is refined."""
        found = solve_scaled(scale * B)
        for _ in range(2):
            found += solve_scaled(scale * B - found - design @ (design.T @ found))
        return scale * found

    return solve
