"""The hard one-class IB as a mixed-integer program, exact for any divergence.

F is taken relative to its tangent at the mean of the rows, which changes no divergence. Costs are in units of
the mean divergence from there, and theta in units of its range, so a solver's tolerances mean the same on all data.
"""

from collections.abc import Mapping
from dataclasses import replace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arguments import Array
from ..errors import EditError, require_memory
from ..expressions import bind, guarded_problem
from ..program import Program, assemble
from .blocks import bottleneck_of, read_edits
from .points import Points

_CONIC_BYTES_PER_ENTRY = 500


def one_class_mip(program: Program) -> Program:
    """A linear program in bits, in which the cuts ``tau >= c'theta - F(c)`` stand for ``tau >= F*(theta)``.

    The cut at the mean ``c`` of a set makes that set's cost exact, so cutting planes end at the optimum. Its
    value times ``data["unit"]`` is the optimum of ``program``. Edits on the memberships are carried.

    Examples
    --------
    >>> from semicvx.formulations import one_class_ib
    >>> list(one_class_mip(one_class_ib([[0.0], [0.1], [5.0]], K=0.5)).parts)
    ['distortion', 'outside', 'inside pays', 'range', 'conjugate']
    """
    lifted, points = _lifted(program), bottleneck_of(program).points

    def tangents(sets: Array) -> Array:
        return _planes(points, points.centres(sets), lifted.data)

    def cuts(rows: Array) -> cp.Constraint:
        return rows[:, :-1] @ lifted["t"] - rows[:, -1] <= lifted["tau"]

    first = tangents(np.r_[np.eye(points.n), np.ones((1, points.n))])
    return lifted.with_cuts("conjugate", cuts, lambda point: tangents(point["q"][None] > 0.5), first)


def mixed_integer_problem(program: Program) -> cp.Problem:
    """The same with F* itself, for a solver of convex mixed-integer programs."""
    lifted, points = _lifted(program), bottleneck_of(program).points
    theta, mean, unit = program[points.divergence.variable], lifted.data["mean"], lifted.data["unit"]
    (at_mean,), (conjugate_at_mean,) = points.natural(mean[None])
    step = cp.multiply(lifted.data["width"], lifted["t"])
    links = [
        points.shifted(theta) == at_mean + step,
        (points.conjugate(theta) - conjugate_at_mean - mean @ step) / unit <= lifted["tau"],
    ]
    scaled = assemble(lifted)
    return guarded_problem(
        cp.Minimize(unit * scaled.objective.expr), scaled.constraints + list(map(bind, links))
    )


def _lifted(program: Program) -> Program:
    """Row i pays ``cost_i >= D_i - B_i (1 - q_i)``, where ``B_i`` is the most that ``D_i`` can be."""
    family, edits = bottleneck_of(program), read_edits(program)
    if family.beta is not None or family.n_balls > 1:
        raise ValueError(
            "Only one ball in the hard limit has a mixed-integer form. For this program, see "
            "formulations.membership_block and formulations.centre_block."
        )
    if edits.on_centre:
        raise EditError(
            f"The mixed-integer form cannot carry {', '.join(map(repr, edits.on_centre))}: it takes the centre "
            'to be the mean of the rows inside. Use method="alternate".'
        )
    points, q = family.points, program["q"]
    (n, d), divergence = points.X.shape, points.divergence
    require_memory(
        _CONIC_BYTES_PER_ENTRY * n * d, f"A mixed-integer form of {n:,} rows", "Use the default method."
    )
    X = points.X.toarray() if sp.issparse(points.X) else points.X
    (mean,) = points.centres(np.ones((1, n)))
    ends = np.array([X.min(axis=0), X.max(axis=0)])
    if points.smoothing:
        ends = np.r_[(n * ends + points.smoothing * points.u) / (n + points.smoothing), points.u[None]]
        ends = np.array([ends.min(axis=0), ends.max(axis=0)])
    slopes = divergence.gradient(ends)
    width = np.where(slopes[1] > slopes[0], slopes[1] - slopes[0], 1)
    unit = points.spread()
    farthest = (
        divergence.generator(X) - divergence.generator(ends)[:, None] - slopes[:, None] * (X - ends[:, None])
    )
    low, high = (slopes - divergence.gradient(mean)) / width
    data = {"mean": mean, "width": width, "unit": unit, "low": low, "high": high}
    planes = _planes(points, X, data)
    data |= {"V": planes[:, :-1], "F": planes[:, -1], "B": farthest.max(axis=0).sum(axis=1) / unit}

    t, tau, cost = cp.Variable(d, name="t"), cp.Variable(name="tau"), cp.Variable(n, name="cost", nonneg=True)
    own = {name: v for name, v in program.variables.items() if name not in (divergence.variable, "D")}
    if taken := sorted(own.keys() & {"t", "tau", "cost"}):
        raise EditError(f"The mixed-integer form has its own variable {taken[0]!r}. Give yours another name.")
    lifted = Program(f"{program.title}, mixed-integer", own | {"t": t, "tau": tau, "cost": cost}, data=data)
    lifted = lifted.with_term("distortion", cp.sum(cost) / cp.Constant(n, "n"))
    if points.smoothing:
        (flat,) = _planes(points, points.u[None], data)
        lifted = lifted.with_term("smoothing", points.smoothing / n * cp.pos(flat[-1] + tau - flat[:-1] @ t))
    for name, part in program.parts.items():
        if name in ("inside pays", "range", "conjugate"):
            raise EditError(f"The mixed-integer form has its own part {name!r}. Give yours another name.")
        if part.kind == "constraint":
            lifted = replace(lifted, parts={**lifted.parts, name: part})
        elif name not in ("distortion", "smoothing"):
            lifted = lifted.with_term(name, part.trees[0] / cp.Constant(unit, "unit"))
    pays = data["F"] + tau - data["V"] @ t - cp.multiply(data["B"], 1 - q) <= cost
    return lifted.with_constraint("inside pays", pays).with_constraint("range", [t >= low, t <= high])


def _planes(points: Points, rows: Array, data: Mapping[str, Array]) -> Array:
    """Each row's coefficients of ``t``, then its F, so that ``D = F + tau - coefficients @ t``."""
    held = replace(points, X=rows, F=points.divergence.of_rows(rows))
    return np.c_[(rows - data["mean"]) * data["width"], held.distances(data["mean"][None])[0]] / data["unit"]
