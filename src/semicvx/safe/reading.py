"""What `SafeClassifier` and its baseline share: reading X and y, and turning scores into labels."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from ..base import PartlyLabeledMixin, decide, draw_seed
from ..formulations import Labels, read_labels
from ..formulations.arguments import Array
from ..formulations.errors import require_memory
from ..formulations.features import MATRIX_FORMAT
from ..formulations.safety.measures import top_labels
from ..preparation import TablePreparation, needs_preparation
from .goal import Goal
from .opinions import Lesson
from .views import Placed, as_stored, choose_views

_COPIES_OF_X = 3
_BYTES_PER_SCORE = 600  # for a row and a class: single precision, over some thirty learners and their blends
_BYTES_PER_ROW = 2000  # graphs, principal components and the columns of a graph kernel


@dataclass(frozen=True, eq=False)
class Task:
    lesson: Lesson
    goal: Goal
    views: list[Placed]


class MetricClassifier(PartlyLabeledMixin, BaseEstimator):
    """A classifier for one metric, which takes X unprepared."""

    metric: str
    pos_label: Any
    k: int | None
    random_state: Any

    def decision_function(self, X: Any) -> Array:
        """The scores of new rows: positive for ``classes_[1]``, or one column per class."""
        check_is_fitted(self)
        if self.preparation_ is None:
            X = validate_data(self, X, reset=False, **MATRIX_FORMAT)
        else:
            X = check_array(self.preparation_.transform(X), **MATRIX_FORMAT)
        return self._decisions(as_stored(X, self._is_sparse))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.metric == "accuracy"
        return tags

    @abstractmethod
    def _decisions(self, X: Any) -> Array: ...

    def _read(self, X: Any, y: Any) -> Task:
        labels = read_labels(y, self.unlabeled)
        require_room(labels)
        self.preparation_ = TablePreparation() if needs_preparation(X) else None
        if self.preparation_ is None:
            X = validate_data(self, X, **MATRIX_FORMAT)
        else:
            X = check_array(self.preparation_.fit_transform(X), **MATRIX_FORMAT)
            self.n_features_in_ = self.preparation_.n_features_in_
            self.feature_names_in_ = self.preparation_.feature_names_in_
        labels.require_trainable(X.shape[0])
        require_room(labels, X.size * X.dtype.itemsize)
        goal, X = Goal.of(self.metric, self.pos_label, self.k, labels), as_stored(X)
        self.classes_, self._is_sparse = labels.classes, sp.issparse(X)
        views = [view.fit(X) for view in choose_views(X, self.preparation_ is not None)]
        return Task(Lesson(labels, draw_seed(self.random_state)), goal, views)

    def _label(self, task: Task, decisions: Array, codes: Array | None = None) -> None:
        """``codes`` are the unlabeled rows' classes, where they do not follow from the ``decisions``."""
        labels, goal = task.lesson.labels, task.goal
        own = decisions[labels.unlabeled]
        if goal.k is not None and len(own):
            codes = goal.turned(top_labels(goal.sign * own, goal.k))
        self._codes = labels.codes.copy()
        self._codes[labels.unlabeled] = decide(own) if codes is None else codes
        self.transduction_, self.transduction_scores_ = self.classes_[self._codes], decisions


def require_room(labels: Labels, bytes_of_X: int = 0) -> None:
    """Without the size of X, it refuses what the rows and classes alone rule out."""
    n_rows, n_classes = len(labels.codes), len(labels.classes)
    n_bytes = _COPIES_OF_X * bytes_of_X + n_rows * (_BYTES_PER_ROW + _BYTES_PER_SCORE * n_classes)
    purpose = f"A pool of learners on {n_rows:,} rows and {n_classes:,} classes"
    require_memory(
        n_bytes, purpose, "Fit on a sample of the rows and predict the others, or use a linear TSVM."
    )
