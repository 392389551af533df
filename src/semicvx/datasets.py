"""Small data sets that need no download, scaled for the SVM family."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, make_moons
from sklearn.preprocessing import scale

from .formulations import Labels, Program, read_labels, s3vm
from .formulations.arguments import Array
from .model_selection import hide_labels

_LABELS_PER_CLASS = 10


@dataclass(frozen=True, eq=False)
class Example:
    """Rows with labels, a customary number of labels to keep, and a kernel for the data's shape."""

    X: Array
    y: Array
    n_labels: int
    parameters: dict[str, Any]

    @cached_property
    def labels(self) -> Labels:
        return read_labels(self.y, np.nan)

    def program(self, n_rows: int, n_labels: int, seed: int) -> Program:
        """The S3VM of a random sample, with its true share if known. The lower half of the classes is negative."""
        codes = self.labels.codes
        halves = np.where(codes < 0, np.nan, codes > codes.max() / 2)
        if len(self.labels.unlabeled):
            y = hide_labels(halves, n_labels, per_class=True, random_state=seed)
            order = np.random.default_rng(seed).permutation(len(y))
            rows = np.sort(order[np.argsort(np.isnan(y[order]), kind="stable")[:n_rows]])
            return s3vm(self.X[rows], y[rows], **self.parameters)
        rows = np.flatnonzero(~np.isnan(hide_labels(halves, n_rows, random_state=seed)))
        y = hide_labels(halves[rows], n_labels, per_class=True, random_state=seed)
        share = float(halves[rows][np.isnan(y)].mean())
        return s3vm(self.X[rows], y, positive_fraction=(share, share), **self.parameters)


def of_labels(X: Any, labels: Labels) -> Example:
    """A user's data, of which at most half of the labels are kept."""
    n_classes = len(labels.classes)
    n_labels = max(n_classes, min(_LABELS_PER_CLASS * n_classes, len(labels.labeled) // 2))
    y = np.array([*labels.classes.tolist(), None], dtype=object)[labels.codes]
    return Example(X, y, n_labels, {"kernel": "linear"})


def digits() -> Example:
    """1,797 handwritten digits of 8 by 8 pixels (Alpaydin and Kaynak, UCI), as shipped with scikit-learn."""
    X, y = load_digits(return_X_y=True)
    return Example(X / 16, y, 50, {"kernel": "rbf", "C": 10.0})


def cancer() -> Example:
    """569 breast tumours (Wolberg, Street and Mangasarian, UCI), as shipped with scikit-learn."""
    X, y = load_breast_cancer(return_X_y=True)
    return Example(scale(X), y, 20, {"kernel": "linear"})


def moons() -> Example:
    """Two interleaved half circles."""
    X, y = make_moons(200, noise=0.08, random_state=0)
    return Example(X, y, 6, {"kernel": "rbf", "gamma": 4.0, "C": 10.0})
