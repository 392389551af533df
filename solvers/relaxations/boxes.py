"""A box that holds the scores-plus-slacks v of every labeling whose objective is at most a given value."""

import numpy as np

from semicvx.formulations.arguments import Array

_SWEEPS = 100
_ROUNDING = 1e-9


def score_box(K: Array, signs: Array, ceiling: float) -> tuple[Array, Array]:
    """The range of each ``v_i`` subject to ``v' K^-1 v / 2 <= ceiling`` and the labels that are known.

    Since ``|v_i| >= 1``, a range that excludes one sign fixes a label, which narrows the other ranges.
    """
    signs = signs.copy()
    while True:
        low, high = np.split(_reach(K, signs, np.sqrt(2 * ceiling)) * (1 + _ROUNDING) + _ROUNDING, 2)
        low = -low
        forced = (signs == 0) * (1.0 * (low > -1) - (high < 1))
        signs += forced
        if not forced.any():
            return np.where(signs > 0, np.maximum(low, 1), low), np.where(
                signs < 0, np.minimum(high, -1), high
            )


def _reach(K: Array, signs: Array, radius: float) -> Array:
    """Ceilings on every ``-v_i`` and then every ``v_i``, from the duals of the 2 n cone programs at once.

    For any ``alpha >= 0`` on the fixed rows, ``c' v <= radius ||c + alpha * y||_K - sum(alpha)``. Coordinate
    descent lowers that, and stopping early only leaves the box wider.
    """
    n, fixed = len(K), np.flatnonzero(signs)
    targets = np.hstack([-np.eye(n), np.eye(n)])
    combined, least = targets.copy(), np.full(2 * n, np.inf)
    for _ in range(_SWEEPS):
        norms = np.sqrt(np.maximum(np.einsum("ij,ij->j", combined, K @ combined), 0))
        least = np.minimum(least, radius * norms - signs @ (combined - targets))
        for j in fixed:
            step = (norms / radius - signs[j] * (K[j] @ combined)) / K[j, j]
            combined[j] = targets[j] + signs[j] * np.maximum(signs[j] * (combined[j] - targets[j]) + step, 0)
    return least
