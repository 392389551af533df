"""WellSVM's master by a primal-dual interior-point method, for data on which sweeps stall.

It solves the QCQP: minimize ``s - sum(alpha) + alpha' Diag(ridge) alpha / 2`` subject to
``||model_t||^2 / 2 <= s`` for every labeling t (multipliers mu), ``alpha >= 0`` and, for the hinge, ``alpha <= cost``.
Such data leave few rows at the margin, so it works on those, and starts near the last solution.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import safe_sparse_dot

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared, ridge

from ..native.space import KernelSpace, Space, factorized
from ..settings import Settings
from .mixture import Mixture

_MOST_STEPS = 150
_TYPICAL_STEPS = 25
_LARGEST_SYSTEM = 3000
_LARGEST_DESIGN = 5e7
_TO_BOUNDARY = 0.99
_BLAS_SPEEDUP = 16
_IDLE = 1e-3  # of the largest multiplier
_GROWTH, _SPARE_ROWS = 1.5, 40
_INSIDE = 0.2
_ROUNDING = 1e-14  # of the kernel's diagonal. What is added to it must be larger, or the solves are noise.


def sweeps_per_solve(space: Space, alpha: Array, n_labelings: int) -> float:
    """About what a solve from ``alpha`` costs, in sweeps; infinite where it is out of reach."""
    n_rows = _n_working_rows(alpha)
    if not _is_in_reach(space, n_rows, n_labelings):
        return np.inf
    size = _system_size(space, n_rows, n_labelings)
    flops = size**3 / 3 if size == n_rows else n_rows * size**2
    return _TYPICAL_STEPS * flops / _BLAS_SPEEDUP / (2 * n_labelings * space.matrix.size + 1)


def solve(space: Space, start: Mixture, tolerance: float, settings: Settings) -> tuple[Mixture, int]:
    """Solve on the rows of least margin, and add those that this leaves short. Also counts the steps."""
    point, n_steps = start, 0
    rows = _least(
        np.where(_is_support(start.alpha), -np.inf, start.mixed_margins), _n_working_rows(start.alpha)
    )
    while True:
        for part in _steps(space.take(rows), rows, point):
            n_steps += 1
            if part.gap <= tolerance or settings.expired:
                break
        alpha = np.zeros(space.n)
        alpha[rows] = part.alpha
        point = Mixture.of(start.structure, space, start.labelings, alpha, part.mu)
        margins = point.mixed_margins.copy()
        margins[rows] = np.inf
        n_short = int(np.count_nonzero(margins < 1))
        if point.gap <= tolerance or settings.expired or n_short == 0:
            return point, n_steps
        rows = np.append(
            rows, _least(margins, min(2 * n_short + _SPARE_ROWS, len(rows), space.n - len(rows)))
        )
        if not _is_in_reach(space, len(rows), len(point.mu)):
            return point, n_steps


def _least(values: Array, count: int) -> Array:
    return np.argpartition(values, count - 1)[:count]


def _is_support(alpha: Array) -> Array:
    return alpha > _IDLE * alpha.max()


def _n_working_rows(alpha: Array) -> int:
    return min(int(_GROWTH * np.count_nonzero(_is_support(alpha))) + _SPARE_ROWS, len(alpha))


def _steps(space: Space, rows: Array, start: Mixture) -> Iterator[Mixture]:
    """The best point so far on the ``rows`` that ``space`` holds, after each step."""
    structure, labelings, count = start.structure, start.labelings[:, rows].astype(float), len(start.mu)
    costs, ridges = structure.row_costs[rows], ridge(structure)[rows]
    # Each limit on alpha is ``offset + sign alpha >= 0``.
    signs, offsets = np.array([[1.0], [-1.0]]), np.stack([0 * costs, costs])
    signs, offsets = (signs[:1], offsets[:1]) if is_squared(structure) else (signs, offsets)
    solver, least_diagonal = _solver(space, labelings), _ROUNDING * space.diagonal

    # Near the start, but inside the limits by a share of its size, which badly scaled data make tiny.
    barrier = _INSIDE * (start.alpha.sum() or costs.sum()) / len(rows)
    inside = np.minimum(barrier, costs / 2)
    alpha = np.clip(start.alpha[rows], inside, np.inf if is_squared(structure) else costs - inside)
    mu = (1 - _INSIDE) * start.mu + _INSIDE / count
    prices = barrier / (offsets + signs * alpha)
    point = best = Mixture.of(structure, space, labelings, alpha, mu, rows)
    s, slack, length = 0.0, barrier / mu, 1.0
    for _ in range(_MOST_STEPS):
        room, M = offsets + signs * alpha, point.margins
        centring = min(max(1 - length, 0.1), 0.7)  # more after a short step
        barrier = centring * (np.vdot(room, prices) + slack @ mu) / (room.size + count)
        solve = solver(mu, np.maximum(ridges + (prices / room).sum(axis=0), least_diagonal))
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
        length = _TO_BOUNDARY / max(_TO_BOUNDARY, *(-(step / value).min() for value, step in pairs))
        alpha, mu, s = alpha + length * d_alpha, mu + length * d_mu, s + length * d_s
        slack, prices = slack + length * d_slack, prices + length * d_prices
        point = Mixture.of(structure, space, labelings, alpha, mu / mu.sum(), rows)
        if not (np.isfinite(point.gap) and (offsets + signs * alpha).min() > 0):
            break
        best = point if point.value - point.floor < best.value - best.floor else best
        yield best
    yield best


def _system_size(space: Space, n_rows: int, n_labelings: int) -> int:
    return n_rows if isinstance(space, KernelSpace) else min(n_rows, (space.width + 1) * n_labelings)


def _is_in_reach(space: Space, n_rows: int, n_labelings: int) -> bool:
    size = _system_size(space, n_rows, n_labelings)
    return size <= _LARGEST_SYSTEM and size * n_rows <= _LARGEST_DESIGN


def _solver(space: Space, labelings: Array) -> Callable[[Array, Array], Callable[[Array], Array]]:
    """From mu and a diagonal to solves with their sum, through the features if those are fewer than the rows."""
    X = space.matrix.astype(np.float64, copy=False)
    if _system_size(space, space.n, len(labelings)) < space.n:
        X = np.c_[X.toarray() if sp.issparse(X) else X, np.ones(space.n)]
        return lambda mu, diagonal: _through_features(X, labelings.T * np.sqrt(mu), diagonal)
    gram = 1.0 + (X if isinstance(space, KernelSpace) else safe_sparse_dot(X, X.T, dense_output=True))

    def through_rows(mu: Array, diagonal: Array) -> Callable[[Array], Array]:
        mixed = (labelings.T * mu) @ labelings
        mixed *= gram
        mixed.flat[:: space.n + 1] += diagonal
        return factorized(mixed)

    return through_rows


def _through_features(X: Array, weighted: Array, diagonal: Array) -> Callable[[Array], Array]:
    scale = 1 / np.sqrt(diagonal)[:, None]
    design = ((weighted * scale)[:, :, None] * X[:, None, :]).reshape(len(X), -1)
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
