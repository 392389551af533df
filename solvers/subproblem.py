"""The one convex problem that every label search solves, and the interface of its two back ends.

::

    minimize    model terms + plus' loss(f) + minus' loss(-f) + tilt' f + constant
    subject to  model constraints,  optionally  low <= mean of f over the unlabeled rows <= high
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.losses import Loss

from .result import Certificate, Duals, Status, relative_gap


@dataclass(frozen=True, eq=False)
class Costs:
    """The parameters of the subproblem: what each row pays as a positive and as a negative example."""

    plus: Array
    minus: Array
    tilt: Array | None = None
    constant: float = 0.0
    mean_score: tuple[float, float] | None = None

    @classmethod
    def of_labels(cls, y: Array, row_costs: Array) -> "Costs":
        """The SVM for the labels ``y``. A row whose label is 0 is left out."""
        return cls(row_costs * (y > 0), row_costs * (y < 0))

    def at(self, scores: Array, loss: Loss) -> float:
        """The subproblem's objective without the model terms."""
        tilted = 0.0 if self.tilt is None else self.tilt @ scores
        return float(self.plus @ loss(scores) + self.minus @ loss(-scores) + tilted + self.constant)


@dataclass(frozen=True, eq=False)
class Fit:
    """A solution of the subproblem. ``state`` is the back end's own, for the next warm start.

    ``status`` is "optimal" if the duality gap is within the tolerance asked for.
    """

    scores: Array
    objective: float
    status: Status
    state: Any
    bound: float = -np.inf
    certificate: Certificate | None = None
    duals: Duals = field(default_factory=dict)

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.bound)


class Backend(Protocol):
    """Solves the subproblem of one program for changing costs, and counts its ``iterations``."""

    name: str
    iterations: int

    def solve(self, costs: Costs, start: Fit | None, tolerance: float) -> Fit:
        """Solve to a relative duality gap. At the time limit, return the point reached."""

    def improve(self, costs: Costs, start: Fit, tolerance: float) -> Fit:
        """Like ``solve``, but the scores and the objective may be estimates, and there may be no bound."""

    def variables(self, fit: Fit) -> dict[str, Array]:
        """The values of the model's variables at a fit that ``solve`` returned."""
