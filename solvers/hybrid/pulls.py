"""The rows' dual variables and curvatures under any loss: in closed form, or from a table of its tangents."""

from typing import NamedTuple

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.losses import Hinge, Loss

from ..native import compiled
from ..native.compiled import RowCosts, compile_loop

_KNOTS = np.sinh(np.linspace(0, 12, 2**14)[1:])  # 0.001 apart near the margin, and up to 80,000
_KINK = 10.0  # a rise of the slope that is this many times the next ones
_KINK_WIDTH = 1e-8


class Tangents(NamedTuple):
    """``loss(t) >= intercepts[j] + slopes[j] t``, with equality at ``knots[j]``. The knots are symmetric."""

    knots: Array
    slopes: Array
    intercepts: Array


class Pulls(NamedTuple):
    """``floor`` is at most the sum of ``min_f phi(f) + beta f`` over the rows."""

    beta: Array
    curvature: Array
    floor: float


class RowModel:
    """`compiled.pulls` for one loss."""

    def __init__(self, loss: Loss) -> None:
        self._tangents = None if isinstance(loss, Hinge) else _tabulate(loss)

    def __call__(self, costs: RowCosts, z: Array, q: Array) -> Pulls:
        if self._tangents is not None:
            return Pulls(*_tabulated_pulls(costs, self._tangents, z, q))
        beta, curvature = compiled.pulls(costs, z, q)
        return Pulls(beta, curvature, compiled.dual_sum(costs, beta))


def is_tabulable(loss: Loss) -> bool:
    """Whether the loss is finite, and has a slope, at all margins of a usual size."""
    if isinstance(loss, Hinge):
        return True
    margins = np.linspace(-10, 10, 8)
    try:
        return bool(np.isfinite(loss(margins)).all() and np.isfinite(loss.slope(margins)).all())
    except (AttributeError, NotImplementedError):  # cvxpy has no gradient there
        return False


def _tabulate(loss: Loss) -> Tangents:
    """A kink gets knots of its own, where the tangents on its two sides cross."""
    rough = _tangents_at(loss, _KNOTS)
    rises = np.diff(rough.slopes)
    around = np.convolve(rises, [1, 0, 0, 0, 1], "same") + 1e-9 * (1 + np.abs(rough.slopes[1:]))
    kinks = np.flatnonzero(rises > _KINK * around)
    crossings = np.abs(np.diff(rough.intercepts)[kinks] / rises[kinks])
    added = np.abs(np.append(crossings - _KINK_WIDTH, crossings + _KINK_WIDTH))
    return _tangents_at(loss, np.union1d(_KNOTS, added)) if len(kinks) else rough


def _tangents_at(loss: Loss, positive_knots: Array) -> Tangents:
    knots = np.append(-positive_knots[::-1], positive_knots)
    with np.errstate(all="ignore"):  # an exponential overflows at the ends
        slopes = loss.slope(knots)
        intercepts = loss(knots) - slopes * knots
    is_usable = np.abs(intercepts) + np.abs(intercepts[::-1]) < 1e100
    return Tangents(knots[is_usable], slopes[is_usable], intercepts[is_usable])


@compile_loop
def _tabulated_pulls(costs: RowCosts, tangents: Tangents, z: Array, q: Array) -> tuple[Array, Array, float]:
    """Between two knots, a row's tangent is a blend of theirs, which still lies below its loss."""
    knots, slopes, intercepts = tangents
    beta, curvature, floor, last = -costs.tilt, np.zeros(len(z)), 0.0, len(knots) - 1
    for i in range(len(z)):
        plus, minus, target = costs.plus[i], costs.minus[i], z[i] - q[i] * costs.tilt[i]
        if plus + minus == 0:
            continue
        j, k = 0, last
        while k - j > 1:
            middle = (j + k) // 2
            if knots[middle] + q[i] * (plus * slopes[middle] - minus * slopes[last - middle]) <= target:
                j = middle
            else:
                k = middle
        left = plus * slopes[j] - minus * slopes[last - j]
        rise = max(plus * slopes[k] - minus * slopes[last - k] - left, 0.0)
        width = knots[k] - knots[j] + q[i] * rise
        share = min(max((target - knots[j] - q[i] * left) / width, 0.0), 1.0)
        beta[i] -= left + share * rise
        curvature[i] = rise / width
        floor += (1 - share) * (plus * intercepts[j] + minus * intercepts[last - j])
        floor += share * (plus * intercepts[k] + minus * intercepts[last - k])
    return beta, curvature, floor
