"""The hybrid back end: the methods that suit the edits, in turn. What none finishes goes whole to cvxpy."""

from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.losses import Hinge
from semicvx.formulations.simple_edits import read_simple_edits
from semicvx.formulations.structure import Structure

from ..cvxpy_backend import CvxpyBackend, stay
from ..result import NoSolution
from ..settings import Settings
from ..subproblem import Costs, Fit
from .newton import ProximalNewton, suits_newton
from .steps import Method
from .sweeps import ShrinkingSweeps

FEWEST_ENTRIES = 5000  # below which one conic solve is faster than a few steps
NARROWEST_SWEPT = 300  # features, below which a Newton step costs no more than a few sweeps
MOST_SWEEPS, _SWEEPS_BEFORE_NEWTON = 2000, 200
_KINKED_EFFORT = 10  # the hinge takes this many times more steps
_LARGEST_LAST_RESORT = 3000  # rows and features, past which a conic solve takes minutes
_ROUGH_SHARE = 0.1  # of an intermediate solve's tolerance, since its gap is only estimated


def hybrid_methods(structure: Structure, settings: Settings) -> list[Method]:
    """The fastest first. There are none if the subproblem is small, or the edits are as large as it is."""
    features, loss = structure.model.features, structure.loss
    entries = features.X.size + 10 * features.n_rows if features.is_linear else features.n_rows**2
    if entries < FEWEST_ENTRIES * (_KINKED_EFFORT if loss.name == "hinge" else 1):
        return []
    methods: list[Method] = [ProximalNewton(structure)] if suits_newton(structure) else []
    may_sweep = isinstance(loss, Hinge) and (features.X.shape[1] >= NARROWEST_SWEPT or not methods)
    if may_sweep and (edits := read_simple_edits(structure)):
        methods.insert(
            0,
            ShrinkingSweeps(
                structure, edits, settings.rng, _SWEEPS_BEFORE_NEWTON if methods else MOST_SWEEPS
            ),
        )
    return methods


class HybridBackend:
    def __init__(self, structure: Structure, settings: Settings, methods: list[Method]) -> None:
        self.name, self.iterations = "hybrid", 0
        self._structure, self._settings, self._methods = structure, settings, methods

    def solve(self, costs: Costs, start: Fit | None, tolerance: float) -> Fit:
        return self._solve(costs, start, tolerance, 0.0)

    def improve(self, costs: Costs, start: Fit, tolerance: float) -> Fit:
        return self._solve(costs, start, tolerance, _ROUGH_SHARE * tolerance)

    def variables(self, fit: Fit) -> dict[str, Array]:
        return fit.state.variables

    def _solve(self, costs: Costs, start: Fit | None, tolerance: float, enough: float) -> Fit:
        if start is not None and self._settings.expired:
            return stay(costs, start, self._structure.loss)
        is_huge = min(self._structure.model.features.X.shape) > _LARGEST_LAST_RESORT
        while self._methods:
            fit = self._run(self._methods[0], costs, start, tolerance, enough)
            if fit and (fit.status != "iteration_limit" or (is_huge and len(self._methods) == 1)):
                return fit
            self._methods, start = self._methods[1:], fit or start
        self.name, before = "cvxpy", self._whole.iterations
        fit = self._whole.solve(costs, start, tolerance)
        self.iterations += self._whole.iterations - before
        return fit

    def _run(
        self, method: Method, costs: Costs, start: Fit | None, tolerance: float, enough: float
    ) -> Fit | None:
        """The best fit and the best bound of its steps. An estimated gap within ``enough`` ends them too."""
        warm = start.state.warm if start is not None and self._settings.warm_start else None
        best, bound = None, -np.inf
        try:
            for fit, doubt in islice(method.steps(costs, warm), method.patience):
                self.iterations += 1
                best = fit if best is None or fit.objective <= best.objective else best
                bound = min(max(bound, fit.bound), best.objective)
                best = replace(best, bound=bound, certificate=fit.certificate if bound > -np.inf else None)
                if best.gap <= tolerance:
                    return replace(best, status="optimal")
                if doubt < enough * abs(fit.objective):
                    return best
                if self._settings.expired:
                    return replace(best, status="time_limit")
        except NoSolution as failure:
            if failure.status == "infeasible" and best is None:
                raise
        return best and replace(best, status="iteration_limit")

    @cached_property
    def _whole(self) -> CvxpyBackend:
        return CvxpyBackend(self._structure, self._settings)
