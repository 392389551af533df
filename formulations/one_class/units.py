"""Programs on rows of size about 1, for conic solvers, whose tolerances are partly absolute."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..arguments import Array
from ..expressions import substitute
from ..program import Program
from .divergences import ItakuraSaito, SquaredEuclidean, UnnormalizedKL
from .points import Points


@dataclass(frozen=True, eq=False)
class Units:
    """Rescaled points. ``maps`` has a variable's factor and offset, which lead back to the original units."""

    points: Points
    cost: float
    maps: Mapping[str, tuple[Any, Any]]

    def carry(self, program: Program, edits: Iterable[str], onto: Program) -> Program:
        """Add the named parts of ``program`` to a program on the rescaled points."""
        replacements = []
        for name in onto.variables.keys() & program.variables.keys():
            factor, offset = (np.broadcast_to(each, onto[name].shape) for each in self.maps.get(name, (1, 0)))
            replacements.append((program[name], cp.multiply(factor, onto[name]) + offset))
        onto = replace(onto, variables={**program.variables, **onto.variables})
        for name in sorted(edits):
            trees = [substitute(tree, replacements) for tree in program.parts[name].trees]
            is_term = program.parts[name].kind == "term"
            onto = (
                onto.with_term(name, trees[0] / self.cost) if is_term else onto.with_constraint(name, trees)
            )
        return onto

    def restore(self, values: Mapping[str, Array], own: Iterable[str]) -> dict[str, Array]:
        """The values in the original units. Only the formulation's ``own`` variables were rescaled."""
        maps = {name: self.maps[name] for name in self.maps.keys() & own & values.keys()}
        return {**values, **{name: factor * values[name] + offset for name, (factor, offset) in maps.items()}}


def units_of(points: Points) -> Units:
    """Distributions need no rescaling, and a divergence of the user's own gets none."""
    kind, (mean,) = type(points.divergence), points.centres(np.ones((1, points.n)))
    length: Any
    if kind is SquaredEuclidean:
        length = np.sqrt(cost := points.spread())
        centre, shift = (length, 0.0), 0.0
    elif kind is UnnormalizedKL:
        length = cost = float(mean.mean())
        centre, shift = (1.0, np.log(length)), 0.0
    elif kind is ItakuraSaito:
        length, cost = mean, 1.0
        centre, shift = (1 / length, 0.0), -np.log(length).sum()
    else:
        return Units(points, 1.0, {})
    X = points.X / length
    F = points.divergence.of_rows(X)
    maps = {points.divergence.variable: centre, "rho": (cost, shift), "xi": (cost, 0.0), "D": (cost, 0.0)}
    return Units(replace(points, X=X, F=F, u=points.u / length, origin=points.origin / length), cost, maps)
