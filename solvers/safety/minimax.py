"""The game between a prediction and the learner weights: cutting planes, then a checked rounding."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.safety.weights import WeightSet

from ..cutting_planes import MasterSolution, Run, WarmStart, cutting_planes
from ..result import Status, relative_gap
from ..settings import CONVEX_TOLERANCE, Settings
from .weights import least, on_simplex

TIE = 1e-12  # gains closer than this are equal
MAX_ROUNDS = 2000
_PATIENCE = 10
# The oracle is asked this far from the best weights towards the master's, which jump about.
_STEP = 0.3
_MOST_CHECKS = 30


class Space(Protocol):
    """The predictions for one measure, as points in whatever form suits its oracle."""

    baseline: Array

    def best(self, alpha: Array) -> Array:
        """The point with the largest ``alpha @ gains``."""

    def gains(self, point: Array) -> Array:
        """The gain over the baseline, for each learner as the truth."""

    def rounded(self, points: Array, shares: Array, mixtures: Array, alpha: Array) -> Array:
        """A point like this mixture of points, with a high ``min(mixtures @ gains)`` and few changes."""


@dataclass(frozen=True, eq=False)
class Play:
    """``value`` is the checked worst case of ``point``. ``bound`` is the oracle's value at ``alpha``."""

    point: Array
    value: float
    bound: float
    alpha: Array
    run: Run

    def status(self, settings: Settings) -> Status:
        is_closed = relative_gap(self.value, self.bound) <= (settings.tolerance or CONVEX_TOLERANCE)
        return "optimal" if is_closed or self.bound - self.value <= TIE else self.run.status


class _Separation:
    """The oracle for the engine. It keeps the weights behind each cut, and those with the least bound."""

    def __init__(self, space: Space, weights: WeightSet, tolerance: float) -> None:
        self.space, self.weights, self.tolerance = space, weights, tolerance
        self.sources: dict[bytes, Array] = {}
        self.bound, self.alpha = np.inf, weights.mixtures.mean(axis=0)

    def cut(self, alpha: Array) -> Array:
        gains = self.space.gains(self.space.best(alpha))
        self.sources.setdefault(gains.tobytes(), alpha)
        if alpha @ gains < self.bound:
            self.bound, self.alpha = float(alpha @ gains), alpha
        return gains

    def __call__(self, solution: MasterSolution, cuts: Array) -> Array:
        for step in (_STEP, 1.0):
            if self.bound - solution.value <= self.tolerance:
                break
            gains = self.cut(self.alpha + step * (solution.point - self.alpha))
            if gains @ solution.point - solution.value > self.tolerance:
                return gains[None]
        return cuts[:0]


def play(
    space: Space,
    weights: WeightSet,
    master: Callable[[Array, WarmStart | None], MasterSolution],
    settings: Settings,
    max_rounds: int = MAX_ROUNDS,
) -> Play:
    """The oracle's answers are often unsafe, so a point is returned only with its checked worst case."""
    oracle = _Separation(space, weights, settings.tolerance or CONVEX_TOLERANCE)
    nothing = np.zeros(len(oracle.alpha))
    first = np.array([nothing, oracle.cut(least(weights, nothing)[1] if weights.edits else oracle.alpha)])
    run = cutting_planes(master, oracle, first, max_rounds=max_rounds, patience=_PATIENCE, settings=settings)

    point, value = space.baseline, 0.0
    if oracle.bound > TIE:
        # Edits hide the set's corners. The rounding sees those that the checks have come upon.
        corners = oracle.alpha[None] if weights.edits else weights.mixtures
        points, shares = _contenders(space, oracle, run, corners)
        for _ in range(_MOST_CHECKS):
            candidate = space.rounded(points, shares, corners, oracle.alpha)
            gains = space.gains(candidate)
            worst, corner = least(weights, gains)
            if worst > value + TIE:
                point, value = candidate, worst
            if corner @ gains >= (corners @ gains).min() - TIE:
                break
            corners = np.vstack([corners, corner])
    return Play(point, value, max(oracle.bound, value), oracle.alpha, run)


def _contenders(space: Space, oracle: _Separation, run: Run, corners: Array) -> tuple[Array, Array]:
    """The points that the master mixes, with their shares, and with no share the safest of all cuts."""
    used = np.flatnonzero(run.solution.weights > TIE)
    found = np.array([np.frombuffer(key) for key in oracle.sources])
    cuts = [*run.cuts[used], found[(found @ corners.T).min(axis=1).argmax()]]
    points = [space.best(oracle.sources[cut.tobytes()]) if cut.any() else space.baseline for cut in cuts]
    return np.array(points), on_simplex(np.r_[run.solution.weights[used], 0])
