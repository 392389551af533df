"""SAFER: the point of least norm in a polytope, through the Gram matrix of the learners."""

import numpy as np
from scipy.optimize import nnls

from semicvx.formulations.arguments import Array
from semicvx.formulations.program import Program
from semicvx.formulations.safety.projection import Projection
from semicvx.formulations.safety.weights import WeightSet, read_weight_set

from ..backends import wants_native
from ..direct import solve_as_declared
from ..result import Result
from ..settings import CONVEX_TOLERANCE, Settings
from .weights import least, on_simplex

_NOISE = 1e-12  # of the Gram matrix, relative to its largest entry
_MOST_CORNERS = 1000
_PIVOTS_PER_CORNER = 30


def solve_safer(program: Program, settings: Settings) -> Result:
    family, weights, is_native = program.family, read_weight_set(program), wants_native(settings, [])
    assert isinstance(family, Projection)
    offsets = (family.scores - family.baseline[..., None]).reshape(family.baseline.size, -1)
    if is_native:
        alpha = _nearest(offsets.T @ offsets, weights)
    else:
        alpha = on_simplex(solve_as_declared(program, settings)["alpha"])

    # The fall in squared error is linear in the true mixture. Its least value is also the dual objective.
    step = offsets @ alpha
    value = float(step @ step)
    gains = 2 * step @ offsets - value
    bound, noise = least(weights, gains)[0], _NOISE * np.square(offsets).sum(axis=0).max()
    if bound <= noise:
        step, gains, bound = np.zeros_like(step), np.zeros_like(gains), 0.0
        value = value if value > 2 * noise else 0.0
    return Result(
        "optimal" if value - bound <= (settings.tolerance or CONVEX_TOLERANCE) * value else "inaccurate",
        value,
        min(bound, value),
        "verified",
        {"prediction": family.baseline + step.reshape(family.baseline.shape), "alpha": alpha, "gains": gains},
        backend="native" if is_native else "cvxpy",
    )


def _nearest(gram: Array, weights: WeightSet) -> Array:
    """Lawson and Hanson's active set on the corners. Under edits, corners are added as they are needed."""
    gram = gram / (gram.max() or 1.0)
    values, vectors = np.linalg.eigh(gram)
    factor = vectors * np.sqrt(values.clip(0))
    corners = least(weights, gram.diagonal())[1][None] if weights.edits else weights.mixtures
    for _ in range(_MOST_CORNERS):
        # min ||P mu||^2 + (sum(mu) - 1)^2 over mu >= 0 is solved by a multiple of the simplex's solution.
        system = np.vstack([(corners @ factor).T, np.ones(len(corners))])
        mu = nnls(system, np.r_[np.zeros(len(gram)), 1], maxiter=_PIVOTS_PER_CORNER * len(corners))[0]
        alpha = on_simplex(mu) @ corners
        corner = least(weights, gram @ alpha)[1]
        if not weights.edits or (alpha - corner) @ gram @ alpha <= np.finfo(float).eps:
            break
        if np.abs(corners - corner).max(axis=1).min() <= _NOISE:
            break
        corners = np.vstack([corners, corner])
    return alpha
