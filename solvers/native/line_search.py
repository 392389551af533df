"""The exact search along a line of models."""

from collections.abc import Callable

from scipy.optimize import brentq

from semicvx.formulations.arguments import Array


def step_length(
    pulls: Callable[[Array], tuple], scores: Array, change: Array, along: float, curve: float
) -> float:
    """The best length up to 1, where the model terms have the slope ``along + length * curve``."""

    def slope(length: float) -> float:
        return along + length * curve - pulls(scores + length * change)[0] @ change

    first = slope(0.0)
    if not first < 0:
        return 0.0
    return 1.0 if slope(1.0) <= -1e-6 * first else brentq(slope, 0, 1, xtol=1e-14, rtol=1e-3, disp=False)
