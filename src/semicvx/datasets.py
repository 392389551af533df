"""Small data sets that need no download, scaled for the SVM family."""

from dataclasses import dataclass
from typing import Any

from sklearn.datasets import load_breast_cancer, load_digits, make_moons
from sklearn.preprocessing import scale

from .formulations.arguments import Array


@dataclass(frozen=True, eq=False)
class Example:
    """Fully labeled rows, a customary number of labels to keep, and a kernel for the data's shape."""

    X: Array
    y: Array
    n_labels: int
    parameters: dict[str, Any]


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
