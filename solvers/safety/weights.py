"""Linear programs over the admissible weights, on live HiGHS models."""

import highspy
import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.safety.weights import WeightSet

from ..cutting_planes import MasterSolution, WarmStart
from ..result import NoSolution

_FEASIBILITY = 1e-9


def on_simplex(weights: Array) -> Array:
    """A solver's weights without its rounding errors."""
    weights = np.clip(weights, 0, None)
    return weights / weights.sum()


class Master:
    """``min theta`` subject to ``cuts @ alpha <= theta``, in the variables (mu, theta). Its point is alpha."""

    def __init__(self, weights: WeightSet) -> None:
        self.weights, self.n_cuts, self.n_fixed = weights, 0, 1 + len(weights.rows)
        self.highs, m = highspy.Highs(), len(weights.mixtures)
        options = {"output_flag": False, "presolve": "off"} | {
            f"{side}_feasibility_tolerance": _FEASIBILITY for side in ("primal", "dual")
        }
        for option, value in options.items():
            self.highs.setOptionValue(option, value)
        self.highs.addVars(m + 1, np.r_[np.zeros(m), -np.inf], np.full(m + 1, np.inf))
        self.highs.changeColCost(m, 1.0)
        rows = np.vstack([np.ones(m), weights.rows @ weights.mixtures.T])
        self._add(rows, 0.0, np.r_[1, weights.lower], np.r_[1, weights.upper])

    def __call__(self, cuts: Array, warm: WarmStart | None) -> MasterSolution:
        kept = np.zeros(0, dtype=int) if warm is None else warm.kept
        if len(kept) < self.n_cuts:
            dropped = np.delete(np.arange(self.n_cuts, dtype=np.int32), kept) + self.n_fixed
            self.highs.deleteRows(len(dropped), dropped)
        fresh, self.n_cuts = cuts[len(kept) :] @ self.weights.mixtures.T, len(cuts)
        self._add(fresh, -1.0, np.full(len(fresh), -np.inf), np.zeros(len(fresh)))
        self.highs.run()
        if self.highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            raise NoSolution("infeasible", f"No admissible weights meet {list(self.weights.edits)}.")
        if self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise NoSolution("inaccurate", "HiGHS left a master problem unsolved.")
        solution = self.highs.getSolution()
        *mu, theta = solution.col_value
        self.prices = -np.array(solution.row_dual[1:])
        alpha = on_simplex(np.array(mu)) @ self.weights.mixtures
        return MasterSolution(theta, self.prices[self.n_fixed - 1 :].clip(0), alpha)

    def _add(self, rows: Array, on_theta: float, lower: Array, upper: Array) -> None:
        rows = np.column_stack([rows, np.full(len(rows), on_theta)])
        places = np.arange(rows.size, dtype=np.int32)
        width = rows.shape[1]
        self.highs.addRows(len(rows), lower, upper, rows.size, places[::width], places % width, rows.ravel())


def least(weights: WeightSet, gains: Array) -> tuple[float, Array]:
    """A lower limit on ``alpha @ gains`` over the set, and the alpha that attains it.

    Under edits it is the Lagrangian's value at the solver's multipliers, so it holds whatever their errors.
    """
    if not len(weights.rows):
        values = weights.mixtures @ gains
        return float(values.min()), weights.mixtures[values.argmin()]
    master, scale = Master(weights), np.abs(gains).max() or 1.0
    alpha = master(gains[None] / scale, None).point
    prices = scale * master.prices[: len(weights.rows)]
    prices = np.where(np.isinf(weights.lower), prices.clip(0), prices)  # the other rows are equalities
    return float((weights.mixtures @ (gains + prices @ weights.rows)).min() - prices @ weights.upper), alpha
