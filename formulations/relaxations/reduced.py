"""The reduced form ``y = E z``: z holds a constant 1, and one label for each set of linked free rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arguments import Array
from ..errors import require_memory
from ..label_edits import FEASIBILITY
from ..structure import Structure


@dataclass(frozen=True, eq=False)
class Reduced:
    """The admissible labelings that complete ``signs``, which is 0 where free and respects the links."""

    structure: Structure
    signs: Array

    @cached_property
    def free(self) -> Array:
        return np.flatnonzero(self.signs == 0)

    @cached_property
    def leaders(self) -> Array:
        """The rows whose labels are the entries of z after the first."""
        return self.free[self.structure.admissible.leader[self.free] == self.free]

    @cached_property
    def E(self) -> Any:
        """It has one entry in each row."""
        admissible, is_free, n = self.structure.admissible, self.signs == 0, len(self.signs)
        columns = is_free * (1 + np.searchsorted(self.leaders, admissible.leader))
        entries = np.where(is_free, admissible.orientation, self.signs)
        return sp.csr_array((entries, columns, np.arange(n + 1)), (n, len(self.leaders) + 1))

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """A and r with ``|A z| <= r``. The first row is the balance, and all rows are as long as a plain one."""
        admissible, m = self.structure.admissible, len(self.leaders)
        require_memory(
            32 * len(admissible.lower) * m,
            f"A relaxation with {len(admissible.lower):,} limits on the labels",
            "Use a local search.",
        )
        middle, reach = admissible.ranges(self.signs)
        low, high = (
            np.maximum(admissible.lower - middle, -reach),
            np.minimum(admissible.upper - middle, reach),
        )
        rows = admissible.leader_rows[:, self.leaders].toarray()
        squares = np.einsum("ij,ij->i", rows, rows)
        scales = np.sqrt(np.divide(m, squares, out=np.zeros(len(rows)), where=squares > 0))
        radii = np.where(high - low > FEASIBILITY, (high - low) / 2, 0)
        return scales[:, None] * np.c_[-(low + high) / 2, rows], scales * radii
