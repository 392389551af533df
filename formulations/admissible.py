"""The labelings that an S3VM admits, simplified: fixed labels, sets of linked rows, and limits on sums."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from .arguments import Array
from .label_edits import FEASIBILITY, LabelEdits
from .records import Balance

_WHOLE = 1e-12


@dataclass(frozen=True, eq=False)
class Group:
    """Between ``least`` and ``most`` of these free rows are positive."""

    members: Array
    least: int
    most: int


@dataclass(frozen=True, eq=False)
class Admissible:
    """``y = orientation * y[leader]``, ``y = signs`` where those are not 0, and ``lower <= rows @ y <= upper``.

    A row's leader is the first row that it is linked to. The first of the limits is the balance. ``names`` has
    the edit behind each limit, or None. ``is_empty`` is true only if no labeling is admissible.
    """

    signs: Array
    leader: Array
    orientation: Array
    rows: Any
    lower: Array
    upper: Array
    names: Array
    is_empty: bool = False

    @cached_property
    def leaders(self) -> Array:
        """The rows whose labels are free, and decide the others."""
        return np.flatnonzero((self.signs == 0) & (self.leader == np.arange(len(self.leader))))

    @cached_property
    def linked(self) -> Array:
        """The free rows that have a link."""
        return np.flatnonzero((self.signs == 0) & (np.bincount(self.leader)[self.leader] > 1))

    @cached_property
    def leader_rows(self) -> Any:
        """``rows`` with each entry moved to its leader's column."""
        rows = self.rows
        moved = rows.data * self.orientation[rows.indices], self.leader[rows.indices], rows.indptr.copy()
        gathered = sp.csr_array(moved, rows.shape)
        gathered.sum_duplicates()
        gathered.data[np.abs(gathered.data) < _WHOLE] = 0
        gathered.eliminate_zeros()
        return gathered

    @cached_property
    def groups(self) -> list[Group]:
        """Limits that count positives, on sets of which any two are disjoint or nested. Inner ones come first."""
        free_rows = self.rows @ sp.diags_array(1.0 * (self.signs == 0))
        shifts, groups = self.rows @ self.signs, []
        innermost = np.full(len(self.signs), -1)
        for k in np.argsort(-np.diff(free_rows.indptr), kind="stable"):
            entries = slice(*free_rows.indptr[k : k + 2])
            members, weights = free_rows.indices[entries].astype(np.intp), free_rows.data[entries]
            if len(members) and np.ptp(weights) <= _WHOLE and np.ptp(innermost[members]) == 0:
                sums = np.sort((np.array([self.lower[k], self.upper[k]]) - shifts[k]) / weights[0])
                least, most = np.clip((sums + len(members)) / 2, 0, len(members))
                groups.append(Group(members, math.ceil(least - FEASIBILITY), math.floor(most + FEASIBILITY)))
                innermost[members] = k
        return groups[::-1]

    def meets_limits(self, y: Array) -> bool:
        sums = self.rows @ y
        return bool(np.maximum(sums - self.upper, self.lower - sums).max() <= FEASIBILITY)

    def ranges(self, signs: Array) -> tuple[Array, Array]:
        """Each limit's sum over the labelings that complete ``signs`` is within the second of the first."""
        return self.leader_rows @ signs, self._magnitudes @ (signs == 0)

    def implied(self, signs: Array) -> Array | None:
        """``signs``, which extend the fixed ones, with the labels that follow. None if they admit no labeling."""
        rows, led = self.leader_rows, np.zeros(len(signs))
        led[self.leader[signs != 0]] = (self.orientation * signs)[signs != 0]
        if (led[self.leader] * self.orientation * signs < 0).any():
            return None
        while True:  # every round fixes a label
            middle, reach = self.ranges(led)
            headroom, legroom = self.upper - (middle - reach), (middle + reach) - self.lower
            if min(headroom.min(), legroom.min()) < -FEASIBILITY:
                return None
            swing = np.where(led[rows.indices] == 0, 2 * self._magnitudes.data - FEASIBILITY, -np.inf)
            must_add, must_subtract = swing > legroom[self._entry_rows], swing > headroom[self._entry_rows]
            forced = must_add | must_subtract
            if not forced.any():
                return led[self.leader] * self.orientation + 0.0  # which turns -0.0 into 0.0
            led[rows.indices[forced]] = np.sign(rows.data[forced]) * np.where(must_add[forced], 1, -1)

    @cached_property
    def _magnitudes(self) -> Any:
        return abs(self.leader_rows)

    @cached_property
    def _entry_rows(self) -> Array:
        return np.repeat(np.arange(len(self.lower)), np.diff(self.leader_rows.indptr))


def simplify(signs: Array, unlabeled: Array, balance: Balance, edits: LabelEdits | None) -> Admissible:
    """``signs`` holds the given labels, and 0 for the others."""
    n, u = len(signs), len(unlabeled)
    count = sp.csr_array((np.ones(u), unlabeled, [0, u]), (1, n))
    limits = count, np.array([2.0 * balance.least - u]), np.array([2.0 * balance.most - u]), np.array([None])
    admissible = Admissible(signs, np.arange(n), np.ones(n), *limits)
    if edits is not None:
        admissible = _with_edits(admissible, edits)
    for tighten in (_on_lattice, _without_idle_limits):
        implied = None if admissible.is_empty else admissible.implied(admissible.signs)
        if implied is None:
            return replace(admissible, is_empty=True)
        admissible = tighten(replace(admissible, signs=implied))
    return admissible


def _with_edits(plain: Admissible, edits: LabelEdits) -> Admissible:
    rows, n = edits.rows, len(plain.signs)
    is_link = (np.diff(rows.indptr) == 2) & (abs(rows).sum(axis=1) > 2 - _WHOLE)
    is_link &= (edits.lower == 0) & (edits.upper == 0)
    # Node i stands for "y_i is +1" and node n + i for its opposite.
    links = rows[is_link]
    first = links.indices[::2]
    second = links.indices[1::2] + n * (links.data[::2] * links.data[1::2] > 0)
    edges = np.append(first, first + n), np.append(second, (second + n) % (2 * n))
    _, sets = connected_components(
        sp.csr_array((np.ones(len(edges[0])), edges), (2 * n,) * 2), directed=False
    )
    lowest = np.full(2 * n, n)
    np.minimum.at(lowest, sets[:n], np.arange(n))
    alike, opposed = lowest[sets[:n]], lowest[sets[n:]]
    limits = _merged(
        sp.vstack([plain.rows, rows[~is_link]], format="csr"),
        np.append(plain.lower, edits.lower[~is_link]),
        np.append(plain.upper, edits.upper[~is_link]),
        np.append(plain.names, edits.row_names[~is_link]),
    )
    leader, orientation = np.minimum(alike, opposed), np.where(alike < opposed, 1.0, -1.0)
    return Admissible(plain.signs, leader, orientation, *limits, is_empty=bool((alike == opposed).any()))


def _merged(rows: Any, lower: Array, upper: Array, names: Array) -> tuple[Any, Array, Array, Array]:
    """Join the limits on one sum, such as the two ends of an interval."""
    lengths = np.diff(rows.indptr)
    flips = np.where(lengths, np.sign(np.append(rows.data, 1)[rows.indptr[:-1]]), 1)
    rows.data *= np.repeat(flips, lengths)
    lower, upper = np.where(flips > 0, lower, -upper), np.where(flips > 0, upper, -lower)
    firsts: dict[bytes, int] = {}
    for k, (start, end) in enumerate(itertools.pairwise(rows.indptr)):
        first = firsts.setdefault(rows.indices[start:end].tobytes() + rows.data[start:end].tobytes(), k)
        lower[first], upper[first] = max(lower[first], lower[k]), min(upper[first], upper[k])
        names[first] = names[k]
    kept = list(firsts.values())
    return rows[kept], lower[kept], upper[kept], names[kept]


def _on_lattice(admissible: Admissible) -> Admissible:
    """Draw in the limits on sums with whole weights, to values that those can take."""
    rows = admissible.leader_rows[:, admissible.leaders].tocoo()
    middle, reach = admissible.ranges(admissible.signs)
    whole, divisors = np.round(rows.data), np.zeros(len(middle), dtype=int)
    np.gcd.at(divisors, rows.row, whole.astype(int))
    divisors[rows.row[np.abs(rows.data - whole) > _WHOLE]] = 0
    least, steps = middle - reach, 2 * np.maximum(divisors, 1)
    lower = least + steps * np.ceil((admissible.lower - FEASIBILITY - least) / steps)
    upper = least + steps * np.floor((admissible.upper + FEASIBILITY - least) / steps)
    lower, upper = np.where(divisors, lower, admissible.lower), np.where(divisors, upper, admissible.upper)
    return replace(admissible, lower=lower, upper=upper, is_empty=bool((lower > upper + FEASIBILITY).any()))


def _without_idle_limits(admissible: Admissible) -> Admissible:
    middle, reach = admissible.ranges(admissible.signs)
    binds = np.maximum(middle + reach - admissible.upper, admissible.lower - (middle - reach)) > FEASIBILITY
    kept = np.union1d([0], np.flatnonzero(binds))
    names = np.where(binds, admissible.names, np.array(None))[kept]
    lower, upper = admissible.lower[kept], admissible.upper[kept]
    return replace(admissible, rows=admissible.rows[kept], lower=lower, upper=upper, names=names)
