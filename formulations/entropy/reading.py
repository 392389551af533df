"""From the arguments of `maxent` to checked records."""

from typing import Any

import numpy as np

from ..arguments import Array, one_of, positive
from ..features import read_features
from ..graphs import read_graph
from ..labels import Labels, read_labels
from .records import Sample, SimilarClasses, Smoothness

_POWERS = {"squared": 2, "absolute": 1}


def read_rows(X: Any, y: Any, unlabeled: Any) -> tuple[Any, Labels]:
    X, labels = read_features(X).X, read_labels(y, unlabeled)
    labels.require_trainable(X.shape[0])
    return X, labels


def read_sample(X: Any, labels: Labels, labeled_share: Any, class_prior: Any) -> Sample:
    n, n_labeled = len(labels.codes), len(labels.labeled)
    share = n_labeled / n if labeled_share is None else positive("labeled_share", labeled_share)
    if share > 1:
        raise ValueError(f"labeled_share must be at most 1, which is the supervised fit; got {share!r}.")
    if share == 1 and n_labeled < n:
        X, labels = X[labels.labeled], Labels(labels.classes, labels.codes[labels.labeled])
    q = labeled_shares(labels) if class_prior is None else _read_shares(class_prior, labels.classes.tolist())
    if len(labels.unlabeled):
        pi = np.where(labels.codes < 0, (1 - share) / (n - n_labeled), share / n_labeled)
    elif class_prior is None:
        pi = np.full(n_labeled, 1 / n_labeled)
    else:  # with equal weights, even the labels themselves would miss the moments and the shares
        pi = (q / np.bincount(labels.codes))[labels.codes]
    return Sample(X, labels, pi, q, class_prior is not None)


def read_switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def labeled_shares(labels: Labels) -> Array:
    return np.bincount(labels.codes[labels.labeled]) / len(labels.labeled)


def one_hot(labels: Labels) -> Array:
    """A row of the identity for each labeled row."""
    return np.eye(len(labels.classes))[labels.codes[labels.labeled]]


def read_smoothness(graph: Any, X: Any, n_neighbors: int, gamma: Any, penalty: str) -> Smoothness | None:
    power = _POWERS[one_of("graph_penalty", penalty, _POWERS)]
    if graph is None or positive("gamma", gamma, or_zero=True) == 0:
        return None
    return Smoothness(read_graph(graph, X, n_neighbors), float(gamma), power)


def read_similar_classes(similarity: Any, classes: list[Any]) -> SimilarClasses | None:
    if similarity is None:
        return None
    if hasattr(similarity, "loc") and set(similarity.index) == set(classes):  # a table with named rows
        similarity = similarity.reindex(index=classes, columns=classes)
    S, n_classes = np.asarray([] if isinstance(similarity, str) else similarity, dtype=float), len(classes)
    if S.shape != (n_classes, n_classes) or not (np.isfinite(S) & (S >= 0)).all() or not np.allclose(S, S.T):
        raise ValueError(
            f"class_similarity must be a symmetric {n_classes} by {n_classes} matrix of nonnegative numbers, "
            "with the classes in sorted order."
        )
    first, second = np.nonzero(np.triu(S, 1))
    differences = np.eye(n_classes)[first] - np.eye(n_classes)[second]
    return SimilarClasses(np.sqrt(S[first, second])[:, None] * differences) if len(first) else None


def _read_shares(class_prior: Any, classes: list[Any]) -> Array:
    listed = class_prior
    if hasattr(class_prior, "keys"):  # a dictionary, or a Series such as value_counts makes
        named = dict(class_prior)
        listed = [named[name] for name in classes] if set(named) == set(classes) else []
    q = np.asarray([] if isinstance(listed, str) else listed, dtype=float)
    if q.shape != (len(classes),) or not (q > 0).all() or not np.isclose(q.sum(), 1):
        raise ValueError(
            f"class_prior must give each of {classes} a positive share, as a list or a dictionary, "
            f"and sum to 1; got {class_prior!r}."
        )
    return q / q.sum()
