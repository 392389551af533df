"""The native back end for many SVMs on the same few rows, where one kernel matrix serves them all."""

import numpy as np

from semicvx.formulations.relaxations.source import is_squared
from semicvx.formulations.structure import Structure

from .native.backend import NativeBackend
from .pivoting import ROUNDING, on_box
from .search import SMALL, Search
from .subproblem import Costs, Fit

_SLACK = 1e-2  # of the tolerance
_SLOW_SOLVE = 15  # sweeps or Newton steps, from which pivoting is faster


def pivot_if_slow(search: Search) -> None:
    """Change the back end of a search on few rows, if its solves so far were slow."""
    backend, structure = search.backend, search.structure
    is_slow = backend.iterations > _SLOW_SOLVE * len(search.trace)
    if (
        is_slow
        and isinstance(backend, NativeBackend)
        and len(structure.row_costs) <= SMALL
        and structure.row_costs.all()
    ):
        search.backend = PivotingBackend(backend, structure)


class PivotingBackend:
    """For the costs of a whole labeling. ``native`` certifies each solution, and takes over if it falls short."""

    name = "native"

    def __init__(self, native: NativeBackend, structure: Structure) -> None:
        self.iterations, self.variables = native.iterations, native.variables
        self._native, self._is_squared = native, is_squared(structure)
        self._gram = structure.model.features.gram.astype(float) + 1

    def solve(self, costs: Costs, start: Fit | None, tolerance: float) -> Fit:
        y, paid, slack = np.sign(costs.plus - costs.minus), costs.plus + costs.minus, _SLACK * tolerance
        Q, upper = self._gram * y * y[:, None], np.full(len(y), np.inf) if self._is_squared else paid
        Q.ravel()[:: len(y) + 1] += np.maximum(self._is_squared / (2 * paid), ROUNDING * Q.diagonal())
        first = np.clip(y * start.state.beta, 0, upper) if start else 0 * y
        alpha = on_box(Q, np.full(len(y), 1 + slack), upper, first, slack)[0]
        fit, before = self._native.certify(costs, y * alpha, tolerance), self._native.iterations
        if fit.status != "optimal":
            fit = self._native.solve(costs, start, tolerance)
        self.iterations += 1 + self._native.iterations - before
        return fit

    improve = solve
