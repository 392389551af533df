"""The exact search along a line of models."""

from collections.abc import Callable

from ..roots import root_between


def step_length(pull: Callable[[float], float], along: float, curve: float) -> float:
    """The best length up to 1, where the objective has the slope ``along + length * curve - pull(length)``."""

    def slope(length: float) -> float:
        return along + length * curve - pull(length)

    first = slope(0.0)
    if not first < 0:
        return 0.0
    return (
        1.0 if slope(1.0) <= -1e-6 * first else root_between(slope, 0, 1, xtol=1e-14, rtol=1e-3, disp=False)
    )
