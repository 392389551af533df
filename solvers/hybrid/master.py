"""The small problem that cvxpy solves in each step: the user's terms and constraints, and a quadratic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.expressions import Scratch
from semicvx.formulations.readings import Readings
from semicvx.formulations.structure import Structure

from .. import conic
from ..native.space import LinearSpace, Space
from ..result import Duals, NoSolution

_DEPENDENT = 1e-13  # of the largest eigenvalue
_ACCURACY = 1e-6


@dataclass(frozen=True, eq=False)
class Step:
    """A model that meets the edits. Their terms sum to ``price`` there, and have the subgradient ``push``."""

    model: Array
    push: Array
    price: float = 0.0
    variables: dict[str, Array] = field(default_factory=dict)
    duals: Duals = field(default_factory=dict)


class Master(ABC):
    """The edits and the ``limits``, in unknowns z of which the readings are ``matrix @ z`` and a constant."""

    def __init__(self, structure: Structure, readings: Readings, limits: Sequence[Any], matrix: Any) -> None:
        self._structure, self._scratch, z = structure, Scratch(), cp.Variable(matrix.shape[1])
        terms, constraints = structure.declared_edits()
        self._terms = [self._scratch(readings.rewritten(each, matrix, z)) for each in terms]
        self._constraints = [self._scratch(readings.rewritten(each, matrix, z)) for each in constraints]
        self._limits = [self._scratch(readings.rewritten(each, matrix, z)) for each in limits]
        self._z = self._scratch(z)

    @abstractmethod
    def step(self, model: Array, scores: Array, beta: Array, curvature: Array, damping: float) -> Step:
        """Minimize the margin, the edits and the quadratic model of the rows' sum at ``model``."""

    def _minimize(self, hessian: Array, linear: Array) -> Step:
        """The step in z, for the quadratic ``z' hessian z / 2 + linear' z``."""
        z, terms = self._z, sum(self._terms, cp.Constant(0))
        quadratic = cp.quad_form(z, hessian / 2, assume_PSD=True) + linear @ z
        problem = cp.Problem(cp.Minimize(quadratic + terms), self._constraints + self._limits)
        outcome = conic.run(problem, "CLARABEL", _ACCURACY, np.inf)
        if outcome.status != "optimal":
            raise NoSolution(outcome.status, "A master problem was left unsolved.")
        return Step(
            z.value,
            -(hessian @ z.value + linear),
            outcome.value - float(quadratic.value),
            self._scratch.values(self._structure.variables),
            self._structure.duals_of(conic.multipliers(problem)),
        )


class WeightMaster(Master):
    """z is the whole of ``(w, b)``. That takes any edit, even one that removes the margin."""

    def __init__(
        self, structure: Structure, space: LinearSpace, readings: Readings, limits: Sequence[Any]
    ) -> None:
        super().__init__(structure, readings, limits, readings.affine[0])
        self._space, self._margin = space, float(structure.has_margin)
        # Without the margin, a quadratic model may be flat where the rows' sum is not.
        stiffness = 0.0 if structure.has_margin else space.hessian(structure.row_costs).diagonal()
        self._stiffness = stiffness + np.zeros(space.width + 1)

    def step(self, model: Array, scores: Array, beta: Array, curvature: Array, damping: float) -> Step:
        hessian = self._space.hessian(curvature)
        diagonal = np.diag_indices_from(hessian)
        hessian[diagonal] += damping * self._stiffness
        linear = -self._space.model(beta) - hessian @ model
        hessian[diagonal] += self._margin
        return self._minimize(hessian, linear)


class ReadingMaster(Master):
    """z holds the few directions of the model that the edits read. The others are eliminated natively."""

    def __init__(self, structure: Structure, space: Space, readings: Readings, limits: Sequence[Any]) -> None:
        self._space, self._is_linear = space, structure.model.features.is_linear
        rows = readings.affine[0].toarray()  # which are models too
        gram = rows @ np.reshape([self._read(row) for row in rows], rows.shape).T
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        eigenvalues, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
        is_kept = eigenvalues > _DEPENDENT * eigenvalues.max(initial=0)
        roots, vectors = np.sqrt(eigenvalues[is_kept]), vectors[:, is_kept]
        self._axes = (vectors / roots).T @ (rows / lengths[:, None])
        self._is_idle = not (limits or any(structure.declared_edits()))
        if len(roots) == 0:  # cvxpy has no empty variable
            self._axes = np.eye(1, rows.shape[1])
        coordinates = lengths[:, None] * vectors * roots if len(roots) else np.zeros((len(rows), 1))
        self._push = np.zeros(len(self._axes))
        super().__init__(structure, readings, limits, coordinates)

    def step(self, model: Array, scores: Array, beta: Array, curvature: Array, damping: float) -> Step:
        solve = self._space.newton_solver(curvature)
        # With the edits' last push, the residual tends to zero, and so does the error of an inexact solve.
        free = model + solve(self._space.model(beta) - model - self._push @ self._axes)
        if self._is_idle:
            return Step(free, np.zeros_like(free))
        responses = np.array([solve(axis) for axis in self._axes])
        centre = self._axes @ self._read(free)
        # It is symmetric only if the solves are exact.
        stiffness = np.linalg.inv(self._axes @ np.array([self._read(each) for each in responses]).T)
        hessian = (stiffness + stiffness.T) / 2
        found = self._minimize(hessian, -hessian @ centre - self._push)
        moved = free + stiffness @ (found.model - centre) @ responses
        self._push = found.push
        return replace(found, model=moved, push=found.push @ self._axes)

    def _read(self, model: Array) -> Array:
        """What a row of the readings' matrix multiplies."""
        return model if self._is_linear else self._space.scores(model)
