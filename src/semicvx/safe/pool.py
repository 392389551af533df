"""Which learners are fitted, for data of which kind and size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import scipy.sparse as sp

from ..formulations.arguments import Array
from ..svm import SVM
from . import searches
from .opinions import Lesson
from .reading import Task
from .ridge import graph_ridge, kernel_ridge
from .spaces import RBF_WIDTH, Space
from .views import N_COMPONENTS, WIDEST_COVARIANCE, varies

# Past these numbers of rows, learners that are quadratic, or slow in every fold, are left out.
MOST_ROWS_FOR_KERNEL_MATRIX = 3000
MOST_ROWS_FOR_EXACT_GRAPHS = 10_000
_MOST_CLASSES_FOR_TSVM = 20
_FEW_ENTRIES = 2**25
_LEARNERS_ON_THIRD_VIEW = 4

_WIDE_RBF, _WEAK_RIDGE = 0.1, 0.005
_WHITENING_FLOOR = 0.02  # of the mean variance
_KNEE = 8  # the axis from which the shrunken ones fade

Job = Callable[[], list[object]]


@dataclass(frozen=True, eq=False)
class Learner:
    """Its ``jobs`` are independent. Together they give one `Opinion` and all `HeldOut` scores."""

    name: str
    jobs: list[Job]
    is_supervised: bool = False


def learners(task: Task, baseline: SVM) -> list[Learner]:
    """In the order in which they are worth their time. There are none if all rows are equal."""
    lesson, views = task.lesson, task.views
    if not varies(views[0].rows):
        return []
    main = Space(views[0], neighbor_counts=(4, 10, 30))
    svm = _folded("the baseline's SVM", lesson, main, partial(searches.supervised, svm=baseline))
    pool = [replace(svm, is_supervised=True)]
    pool += [*_on_every_view(lesson, main), *_on_main_view(lesson, main), *_searches(lesson, main)]
    for placed, most in zip(views[1:], (None, _LEARNERS_ON_THIRD_VIEW), strict=False):
        others = islice(_on_every_view(lesson, Space(placed, neighbor_counts=(30,))), most)
        pool += [replace(each, name=f"{each.name} ({placed.view.name})") for each in others]
    return pool


def _on_every_view(lesson: Lesson, space: Space) -> Iterator[Learner]:
    yield _ridge("linear", lesson, space, None)
    yield _ridge("RBF", lesson, space)
    yield _ridge("RBF on 16 components", lesson, _components(space, 16))
    yield _graph(
        f"10-neighbour graph on {N_COMPONENTS} components", lesson, _components(space, N_COMPONENTS), 10
    )
    yield _ridge("linear on shrunken components", lesson, Space(space.placed, _shrunken), None)
    yield _ridge("linear, less regularized", lesson, space, None, _WEAK_RIDGE)
    if space.rows.shape[0] <= MOST_ROWS_FOR_EXACT_GRAPHS:
        yield _graph("30-neighbour graph", lesson, space, 30)


def _on_main_view(lesson: Lesson, space: Space) -> Iterator[Learner]:
    yield _ridge("linear on 2 components", lesson, _components(space, 2), None)
    for count in (4, 8):
        yield _ridge(f"RBF on {count} components", lesson, _components(space, count))
    yield _ridge("wide RBF, less regularized", lesson, space, _WIDE_RBF, _WEAK_RIDGE)
    if space.rows.shape[1] <= WIDEST_COVARIANCE and np.prod(space.rows.shape, dtype=float) <= _FEW_ENTRIES:
        yield _ridge("linear, whitened", lesson, Space(space.placed, _whitening), None)
    if space.rows.shape[0] <= MOST_ROWS_FOR_EXACT_GRAPHS:
        for n_neighbors in (4, 10):
            yield _graph(f"{n_neighbors}-neighbour graph", lesson, space, n_neighbors)
        yield Learner("graph plus RBF", [partial(graph_ridge, lesson, space, 10, with_rbf=True)])


def _searches(lesson: Lesson, space: Space) -> Iterator[Learner]:
    is_small, tsvm = space.rows.shape[0] <= MOST_ROWS_FOR_KERNEL_MATRIX, searches.tsvm
    if sp.issparse(space.rows) and space.rows.data.min(initial=0) >= 0:
        yield _folded("naive Bayes with EM", lesson, space, searches.naive_bayes)
    if lesson.n_classes <= _MOST_CLASSES_FOR_TSVM:
        yield _folded("linear TSVM", lesson, space, partial(tsvm, is_linear=True))
        if is_small:
            yield _folded("RBF TSVM", lesson, space, partial(tsvm, is_linear=False))
    if lesson.n_classes == 2:
        yield _folded(
            "linear TSVM, labeled share", lesson, space, partial(tsvm, is_linear=True, exact_share=True)
        )
        if is_small:
            yield _folded("linear WellSVM", lesson, space, partial(tsvm, is_linear=True, relaxed=True))
    if is_small:
        yield _folded("graph MaxEnt", lesson, space, searches.graph_maxent)


def _ridge(
    name: str, lesson: Lesson, space: Space, width: float | None = RBF_WIDTH, ridge: float | None = None
) -> Learner:
    return Learner(name, [partial(kernel_ridge, lesson, space, width, ridge)], space.axis_weights is None)


def _graph(name: str, lesson: Lesson, space: Space, n_neighbors: int) -> Learner:
    return Learner(name, [partial(graph_ridge, lesson, space, n_neighbors)])


def _folded(name: str, lesson: Lesson, space: Space, fit: searches.Fit) -> Learner:
    folds: list[Job] = [partial(searches.fit_fold, lesson, space, fit, rows) for rows in lesson.folds]
    return Learner(name, [partial(searches.fit_all, lesson, space, fit), *folds])


def _components(space: Space, count: int) -> Space:
    return Space(space.placed, partial(_leading, count), by_angle=sp.issparse(space.rows))


def _leading(count: int, variances: Array) -> Array:
    return np.ones(min(count, len(variances)))


def _shrunken(variances: Array) -> Array:
    cubes = variances[:N_COMPONENTS] ** 3
    return np.sqrt(cubes / (cubes + _KNEE * cubes[: _KNEE + 1][-1]))


def _whitening(variances: Array) -> Array:
    return 1 / np.sqrt(variances + _WHITENING_FLOOR * variances.mean())
