"""Where a learner measures distances: a view's rows or some of their principal components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from ..formulations.arguments import Array
from ..formulations.features import LINEAR, Features, Kernel
from ..formulations.graphs import Graph, knn_graphs
from .views import Placed, spread

RBF_WIDTH = 0.75  # gamma, for rows whose variances sum to one


@dataclass(frozen=True, eq=False)
class Projection:
    """From a view's rows to a space. Documents are compared by angle, since their lengths say little."""

    matrix: Array
    offset: Array
    by_angle: bool

    def __call__(self, rows: Any) -> Array:
        projected = safe_sparse_dot(rows, self.matrix).astype(np.float64, copy=False) - self.offset
        return normalize(projected) if self.by_angle else projected


@dataclass(frozen=True, eq=False)
class Space:
    """Everything here is computed on first use, and shared by the learners and folds in one process."""

    placed: Placed
    axis_weights: Any = None  # a function from the principal variances to the weights of the leading axes
    by_angle: bool = False
    neighbor_counts: tuple[int, ...] = (10,)

    @cached_property
    def projection(self) -> Projection | None:
        if self.axis_weights is None:
            return None
        axes = self.placed.axes
        weights = self.axis_weights(axes.variances)
        matrix = (axes.directions[:, : len(weights)] * weights).astype(self.placed.rows.dtype, order="C")
        return Projection(matrix, axes.centre @ matrix, self.by_angle and len(weights) > 2)

    @cached_property
    def rows(self) -> Any:
        return self.placed.rows if self.projection is None else self.projection(self.placed.rows)

    def rbf(self, width: float = RBF_WIDTH) -> Kernel:
        return Kernel("rbf", width / (1.0 if self.projection is None else spread(self.rows)))

    @cached_property
    def linear_features(self) -> Features:
        return Features(self.rows, LINEAR)

    @cached_property
    def rbf_features(self) -> Features:
        return Features(self.rows, self.rbf())

    @cached_property
    def graphs(self) -> dict[int, Graph]:
        return dict(zip(self.neighbor_counts, knn_graphs(self.rows, list(self.neighbor_counts)), strict=True))
