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


def balance_excess(node: OpenLabels, total: Array) -> Array:
    """The step to ``total`` from the nearest admissible sum of the free labels, a ball around ``centre e_1``."""
    offset = total.copy()
    offset[0] -= node.centre
    length = np.linalg.norm(offset)
    return offset * (1 - node.radius / length) if length > node.radius else 0 * offset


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
