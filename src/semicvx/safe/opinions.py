"""What a learner hands back: class scores of all rows, and of labeled rows that it did not see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from ..formulations import Labels
from ..formulations.arguments import Array
from ..formulations.features import Kernel
from ..model_selection import SemiSupervisedKFold
from .spaces import Projection, Space

N_FOLDS = 5
_FEWEST_REFERENCE_ROWS, _MOST_REFERENCE_ROWS = 30, 1000
_ROUNDING = 1e-12

Model = Callable[[Any], Array]


@dataclass(frozen=True, eq=False)
class Lesson:
    """The labels as every learner gets them, with one set of folds for all."""

    labels: Labels
    seed: int

    @property
    def n_classes(self) -> int:
        return len(self.labels.classes)

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.labels.codes[self.labels.labeled])

    @cached_property
    def testable(self) -> Array:
        """The labeled rows that can be held out: a class's only row cannot."""
        labeled = self.labels.labeled
        return labeled[self.counts[self.labels.codes[labeled]] > 1]

    @property
    def has_evidence(self) -> bool:
        """Whether held-out labels can tell learners apart, for which they need two classes."""
        return bool(np.count_nonzero(self.counts > 1) > 1)

    @cached_property
    def folds(self) -> list[Array]:
        if len(self.testable) == 0:
            return []
        splitter = SemiSupervisedKFold(min(N_FOLDS, len(self.testable)), shuffle=True, random_state=self.seed)
        return [test for _, test in splitter.split(self.labels.codes, self.labels)]

    @cached_property
    def reference(self) -> Array:
        """The rows on which scores get mean 0 and variance 1, so that folds and learners can be compared."""
        rows = self.labels.unlabeled
        rows = rows if len(rows) >= _FEWEST_REFERENCE_ROWS else np.arange(len(self.labels.codes))
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[:_MOST_REFERENCE_ROWS])

    def without(self, rows: Array) -> Labels:
        codes = self.labels.codes.copy()
        codes[rows] = -1
        return Labels(self.labels.classes, codes)

    def one_hot(self, rows: Array) -> Array:
        return np.eye(self.n_classes)[self.labels.codes[rows]]


@dataclass(frozen=True, eq=False)
class Linear:
    weights: Array
    intercept: Any = 0.0

    def __call__(self, rows: Any) -> Array:
        return safe_sparse_dot(rows, self.weights.astype(rows.dtype, copy=False)) + self.intercept


@dataclass(frozen=True, eq=False)
class Expansion:
    kernel: Kernel
    centres: Any
    coefficients: Array
    intercept: Any = 0.0

    def __call__(self, rows: Any) -> Array:
        return self.kernel.times(rows, self.centres, self.coefficients) + self.intercept


@dataclass(frozen=True, eq=False)
class Decisions:
    estimator: Any

    def __call__(self, rows: Any) -> Array:
        return by_class(self.estimator.decision_function(rows).reshape(rows.shape[0], -1))


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted learner: from the rows of its view to standardized scores."""

    view: str
    projection: Projection | None
    model: Model
    centre: Array
    scale: float

    def __call__(self, rows: Any) -> Array:
        scores = self.model(rows if self.projection is None else self.projection(rows))
        return (scores - self.centre) / self.scale


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Standardized scores of labeled ``rows``, from models fitted without their labels."""

    rows: Array
    scores: Array

    @classmethod
    def of(cls, rows: Array, scores: Array, reference_scores: Array) -> "HeldOut":
        centre, scale = _moments(reference_scores)
        return cls(rows, (scores - centre) / scale)


@dataclass(frozen=True, eq=False)
class Opinion:
    """Standardized scores of all rows, from a model fitted to all labels."""

    scores: Array
    predictor: Predictor

    @classmethod
    def of(cls, lesson: Lesson, space: Space, scores: Array, model: Model) -> "Opinion":
        centre, scale = _moments(scores[lesson.reference])
        predictor = Predictor(space.placed.view.name, space.projection, model, centre, scale)
        return cls(((scores - centre) / scale).astype(np.float32), predictor)


def by_class(columns: Array) -> Array:
    """One column for each class, from the single column that two classes have in an SVM."""
    return columns * [-1.0, 1.0] if columns.shape[-1] == 1 else columns


def _moments(scores: Array) -> tuple[Array, float]:
    centre = scores.mean(axis=0, dtype=np.float64)
    scale = float(np.sqrt(np.square(scores - centre).mean()))
    return centre, scale if scale > _ROUNDING * max(np.abs(centre).max(), _ROUNDING) else 1.0
