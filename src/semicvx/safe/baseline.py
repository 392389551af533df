"""The supervised baseline: the linear or RBF SVM that cross-validation on the labeled rows prefers."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from ..base import as_baseline, binary_problems, keep_parameters
from ..formulations.arguments import Array
from ..formulations.features import LINEAR, Features, Kernel
from ..formulations.safety.measures import border
from ..solvers.native.backend import NativeBackend
from ..solvers.native.space import space_of
from ..solvers.settings import Settings
from ..solvers.subproblem import Costs
from ..svm import SVM
from .opinions import Lesson, by_class
from .reading import MetricClassifier, Task
from .views import Placed

MOST_LABELS_FOR_RBF = 6000
# For rows whose variances sum to one.
_COSTS = {Kernel("rbf", 1.0): (1.0, 10.0, 100.0), LINEAR: (1.0, 0.1, 10.0, 100.0, 1000.0)}
_MANY_LABELS = 1000  # from here on, a linear model's largest costs take long and overfit
_TOLERANCE = 1e-3


class TunedSVM(MetricClassifier):
    """The baseline of `SafeClassifier`, with its parameters. It scales X by all rows, and learns from the labeled.

    Attributes
    ----------
    svm_, description_, held_out_
        The chosen `SVM` on the scaled rows, a few words on it, and its cross-validated score.
    """

    def __init__(
        self,
        metric: str = "accuracy",
        *,
        pos_label: Any = None,
        k: int | None = None,
        unlabeled: Any = None,
        random_state: Any = 0,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the labeled rows, and score all of them."""
        return self._fit(self._read(X, y))

    @classmethod
    def fitted(cls, reader: MetricClassifier, task: Task) -> Self:
        """The baseline for a task that ``reader`` has just read."""
        return as_baseline(cls(), reader, "classes_", "preparation_", "_is_sparse")._fit(task)

    def _fit(self, task: Task) -> Self:
        labels, goal, placed = task.lesson.labels, task.goal, task.views[0]
        svm, self.held_out_ = _choose(task)
        self.svm_ = svm.fit(placed.rows[labels.labeled], labels.only_labeled())
        kind = "linear SVM" if svm.kernel == "linear" else "RBF SVM"
        self.description_ = f"{kind} with C = {svm.C:g} (features {placed.view.name})"
        decisions, self._view, self._threshold = self.svm_.decision_function(placed.rows), placed.view, 0.0
        if goal.k is not None and goal.n_unlabeled:
            self._threshold = goal.sign * border(goal.sign * decisions[labels.unlabeled], goal.k)
        self._label(task, decisions - self._threshold)
        return self

    def _decisions(self, X: Any) -> Array:
        return self.svm_.decision_function(self._view.place(X).rows) - self._threshold


def _choose(task: Task) -> tuple[SVM, float | None]:
    """The SVM with the best held-out score, unfitted, and that score. The loss decides between equals."""
    lesson = task.lesson
    signs, codes = 2 * lesson.one_hot(lesson.testable) - 1, lesson.labels.codes[lesson.testable]
    candidates = [
        (task.goal.score(held_out, codes), np.square(np.maximum(1 - signs * held_out, 0)).sum(), kernel, C)
        for kernel, C, held_out in _cross_validated(lesson, task.views[0])
    ]
    best, _, kernel, C = max(candidates, key=lambda each: (each[0] or 0.0, -each[1]))
    return SVM(
        C, kernel=kernel.name, gamma=kernel.gamma, tolerance=_TOLERANCE, random_state=lesson.seed
    ), best


def _cross_validated(lesson: Lesson, placed: Placed) -> Iterator[tuple[Kernel, float, Array]]:
    """Each kernel matrix is computed once, and each fold's solves start from those at the cost before."""
    labeled = lesson.labels.labeled
    problems = binary_problems(lesson.labels.only_labeled())
    for kernel, costs in _COSTS.items():
        if kernel is not LINEAR and len(labeled) > MOST_LABELS_FOR_RBF:
            continue
        costs = costs[: 3 if len(labeled) > _MANY_LABELS else None]
        features = Features(placed.rows[labeled], kernel)
        if len(labeled) ** 2 < features.X.size:  # few long rows: a sweep is cheaper on their inner products
            features = Features(features.gram, Kernel("precomputed"))
        space = space_of(features)
        backend = NativeBackend(space, True, labeled[:0], Settings(rng=np.random.default_rng(lesson.seed)))
        held_out = np.zeros((len(costs), len(labeled), len(problems)))
        for fold in lesson.folds:
            is_held = np.isin(labeled, fold)
            for column, problem in enumerate(problems):
                fit = None
                for scores, C in zip(held_out, costs, strict=True):
                    fit = backend.solve(Costs.of_labels(problem.signs, C * ~is_held), fit, _TOLERANCE)
                    scores[is_held, column] = fit.scores[is_held]
        for scores, C in zip(held_out, costs, strict=True):
            yield kernel, C, by_class(scores[np.isin(labeled, lesson.testable)])
