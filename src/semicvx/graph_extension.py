"""From scores on the rows of a graph to scores of new rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from .formulations.arguments import Array
from .formulations.features import require_finite_norms
from .formulations.graphs import neighbor_weights
from .formulations.neighbors import has_unit_rows, with_empty_rows_apart
from .formulations.row_search import SplitRows, search_rows


class RowSearch(NamedTuple):
    """The training rows, searched as by scikit-learn's ``NearestNeighbors``."""

    X: SplitRows
    n_neighbors: int

    def kneighbors(self, queries: Any) -> tuple[Array, Array]:
        return search_rows(self.X, self.n_neighbors, queries)


class GraphExtension:
    """A new row gets the mean score of its nearest training rows, weighted like the edges of `knn_graph`."""

    def __init__(self, X: Any, scores: Array, n_neighbors: int) -> None:
        self._scores, self._has_unit_rows, self._is_sparse = scores, has_unit_rows(X), sp.issparse(X)
        self._centre = None if self._is_sparse else X.mean(axis=0, dtype=np.float64)
        self._search = RowSearch(SplitRows(self._placed(X)), min(n_neighbors, X.shape[0]))

    def __call__(self, X: Any) -> Array:
        require_finite_norms(4 * row_norms(X, squared=True))
        distances, rows = self._search.kneighbors(self._placed(X))
        weights = neighbor_weights(distances)
        return np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), self._scores[rows])

    def _placed(self, X: Any) -> Any:
        """Rows in the training rows' format. Dense ones are centred, which keeps their distances accurate."""
        X = X.astype(np.float64, copy=False)
        X = sp.csr_array(X) if self._is_sparse else X.toarray() if sp.issparse(X) else X
        X = with_empty_rows_apart(X) if self._has_unit_rows else X
        return X if self._centre is None else X - np.append(self._centre, [0.0] * self._has_unit_rows)
