"""One subproblem in the form that the native solvers share, and the certificate of a point."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from semicvx.formulations.arguments import Array

from ..result import Status
from ..subproblem import Fit
from . import compiled
from .compiled import MeanLimits, RowCosts
from .line_search import step_length
from .space import Space

_ROUNDING = 1e-6
NO_LIMITS = MeanLimits(np.zeros(0), 1.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class State:
    """A dual point with its total. ``model`` is the primal point, unless the fit is only an estimate."""

    beta: Array
    total: Array
    model: Array | None = None


@dataclass(frozen=True, eq=False)
class MeanRow:
    """The mean unlabeled row, as a model and through its scores."""

    weights: Array
    model: Array
    scores: Array

    @classmethod
    def of(cls, space: Space, unlabeled: Array) -> "MeanRow":
        weights = np.zeros(space.n)
        weights[unlabeled] = 1 / len(unlabeled)
        model = space.model(weights)
        return cls(weights, model, space.scores(model))


@dataclass(frozen=True, eq=False)
class Task:
    space: Space
    costs: RowCosts
    constant: float
    limits: MeanLimits = NO_LIMITS
    mean_row: MeanRow | None = None

    def is_paid_by_all(self) -> bool:
        """Whether every row has a cost, so that a sweep sees every score."""
        return bool((self.costs.plus + self.costs.minus).all())

    def shortfall(self, mean_score: float) -> float:
        """How far a mean unlabeled score must move to be within the limits."""
        return min(max(mean_score, self.limits.low), self.limits.high) - mean_score

    def feasible(self, model: Array, scores: Array) -> tuple[Array, Array]:
        """The nearest model whose mean unlabeled score is within the limits, and its scores."""
        if self.mean_row is None:
            return model, scores
        step = self.shortfall(float(self.mean_row.weights @ scores)) / self.limits.squared_norm
        return model + step * self.mean_row.model, scores + step * self.mean_row.scores

    def certify_dual(self, beta: Array, total: Array, tolerance: float) -> Fit:
        """`certify` with the model that the dual point itself gives."""
        model, scores = self.feasible(self.space.model(beta, total), self.space.read_scores(total))
        fit = self.certify(beta, total, model, scores, tolerance)
        if fit.status == "optimal" or self.mean_row is not None:
            return fit
        # Under a hard margin, a slight shortfall costs much more than the longer model that makes it up.
        squared_norm, no_widths = self.space.inner(model, model, scores), np.zeros(len(beta))
        pull = partial(compiled.pull_along, self.costs, scores, no_widths, scores)
        stretch = 1 + step_length(pull, squared_norm, squared_norm)
        return self.certify(beta, total, stretch * model, stretch * scores, tolerance)

    def certify(self, beta: Array, total: Array, model: Array, scores: Array, tolerance: float) -> Fit:
        """The primal objective at a feasible model, and the dual objective at a feasible ``beta``."""
        squared_norm = self.space.inner(model, model, scores)
        if squared_norm < -_ROUNDING * (1 + np.abs(beta).sum()):
            raise ValueError(
                "The kernel matrix of X is not positive semidefinite to the precision that this C needs. "
                "Compute it in float64, scale the features, or lower C."
            )
        primal = 0.5 * squared_norm + compiled.primal_sum(self.costs, scores)
        dual = compiled.dual_sum(self.costs, beta) - 0.5 * self.space.squared_norm(beta, total)
        if self.mean_row is not None:  # at its best multiplier, in closed form
            dual += 0.5 * self.shortfall(float(self.mean_row.scores @ beta)) ** 2 / self.limits.squared_norm
        primal, dual = primal + self.constant, dual + self.constant
        is_solved = primal - dual <= tolerance * primal
        status: Status = "optimal" if is_solved else "iteration_limit"
        return Fit(scores, primal, status, State(beta, total, model), min(dual, primal), "verified")
