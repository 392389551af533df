"""The cheap bound of branch and bound: free rows only add loss, so the SVM without them is below."""

from dataclasses import dataclass

import numpy as np

from semicvx.formulations.arguments import Array

from .branching import Incumbent, Node
from .result import relative_gap
from .search import SMALL, Search
from .subproblem import Costs, Fit

_FINEST_TOLERANCE = 1e-3
_ROUGHNESS = 0.1  # far from the incumbent's value, a rough bound decides a node just as well
_LEAST_RISE = 1e-2


@dataclass(frozen=True, eq=False)
class _Parent:
    """``covariance`` says how freely the scores can still move, as in Gaussian-process regression."""

    fit: Fit
    signs: Array
    covariance: Array | None


class SVMBounder:
    def __init__(self, search: Search, incumbent: Incumbent) -> None:
        self._search, self._incumbent = search, incumbent
        self._noise = 0.5 / np.maximum(search.structure.row_costs, 1e-12)

    def __call__(self, node: Node) -> tuple[Node, int, float]:
        search, signs, structure = self._search, node.signs, self._search.structure
        parent = node.warm or self._root()
        added, fit = np.flatnonzero(signs != parent.signs), parent.fit
        # A label that the parent's model already meets at no loss changes nothing.
        if node.warm is None or structure.loss(signs[added] * fit.scores[added]).any():
            tolerance = _ROUGHNESS * min(relative_gap(self._incumbent.value, node.bound), 1)
            costs = Costs.of_labels(signs, structure.row_costs)
            fit = search.backend.solve(costs, fit, max(tolerance, _FINEST_TOLERANCE))
        bound = fit.bound
        if edits := structure.label_edits:
            bound += search.label_terms(signs) - np.abs(edits.price[signs == 0]).sum()
        if bound >= self._incumbent.cutoff:
            return Node(signs, bound), 0, 1.0

        covariance = parent.covariance
        if covariance is not None:
            for fixed in added:
                column = covariance[fixed]
                covariance = covariance - column[:, None] * (
                    column / (abs(column[fixed]) + self._noise[fixed])
                )
        row = self._most_telling(fit.scores, signs, covariance)
        solved = Node(signs, max(node.bound, bound), _Parent(fit, signs, covariance))
        return solved, row, 1.0 if fit.scores[row] > 0 else -1.0

    def _root(self) -> _Parent:
        features = self._search.structure.model.features
        covariance = features.gram + 1.0 if features.n_rows <= SMALL else None
        return _Parent(self._search.supervised, np.zeros(features.n_rows), covariance)

    def _most_telling(self, scores: Array, signs: Array, covariance: Array | None) -> int:
        """The row with the largest product of the rises that its two labels would cause.

        That takes up to ten times fewer nodes than the customary row of the largest score.
        """
        confidence = np.abs(scores)
        rises = (np.maximum(1 - confidence, 0) + _LEAST_RISE) * (1 + confidence)
        if covariance is not None:
            rises /= np.maximum(covariance.diagonal(), 0) + self._noise
        return int(np.argmax(np.where(signs == 0, rises, -np.inf)))
