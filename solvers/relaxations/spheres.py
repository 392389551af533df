"""Minimizing over labels that are unit vectors, as both low-rank solvers do."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from semicvx.formulations.arguments import Array

from ..settings import Settings
from .certificates import OpenLabels

_STEPS = 100
_MEMORY = 6


def unit_rows(R: Array) -> Array:
    return R / np.sqrt(np.einsum("ij,ij->i", R, R))[:, None]


def sphere_slope(R: Array, slope: Array) -> Array:
    """The gradient in R of a function whose gradient in ``unit_rows(R)`` is ``slope``."""
    squares = np.einsum("ij,ij->i", R, R)[:, None]
    return (slope - np.einsum("ij,ij->i", slope, R)[:, None] / squares * R) / np.sqrt(squares)


def excess(node: OpenLabels, sums: Array) -> Array:
    """The step to each limit's vector sum from the nearest admissible one, in a ball around the origin."""
    lengths = np.sqrt(np.einsum("ij,ij->i", sums, sums))
    return sums * (np.maximum(lengths - node.limits[1], 0) / (lengths + 1e-300))[:, None]


def limit_pulls(node: OpenLabels, V: Array, nu: Array, penalty: float) -> tuple[Array, Array]:
    """The limits' next multipliers in an augmented Lagrangian, and its slope in the leaders' labels V."""
    nu = penalty * excess(node, node.sums(V) + nu / penalty)
    return nu, node.limits[0][:, 1:].T @ nu


def descend(objective: Callable[[Array], tuple[float, Array]], point: Array, settings: Settings) -> int:
    """Make one round of L-BFGS steps and count them. The last call of ``objective`` is at the point found."""

    def stop_at_deadline(_: Array) -> None:
        if settings.expired:
            raise StopIteration

    options = {"maxiter": _STEPS, "maxcor": _MEMORY, "ftol": 1e-15, "gtol": 0}
    found = minimize(
        objective, point, jac=True, method="L-BFGS-B", options=options, callback=stop_at_deadline
    )
    objective(found.x)
    return found.nit
