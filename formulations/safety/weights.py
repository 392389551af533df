"""The admissible weights: the mixtures of learners over which a worst case is taken."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arguments import Array
from ..errors import EditError
from ..label_edits import read_label_edits
from ..program import Part, Program, constraint

_SUM_TOLERANCE = 1e-6


@dataclass(frozen=True)
class SafetyPart:
    """A built-in term or constraint of a worst-case program."""


@dataclass(frozen=True, eq=False)
class WorstCase:
    """What the programs' records share. ``built_in`` names the parts that they have when unedited."""

    mixtures: Array
    built_in: frozenset[str]

    def edits(self, program: Program) -> dict[str, Part]:
        """The added parts. The guarantee rests on the built-in ones, so they must all be there."""
        edits = {name: part for name, part in program.parts.items() if part.record is None}
        lost = sorted(name for name in self.built_in if name in edits or name not in program.parts)
        if lost:
            raise EditError(
                f"The guarantee rests on the part {lost[0]!r}, which was removed or replaced. "
                "Add constraints under other names, or pass weights=."
            )
        return edits


@dataclass(frozen=True, eq=False)
class WeightSet:
    """The points ``alpha = mu @ mixtures``, for mu in the simplex, with ``lower <= rows @ alpha <= upper``."""

    mixtures: Array
    rows: Array
    lower: Array
    upper: Array
    edits: tuple[str, ...] = ()


def read_mixtures(weights: Any, n_learners: int) -> Array:
    if weights is None:
        return np.eye(n_learners)
    mixtures = np.array(weights, dtype=float, ndmin=2)
    if mixtures.ndim != 2 or mixtures.shape[1] != n_learners or not len(mixtures):
        raise ValueError(
            f"weights must have one mixture per row and {n_learners} columns, one per learner; "
            f"got shape {mixtures.shape}."
        )
    sums = mixtures.sum(axis=1, keepdims=True)
    if not (mixtures.min() >= -_SUM_TOLERANCE and np.abs(sums - 1).max() <= _SUM_TOLERANCE):
        raise ValueError("Each row of weights must be nonnegative and sum to 1.")
    mixtures = mixtures.clip(0)
    return mixtures / mixtures.sum(axis=1, keepdims=True)


def declare_weights(
    weights: Any, n_learners: int
) -> tuple[Array, dict[str, cp.Variable], dict[str, Part], dict[str, Array]]:
    """The mixtures, and the variables, the part "weights" and the data that keep alpha in their hull."""
    W, alpha = read_mixtures(weights, n_learners), cp.Variable(n_learners, name="alpha")
    if weights is None:
        simplex = constraint(lambda: [alpha >= 0, cp.sum(alpha) == 1], SafetyPart())
        return W, {"alpha": alpha}, {"weights": simplex}, {}
    mu = cp.Variable(len(W), name="mu")
    hull = constraint(lambda: [alpha == mu @ W, mu >= 0, cp.sum(mu) == 1], SafetyPart())
    return W, {"alpha": alpha, "mu": mu}, {"weights": hull}, {"W": W}


def read_weight_set(program: Program) -> WeightSet:
    """Linear constraints on alpha narrow the set. Any other edit is refused by name."""
    family, alpha = program.family, program["alpha"]
    assert isinstance(family, WorstCase)
    edits = family.edits(program)
    if not edits:
        return WeightSet(family.mixtures, np.zeros((0, alpha.size)), np.zeros(0), np.zeros(0))
    for name, part in edits.items():
        is_linear = part.kind == "constraint" and all(
            isinstance(tree, cp.constraints.Equality | cp.constraints.Inequality) and tree.expr.is_affine()
            for tree in part.trees
        )
        if not (is_linear and part.variable_ids() <= {alpha.id}):
            raise EditError(
                f"The {part.kind} {name!r} is not a linear constraint on the weights alpha, and the worst "
                "case can be checked under no other edit."
            )
    linear = read_label_edits(edits, alpha)
    return WeightSet(family.mixtures, linear.rows.toarray(), linear.lower, linear.upper, tuple(edits))
