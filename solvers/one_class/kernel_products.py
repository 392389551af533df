"""Products with a kernel matrix, from the rows that they need."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from semicvx.formulations.arguments import Array
from semicvx.formulations.errors import TooLargeError
from semicvx.formulations.features import Features, batches_of

from ..native.space import KernelSpace

_SMALL = 500  # rows, up to which the whole matrix is as cheap as a part


class KernelProducts:
    """A ball usually needs few rows. Once those have cost as much as the whole matrix, it is kept if it fits."""

    def __init__(self, features: Features) -> None:
        self.X, self.kernel, self._features = features.X, features.kernel, features
        is_whole = self.kernel.name == "precomputed" or features.n_rows <= _SMALL
        self._gram, self._n_computed = features.gram if is_whole else None, 0
        self.diagonal = self.kernel.diagonal(self.X)

    def block(self, rows: Array) -> tuple[Array, Array]:
        """These rows and their kernel matrix, or all rows if theirs is at hand."""
        if self._gram is None:
            return rows, self.kernel(self.X[rows])
        return np.arange(len(self._gram)), self._gram

    def times(self, weights: Array) -> Array:
        rows, n = np.flatnonzero(weights), len(weights)
        if self._gram is None and self._n_computed > n:
            self._n_computed = 0
            with suppress(TooLargeError):
                self._gram = self._features.gram
        if self._gram is not None:
            return KernelSpace(self._gram).accumulate(weights)[:-1]
        self._n_computed += len(rows)
        product, chosen = np.zeros(n), self.X[rows]
        for batch in batches_of(chosen, self.X) if len(rows) else ():
            product += weights[rows[batch]] @ self._rows_of(chosen[batch])
        return product

    @cached_property
    def _rows_of(self) -> Callable[[Any], Array]:
        return self.kernel.against(self.X, sp.issparse(self.X))
