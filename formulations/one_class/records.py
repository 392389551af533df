"""Typed records of the one-class formulations."""

from dataclasses import dataclass

from ..features import Features
from .points import Points


@dataclass(frozen=True, eq=False)
class Bottleneck:
    """Either the cost ``K`` of a row outside is given, or the number ``size`` of rows inside."""

    points: Points
    K: float | None
    size: int | None
    beta: float | None
    n_balls: int
    built_in: frozenset[str]


@dataclass(frozen=True, eq=False)
class Ball:
    """The convex ball's primal or dual. With a kernel, ``space`` holds features instead of points."""

    space: Points | Features
    n_outside: float
    built_in: frozenset[str]


@dataclass(frozen=True)
class BuiltIn:
    """A part that the family's record describes."""
