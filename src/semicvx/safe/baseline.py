"""The supervised baseline: the linear or RBF SVM that cross-validation on the labeled rows prefers."""

from collections.abc import Callable, Iterator

import numpy as np

from ..base import binary_problems
from ..formulations import Labels
from ..formulations.arguments import Array
from ..formulations.features import Features, Kernel
from ..solvers.native.backend import NativeBackend
from ..solvers.native.space import space_of
from ..solvers.settings import Settings
from ..solvers.subproblem import Costs
from ..svm import SVM
from .opinions import Lesson, by_class
from .spaces import LINEAR
from .views import Placed

MOST_LABELS_FOR_RBF = 6000
# For rows whose variances sum to one.
_COSTS = {Kernel("rbf", 1.0): (1.0, 10.0, 100.0), LINEAR: (1.0, 0.1, 10.0, 100.0, 1000.0)}
_MANY_LABELS = 1000  # from here on, a linear model's largest costs take long and overfit
_TOLERANCE = 1e-3


def choose_svm(lesson: Lesson, placed: Placed, score: Callable[[Array], float]) -> tuple[SVM, float]:
    """The best SVM, unfitted, and its ``score``, which is a function of the testable rows' held-out scores."""
    signs = 2 * lesson.one_hot(lesson.testable) - 1
    candidates = [
        (score(held_out), -np.square(np.maximum(1 - signs * held_out, 0)).sum(), kernel, C)
        for kernel, C, held_out in _cross_validated(lesson, placed)
    ]
    best, _, kernel, C = max(candidates, key=lambda each: np.nan_to_num(each[:2]).tolist())
    return SVM(C, kernel=kernel.name, gamma=kernel.gamma, tolerance=_TOLERANCE, random_state=lesson.seed), best


def _cross_validated(lesson: Lesson, placed: Placed) -> Iterator[tuple[Kernel, float, Array]]:
    """Each kernel matrix is computed once, and each fold's solves start from those at the cost before."""
    labeled = lesson.labels.labeled
    problems = binary_problems(Labels(lesson.labels.classes, lesson.labels.codes[labeled]))
    for kernel, costs in _COSTS.items():
        if kernel is not LINEAR and len(labeled) > MOST_LABELS_FOR_RBF:
            continue
        costs = costs[: 3 if len(labeled) > _MANY_LABELS else None]
        space = space_of(Features(placed.rows[labeled], kernel))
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
