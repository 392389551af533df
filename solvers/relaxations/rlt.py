"""The lifted-score SDP, tightened by a box and by products of its sides on the cutting-plane engine.

Side k of the box is ``sides[k] @ (1, v) >= 0``. A cut is a pair (k, l): ``sides[k] @ M @ sides[l] >= 0``.
"""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.optimize import minimize_scalar

from semicvx.formulations.arguments import Array, one_of
from semicvx.formulations.program import Program
from semicvx.formulations.relaxations.lifted_scores import LiftedScores
from semicvx.formulations.relaxations.source import dual_kernel, require_well_scaled

from ..backends import wants_native
from ..cutting_planes import MasterSolution, WarmStart, cutting_planes
from ..direct import solve_as_declared
from ..labelings import preferred_labeling
from ..result import NoSolution, Result, relative_gap
from ..search import LARGE_TOLERANCE
from ..settings import Settings
from ..switching import switched_labels
from .boxes import score_box
from .rounding import polish, primal_search, with_labeling
from .sdp import for_conic_sdp

_CUTS_PER_ROW = 3
_VIOLATION = 1e-5


def solve_rlt(program: Program, settings: Settings, *, tighten: str = "rlt", max_rounds: int = 30) -> Result:
    """``tighten="box"`` leaves out the products of different rows' sides, and ``"none"`` the box too."""
    relaxation = program.family
    assert isinstance(relaxation, LiftedScores)
    one_of("tighten", tighten, ("rlt", "box", "none"))
    wants_native(settings, ["the lifted-score SDP"])
    settings = for_conic_sdp(settings, len(relaxation.structure.row_costs))
    require_well_scaled(relaxation.structure)
    search = primal_search(relaxation, settings)
    y, fit = search.alternate(*switched_labels(search))
    rounds = _Rounds(program, relaxation, settings, fit.objective)
    n = len(y)
    first = np.column_stack([np.arange(n), n + np.arange(n)])[: 0 if tighten == "none" else n]
    oracle = rounds.violated if tighten == "rlt" else lambda solution, cuts: cuts[:0]
    try:
        run = cutting_planes(rounds.solve_master, oracle, first, max_rounds=max_rounds, settings=settings)
    except NoSolution as failure:
        if rounds.is_edited:
            raise
        return with_labeling(
            Result(failure.status, bound=0.0, backend="cvxpy", message=str(failure)), search, y, fit
        )

    result = run.solution.point
    rounded = polish(search, [preferred_labeling(search.structure, result["M"][0, 1:], settings), y], fit)
    status = result.status if run.status == "converged" else run.status
    variables = {**result.variables, "low": rounds.low, "high": rounds.high}
    result = replace(result, status=status, variables=variables, trace=run.trace)
    if rounds.is_edited:
        return replace(
            with_labeling(result, search, *rounded), bound=result.bound, certificate=result.certificate
        )
    value = max(result.value, rounds.bound)
    if status == "optimal" and relative_gap(value, rounds.bound) > rounds.tolerance:
        status = "inaccurate"
    elif status == "optimal" and rounds.has_stalled:
        status = "converged"
    result = replace(result, status=status, value=value, bound=rounds.bound, certificate="verified")
    return with_labeling(result, search, *rounded)


class _Rounds:
    def __init__(
        self, program: Program, relaxation: LiftedScores, settings: Settings, ceiling: float
    ) -> None:
        self._program = program
        self.tolerance = settings.tolerance or LARGE_TOLERANCE
        self._settings = replace(settings, tolerance=self.tolerance)
        self._K = dual_kernel(relaxation.structure)
        self.low, self.high = score_box(self._K, relaxation.structure.known_signs, ceiling)
        identity = np.eye(len(self._K))
        sides = np.vstack([np.c_[-self.low, identity], np.c_[self.high, -identity]])
        self._sides = sides / np.linalg.norm(sides, axis=1, keepdims=True)
        self.is_edited = bool(program.changes_from(relaxation.built_in))
        self.bound, self.has_stalled, self._last_value = 0.0, False, -np.inf

    def solve_master(self, cuts: Array, warm: WarmStart | None) -> MasterSolution:
        left, right = (sp.csr_array(self._sides[cuts[:, side]]) for side in (0, 1))
        ones = np.ones((1, left.shape[1]))
        products = sp.csr_array(sp.kron(left, ones).multiply(sp.kron(ones, right)))
        stacked = [products @ cp.vec(self._program["M"], order="C") >= 0] if len(cuts) else []
        result = solve_as_declared(self._program.with_constraint("box and RLT cuts", stacked), self._settings)
        weights = np.maximum(result.duals["box and RLT cuts"][0], 0) if len(cuts) else np.zeros(0)
        if not self.is_edited:
            self.bound = max(self.bound, self._certify(result, (weights @ products).reshape(ones.size, -1)))
        assert result.value is not None
        return MasterSolution(
            result.value, weights, result, {"bound": result.bound if self.is_edited else self.bound}
        )

    def violated(self, solution: MasterSolution, cuts: Array) -> Array:
        products = np.triu(self._sides @ solution.point["M"] @ self._sides.T, 1)
        worst = np.argsort(products, axis=None)[: _CUTS_PER_ROW * len(self._K)]
        worst = worst[products.flat[worst] < -_VIOLATION]
        self.has_stalled = (
            len(worst) > 0 and solution.value - self._last_value <= self.tolerance * solution.value
        )
        self._last_value = solution.value
        return np.column_stack(np.unravel_index(worst[: 0 if self.has_stalled else None], products.shape))

    def _certify(self, result: Result, priced_cuts: Array) -> float:
        """The Lagrangian's least value over ``M >> 0`` with a unit corner, at the multipliers' best multiple.

        With all constraints priced into ``<G, M> >= 0``, that is a Schur complement of ``K^-1 / 2 - t G``.
        """
        data, G = self._program.data, priced_cuts.copy()
        L, U = data["L"], data["U"]
        given = np.maximum(result.duals["given labels"][0], 0)
        outside = np.maximum(result.duals["outside the margin"][0], 0) if len(U) else np.zeros(0)
        G[0, 1 + L] += given * data["y_L"]
        G[1 + U, 1 + U] += outside
        G[0, 0] -= given.sum() + outside.sum()
        if "links" in result.duals:
            links = np.maximum(result.duals["links"][0], 0)
            G[1 + data["I"], 1 + data["J"]] += links * data["same"]
            G[0, 0] -= links.sum()
        G = (G + G.T) / 2
        root = scipy.linalg.cholesky(2 * self._K, lower=True)
        curvatures, axes = np.linalg.eigh(root.T @ G[1:, 1:] @ root)
        slopes = axes.T @ (root.T @ G[0, 1:])
        limit = (1 - 1e-10) / max(curvatures[-1], 0.5)

        def negated(t: float) -> float:
            return t * G[0, 0] + t * t * np.sum(slopes**2 / (1 - t * curvatures))

        return -float(
            minimize_scalar(negated, bounds=(0, limit), method="bounded", options={"xatol": 1e-10}).fun
        )
