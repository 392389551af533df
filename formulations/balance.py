"""From a class share to the number of unlabeled rows that may be positive."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from .labels import Labels

_ROUNDING = 1e-9


def positive_counts(positive_fraction: Any, labels: Labels) -> tuple[int, int]:
    """The least and the most positives among the unlabeled rows.

    A number gives the nearest count that leaves a row to each class, None does so for the labeled rows'
    share, and an interval gives the counts inside it.
    """
    u = len(labels.unlabeled)
    if positive_fraction is None:
        if u == 1:  # one row cannot show a share
            return 0, 1
        positive_fraction = float((labels.signs[labels.labeled] > 0).mean())
    if isinstance(positive_fraction, Real):
        share = float(positive_fraction)
        if not 0 < share < 1:
            raise ValueError(f"positive_fraction must lie strictly between 0 and 1, got {share:g}.")
        count = min(max(round(share * u), 1), u - 1) if u > 1 else round(share * u)
        return count, count

    low, high = _interval(positive_fraction)
    least, most = math.ceil(low * u - _ROUNDING), math.floor(high * u + _ROUNDING)
    if least > most:
        raise ValueError(
            f"positive_fraction=({low:g}, {high:g}) is impossible: no whole number of the {u} unlabeled rows "
            "gives a share in it. Widen the interval, or give one number."
        )
    return least, most


def _interval(value: Any) -> tuple[float, float]:
    try:
        low, high = value
        if 0 <= low <= high <= 1 and not isinstance(value, Mapping):
            return float(low), float(high)
    except (TypeError, ValueError):
        pass
    raise ValueError(
        "positive_fraction must be a number between 0 and 1, or an interval (low, high) with "
        f"0 <= low <= high <= 1; got {value!r}."
    )
