"""Any classifier as a learner on partly labeled rows: ours, scikit-learn's, supervised or not."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from sklearn.utils import _safe_indexing, get_tags

from .base import PartlyLabeledMixin
from .formulations import Labels, NoUnlabeledRowsWarning
from .formulations.arguments import Array
from .model_selection import with_missing

_READ_MINUS_ONE = (LabelPropagation, LabelSpreading, SelfTrainingClassifier)


class MinusOne(BaseEstimator):
    """Tells `compare` and `UMVP` that another package's estimator reads the label -1 as unlabeled.

    scikit-learn's own semi-supervised estimators need no such mark.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator


@dataclass(frozen=True, eq=False)
class Opinion:
    """Each row's position in the classes, and its scores, shaped like those of ``decision_function``."""

    codes: Array
    scores: Array

    def of_rows(self, rows: Array) -> "Opinion":
        return Opinion(self.codes[rows], self.scores[rows])


@dataclass(frozen=True, eq=False)
class Learner:
    """A fitted ``model`` that knows the classes as ``names``, and reads these ``columns`` of a kernel matrix."""

    model: Any
    names: Array
    columns: Array | None = None

    def opinion(self, X: Any) -> Opinion:
        return Opinion(self._predicted(X), self.scores(X))

    def scores(self, X: Any) -> Array:
        for method in ("decision_function", "predict_proba"):
            if hasattr(self.model, method):
                return self._decisions(getattr(self.model, method)(self._seen(X)))
        return self._decisions(np.eye(len(self.names))[self._predicted(X)])

    def transduction(self) -> Opinion | None:
        """What the model says of its training rows, if it keeps that."""
        *_, last = _nested(self.model)
        for name in ("transduction_scores_", "label_distributions_"):
            if hasattr(last, name):
                return Opinion(self._codes(last.transduction_), self._decisions(getattr(last, name)))
        return None

    def _seen(self, X: Any) -> Any:
        return X if self.columns is None else _safe_indexing(X, self.columns, axis=1)

    def _predicted(self, X: Any) -> Array:
        return self._codes(self.model.predict(self._seen(X)))

    def _codes(self, predicted: Array) -> Array:
        positions, distinct = pd.factorize(np.asarray(predicted), use_na_sentinel=False)
        code_of = {name: code for code, name in enumerate(self.names.tolist())}
        if not code_of.keys() >= set(distinct.tolist()):
            raise ValueError(f"{self.model!r} predicted something other than the classes of y.")
        return np.array([code_of[name] for name in distinct.tolist()])[positions]

    def _decisions(self, scores: Array) -> Array:
        scores = np.nan_to_num(np.asarray(scores, dtype=float))  # rows that no label reached have NaN
        if (scores.shape[1] if scores.ndim == 2 else 2) != len(self.names):
            raise ValueError(f"{self.model!r} must give one score for each of the {len(self.names)} classes.")
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores


def fit_learner(
    estimator: Any, X: Any, labels: Labels, seed: int, time_limit: float | None = None
) -> tuple[Learner, Opinion]:
    """Fit a clone, with the unlabeled rows marked as it expects or else left out, and ask it about all rows.

    ``seed`` and ``time_limit`` take the place of every ``random_state`` and ``time_limit`` that is None.
    """
    is_marked, defaults = isinstance(estimator, MinusOne), {"random_state": seed, "time_limit": time_limit}
    model = clone(estimator.estimator if is_marked else estimator)
    given = model.get_params()
    own = {name: name.rpartition("__")[2] for name in given}
    model.set_params(
        **{name: defaults[own[name]] for name in given if own[name] in defaults and given[name] is None}
    )
    X, names = X.tocsr() if sp.issparse(X) else X, labels.classes

    if markers := [name for name in given if own[name] == "unlabeled"]:
        y: Any = labels
        if not isinstance(model, PartlyLabeledMixin):  # a pipeline or a search, which needs a column
            model, y = model.set_params(**dict.fromkeys(markers, np.nan)), with_missing(labels)
        with warnings.catch_warnings(action="ignore", category=NoUnlabeledRowsWarning):
            learner = Learner(model.fit(X, y), names)
    elif is_marked or any(isinstance(each, _READ_MINUS_ONE) for each in _nested(model)):
        names = names if names.dtype.kind in "iu" and names.min() >= 0 else np.arange(len(names))
        learner = Learner(model.fit(X, np.append(names.astype(int), -1)[labels.codes]), names)
    else:
        columns = labels.labeled if get_tags(model).input_tags.pairwise else None
        rows = _safe_indexing(X, labels.labeled)
        rows = rows if columns is None else _safe_indexing(rows, columns, axis=1)
        learner = Learner(model.fit(rows, names[labels.codes[labels.labeled]]), names, columns)
        return learner, learner.opinion(X)
    return learner, learner.transduction() or learner.opinion(X)


def by_name(estimators: Any, argument: str) -> dict[str, Any]:
    """A dictionary, pairs of name and estimator, or plain estimators, which are named as they print."""
    if not isinstance(estimators, Mapping | list | tuple) or len(estimators) == 0:
        raise ValueError(f"{argument} must be a list or a dictionary of classifiers, got {estimators!r}.")
    pairs = estimators.items() if isinstance(estimators, Mapping) else estimators
    named: dict[str, Any] = {}
    for each in pairs:
        name, estimator = each if isinstance(each, tuple) else (" ".join(repr(each).split()), each)
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise ValueError(f"{argument} must hold classifiers such as TSVM(), got {estimator!r}.")
        named[f"{name} #{len(named) + 1}" if name in named else name] = estimator
    return named


def positive_classes(labels: Labels, pos_label: Any) -> list[int]:
    """The classes that a two-class measure takes as positive in turn: the one named, the later of two, or all."""
    classes = labels.classes.tolist()
    if pos_label is None:
        return [1] if len(classes) == 2 else list(range(len(classes)))
    if pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not one of the classes {classes}.")
    return [classes.index(pos_label)]


def scores_for(scores: Array, code: int) -> Array:
    """The scores that rank the rows of one class first."""
    return scores[:, code] if scores.ndim == 2 else scores if code else -scores


def _nested(model: Any) -> list[Any]:
    """The model, the last step if it is a pipeline, the estimator if it is a search, and so on."""
    if isinstance(model, Pipeline):
        return [model, *_nested(model[-1])]
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        return [model, *_nested(getattr(model, "best_estimator_", model.estimator))]
    return [model]
