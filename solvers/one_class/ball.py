"""The convex ball: ascent on its dual, with the primal objective of each iterate as the certificate.

The dual's gradient is the rows' distances from the centre, up to a constant. While many rows are unsettled,
projected gradient steps move them all. Then Newton steps on a working set finish, whatever the conditioning.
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
from semicvx.formulations.one_class.ball import POWERS, in_units
from semicvx.formulations.one_class.divergences import SquaredEuclidean
from semicvx.formulations.one_class.points import Points
from semicvx.formulations.one_class.records import Ball
from semicvx.formulations.program import Program

from ..backends import wants_native
from ..direct import solve_as_declared
from ..result import Result, Round, Status
from ..settings import CONVEX_TOLERANCE, Settings
from .assignment import smallest
from .compiled import pair_ascent

_WORKING_ROWS = 400
_PAIR_WORK = 2 * 10**7  # entries that pair steps touch between two looks at the clock
_HALVINGS = 50
_MEMORY = 8  # a gradient step must beat the worst of this many values
_ROUNDING = 1e-13
_LEAST_STIFFNESS = 1e-3  # relative to the mean


@dataclass(frozen=True, eq=False)
class _Iterate:
    a: Array
    centre: Array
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
    space, n = family.space, family.space.X.shape[0]
    cap, tolerance = min(1 / family.n_outside, 1.0), settings.tolerance or CONVEX_TOLERANCE
    point, trace = _at(space, np.full(n, 1 / n)), list[Round]()
    noise = _ROUNDING * np.abs(space.F if isinstance(space, Points) else space.gram.diagonal()).mean()
    metric = _metric(space, point)
    step, best = cap * float(np.median(metric)) / (point.D.std() or 1.0), (np.inf, point)
    if isinstance(space, Features):  # pair steps from a vertex have the fewest rows to move
        point = _at(space, np.clip(1 - cap * np.argsort(np.argsort(-point.D)), 0, cap))
    while True:
        radius, primal = _primal(family, point)
        trace.append(
            {"round": len(trace), "objective": primal, "bound": point.dual, "seconds": settings.elapsed}
        )
        gap = primal - point.dual
        best = (primal, point) if primal < best[0] else best
        if gap <= tolerance * primal + noise:
            return point, "optimal", tuple(trace)
        if settings.expired or len(trace) == max_rounds:
            return best[1], "time_limit" if settings.expired else "iteration_limit", tuple(trace)

        is_unsettled = np.where(radius < point.D, point.a < cap, point.a > 0)
        slack = max(0.01 * gap, 0.1 * tolerance * primal)
        if isinstance(space, Features) or np.count_nonzero(is_unsettled) <= _WORKING_ROWS:
            urgency = np.where(is_unsettled, -1, np.abs(point.D - radius))
            target, floor = _newton_target(space, point, urgency, cap, slack), point.dual
        else:
            target = _project(point.a, step * (point.D - radius), metric, cap)
            floor = min(each["bound"] for each in trace[-_MEMORY:])
        for _ in range(_HALVINGS):
            if (moved := _at(space, target)).dual >= floor - noise:
                break
            target = (target + point.a) / 2
        change = moved.a - point.a
        if not change.any():
            return point, "inaccurate", tuple(trace)
        curvature = change @ (point.D - moved.D)
        point, metric = moved, _metric(space, moved)
        step = change @ (metric * change) / curvature if curvature > 0 else 2 * step


def _at(space: Points | Features, a: Array) -> _Iterate:
    if isinstance(space, Features):
        similarities = space.gram @ a
        return _Iterate(a, a, np.maximum((space.gram.diagonal() + a @ similarities) / 2 - similarities, 0))
    share = space.smoothing / space.n
    centre = (a @ space.X + share * space.u)[None] / (1 + share)
    return _Iterate(a, centre[0], space.distances(centre)[0], space.smoothing_costs(centre)[0] / space.n)


def _primal(family: Ball, point: _Iterate) -> tuple[float, float]:
    """The best radius for this centre, and the objective there."""
    rank = max(len(point.D) - 1 - int(family.n_outside), 0)
    radius = float(np.partition(point.D, rank)[rank])
    return radius, float(
        radius + np.maximum(point.D - radius, 0).sum() / family.n_outside + point.smoothing_cost
    )


def _metric(space: Points | Features, point: _Iterate) -> Any:
    """The dual's curvature along each row's weight. Under KL, rows with rare words are far stiffer than others."""
    if isinstance(space, Features) or not (space.smoothing and space.divergence.is_infinite_at_zero):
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


def _newton_target(
    space: Points | Features, point: _Iterate, urgency: Array, cap: float, slack: float
) -> Array:
    rows: Any = slice(None)
    if isinstance(space, Features):
        Q = np.ascontiguousarray(space.gram, dtype=float)
    else:
        rows = np.flatnonzero(smallest(urgency, min(_WORKING_ROWS, space.n)))
        roots = np.sqrt(space.divergence.curvature(point.centre) / (1 + space.smoothing / space.n))
        scaled = space.X[rows] @ sp.diags_array(roots) if sp.issparse(space.X) else space.X[rows] * roots
        Q = np.ascontiguousarray(safe_sparse_dot(scaled, scaled.T, dense_output=True))
    target, weights = point.a.copy(), point.a[rows].copy()
    pair_ascent(Q, point.D[rows].copy(), weights, cap, slack, _PAIR_WORK // len(Q))
    target[rows] = weights
    return target


def _variables(family: Ball, point: _Iterate, radius: float) -> dict[str, Any]:
    variables = {"a": point.a, "D": point.D, "radius": radius, "xi": np.maximum(point.D - radius, 0)}
    if isinstance(space := family.space, Features):
        return variables | {"rho": radius - (point.a @ space.gram @ point.a + 1) / 2}
    w = point.centre + space.origin
    rho = radius - space.natural(point.centre[None])[1][0]
    return variables | {"w": w, "theta": space.divergence.gradient(w), "rho": rho}


def _solve_declared(program: Program, family: Ball, settings: Settings) -> Result:
    result, space = _solve_in_units(program, family, replace(settings, backend="cvxpy")), family.space
    solved = dict(result.variables)
    if program.maximize and "a" in solved:
        point = _at(space, np.maximum(solved["a"], 0))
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
    """A conic solver's tolerances are partly absolute, and squared distances are often far from 1."""
    points = family.space
    if not (isinstance(points, Points) and type(points.divergence) is SquaredEuclidean):
        return solve_as_declared(program, settings)
    unit, powers = points.spread(), {} if program.maximize else POWERS  # a dual's "w" would be the user's own
    result = solve_as_declared(in_units(program, np.sqrt(unit)), settings)
    # Only the built-in "cover" was divided by the unit together with the objective.
    is_scaled = {name: name == "cover" and part.record is not None for name, part in program.parts.items()}
    return replace(
        result,
        value=result.value and result.value * unit,
        bound=result.bound and result.bound * unit,
        variables={name: each * unit ** (powers.get(name, 0) / 2) for name, each in result.variables.items()},
        duals={
            name: tuple(each if each is None or is_scaled[name] else each * unit for each in multipliers)
            for name, multipliers in result.duals.items()
        },
    )
