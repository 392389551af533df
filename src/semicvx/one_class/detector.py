"""What the one-class estimators share: scikit-learn's interface for outlier detectors."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ..formulations import Program
from ..formulations.arguments import Array
from ..formulations.one_class import Divergence
from ..formulations.one_class.points import POINT_FORMAT
from ..jobs import run_jobs


class Detector(OutlierMixin, BaseEstimator):
    """A row is inside if its distance is at most ``radius_``."""

    divergence: str | Divergence
    smoothing: float | None
    edit: Callable[[Program], Program] | None
    verbose: bool
    radius_: float
    labels_: Array

    @property
    def offset_(self) -> float:
        return -self.radius_

    def score_samples(self, X: Any) -> Array:
        """Minus each row's distance, so that typical rows score high."""
        check_is_fitted(self)
        return -self._distance(validate_data(self, X, reset=False, **POINT_FORMAT))

    def decision_function(self, X: Any) -> Array:
        """How far inside the boundary each row is. Negative outside."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """+1 for each row inside, and -1 for the others."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def fit_predict(self, X: Any, y: Any = None, **arguments: Any) -> Array:
        """+1 for each training row inside. Unlike `predict`, it follows edits that name rows."""
        return np.where(self.fit(X, y, **arguments).labels_ >= 0, 1, -1)

    def fit(self, X: Any, y: Any = None, side_info: Any = None) -> Self:
        """Fit to all rows of X. ``y`` is ignored, so to learn from positive examples, pass only those.

        ``side_info`` has one entry per row, which ``edit`` reads as ``program.data["side_info"]``.
        """
        job = partial(self._fit, validate_data(self, X, **POINT_FORMAT), side_info)
        run_jobs([job], verbose=self.verbose, title=type(self).__name__)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.divergence != "itakura_saito"
        tags.input_tags.positive_only = self.divergence in ("kl", "unnormalized_kl", "itakura_saito")
        return tags

    def _fit(self, X: Any, side_info: Any) -> None:
        raise NotImplementedError

    def _distance(self, X: Any) -> Array:
        raise NotImplementedError
