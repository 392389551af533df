"""Edits on the labels, as the sparse rows that searches and relaxations work with."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from .arguments import Array
from .errors import EditError
from .linear_maps import linear_map
from .program import Part

FEASIBILITY = 1e-7
_ROUNDING = 1e-12
_BIG_M = 100  # times the most by which a labeling can break the limit
_EQUALITIES = ("Equality", "Zero")
_LINEAR_CONSTRAINTS = (*_EQUALITIES, "Inequality", "NonNeg")


@dataclass(frozen=True, eq=False)
class LabelEdits:
    """``lower <= rows @ y <= upper``, and ``price @ y + offset`` added to the objective.

    ``constraints`` has the name and shape of each constraint, in the order of the rows. Each row was divided
    by its largest entry, in ``sizes``, so that one tolerance serves them all.
    """

    names: tuple[str, ...]
    term_names: tuple[str, ...]
    constraints: tuple[tuple[str, tuple[int, ...]], ...]
    rows: Any
    lower: Array
    upper: Array
    sizes: Array
    price: Array
    offset: float

    def admits(self, y: Array) -> bool:
        values = self.rows @ y
        return bool(np.all(values >= self.lower - FEASIBILITY) and np.all(values <= self.upper + FEASIBILITY))

    @property
    def row_names(self) -> Array:
        names = np.array([name for name, _ in self.constraints], dtype=object)
        return np.repeat(names, self._lengths)

    def named(self, multipliers: Array) -> dict[str, tuple[Array, ...]]:
        """The rows' multipliers as those of the constraints that they were read from."""
        pieces = np.split(multipliers / self.sizes, np.cumsum(self._lengths, dtype=int))
        grouped: dict[str, list[Array]] = {}
        for (name, shape), piece in zip(self.constraints, pieces, strict=False):
            grouped.setdefault(name, []).append(piece.reshape(shape, order="F"))
        return {name: tuple(arrays) for name, arrays in grouped.items()}

    @property
    def _lengths(self) -> list[int]:
        return [math.prod(shape) for _, shape in self.constraints]


def read_label_edits(parts: Mapping[str, Part], y: cp.Variable) -> LabelEdits:
    for name, part in parts.items():
        if not all(map(_is_linear, part.trees)):
            raise EditError(
                f"The {part.kind} {name!r} on the labels is not linear in y. Write it with sums of y: "
                "|a| <= c as the two constraints a <= c and a >= -c."
            )
    terms = {name: part.trees[0] for name, part in parts.items() if part.kind == "term"}
    named = [(name, tree) for name, part in parts.items() if name not in terms for tree in part.trees]
    prices, constants = linear_map(list(terms.values()), [y])
    rows, offsets = linear_map([-t.expr if isinstance(t, cp.NonNeg) else t.expr for _, t in named], [y])
    is_equality = np.repeat([type(t).__name__ in _EQUALITIES for _, t in named], [t.size for _, t in named])
    rows, offsets = _without_big_m(rows, offsets, is_equality)
    lengths = np.diff(rows.indptr)
    sizes = np.where(lengths, abs(rows).max(axis=1).toarray().ravel(), 1.0)
    rows.data /= np.repeat(sizes, lengths)
    return LabelEdits(
        names=tuple(parts),
        term_names=tuple(terms),
        constraints=tuple((name, tree.shape) for name, tree in named),
        rows=rows,
        lower=np.where(is_equality, -offsets / sizes, -np.inf),
        upper=-offsets / sizes,
        sizes=sizes,
        price=prices.sum(axis=0),
        offset=float(constants.sum()),
    )


def _without_big_m(rows: Any, offsets: Array, is_equality: Array) -> tuple[Any, Array]:
    """``rows @ y + offsets <= 0`` for the same labelings, less the huge weights that would drown the others.

    A label that can meet the limit alone does so with any weight above half of the largest excess.
    """
    reach, cut = abs(rows).sum(axis=1), rows.copy()
    excess = reach * (1 - 4 * np.finfo(float).eps) + offsets
    can_break = (excess > _ROUNDING * reach) & (is_equality == 0)
    caps = np.repeat(np.where(can_break, excess, np.inf), np.diff(rows.indptr))
    cut.data = np.where(np.abs(rows.data) > _BIG_M * caps, np.copysign(caps, rows.data), rows.data)
    left = abs(cut).sum(axis=1)
    return cut, np.where(left < reach, excess - left, offsets)


def _is_linear(tree: Any) -> bool:
    if isinstance(tree, cp.Expression):
        return tree.is_affine()
    return type(tree).__name__ in _LINEAR_CONSTRAINTS and tree.expr.is_affine()
