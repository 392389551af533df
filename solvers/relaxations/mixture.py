"""A point of WellSVM's master, and the certificate of its value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import ridge
from semicvx.formulations.structure import Structure

from ..native.space import Space
from ..result import relative_gap


@dataclass(frozen=True, eq=False)
class Mixture:
    """Multipliers ``alpha`` and weights ``mu``. Labeling t has the model ``sum_i alpha_i y_ti phi_i``.

    ``scores`` and ``norms`` (squared) have one row for each of these models.
    """

    structure: Structure
    labelings: Array
    alpha: Array
    mu: Array
    scores: Array
    norms: Array
    solver_value: float | None = None

    @classmethod
    def of(cls, structure: Structure, space: Space, labelings: Array, alpha: Array, mu: Array) -> "Mixture":
        return cls(structure, labelings, alpha, mu, *space.models_of(alpha * labelings)[1:])

    @cached_property
    def margins(self) -> Array:
        """Of each row, under each labeling's own model."""
        return self.labelings * self.scores

    @cached_property
    def value(self) -> float:
        """The group-norm objective, which is above the master's optimum, if the scores are exact."""
        if self.solver_value is not None:
            return self.solver_value
        losses = self.structure.row_costs @ self.structure.loss(
            np.einsum("t,ti,ti->i", self.mu, self.labelings, self.scores)
        )
        return float((self.mu @ np.sqrt(np.maximum(self.norms, 0))) ** 2 / 2 + losses)

    @property
    def floor(self) -> float:
        """The dual objective, which is below the master's optimum."""
        return float(self.alpha.sum() - (ridge(self.structure) @ self.alpha**2 + self.norms.max()) / 2)

    @property
    def gap(self) -> float:
        return relative_gap(self.value, self.floor)
