"""Semidefinite bounds for the nodes of branch and bound."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import is_squared, is_well_scaled, obstacles, ridge

from ..branching import Bounder, Incumbent, Node
from ..search import Search
from . import low_rank, products
from .certificates import OpenLabels
from .rounding import candidates, polish

_MOST_ROWS_WITH_PRODUCTS = 600  # there are 2 n^2 of them
_ROOT_ROUNDS, _NODE_ROUNDS = 20, 6
_ROOT_DRAWS, _NODE_DRAWS = 20, 2
_WORTH_ANOTHER_ROUND = 0.05  # of the distance to the cutoff


def semidefinite_bounder(search: Search, incumbent: Incumbent) -> Bounder | None:
    """None where the SDP does not apply, and on the cvxpy back end, where it would cost more than it saves."""
    structure = search.structure
    if obstacles(structure) or not search.has_choice or search.backend.name != "native":
        return None
    is_in_reach = len(structure.row_costs) <= low_rank.MOST_ROWS and is_well_scaled(structure)
    return _SDPBounder(search, incumbent) if is_in_reach else None


class _SDPBounder:
    def __init__(self, search: Search, incumbent: Incumbent) -> None:
        self._search, self._incumbent = search, incumbent

    def __call__(self, node: Node) -> tuple[Node, int, float]:
        search, incumbent = self._search, self._incumbent
        labels, is_root, bound = OpenLabels(search.structure, node.signs), node.warm is None, node.bound
        for iterate in islice(self._rounds(labels, node.warm), _ROOT_ROUNDS if is_root else _NODE_ROUNDS):
            bound = max(bound, iterate.bound)
            is_settled = abs(iterate.value - bound) <= _WORTH_ANOTHER_ROUND * (incumbent.cutoff - bound)
            if bound >= incumbent.cutoff or is_settled or search.settings.expired:
                break
        V = iterate.V[labels.leaders]
        if bound < incumbent.cutoff:
            drawn = candidates(labels, V, _ROOT_DRAWS if is_root else _NODE_DRAWS, search.settings)
            incumbent.offer(*polish(search, drawn, incumbent.fit))
        row = self._most_telling(V)
        return Node(node.signs, bound, iterate), int(labels.leaders[row]), 1.0 if V[row, 0] > 0 else -1.0

    def _rounds(self, labels: OpenLabels, warm: Any) -> Iterator[Any]:
        settings = self._search.settings
        if is_squared(labels.structure) and len(labels.signs) <= _MOST_ROWS_WITH_PRODUCTS:
            start = warm or products.first_iterate(labels, self._incumbent.fit.scores, settings.rng)
            return products.rounds(labels, *self._kernels, start, settings)
        return low_rank.rounds(labels, warm or low_rank.first_iterate(labels, settings.rng), settings)

    @cached_property
    def _kernels(self) -> tuple[Array, Array]:
        structure = self._search.structure
        K = structure.model.features.gram + 1 + np.diag(ridge(structure))
        return K, np.linalg.inv(K)

    @staticmethod
    def _most_telling(V: Array) -> int:
        """The undecided label that the most other undecided ones vary with."""
        spread = V[:, 1:]
        return int(np.argmax(np.einsum("ij,ij->i", spread @ (spread.T @ spread), spread)))
