"""The convex ball: by native ascent, or through cvxpy in the units of the rows."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import whole
from semicvx.formulations.features import Features
from semicvx.formulations.one_class.ball import in_units
from semicvx.formulations.one_class.points import Points
from semicvx.formulations.one_class.records import Ball
from semicvx.formulations.one_class.units import units_of
from semicvx.formulations.program import Program

from ..backends import wants_native
from ..direct import solve_as_declared
from ..result import Result
from ..settings import Settings
from .ball_ascent import Iterate, ascend, iterate_at, primal_at, space_of


def solve_ball(program: Program, settings: Settings, *, max_rounds: int = 5000) -> Result:
    """Either program gives ``a``, the distances ``D``, the ``radius`` and, without a kernel, the centre ``w``."""
    family = program.family
    assert isinstance(family, Ball)
    if not wants_native(settings, program.changes_from(family.built_in)):
        return _solve_declared(program, family, settings)
    point, status, trace = ascend(family, settings, whole("max_rounds", max_rounds))
    radius, primal = primal_at(family, point)
    value, bound = (point.dual, primal) if program.maximize else (primal, point.dual)
    variables = _variables(family, point, radius)
    return Result(
        status, value, bound, "verified", variables, backend="native", trace=trace, iterations=len(trace)
    )


def _variables(family: Ball, point: Iterate, radius: float) -> dict[str, Any]:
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
        point = iterate_at(space_of(family), np.maximum(solved["a"], 0))
        radius = primal_at(family, point)[0]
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
