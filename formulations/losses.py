"""Losses of the margin t = y f, as cvxpy expressions and as numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from .arguments import Array


@dataclass(frozen=True)
class Hinge:
    """``max(1 - t, 0) ** power``, for power 1 or 2."""

    name: str
    power: int

    def expression(self, margins: cp.Expression) -> cp.Expression:
        slack = cp.pos(1 - margins)
        return slack if self.power == 1 else cp.square(slack)

    def __call__(self, margins: Array) -> Array:
        slack = np.maximum(1 - margins, 0)
        return slack if self.power == 1 else slack * slack

    def slope(self, margins: Array) -> Array:
        return -1.0 * (margins < 1) if self.power == 1 else -2 * np.maximum(1 - margins, 0)


@dataclass(frozen=True)
class CustomLoss:
    """A user's elementwise, convex and nonnegative function of a cvxpy vector."""

    expression: Callable[[cp.Expression], cp.Expression]
    name: str = "custom"

    def __call__(self, margins: Array) -> Array:
        if len(margins) == 0:
            return margins
        return np.asarray(self.expression(cp.Constant(margins)).value)

    def slope(self, margins: Array) -> Array:
        point = cp.Variable(len(margins), value=margins)
        gradient = cp.sum(self.expression(point)).grad[point]
        return gradient.toarray().ravel() if len(margins) > 1 else np.atleast_1d(gradient)


Loss = Hinge | CustomLoss
LOSSES = {"hinge": Hinge("hinge", 1), "squared_hinge": Hinge("squared hinge", 2)}


def read_loss(loss: Any) -> Loss:
    """A built-in loss by its name, or a function such as ``lambda t: cp.logistic(-t)``."""
    if isinstance(loss, str) and loss in LOSSES:
        return LOSSES[loss]
    if not callable(loss):
        raise ValueError(f'loss must be "hinge", "squared_hinge" or a function of the margins; got {loss!r}.')
    margins = cp.Variable(3)
    trial = loss(margins)
    if not isinstance(trial, cp.Expression) or trial.shape != margins.shape:
        raise ValueError("loss must map a cvxpy vector of margins to a cvxpy vector with one loss each.")
    if not (trial.is_convex() and trial.is_nonneg()):
        raise ValueError(
            "loss must be convex and nonnegative by cvxpy's rules. Write it with convex atoms, and wrap it "
            "in cp.pos if cvxpy cannot tell its sign."
        )
    return CustomLoss(loss)
