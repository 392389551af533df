"""Edits on a linear model that can be applied weight by weight, but for a few linear limits."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.elementwise.power import Power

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

        offset + linear' x + thresholds' |x| + ridges' x^2 + sum_g group_prices[g] ||x[groups == g]||

    ``low <= x <= high`` says what the rows other than ``coupled`` do. Group 0 is for the weights in none.
    ``owners`` maps the rows' multipliers to those of the ``constraints``' entries.
    """

    offset: float
    linear: Array
    thresholds: Array
    ridges: Array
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
        return float(self.thresholds @ np.abs(x) + self.ridges @ (x * x) + self.group_prices @ norms)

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
    """None unless all are L1 or squared terms, norms of disjoint groups, box limits or a few linear ones."""
    model, (terms, constraints) = structure.model, structure.declared_edits()
    own = {variable.id for variable in model.variables.values()}
    used = {variable.id for tree in (*terms, *constraints) for variable in tree.variables()}
    if not (model.features.is_linear and structure.has_margin and used <= own):
        return None
    try:
        return _read(model, _Terms(model, sum(terms, cp.Constant(0))), constraints)
    except _NotSimple:
        return None


class _Terms:
    """The objective, sorted into the fields of `SimpleEdits`. ``blocks`` holds rows, ends and caps."""

    def __init__(self, model: Model, objective: cp.Expression) -> None:
        self._model, size = model, model.w.size + 1
        self._atoms: list[tuple[Any, cp.Variable]] = []
        outline = self._outline(objective)
        variables = [*model.variables.values(), *(stand_in for _, stand_in in self._atoms)]
        slopes, (self.offset,) = linear_map([outline], variables)
        w, b, f, *prices = np.split(slopes.toarray()[0], np.cumsum([each.size for each in variables[:-1]]))
        self.linear = np.append(w + f @ model.features.X, b + f.sum())
        self.thresholds, self.ridges, self.groups = np.zeros(size), np.zeros(size), np.zeros(size, np.uint32)
        self.group_prices = [0.0]
        self.blocks: list[tuple[Any, Array, Array]] = []
        for (atom, _), each in zip(self._atoms, prices, strict=True):
            self._add(atom, each)

    def _outline(self, node: Any) -> Any:
        """An affine copy, in which a variable stands for each other atom."""
        if node.is_affine():
            return node
        if isinstance(node, AffAtom):
            return node.copy([self._outline(arg) for arg in node.args])
        self._atoms.append((node, cp.Variable(node.shape)))
        return self._atoms[-1][1]

    def _add(self, atom: Any, prices: Array) -> None:
        is_absolute = isinstance(atom, cp.abs | cp.norm1)
        is_square = isinstance(atom, cp.quad_over_lin) and atom.args[1].is_constant()
        exponent = atom.p if isinstance(atom, cp.Pnorm) else atom.p.value if isinstance(atom, Power) else None
        _require(is_absolute or is_square or exponent == 2)
        rows, shifts = _rows(self._model, atom.args[0])
        owners, is_of_weights = _owners(atom), _is_single(rows).all()
        costs = prices[owners] / (bind(atom.args[1]).value if is_square else 1)
        if is_absolute and is_of_weights and not shifts.any():
            np.add.at(self.thresholds, rows.indices, costs * np.abs(rows.data))
        elif is_absolute:
            self.blocks += [(sign * rows, -sign * shifts, costs) for sign in (1, -1)]
        elif isinstance(atom, cp.Pnorm):
            _require(is_of_weights and not shifts.any() and np.ptp(rows.data) == 0)
            _require(len(np.unique(rows.indices)) == rows.nnz and not self.groups[rows.indices].any())
            self.groups[rows.indices] = len(self.group_prices) + owners
            self.group_prices += list(prices * abs(rows.data[0]))
        else:
            _require(is_of_weights)
            np.add.at(self.ridges, rows.indices, costs * rows.data**2)
            np.add.at(self.linear, rows.indices, 2 * costs * rows.data * shifts)
            self.offset += costs @ shifts**2


def _owners(atom: Any) -> Array:
    """For each entry of an atom's argument, the entry of the atom that it goes into."""
    entries, axis = np.arange(atom.size).reshape(atom.shape, order="F"), getattr(atom, "axis", None)
    if axis is not None and not atom.keepdims:
        entries = np.expand_dims(entries, axis)
    return np.broadcast_to(entries, atom.args[0].shape).ravel("F")


def _read(model: Model, terms: _Terms, constraints: list[cp.Constraint]) -> SimpleEdits:
    size, limits = model.w.size + 1, [_limit(model, each) for each in constraints]
    blocks = [(rows, ends, np.full(len(ends), np.inf)) for rows, ends, _ in limits] + terms.blocks
    rows = sp.vstack([sp.csr_array((0, size)), *(block[0] for block in blocks)], format="csr")
    ends, caps = (np.concatenate([[], *(block[k] for block in blocks)]) for k in (1, 2))
    owners = sp.block_diag([owner for *_, owner in limits] or [np.zeros((0, 0))], format="csr")
    owners.resize(owners.shape[0], len(ends))

    is_single, low, high = _is_single(rows) & (caps == np.inf), np.full(size, -np.inf), np.full(size, np.inf)
    columns, factors = rows[is_single].indices, rows[is_single].data
    np.maximum.at(low, columns[factors < 0], (ends[is_single] / factors)[factors < 0])
    np.minimum.at(high, columns[factors > 0], (ends[is_single] / factors)[factors > 0])
    # A group is shrunk last, which is right only after an L1 term and limits on signs.
    fits_group = np.isin(low, [0, -np.inf]) & np.isin(high, [0, np.inf]) & (terms.ridges == 0)
    coupled = np.flatnonzero(~is_single)
    _require(
        fits_group[terms.groups > 0].all()
        and len(coupled) <= MOST_LIMITS
        and np.isfinite(ends[coupled]).all()
    )
    return SimpleEdits(
        float(terms.offset), terms.linear, terms.thresholds, terms.ridges, terms.groups, np.array(terms.group_prices),
        rows, ends, caps, coupled, low, high, owners, tuple(constraints),
    )  # fmt: skip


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
