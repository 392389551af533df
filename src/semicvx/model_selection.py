"""Cross-validation and experiments with partly labeled data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from .formulations import Labels, read_labels
from .formulations.arguments import Array, whole


class SemiSupervisedKFold(BaseCrossValidator):
    """Stratified folds of the labeled rows. Every training set also holds all unlabeled rows.

    A class with a single labeled row stays in every training set, since no fit could predict it otherwise.

    Examples
    --------
    >>> y = ["a", "a", "b", "b", None]
    >>> [(train.tolist(), test.tolist()) for train, test in SemiSupervisedKFold(2).split(y, y)]
    [([1, 3, 4], [0, 2]), ([0, 2, 4], [1, 3])]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None, unlabeled: Any = None
    ) -> None:
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state
        self.unlabeled = unlabeled

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the row numbers of each training and test set. ``groups`` is ignored."""
        n_splits, labels = whole("n_splits", self.n_splits, least=2), read_labels(y, self.unlabeled)
        check_consistent_length(X, labels.codes)
        rows = labels.labeled
        rows = rows[np.bincount(labels.codes[rows])[labels.codes[rows]] > 1]
        if len(rows) < n_splits:
            raise ValueError(
                f"n_splits={n_splits} needs as many labeled rows to hold out, and y has {len(rows)}. "
                "Lower n_splits, or label more rows."
            )
        if self.shuffle:
            rows = check_random_state(self.random_state).permutation(rows)
        dealt = rows[np.argsort(labels.codes[rows], kind="stable")]
        for fold in range(n_splits):
            test = np.sort(dealt[fold::n_splits])
            yield np.delete(np.arange(len(labels.codes)), test), test


def hide_labels(y: Any, n_labels: int, *, per_class: bool = False, random_state: Any = None) -> Array:
    """A copy of ``y`` in which all but ``n_labels`` rows are missing: NaN for numbers, else None.

    The kept rows are one random row of each class and then random others or, with ``per_class``, as nearly
    the same number from each class as can be.

    Examples
    --------
    >>> hide_labels(["a", "a", "a", "b"], 2, random_state=0).tolist()
    [None, None, 'a', 'b']
    """
    labels = read_labels(y, np.nan)
    if not len(labels.classes) <= whole("n_labels", n_labels) <= len(labels.labeled):
        raise ValueError(
            f"n_labels must be between the {len(labels.classes)} classes and the {len(labels.labeled)} "
            f"labeled rows, got {n_labels}."
        )
    kept = sample_labeled(labels, n_labels, random_state, per_class=per_class)
    codes = np.full(len(labels.codes), -1)
    codes[kept] = labels.codes[kept]
    return with_missing(Labels(labels.classes, codes))


def with_missing(labels: Labels) -> Array:
    """The labels as a column, in which an unlabeled row has NaN among numbers, and else None."""
    is_numeric = labels.classes.dtype.kind in "biuf" and np.abs(labels.classes * 1.0).max() < 2**53
    column = np.full(len(labels.codes), np.nan if is_numeric else None)
    column[labels.labeled] = labels.classes[labels.codes[labels.labeled]]
    return column


def sample_labeled(labels: Labels, size: int, random_state: Any, *, per_class: bool) -> Array:
    """The rows that `hide_labels` keeps, in order."""
    rows = np.random.default_rng(random_state).permutation(labels.labeled)
    rank_in_class = np.empty(len(rows), dtype=int)
    for code in range(len(labels.classes)):
        members = labels.codes[rows] == code
        rank_in_class[members] = np.arange(members.sum())
    return np.sort(rows[np.argsort(rank_in_class if per_class else rank_in_class > 0, kind="stable")[:size]])
