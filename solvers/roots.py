"""The root of a function of one number."""

from collections.abc import Callable
from typing import Any

from scipy.optimize import brentq


def root_between(function: Callable[[float], Any], low: float, high: float, **options: Any) -> float:
    """``brentq``, which leaves its own function in a reference cycle, where a closure would keep arrays alive."""
    return brentq(_value, low, high, (function,), **options)


def _value(at: float, function: Callable[[float], Any]) -> Any:
    return function(at)
