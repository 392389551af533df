"""The stopping rule of every native method: a duality gap, recomputed from the dual point."""

import math
from dataclasses import dataclass, field

import numpy as np

from semicvx.formulations.arguments import Array

from ..result import Round, Status, relative_gap
from ..settings import CONVEX_TOLERANCE, Settings
from .compiled import shift_for_shares
from .feasibility import refute
from .task import Point, Task

_TINY = 1e-300
_SMALL_LOSS = 1e-6
_LEAST_PULL = 0.5  # a longer way back to the labels gives a useless primal point


@dataclass(frozen=True, eq=False)
class Pair:
    """A dual point, a primal point made from it, and their objectives.

    ``violation`` is how far P misses the class shares or a hard prior's box, relative to the features' size.
    ``pull`` is the factor by which R was scaled into the box.
    """

    point: Point
    S: Array
    P: Array
    R: Array
    primal: float
    dual: float
    violation: float
    pull: float

    @property
    def error(self) -> float:
        error = max(
            relative_gap(self.primal, self.dual), relative_gap(self.dual, self.primal), self.violation
        )
        return error if math.isfinite(self.primal + self.dual) else math.inf


def certify(task: Task, point: Point, S: Array | None = None, P: Array | None = None) -> Pair:
    """``S`` may be given if it is known, and ``P`` if it is a better guess than the softmax."""
    S = task.scores(point) if S is None else S
    implied, log_partition = task.softmax(S)
    P = implied if P is None else P
    dual = task.dual_value(point, S, log_partition)
    if (
        task.is_likelihood and abs(dual) < _SMALL_LOSS
    ):  # it has few digits as the difference of two large sums
        own = implied[np.arange(len(S)), task.sample.labels.codes]
        dual = task.prior.weight_cost(point.W) - float(np.log(own).mean())
    if task.has_intercept:
        P = with_class_shares(task, P)
    R, violation = task.residual(P), float(np.abs(task.share_residual(P)).max())
    pull = 1.0
    if task.prior.is_hard and R.size:
        pull = _pull_into_box(task, R)
        if pull >= _LEAST_PULL:
            P, R = task.targets + pull * (P - task.targets), pull * R
        else:
            pull, excess = 1.0, task.prior.excess(R)
            priced = np.vdot(excess, np.abs(point.W)) / max(abs(dual), _TINY)
            violation = max(
                violation, priced, (excess.max(axis=1) / np.sqrt(task.mean_squares + _TINY)).max()
            )
    primal = -np.vdot(task.row_weights * P, np.log(np.maximum(P, _TINY))) - task.prior.moment_cost(R)
    primal += task.offset_gain(P)
    if task.has_coupling:
        primal -= np.vdot(P, task.couple(P)) / 2
    if task.smoothness and task.has_cut:
        primal -= task.smoothness.gamma * np.abs(task.smoothness.D @ P).sum()
    return Pair(point, S, P, R, float(primal), dual, float(violation), pull)


def with_class_shares(task: Task, P: Array) -> Array:
    """The linear part of a Newton step on the intercept. It meets the shares exactly, if P stays positive."""
    step = shift_for_shares((task.row_weights * P).T @ P, task.share_residual(P))
    factors = P @ (1 + step - step[:, None])  # 1 + step - <P_i, step>, as each row sums to one
    return P * factors if factors.min() >= 0 else P


def _pull_into_box(task: Task, R: Array) -> float:
    """The labels themselves have no residual, so moving P towards them scales R. Zero if that cannot help."""
    prior = task.prior
    if not task.is_likelihood or prior.A.min() == 0 or (prior.low < 0 and prior.B.min() == 0):
        return 0.0
    above = (R / prior.A).max() if prior.A.ndim else R.max() / prior.A
    below = 0.0 if prior.low == 0 else -(R / prior.B).min() if prior.B.ndim else -R.min() / prior.B
    return float(1 / max(1.0, above, below))


@dataclass(eq=False)
class Progress:
    """The trace, the limits and the best pair of one solve."""

    task: Task
    settings: Settings
    max_iterations: int
    iterations: int = 0
    trace: list[Round] = field(default_factory=list)
    best: Pair | None = None

    @property
    def tolerance(self) -> float:
        return self.settings.tolerance or CONVEX_TOLERANCE

    @property
    def is_solved(self) -> bool:
        return self.best is not None and self.best.error <= self.tolerance

    @property
    def is_over(self) -> bool:
        return self.is_solved or self.settings.expired or self.iterations >= self.max_iterations

    @property
    def status(self) -> Status:
        if self.is_solved:
            return "optimal"
        if self.settings.expired:
            return "time_limit"
        return "iteration_limit" if self.iterations >= self.max_iterations else "inaccurate"

    def log(self, dual: float, gap: float = math.nan) -> None:
        """Add a round to the trace. The gap is NaN where it was not computed."""
        if self.trace and self.trace[-1]["iteration"] == self.iterations:
            self.trace.pop()
        self.trace.append(
            {"iteration": self.iterations, "dual": dual, "gap": gap, "seconds": self.settings.elapsed}
        )

    def check(self, point: Point, S: Array | None = None, P: Array | None = None) -> Pair:
        """Certify ``point``, and keep it if it is the best so far."""
        pair = certify(self.task, point, S, P)
        refute(self.task, pair.S, pair.dual)
        self.log(pair.dual, pair.error)
        if (
            self.best is None
            or pair.error <= self.best.error
            or (not self.is_solved and pair.dual < self.best.dual)
        ):
            self.best = pair
        return pair
