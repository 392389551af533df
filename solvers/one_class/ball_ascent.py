"""Ascent on the convex ball's dual, with the primal objective of each iterate as the certificate.

The dual's gradient is the rows' distances from the centre, up to a constant. While many rows are unsettled,
projected gradient steps move them all, or for KL with zeros, sweeps of coordinate ascent. Then Newton steps on a
working set finish, whatever the conditioning. A kernel ball takes only those, which need few rows of the kernel.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import safe_sparse_dot

from semicvx.formulations.arguments import Array
from semicvx.formulations.one_class.points import Points
from semicvx.formulations.one_class.records import Ball

from ..result import Round, Status
from ..roots import root_between
from ..settings import CONVEX_TOLERANCE, Settings
from .assignment import smallest
from .compiled import ENTROPY, entropy_ascent, pair_ascent
from .kernel_products import KernelProducts
from .sequential import KINDS, rows_of

_WORKING_ROWS = 400
_PAIR_WORK = 2 * 10**7  # entries that pair steps touch between two looks at the clock
_PROBED_ROWS = 64
_SWEEPS = 4
_HALVINGS = 50
_MEMORY = 8  # a gradient step must beat the worst of this many values
_ROUNDING = 1e-13
_LEAST_STIFFNESS = 1e-3  # relative to the mean

Space = Points | KernelProducts


@dataclass(frozen=True, eq=False)
class Iterate:
    a: Array
    centre: Array  # with a kernel, its inner products with the rows
    D: Array
    smoothing_cost: float = 0.0

    @property
    def dual(self) -> float:
        return float(self.a @ self.D + self.smoothing_cost)


def ascend(family: Ball, settings: Settings, max_rounds: int) -> tuple[Iterate, Status, tuple[Round, ...]]:
    space, trace = space_of(family), list[Round]()
    cap, tolerance = min(1 / family.n_outside, 1.0), settings.tolerance or CONVEX_TOLERANCE
    point = _start(space, cap)
    noise = _ROUNDING * np.abs(space.F if isinstance(space, Points) else space.diagonal).mean()
    metric, gap, has_faltered = _metric(space, point), np.inf, False
    step, best = cap * float(np.median(metric)) / (point.D.std() or 1.0), (np.inf, point)
    while True:
        radius, primal = primal_at(family, point)
        trace.append(
            {"round": len(trace), "objective": primal, "bound": point.dual, "seconds": settings.elapsed}
        )
        has_faltered |= len(trace) > 2 and primal - point.dual > gap / 2
        gap = primal - point.dual
        best = (primal, point) if primal < best[0] else best
        if gap <= tolerance * primal + noise:
            return point, "optimal", tuple(trace)
        if settings.expired or len(trace) == max_rounds:
            return best[1], "time_limit" if settings.expired else "iteration_limit", tuple(trace)

        is_unsettled = np.where(radius < point.D, point.a < cap, point.a > 0)
        slack, moved = max(0.01 * gap, 0.1 * tolerance * primal), point
        if isinstance(space, KernelProducts) or np.count_nonzero(is_unsettled) <= _WORKING_ROWS:
            moved = _newton_step(space, point, _urgency(point, radius, is_unsettled, cap), cap, slack, noise)
        elif has_faltered and space.smoothing and KINDS.get(type(space.divergence)) == ENTROPY:
            swept = iterate_at(space, _swept(space, point, np.flatnonzero(is_unsettled), radius, metric, cap))
            # Sweeps pass weight only slowly between rows that nearly repeat each other.
            swept = _newton_step(space, swept, -np.abs(swept.a - point.a), cap, slack, noise)
            moved = swept if swept.dual > point.dual else point
        if moved is point and isinstance(space, Points):
            floor = min(each["bound"] for each in trace[-_MEMORY:])
            moved = _towards(
                space, point, _project(point.a, step * (point.D - radius), metric, cap), floor - noise
            )
        change = moved.a - point.a
        if not change.any():
            return point, "inaccurate", tuple(trace)
        curvature = change @ (point.D - moved.D)
        point, metric = moved, _metric(space, moved)
        step = change @ (metric * change) / curvature if curvature > 0 else 2 * step


def space_of(family: Ball) -> Space:
    return family.space if isinstance(family.space, Points) else KernelProducts(family.space)


def _start(space: Space, cap: float) -> Iterate:
    """Equal weights, or with a kernel, the fewest rows that can hold the weight: those far from a sample's mean."""
    n = space.X.shape[0]
    if isinstance(space, Points):
        return iterate_at(space, np.full(n, 1 / n))
    is_probed = np.random.default_rng(0).permutation(n) < _PROBED_ROWS
    D = iterate_at(space, is_probed / is_probed.sum()).D
    return iterate_at(space, np.clip(1 - cap * np.argsort(np.argsort(-D)), 0, cap))


def iterate_at(space: Space, a: Array, near: Iterate | None = None) -> Iterate:
    if isinstance(space, KernelProducts):
        similarities = near.centre + space.times(a - near.a) if near else space.times(a)
        D = np.maximum((space.diagonal + a @ similarities) / 2 - similarities, 0)
        return Iterate(a, similarities, D)
    share = space.smoothing / space.n
    centre = (a @ space.X + share * space.u)[None] / (1 + share)
    return Iterate(a, centre[0], space.distances(centre)[0], space.smoothing_costs(centre)[0] / space.n)


def _towards(space: Space, point: Iterate, target: Array, floor: float) -> Iterate:
    """Halve the step until the dual is at least ``floor``."""
    for _ in range(_HALVINGS):
        if (moved := iterate_at(space, target, point)).dual >= floor:
            break
        target = (target + point.a) / 2
    return moved


def primal_at(family: Ball, point: Iterate) -> tuple[float, float]:
    """The best radius for this centre, and the objective there."""
    rank = max(len(point.D) - 1 - int(family.n_outside), 0)
    radius = float(np.partition(point.D, rank)[rank])
    return radius, float(
        radius + np.maximum(point.D - radius, 0).sum() / family.n_outside + point.smoothing_cost
    )


def _metric(space: Space, point: Iterate) -> Any:
    """The dual's curvature along each row's weight. Under KL, rows with rare words are far stiffer than others."""
    if isinstance(space, KernelProducts) or not (space.smoothing and space.divergence.is_infinite_at_zero):
        return 1.0
    X, curvature = space.X, space.divergence.curvature(point.centre)
    stiffness = X.power(2) @ curvature if sp.issparse(X) else np.einsum("ij,ij,j->i", X, X, curvature)
    return np.maximum(stiffness, _LEAST_STIFFNESS * stiffness.mean())


def _project(a: Array, push: Array, metric: Any, cap: float) -> Array:
    """The nearest point to ``a + push / metric``, in that metric, with entries in [0, cap] that sum to 1."""
    moment = a * metric + push

    def shifted(shift: float) -> Array:
        return np.clip((moment - shift) / metric, 0, cap)

    ends, accuracy = (np.min(moment - 2 * cap * metric), moment.max()), 1e-16 * cap * np.min(metric)
    return shifted(root_between(lambda shift: shifted(shift).sum() - 1, *ends, xtol=accuracy, maxiter=1000))


def _swept(points: Points, point: Iterate, visited: Array, radius: float, metric: Array, cap: float) -> Array:
    """A gradient step overshoots where it takes a rare word's last weight. These steps see the logarithm."""
    a, w, rows, rng = point.a.copy(), point.centre.copy(), rows_of(points), np.random.default_rng(0)
    share = points.smoothing / points.n
    flat = share * points.u[0] / (1 + share)
    for _ in range(_SWEEPS):
        radius = entropy_ascent(rows, points.F, rng.permutation(visited), a, w, flat, 1 + share, cap, radius)
    outward = (a == cap) * 1.0 - (a == 0)  # so that weights at a limit stay there
    return _project(a, point.D.max() * outward, metric, cap)


def _urgency(point: Iterate, radius: float, is_unsettled: Array, cap: float) -> Array:
    """Low for the rows of a working set: the unsettled ones, and then those nearest the boundary."""
    if np.count_nonzero(is_unsettled) <= _WORKING_ROWS:
        return np.where(is_unsettled, -1, np.abs(point.D - radius))
    # Of too many, the farthest rows that can gain weight, and as many of the nearest that can lose it.
    gains, losses = np.where(point.a < cap, -point.D, np.inf), np.where(point.a > 0, point.D, np.inf)
    urgency, half = np.ones(len(gains)), _WORKING_ROWS // 2
    urgency[smallest(gains, half) | smallest(losses, half)] = 0
    return urgency


def _newton_step(
    space: Space, point: Iterate, urgency: Array, cap: float, slack: float, noise: float
) -> Iterate:
    rows = np.flatnonzero(smallest(urgency, min(_WORKING_ROWS, len(urgency))))
    if isinstance(space, KernelProducts):
        rows, Q = space.block(rows)
    else:
        roots = np.sqrt(space.divergence.curvature(point.centre) / (1 + space.smoothing / space.n))
        scaled = space.X[rows] @ sp.diags_array(roots) if sp.issparse(space.X) else space.X[rows] * roots
        Q = safe_sparse_dot(scaled, scaled.T, dense_output=True)
    target, weights = point.a.copy(), point.a[rows]
    pair_ascent(
        np.ascontiguousarray(Q, dtype=float), point.D[rows], weights, cap, slack, _PAIR_WORK // len(Q)
    )
    target[rows] = weights
    return _towards(space, point, target, point.dual - noise)
