"""The prior as primal methods see it: a smooth price on the residual moments, whose slope is W."""

import numpy as np

from semicvx.formulations.arguments import Array

from ..roots import root_between
from .task import Task

_HOLD = 10.0  # over the graph's stiffness, for a feature of variance one


class MomentPrice:
    """A box has a kink or a wall, so its weights are held near an anchor: the method of multipliers."""

    def __init__(self, task: Task, P: Array, anchor: Array) -> None:
        self.prior, self.R, self.anchor = task.prior, task.residual(P), anchor
        if not self.prior.alpha:
            self.steps = task.stiffness / (_HOLD * np.where(task.variances > 0, task.variances, 1.0))[:, None]
        self.W = self._weights(self.R)

    def advance(self, change: Array) -> None:
        self.R += change
        self.W = self._weights(self.R)

    def drift(self) -> float:
        """What the anchor's hold costs."""
        return 0.0 if self.prior.alpha else float((np.square(self.W - self.anchor) / self.steps).sum()) / 2

    def move_anchor(self) -> None:
        self.anchor = self.W
        self.W = self._weights(self.R)

    def step_length(self, dR: Array, slope: float, curvature: float) -> float:
        """Where a positive ``slope`` is used up, by the other terms' ``curvature`` and the price's own."""
        if self.prior.is_smooth:
            return float(slope / (curvature + np.vdot(dR, dR) / self.prior.alpha))

        def slope_at(length: float) -> float:
            return slope - length * curvature - np.vdot(self._weights(self.R + length * dR) - self.W, dR)

        longest = slope / curvature
        return longest if slope_at(longest) >= 0 else root_between(slope_at, 0, longest, rtol=1e-3)

    def _weights(self, R: Array) -> Array:
        prior = self.prior
        if prior.alpha:
            return (R if prior.is_smooth else R - np.clip(R, -prior.B, prior.A)) / prior.alpha
        return prior.shrink(self.anchor + self.steps * R, self.steps)
