"""What a solve returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from semicvx.formulations.arguments import Array

Status = Literal[
    "optimal", "converged", "time_limit", "iteration_limit", "inaccurate", "infeasible", "unbounded"
]
Certificate = Literal["verified", "solver"]
Round = dict[str, Any]
Duals = Mapping[str, tuple[Array, ...]]

# Below this, an objective counts as zero and a gap is taken as absolute.
_SMALLEST_SCALE = 1e-9


def relative_gap(value: float, bound: float) -> float:
    return abs(value - bound) / max(abs(value), _SMALLEST_SCALE)


class NoSolution(Exception):
    """A method ended without any feasible point. ``solve`` turns this into a result."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of `solve`. It holds arrays and plain values only, so it pickles.

    Attributes
    ----------
    status
        "optimal" only if ``gap`` and the constraint violation are within tolerance. Otherwise why the method
        stopped: "converged" (a local search found no further gain), "time_limit", "iteration_limit",
        "inaccurate" (a solver missed its tolerance), "infeasible" or "unbounded".
    value
        The objective, evaluated at the returned point; None if there is no point.
    bound
        A limit on the optimum from the other side, or None.
    certificate
        What stands behind ``bound``: "verified" (recomputed from a feasible dual point) or "solver" (a conic
        solver's residuals were within tolerance).
    variables
        The point, also reached as ``result[name]``. A kernel model has the coefficients ``a`` of
        ``f(x) = sum_i a_i (k(x_i, x) + 1)``.
    convex_gap
        For a label search, the relative duality gap of the model for the returned labels.
    trace
        One dictionary per round; ``pandas.DataFrame(result.trace)`` makes a table of them.
    iterations
        The back end's own steps over all rounds: sweeps and Newton steps, or a conic solver's iterations.
    duals
        The multipliers of the constraints under each name, with cvxpy's signs. In a label search, those on the
        model are for the returned labels, and those on the labels for the returned scores.
    supervised
        For a label search, the fit to the labeled rows alone that it started from.
    rounded
        For a relaxation, the labeling that it suggests, as a result of the S3VM. Its variables are also here.
    pool
        For a search that finds several separators, a result for each, the best first.
    """

    status: Status
    value: float | None = None
    bound: float | None = None
    certificate: Certificate | None = None
    variables: Mapping[str, Array] = field(default_factory=dict, repr=False)
    method: str = ""
    backend: str = ""
    convex_gap: float | None = field(default=None, repr=False)
    trace: tuple[Round, ...] = field(default=(), repr=False)
    iterations: int = field(default=0, repr=False)
    seconds: float = field(default=0.0, repr=False)
    message: str = field(default="", repr=False)
    duals: Duals = field(default_factory=dict, repr=False)
    supervised: "Result | None" = field(default=None, repr=False)
    rounded: "Result | None" = field(default=None, repr=False)
    pool: "tuple[Result, ...]" = field(default=(), repr=False)

    def __post_init__(self) -> None:
        frozen = {name: np.asarray(value).view() for name, value in self.variables.items()}
        for array in frozen.values():
            array.setflags(write=False)
        object.__setattr__(self, "variables", frozen)

    @property
    def gap(self) -> float | None:
        """The distance between ``value`` and ``bound``, relative to ``value``."""
        return None if self.value is None or self.bound is None else relative_gap(self.value, self.bound)

    def __getitem__(self, name: str) -> Array:
        if not self.variables:
            raise KeyError(f"The result holds no point: its status is {self.status!r}. {self.message}")
        if name not in self.variables:
            raise KeyError(f"The result has no variable {name!r}, only {list(self.variables)}.")
        return self.variables[name]
