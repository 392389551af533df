"""The learners that are fitted anew for each fold, in which the held-out rows stay in without their labels.

No fold starts from another's labeling, which would hold the labels that it must not see.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from .. import formulations
from ..base import binary_problems
from ..class_share import estimate_shares
from ..formulations import Labels
from ..formulations.arguments import Array
from ..formulations.features import Features
from ..maxent import MaxEnt
from ..solvers import Result, solve
from ..svm import SVM
from .opinions import Decisions, Expansion, HeldOut, Lesson, Linear, Model, Opinion, by_class
from .spaces import Space

Fitted = tuple[Array | None, Model]  # the scores of all rows, unless they are simply the model's
Fit = Callable[[Space, Labels], Fitted]

_LINEAR_C, _RBF_C = 3.0, 10.0
_TOLERANCE = 1e-2  # scores are only ranked and averaged
_ROUGH_WELLSVM: dict[str, Any] = {
    "max_rounds": 4, "restarts": 0, "separation": "sorting", "tolerance": 0.05, "round_tolerance": 0.1,
}  # fmt: skip
_NEIGHBORS = 10
_EM_ROUNDS = 12
_SMOOTHING = 1e-3


def fit_fold(lesson: Lesson, space: Space, fit: Fit, rows: Array) -> list[object]:
    scores, model = fit(space, lesson.without(rows))
    own, reference = (model(space.rows[r]) if scores is None else scores[r] for r in (rows, lesson.reference))
    return [HeldOut.of(rows, own, reference)]


def fit_all(lesson: Lesson, space: Space, fit: Fit) -> list[object]:
    scores, model = fit(space, lesson.labels)
    return [Opinion.of(lesson, space, model(space.rows) if scores is None else scores, model)]


def supervised(space: Space, labels: Labels, *, svm: SVM) -> Fitted:
    return None, Decisions(clone(svm).fit(space.rows[labels.labeled], labels.only_labeled()))


def tsvm(
    space: Space, labels: Labels, *, is_linear: bool, exact_share: bool = False, relaxed: bool = False
) -> Fitted:
    """Label switching or, if ``relaxed``, WellSVM, on a kernel matrix that all folds share."""
    features, problems = space.linear_features if is_linear else space.rbf_features, binary_problems(labels)
    shares = [None] * len(problems) if exact_share else estimate_shares(features, labels, problems)
    results = []
    for problem, share in zip(problems, shares, strict=True):
        program = formulations.s3vm(
            features, problem, C=_LINEAR_C if is_linear else _RBF_C, positive_fraction=share
        )
        options = _ROUGH_WELLSVM if relaxed else {"tolerance": _TOLERANCE}
        results.append(solve(formulations.wellsvm(program) if relaxed else program, **options))
    return _stacked(results, "f"), _svm_model(features, results)


def graph_maxent(space: Space, labels: Labels) -> Fitted:
    model = MaxEnt(graph=space.graphs[_NEIGHBORS], equalize=True, tolerance=_TOLERANCE).fit(
        space.rows, labels
    )
    return model.transduction_scores_, model.predict_proba


def naive_bayes(space: Space, labels: Labels) -> Fitted:
    """Multinomial naive Bayes with EM, in which the unlabeled rows' weight grows from round to round.

    Its scores are standardized before each E step, since its own probabilities are all near 0 or 1.
    """
    X, labeled, unlabeled = space.rows, labels.labeled, labels.unlabeled
    given = np.eye(len(labels.classes))[labels.codes[labeled]]
    background = X.sum(axis=0)[:, None] + _SMOOTHING
    membership = np.zeros((X.shape[0], given.shape[1]))
    for step in range(_EM_ROUNDS):
        membership[labeled] = given
        counts = X.T @ membership
        weights = np.log(counts / (counts.sum(axis=0) + _SMOOTHING) + background / background.sum())
        weights -= weights.mean(axis=1, keepdims=True)
        scores = X @ weights
        centred = scores - scores[unlabeled].mean(axis=0)
        membership = softmax(
            2 * centred / (centred[unlabeled].std() or 1.0) + np.log(given.mean(axis=0)), axis=1
        )
        membership *= min(1, 3 * len(labeled) / len(unlabeled) * 1.5**step)
    return scores, Linear(weights)


def _stacked(results: list[Result], name: str) -> Array:
    return by_class(np.stack([result[name] for result in results], axis=-1))


def _svm_model(features: Features, results: list[Result]) -> Model:
    if features.is_linear:
        return Linear(_stacked(results, "w"), _stacked(results, "b"))
    coefficients = _stacked(results, "a")
    return Expansion(features.kernel, features.X, coefficients, coefficients.sum(axis=0))
