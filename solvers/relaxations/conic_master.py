"""WellSVM's master as the program declares it, rebuilt each round with its labelings stacked."""

from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.minimax import Minimax, wellsvm

from ..cutting_planes import WarmStart
from ..direct import solve_as_declared
from ..settings import Settings
from .certificates import feasible_multipliers
from .mixture import Mixture, Sample


class ConicMaster:
    name = "cvxpy"

    def __init__(self, relaxation: Minimax, sample: Sample, settings: Settings) -> None:
        self.iterations = 0
        self._relaxation, self._sample, self._settings = relaxation, sample, settings

    def solve(self, labelings: Array, warm: WarmStart | None, tolerance: float, certified: bool) -> Mixture:
        structure, form = self._relaxation.structure, self._relaxation.form
        master = wellsvm(self._relaxation.primal, form, labelings)
        result = solve_as_declared(
            master, replace(self._settings, backend="cvxpy", tolerance=tolerance / 100)
        )
        self.iterations += result.iterations
        if form == "primal":
            alpha, weights = result.duals["mixture"][0], np.linalg.norm(result["W"], axis=0)
        else:
            alpha, weights = result["alpha"], np.maximum(np.ravel(result.duals["labelings"][0]), 0)
        mu = (weights + 1e-300) / (weights + 1e-300).sum()
        mixture = Mixture.of(self._sample, labelings, feasible_multipliers(structure, alpha), mu)
        # The solver's objective is far more accurate than the one that its multipliers give.
        return replace(mixture, solver_value=result.value) if result.status == "optimal" else mixture
