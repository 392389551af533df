"""Edits on a linear model that can be applied weight by weight, but for a few linear limits."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom

from .arguments import Array
from .expressions import bind
from .linear_maps import linear_map
from .model import Model
from .readings import model_map
from .structure import Structure

MOST_LIMITS = 40


class _NotSimple(Exception):
    pass


@dataclass(frozen=True, eq=False)
class SimpleEdits:
    """For x = (w, b), where each row of ``rows @ x - ends`` that is positive pays its ``cap``, often infinity::

        offset + linear' x + thresholds' |x| + sum_g group_prices[g] ||x[groups == g]||

    ``low <= x <= high`` says what the rows other than ``coupled`` do. Group 0 is for the weights in none.
    ``owners`` maps the rows' multipliers to those of the ``constraints``' entries.
    """

    offset: float
    linear: Array
    thresholds: Array
    groups: Array
    group_prices: Array
    rows: Any
    ends: Array
    caps: Array
    coupled: Array
    low: Array
    high: Array
    owners: Any
    constraints: tuple[cp.Constraint, ...]

    def penalties(self, x: Array) -> float:
        norms = np.sqrt(np.bincount(self.groups, x * x, len(self.group_prices)))
        return float(self.thresholds @ np.abs(x) + self.group_prices @ norms)

    def multipliers(self, of_coupled: Array, of_weights: Array) -> dict[int, Array]:
        """By the constraints' ids. ``of_weights`` is positive where ``high`` binds and negative for ``low``."""
        of_rows = np.zeros(len(self.ends))
        of_rows[self.coupled] = of_coupled
        single = np.setdiff1d(np.arange(len(self.ends)), self.coupled)
        columns, factors = self.rows[single].indices, self.rows[single].data
        is_tightest = self.ends[single] / factors == np.where(
            factors > 0, self.high[columns], self.low[columns]
        )
        binding = np.flatnonzero(is_tightest & (factors * of_weights[columns] > 0))
        binding = binding[np.unique(columns[binding], return_index=True)[1]]
        of_rows[single[binding]] = of_weights[columns[binding]] / factors[binding]
        pieces = np.split(
            self.owners @ of_rows, np.cumsum([each.size for each in self.constraints], dtype=int)
        )
        return {
            c.id: piece.reshape(c.shape, order="F")
            for c, piece in zip(self.constraints, pieces, strict=False)
        }


def read_simple_edits(structure: Structure) -> SimpleEdits | None:
    """None unless all are L1 terms, norms of disjoint groups, limits on weights, or a few on linear functions."""
    model, (terms, constraints) = structure.model, structure.declared_edits()
    own = {variable.id for variable in model.variables.values()}
    used = {variable.id for tree in (*terms, *constraints) for variable in tree.variables()}
    if not (model.features.is_linear and structure.has_margin and used <= own):
        return None
    try:
        return _read(model, sum(terms, cp.Constant(0)), constraints)
    except _NotSimple:
        return None


def _read(model: Model, objective: cp.Expression, constraints: list[cp.Constraint]) -> SimpleEdits:
    width = model.w.size
    atoms: list[tuple[Any, cp.Variable]] = []
    outline = _outline(objective, atoms)
    slopes, offset = linear_map([outline], [*model.variables.values(), *(stand_in for _, stand_in in atoms)])
    pieces = np.split(slopes.toarray()[0], np.cumsum([width + 1, model.f.size, *(v.size for _, v in atoms)]))
    linear = pieces[0] + np.append(pieces[1] @ model.features.X, pieces[1].sum())

    thresholds, groups, group_prices = np.zeros(width + 1), np.zeros(width + 1, dtype=np.uint32), [0.0]
    limits = [_limit(model, each) for each in constraints]
    owners = sp.block_diag([owner for *_, owner in limits] or [np.zeros((0, 0))], format="csr")
    blocks = [(rows, ends, np.full(len(ends), np.inf)) for rows, ends, _ in limits]
    for (atom, _), prices in zip(atoms, pieces[2:], strict=False):
        rows, shifts = _rows(model, atom.args[0])
        is_of_weights = _is_single(rows).all() and not shifts.any()
        if not isinstance(atom, cp.Pnorm) and is_of_weights:
            np.add.at(thresholds, rows.indices, prices * np.abs(rows.data))
        elif not isinstance(atom, cp.Pnorm):
            blocks += [(sign * rows, -sign * shifts, prices + 0 * shifts) for sign in (1, -1)]
        elif is_of_weights and np.ptp(rows.data) == 0 and not groups[rows.indices].any():
            _require(len(np.unique(rows.indices)) == rows.nnz)
            groups[rows.indices] = len(group_prices)
            group_prices.append(prices[0] * abs(rows.data[0]))
        else:
            raise _NotSimple

    rows = sp.vstack([sp.csr_array((0, width + 1)), *(block[0] for block in blocks)], format="csr")
    ends, caps = (np.concatenate([[], *(block[k] for block in blocks)]) for k in (1, 2))
    is_single, low, high = (
        _is_single(rows) & (caps == np.inf),
        *np.outer([-np.inf, np.inf], np.ones(width + 1)),
    )
    columns, factors = rows[is_single].indices, rows[is_single].data
    np.maximum.at(low, columns[factors < 0], (ends[is_single] / factors)[factors < 0])
    np.minimum.at(high, columns[factors > 0], (ends[is_single] / factors)[factors > 0])
    # A group is shrunk after its weights are clipped, which is right for limits on their signs alone.
    _require(np.isin(low[groups > 0], [0, -np.inf]).all() and np.isin(high[groups > 0], [0, np.inf]).all())
    coupled = np.flatnonzero(~is_single)
    _require(len(coupled) <= MOST_LIMITS and np.isfinite(ends[coupled]).all())
    owners.resize(owners.shape[0], len(ends))
    return SimpleEdits(
        float(offset[0]), linear, thresholds, groups, np.array(group_prices),
        rows, ends, caps, coupled, low, high, owners, tuple(constraints),
    )  # fmt: skip


def _outline(node: Any, atoms: list[tuple[Any, cp.Variable]]) -> Any:
    """An affine copy, in which a variable stands for each absolute value and norm. Those go to ``atoms``."""
    if node.is_affine():
        return node
    if isinstance(node, AffAtom):
        return node.copy([_outline(arg, atoms) for arg in node.args])
    name, is_whole = type(node).__name__, getattr(node, "axis", None) is None
    _require(is_whole and (name in ("abs", "norm1") or (isinstance(node, cp.Pnorm) and node.p == 2)))
    atoms.append((node, cp.Variable(node.shape)))
    return atoms[-1][1]


def _limit(model: Model, constraint: Any) -> tuple[Any, Array, Any]:
    """A constraint as ``rows @ x <= ends``, and the map from the rows' multipliers to its own."""
    kind, sides = type(constraint).__name__, constraint.args
    _require(kind in ("Equality", "Inequality"))
    if constraint.expr.is_affine():
        rows, shifts = _rows(model, constraint.expr)
        radii, own = np.zeros(1), sp.eye_array(len(shifts))
        if kind == "Inequality":
            return rows, -shifts, own
    else:
        name = type(sides[0]).__name__
        is_box = name == "norm_inf" and constraint.size == 1
        _require(
            not sides[1].variables() and (is_box or (name == "abs" and sides[0].size == constraint.size))
        )
        rows, shifts = _rows(model, sides[0].args[0])
        radii = np.broadcast_to(bind(sides[1]).value, constraint.shape).ravel("F")
        own = sp.csr_array(np.ones((1, len(shifts)))) if is_box else sp.eye_array(len(shifts))
    mirrored = -own if kind == "Equality" else own
    return sp.vstack([rows, -rows]), np.append(radii - shifts, radii + shifts), sp.hstack([own, mirrored])


def _rows(model: Model, expression: cp.Expression) -> tuple[Any, Array]:
    reads_scores = model.f.id in {variable.id for variable in expression.variables()}
    _require(expression.is_affine() and not (reads_scores and expression.size > MOST_LIMITS))
    return model_map([expression], model)


def _is_single(rows: Any) -> Array:
    """Whether each row has one entry, and that for a weight other than the bias."""
    return (np.diff(rows.indptr) == 1) & (rows[:, [-1]].toarray().ravel() == 0)


def _require(condition: Any) -> None:
    if not condition:
        raise _NotSimple
