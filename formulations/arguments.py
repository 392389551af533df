"""Checks of scalar arguments, with messages that name the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    """``value`` as a float, if it is a finite number above (or at) zero."""
    is_number = isinstance(value, Real) and not isinstance(value, bool | np.bool_)
    if not (is_number and math.isfinite(value) and (value > 0 or (or_zero and value == 0))):
        kind = "nonnegative" if or_zero else "positive"
        raise ValueError(f"{name} must be a finite {kind} number, got {value!r}.")
    return float(value)


def whole(name: str, value: Any, *, least: int = 1) -> int:
    """``value`` as an int, if it is a whole number of at least ``least``."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """``value``, if it is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value
