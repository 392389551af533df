"""The convex ball: ascent on its dual, with the primal objective of each iterate as the certificate.

The dual's gradient is the rows' distances from the centre, up to a constant. While many rows are unsettled,
projected gradient steps move them all, or for KL with zeros, sweeps of coordinate ascent. Then Newton steps on a
working set finish, whatever the conditioning. A kernel ball takes only those, which need few rows of the kernel.
"""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.optimize import brentq
from sklearn.utils.extmath import safe_sparse_dot

from semicvx.formulations.arguments import Array, whole
from semicvx.formulations.features import Features
from semicvx.formulations.one_class.ball import in_units
from semicvx.formulations.one_class.points import Points
from semicvx.formulations.one_class.records import Ball
from semicvx.formulations.one_class.units import units_of
from semicvx.formulations.program import Program

from ..backends import wants_native
from ..direct import solve_as_declared
from ..result import Result, Round, Status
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
class _Iterate:
    a: Array
    centre: Array  # with a kernel, its inner products with the rows
    D: Array
    smoothing_cost: float = 0.0

    @property
    def dual(self) -> float:
        return float(self.a @ self.D + self.smoothing_cost)


def solve_ball(program: Program, settings: Settings, *, max_rounds: int = 5000) -> Result:
    """Either program gives ``a``, the distances ``D``, the ``radius`` and, without a kernel, the centre ``w``."""
    family = program.family
    assert isinstance(family, Ball)
    if not wants_native(settings, program.changes_from(family.built_in)):
        return _solve_declared(program, family, settings)
    point, status, trace = _ascend(family, settings, whole("max_rounds", max_rounds))
    radius, primal = _primal(family, point)
    value, bound = (point.dual, primal) if program.maximize else (primal, point.dual)
    variables = _variables(family, point, radius)
    return Result(
        status, value, bound, "verified", variables, backend="native", trace=trace, iterations=len(trace)
    )


def _ascend(family: Ball, settings: Settings, max_rounds: int) -> tuple[_Iterate, Status, tuple[Round, ...]]:
    space, trace = _space_of(family), list[Round]()
    cap, tolerance = min(1 / family.n_outside, 1.0), settings.tolerance or CONVEX_TOLERANCE
    point = _start(space, cap)
    noise = _ROUNDING * np.abs(space.F if isinstance(space, Points) else space.diagonal).mean()
    metric, gap, has_faltered = _metric(space, point), np.inf, False
    step, best = cap * float(np.median(metric)) / (point.D.std() or 1.0), (np.inf, point)
    while True:
        radius, primal = _primal(family, point)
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
            swept = _at(space, _swept(space, point, np.flatnonzero(is_unsettled), radius, metric, cap))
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


def _space_of(family: Ball) -> Space:
    return family.space if isinstance(family.space, Points) else KernelProducts(family.space)


def _start(space: Space, cap: float) -> _Iterate:
    """Equal weights, or with a kernel, the fewest rows that can hold the weight: those far from a sample's mean."""
    n = space.X.shape[0]
    if isinstance(space, Points):
        return _at(space, np.full(n, 1 / n))
    is_probed = np.random.default_rng(0).permutation(n) < _PROBED_ROWS
    D = _at(space, is_probed / is_probed.sum()).D
    return _at(space, np.clip(1 - cap * np.argsort(np.argsort(-D)), 0, cap))


def _at(space: Space, a: Array, near: _Iterate | None = None) -> _Iterate:
    if isinstance(space, KernelProducts):
        similarities = near.centre + space.times(a - near.a) if near else space.times(a)
        D = np.maximum((space.diagonal + a @ similarities) / 2 - similarities, 0)
        return _Iterate(a, similarities, D)
    share = space.smoothing / space.n
    centre = (a @ space.X + share * space.u)[None] / (1 + share)
    return _Iterate(a, centre[0], space.distances(centre)[0], space.smoothing_costs(centre)[0] / space.n)


def _towards(space: Space, point: _Iterate, target: Array, floor: float) -> _Iterate:
    """Halve the step until the dual is at least ``floor``."""
    for _ in range(_HALVINGS):
        if (moved := _at(space, target, point)).dual >= floor:
            break
        target = (target + point.a) / 2
    return moved


def _primal(family: Ball, point: _Iterate) -> tuple[float, float]:
    """The best radius for this centre, and the objective there."""
    rank = max(len(point.D) - 1 - int(family.n_outside), 0)
    radius = float(np.partition(point.D, rank)[rank])
    return radius, float(
        radius + np.maximum(point.D - radius, 0).sum() / family.n_outside + point.smoothing_cost
    )


def _metric(space: Space, point: _Iterate) -> Any:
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
    return shifted(brentq(lambda shift: shifted(shift).sum() - 1, *ends, xtol=accuracy, maxiter=1000))


def _swept(
    points: Points, point: _Iterate, visited: Array, radius: float, metric: Array, cap: float
) -> Array:
    """A gradient step overshoots where it takes a rare word's last weight. These steps see the logarithm."""
    a, w, rows, rng = point.a.copy(), point.centre.copy(), rows_of(points), np.random.default_rng(0)
    share = points.smoothing / points.n
    flat = share * points.u[0] / (1 + share)
    for _ in range(_SWEEPS):
        radius = entropy_ascent(rows, points.F, rng.permutation(visited), a, w, flat, 1 + share, cap, radius)
    return _project(
        a, point.D.max() * ((a == cap) * 1.0 - (a == 0)), metric, cap
    )  # which stay at their limits


def _urgency(point: _Iterate, radius: float, is_unsettled: Array, cap: float) -> Array:
    """Low for the rows of a working set: the unsettled ones, and then those nearest the boundary."""
    if np.count_nonzero(is_unsettled) <= _WORKING_ROWS:
        return np.where(is_unsettled, -1, np.abs(point.D - radius))
    # Of too many, the farthest rows that can gain weight, and as many of the nearest that can lose it.
    gains, losses = np.where(point.a < cap, -point.D, np.inf), np.where(point.a > 0, point.D, np.inf)
    urgency, half = np.ones(len(gains)), _WORKING_ROWS // 2
    urgency[smallest(gains, half) | smallest(losses, half)] = 0
    return urgency


def _newton_step(
    space: Space, point: _Iterate, urgency: Array, cap: float, slack: float, noise: float
) -> _Iterate:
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


def _variables(family: Ball, point: _Iterate, radius: float) -> dict[str, Any]:
    variables = {"a": point.a, "D": point.D, "radius": radius, "xi": np.maximum(point.D - radius, 0)}
    if isinstance(space := family.space, Features):
        return variables | {"rho": radius - (point.a @ point.centre + 1) / 2}
    w = point.centre + space.origin
    rho = radius - space.natural(point.centre[None])[1][0]
    return variables | {"w": w, "theta": space.divergence.gradient(w), "rho": rho}


def _solve_declared(program: Program, family: Ball, settings: Settings) -> Result:
    result, space = _solve_in_units(program, family, replace(settings, backend="cvxpy")), family.space
    solved = dict(result.variables)
    if program.maximize and "a" in solved:
        point = _at(_space_of(family), np.maximum(solved["a"], 0))
        radius = _primal(family, point)[0]
        return replace(result, variables=_variables(family, point, radius) | solved)
    name = space.divergence.variable if isinstance(space, Points) else "w"
    if not {name, "rho"} <= solved.keys():
        return result
    if isinstance(space, Features):
        conjugate = solved["w"] @ solved["w"] / 2
        found = {"D": space.diagonal() / 2 - space.factor() @ solved["w"] + conjugate}
    else:
        w = space.divergence.centre(solved[name])
        conjugate = space.conjugate(cp.Constant(solved[name])).value
        found = {"w": w, "theta": solved[name], "D": space.distances((w - space.origin)[None])[0]}
    if not program.changes_from(family.built_in):
        (found["a"],) = result.duals["cover"]
    elif isinstance(space, Features):  # an edit can move the centre away from the multipliers' mean
        axes = space.principal_axes
        found["a"] = axes @ (solved["w"][: axes.shape[1]] / (axes**2).sum(axis=0))
    return replace(result, variables=found | solved | {"radius": solved["rho"] + conjugate})


def _solve_in_units(program: Program, family: Ball, settings: Settings) -> Result:
    if not isinstance(family.space, Points):
        return solve_as_declared(program, settings)
    units = units_of(family.space)
    result, unit = solve_as_declared(in_units(program, units), settings), units.cost
    own = () if program.maximize else (family.space.divergence.variable, "rho", "xi")
    # Only the built-in "cover" was divided by the unit together with the objective.
    is_scaled = {name: name == "cover" and part.record is not None for name, part in program.parts.items()}
    return replace(
        result,
        value=result.value and result.value * unit,
        bound=result.bound and result.bound * unit,
        variables=units.restore(result.variables, own),
        duals={
            name: tuple(each if each is None or is_scaled[name] else each * unit for each in multipliers)
            for name, multipliers in result.duals.items()
        },
    )
