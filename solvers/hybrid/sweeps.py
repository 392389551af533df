"""Dual coordinate ascent under simple edits, whose cost does not depend on the number of features.

The model is no longer the total ``sum_i beta_i row_i``, but the total shrunk and clipped (Shalev-Shwartz and
Zhang, ICML 2014). The multipliers of the few other limits are updated several times in each sweep.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog, lsq_linear

from semicvx.formulations.arguments import Array
from semicvx.formulations.simple_edits import SimpleEdits
from semicvx.formulations.structure import Structure

from ..cvxpy_backend import Point
from ..native import compiled
from ..native.rows import Shrinkage, ShrunkRows, SparseRows
from ..native.space import LinearSpace
from ..native.task import NO_LIMITS
from ..result import NoSolution
from ..subproblem import Costs, Fit
from .steps import row_costs

_UPDATES_PER_SWEEP = 8
_MOST_SETTLING_STEPS = 100
_HALVINGS = 40
_FEASIBILITY = 1e-8
_SMALLEST_UNIT = 1e-6  # of a limit, or one whose entries cancel would have its rounding enforced
_RIDGE = 1e-9  # limits may follow from each other


@dataclass(frozen=True, eq=False)
class _Warm:
    beta: Array
    multipliers: Array


class ShrinkingSweeps:
    def __init__(
        self, structure: Structure, edits: SimpleEdits, rng: np.random.Generator, patience: int
    ) -> None:
        self.patience = patience
        X = structure.model.features.X
        self._structure, self._edits, self._rng = structure, edits, rng
        self._space = LinearSpace(X if sp.issparse(X) else sp.csr_array(X))
        squares = np.zeros(len(edits.group_prices))
        self._shrinkage = Shrinkage(
            edits.thresholds,
            1 / (1 + 2 * edits.ridges),
            edits.low,
            edits.high,
            edits.groups,
            edits.group_prices,
            squares,
        )
        assert isinstance(self._space.rows, SparseRows)
        self._rows = ShrunkRows(*self._space.rows, *self._shrinkage)

    def steps(self, costs: Costs, warm: Any) -> Iterator[tuple[Fit, float]]:
        space, rows, limits = self._space, row_costs(costs, self._structure.loss), self._limits(costs)
        beta = warm.beta.copy() if isinstance(warm, _Warm) else np.zeros(space.n)
        if isinstance(warm, _Warm) and len(warm.multipliers) == len(limits.ends):
            limits.multipliers = warm.multipliers
        total = space.accumulate(beta) - self._edits.linear - limits.multipliers @ limits.rows
        runs, seen = compiled.plan_runs(rows, space.diagonal, beta), np.zeros(space.n)
        limits.settle(total)
        while True:
            shuffled = runs[self._rng.permutation(len(runs))]
            for chunk in np.array_split(shuffled, _UPDATES_PER_SWEEP if len(limits.ends) else 1):
                compiled.shrunk(self._shrinkage, total)  # which renews the groups' norms
                compiled.ascend(
                    self._rows, space.diagonal, rows, NO_LIMITS, chunk, beta, total, seen,
                    0.0, 0.0, 1, self._rng.integers(2**62), np.inf, 0, np.zeros(0),
                )  # fmt: skip
                limits.step(total)
            limits.settle(total)
            fit = self._fit(costs, compiled.dual_sum(rows, beta), total, limits, beta.copy())
            yield fit, fit.objective - fit.bound

    def _limits(self, costs: Costs) -> "_Limits":
        edits, unlabeled = self._edits, self._structure.labels.unlabeled
        rows, ends, caps = (
            edits.rows[edits.coupled].toarray(),
            edits.ends[edits.coupled],
            edits.caps[edits.coupled],
        )
        for sign, end in zip((-1, 1), costs.mean_score or (), strict=False):
            if np.isfinite(end):
                mean = self._space.model(np.bincount(unlabeled, minlength=self._space.n) / len(unlabeled))
                rows, ends, caps = (
                    np.vstack([rows, sign * mean]),
                    np.append(ends, sign * end),
                    np.append(caps, np.inf),
                )
        return _Limits(edits, self._shrinkage, rows, ends, caps)

    def _fit(self, costs: Costs, row_floor: float, total: Array, limits: "_Limits", beta: Array) -> Fit:
        edits, (floor, model) = self._edits, limits.floor(total, limits.multipliers)
        scores, is_soft = self._space.scores(model), limits.caps < np.inf
        excess = np.maximum(limits.rows @ model - limits.ends, 0)
        terms = model @ model / 2 + edits.penalties(model) + edits.linear @ model + edits.offset
        terms += limits.caps[is_soft] @ excess[is_soft]
        softened = np.sign(total) * np.maximum(np.abs(total) - edits.thresholds, 0)
        stiffness = 1 + 2 * edits.ridges
        multipliers = edits.multipliers(
            limits.multipliers[: len(edits.coupled)],
            softened - softened.clip(stiffness * edits.low, stiffness * edits.high),
        )
        return Fit(
            scores,
            float(terms) + costs.at(scores, self._structure.loss),
            "converged",
            Point(
                {**self._space.variables(model), "f": scores}, float(terms), _Warm(beta, limits.multipliers)
            ),
            floor + row_floor + edits.offset + costs.constant,
            "verified",
            self._structure.duals_of(multipliers),
        )


class _Limits:
    """The multipliers of ``rows @ model <= ends``, between 0 and ``caps``. Their updates move the total."""

    def __init__(
        self, edits: SimpleEdits, shrinkage: Shrinkage, rows: Array, ends: Array, caps: Array
    ) -> None:
        self._edits, self._shrinkage = edits, shrinkage
        self.rows, self.ends, self.caps, self.multipliers = rows, ends, caps, np.zeros(len(ends))
        squares = np.einsum("ij,ij->i", rows, rows)
        self._ridges = _RIDGE * squares + 1e-30
        self._allowed = _FEASIBILITY * np.maximum(np.abs(ends), np.sqrt(squares).clip(_SMALLEST_UNIT, 1))

    def floor(self, total: Array, multipliers: Array) -> tuple[float, Array]:
        """The Lagrangian's least value over the model, without the rows' part, and the model that has it."""
        model, _ = compiled.shrunk(self._shrinkage, total)
        return float(
            (model / 2 - total) @ model + self._edits.penalties(model) - multipliers @ self.ends
        ), model

    def step(self, total: Array) -> bool:
        """One Newton step. False if the multipliers are the best already."""
        if len(self.ends) == 0:
            return False
        model, slopes = compiled.shrunk(self._shrinkage, total)
        excess, old = self.rows @ model - self.ends, self.multipliers
        allowed, rounding = self._allowed, 1e-12 * max(old.max(), 1)
        # One that rests on its end is left out, or its rounding would hide the others' gain.
        free = np.flatnonzero(
            (np.where(excess > 0, self.caps - old, old) > rounding) | (np.abs(excess) <= allowed)
        )
        if (np.abs(excess) <= allowed)[free].all():
            return False
        rows, change = self.rows[free], np.zeros(len(old))
        root = np.linalg.cholesky((rows * slopes) @ rows.T + np.diag(self._ridges[free]))
        room = -old[free], np.maximum(self.caps - old, np.nextafter(-old, 1))[free]
        change[free] = lsq_linear(root.T, np.linalg.solve(root, excess[free]), room, "bvls", tol=1e-14).x
        push = change @ self.rows
        for length in 0.5 ** np.arange(_HALVINGS):
            # The floor is concave, and its slope is free of the rounding in its values.
            slope = push @ compiled.shrunk(self._shrinkage, total - length * push)[0] - change @ self.ends
            if slope >= -0.5 * change @ excess:
                break
        total -= length * push
        self.multipliers = np.clip(old + length * change, 0, self.caps)
        return True

    def settle(self, total: Array) -> None:
        edits, is_hard = self._edits, self.caps == np.inf
        if (edits.low <= edits.high).all() and not all(self.step(total) for _ in range(_MOST_SETTLING_STEPS)):
            return
        box = np.column_stack([edits.low, edits.high])
        if linprog(0 * total, self.rows[is_hard], self.ends[is_hard], bounds=box).status == 2:
            raise NoSolution("infeasible", "No model meets the constraints.")
        raise NoSolution("inaccurate", "The limits on the model were not met.")
