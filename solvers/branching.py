"""Branch and bound on the labels, for any way of bounding a node."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from semicvx.formulations.arguments import Array

from .search import Search
from .subproblem import Costs, Fit


@dataclass(frozen=True, eq=False)
class Node:
    """The labelings that complete ``signs`` (0 where free). None of them has a value below ``bound``."""

    signs: Array
    bound: float
    warm: Any = None


# Tightens a node's bound, and names the row to branch on with its more promising label.
Bounder = Callable[[Node], tuple[Node, int, float]]


class Incumbent:
    """The best labeling so far, with its fit."""

    def __init__(self, search: Search, y: Array, fit: Fit) -> None:
        self._search, self.y, self.fit = search, y, fit
        self.value = fit.objective + search.label_terms(y)

    @property
    def cutoff(self) -> float:
        """A node whose bound reaches this cannot improve on the incumbent by more than the tolerance."""
        return self.value - self._search.tolerance * abs(self.value)

    def offer(self, y: Array, fit: Fit) -> None:
        value = fit.objective + self._search.label_terms(y)
        if value < self.value:
            self.y, self.fit, self.value = y, fit, value

    def evaluate(self, y: Array) -> float:
        """Offer a labeling, and return a lower bound on its value."""
        search = self._search
        fit = search.backend.solve(
            Costs.of_labels(y, search.structure.row_costs), self.fit, search.tolerance / 2
        )
        self.offer(y, fit)
        return fit.bound + search.label_terms(y)


class Tree:
    """The open nodes of one search, which can be paused and resumed."""

    def __init__(
        self, search: Search, incumbent: Incumbent, root: Node, bounder: Bounder, *, deep: bool
    ) -> None:
        self._search, self._incumbent, self._bounder, self._deep = search, incumbent, bounder, deep
        self._open: list[tuple[float, int, Node]] = []
        self._ages = itertools.count()
        self._closed_bound = np.inf
        self.n_nodes = 0
        self._push(root)

    @property
    def is_done(self) -> bool:
        return not self._open

    @property
    def bound(self) -> float:
        return min([self._closed_bound, *(node.bound for *_, node in self._open)])

    def explore(self, most_nodes: int) -> None:
        """Visit nodes, the newest first if ``deep`` and else the one of least bound."""
        for _ in range(most_nodes):
            if self.is_done or self._search.settings.expired:
                return
            self._visit(heapq.heappop(self._open)[-1])

    def _visit(self, node: Node) -> None:
        self.n_nodes += 1
        if node.bound >= self._incumbent.cutoff:
            return self._close(node.bound)
        if node.signs.all():
            return self._close(max(node.bound, self._incumbent.evaluate(node.signs)))
        node, row, sign = self._bounder(node)
        if node.bound >= self._incumbent.cutoff:
            return self._close(node.bound)
        for label in (-sign, sign):
            signs = node.signs.copy()
            signs[row] = label
            self._push(Node(signs, node.bound, node.warm))

    def _close(self, bound: float) -> None:
        self._closed_bound = min(self._closed_bound, bound)

    def _push(self, node: Node) -> None:
        if self._propagate(node.signs):
            heapq.heappush(self._open, (0.0 if self._deep else node.bound, -next(self._ages), node))

    def _propagate(self, signs: Array) -> bool:
        """Fix, in place, the labels that are forced. False if no completion can be admissible."""
        structure = self._search.structure
        if structure.label_edits:
            implied = structure.admissible.implied(signs)
            if implied is not None:
                signs[:] = implied
            return implied is not None
        unlabeled, balance = structure.labels.unlabeled, structure.balance
        chosen = signs[unlabeled]
        positives, n_free = np.count_nonzero(chosen > 0), len(chosen) - np.count_nonzero(chosen)
        if positives > balance.most or positives + n_free < balance.least:
            return False
        if positives == balance.most or positives + n_free == balance.least:
            signs[unlabeled[chosen == 0]] = -1 if positives == balance.most else 1
        return True
