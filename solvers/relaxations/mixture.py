"""A point of WellSVM's master, and the certificate of its value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import ridge
from semicvx.formulations.structure import Structure

from ..native.space import Space
from ..result import relative_gap


@dataclass(frozen=True, eq=False)
class Mixture:
    """Multipliers ``alpha`` and weights ``mu``. Labeling t has the model ``sum_i alpha_i y_ti phi_i``.

    ``scores`` and ``norms`` (squared) have one row for each of these models. A point of the master on some
    ``rows`` alone has entries for those.
    """

    structure: Structure
    labelings: Array
    alpha: Array
    mu: Array
    scores: Array
    norms: Array
    solver_value: float | None = None
    rows: Any = None

    @classmethod
    def of(
        cls, structure: Structure, space: Space, labelings: Array, alpha: Array, mu: Array, rows: Any = None
    ) -> "Mixture":
        return cls(structure, labelings, alpha, mu, *space.models_of(alpha * labelings)[1:], rows=rows)

    @cached_property
    def margins(self) -> Array:
        """Of each row, under each labeling's own model."""
        return self.labelings * self.scores

    @cached_property
    def mixed_margins(self) -> Array:
        return np.einsum("t,ti,ti->i", self.mu, self.labelings, self.scores)

    @cached_property
    def value(self) -> float:
        """The group-norm objective, which is above the master's optimum, if the scores are exact."""
        if self.solver_value is not None:
            return self.solver_value
        losses = self._own(self.structure.row_costs) @ self.structure.loss(self.mixed_margins)
        return float((self.mu @ np.sqrt(np.maximum(self.norms, 0))) ** 2 / 2 + losses)

    @cached_property
    def floor(self) -> float:
        """The dual objective, which is below the master's optimum."""
        return float(
            self.alpha.sum() - (self._own(ridge(self.structure)) @ self.alpha**2 + self.norms.max()) / 2
        )

    @property
    def gap(self) -> float:
        return relative_gap(self.value, self.floor)

    def _own(self, entries: Array) -> Array:
        return entries if self.rows is None else entries[self.rows]
