"""The convex Bregman ball (Crammer and Singer, COLT 2003), which for L2 is SVDD (Tax and Duin, 2004)."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..arguments import positive
from ..expressions import deferred
from ..features import Features, read_features
from ..program import Program, constraint, term
from .divergences import Divergence, SquaredEuclidean, read_divergence
from .points import Points, read_points, share_of
from .records import Ball, BuiltIn
from .units import Units

DEFAULT_NU = 0.1


def bregman_ball(
    X: Any,
    *,
    nu: float | None = None,
    fraction: float | None = None,
    divergence: str | Divergence = "l2",
    smoothing: float | None = None,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 1.0,
) -> Program:
    """The smallest ball, where a row outside pays in proportion to its distance from the boundary.

    ::

        minimize    r + sum(xi) / (nu n)
        subject to  D(x_i || w) <= r + xi_i,  xi >= 0

    It is convex in ``theta = F'(w)`` and ``rho = r - F*(theta)``.

    Parameters
    ----------
    nu, fraction
        At most the share ``nu`` of the rows is outside (0.1 by default). Or give ``fraction = 1 - nu``.
    divergence, smoothing
        As in `one_class_ib`.
    kernel, gamma, degree, coef0
        As in ``SVC``, for "l2" only. ``w`` is then in the coordinates of a factor of the kernel matrix.

    Examples
    --------
    >>> list(bregman_ball([[0.0], [0.1], [5.0]], nu=0.5).parts)
    ['radius', 'outside', 'cover']
    """
    if nu is not None and fraction is not None:
        raise ValueError("Give either nu, the share of rows outside, or fraction, the share inside.")
    if nu is not None and positive("nu", nu) > 1:
        raise ValueError(f"nu is the share of rows outside, so it is at most 1; got {nu!r}.")
    space: Points | Features
    if kernel == "linear":
        space = read_points(X, divergence, smoothing)
    elif isinstance(read_divergence(divergence), SquaredEuclidean) and not smoothing:
        space = read_features(X, kernel, gamma, degree, coef0)
    else:
        raise ValueError(f'kernel={kernel!r} needs divergence="l2" and no smoothing.')
    n = space.X.shape[0]
    n_inside = n - share_of(nu or DEFAULT_NU, n) if fraction is None else share_of(fraction, n)
    n_outside = (n - n_inside) or 0.5  # any number below 1 gives the smallest ball around all rows

    points = _as_points(space)
    name = points.divergence.variable
    theta, rho = cp.Variable(points.u.shape, name=name), cp.Variable(name="rho")
    xi = cp.Variable(n, name="xi", nonneg=True)

    def cover() -> cp.Constraint:
        X, F = _symbols(space)
        return F - X @ points.shifted(theta) <= rho + xi

    parts = {
        "radius": term(lambda: points.conjugate(theta) + rho, BuiltIn()),
        "outside": term(lambda: cp.sum(xi) / _nu_n(n_outside, n), BuiltIn()),
    }
    if points.smoothing:
        parts["smoothing"] = term(lambda: points.smoothing_expression(theta), BuiltIn())
    parts["cover"] = constraint(cover, BuiltIn())
    described = f"{points.divergence.name} divergence" if space is points else f"{kernel} kernel"
    return Program(
        f"Bregman ball: {n:,} rows, {described}",
        variables={name: theta, "rho": rho, "xi": xi},
        parts=parts,
        data=(points.data() if space is points else {"X": space.X}) | {"n": n, "nu": n_outside / n},
        family=Ball(space, n_outside, frozenset(parts)),
    )


def bregman_ball_dual(X: Any, **parameters: Any) -> Program:
    """The dual of `bregman_ball`, with the same parameters and the same optimal value.

    ::

        maximize    sum_i a_i F(x_i) - F(w),  where w = sum_i a_i x_i
        subject to  0 <= a <= 1 / (nu n),  sum(a) == 1

    Examples
    --------
    >>> list(bregman_ball_dual([[0.0], [0.1], [5.0]], kernel="rbf").parts)
    ['spread', 'cap', 'total']
    """
    primal = bregman_ball(X, **parameters)
    family = primal.family
    assert isinstance(family, Ball)
    points, n = _as_points(family.space), primal["xi"].size
    a = cp.Variable(n, name="a", nonneg=True)

    def spread() -> cp.Expression:
        X, F = _symbols(family.space)
        if not points.smoothing:
            return F @ a - points.divergence.expression(X.T @ a)
        s, u, F_u = points.smoothing_symbols()
        share = s / cp.Constant(n, "n")
        return (
            F @ a
            + share * F_u
            - (1 + share) * points.divergence.expression((X.T @ a + share * u) / (1 + share))
        )

    parts = {
        "spread": term(spread, BuiltIn()),
        "cap": constraint(lambda: a <= 1 / _nu_n(family.n_outside, n), BuiltIn()),
        "total": constraint(lambda: cp.sum(a) == 1, BuiltIn()),
    }
    return replace(
        primal,
        title=primal.title.replace("ball", "ball dual", 1),
        variables={"a": a},
        parts=parts,
        maximize=True,
        family=replace(family, built_in=frozenset(parts)),
    )


def in_units(program: Program, units: Units) -> Program:
    """The same ball, with its edits, on rescaled points."""
    assert isinstance(program.family, Ball)
    formulation = bregman_ball_dual if program.maximize else bregman_ball
    unit = formulation(units.points, nu=program.family.n_outside / units.points.n)
    parts = {name: unit.parts[name] for name, part in program.parts.items() if part.record is not None}
    return units.carry(program, program.parts.keys() - parts.keys(), replace(unit, parts=parts))


def _nu_n(n_outside: float, n: int) -> cp.Expression:
    return cp.Constant(n_outside / n, "nu") * cp.Constant(n, "n")


def _as_points(space: Points | Features) -> Points:
    """For a kernel, points without rows: they give the expressions of the centre."""
    if isinstance(space, Points):
        return space
    zeros = np.zeros(space.n_rows)
    return Points(np.empty((0, space.n_rows)), np.empty(0), SquaredEuclidean(), 0.0, zeros, zeros)


def _symbols(space: Points | Features) -> tuple[cp.Expression, cp.Expression]:
    """The factor has ``Phi Phi' = gram + 1``. That constant feature changes no distance."""
    if isinstance(space, Points):
        return space.symbols()
    n = space.n_rows
    return deferred("Phi", (n, n), space.factor), deferred("F", (n,), lambda: space.diagonal() / 2)
