"""Methods side by side on data whose labels are known, with most of them hidden."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .formulations.arguments import Array
from .maxent import MaxEnt
from .model_selection import hide_labels
from .relaxed import WellSVM
from .svm import SVM
from .tsvm import TSVM

BASELINE = "supervised SVM"


def standard_methods(**parameters: Any) -> dict[str, Any]:
    """The baseline and every semi-supervised method, those of the SVM family with the same kernel and costs."""
    return {
        BASELINE: SVM(**parameters),
        "TSVM, switching": TSVM(**parameters),
        "TSVM, CCCP": TSVM(method="cccp", **parameters),
        "TSVM, annealing": TSVM(method="annealing", **parameters),
        "WellSVM": WellSVM(**parameters),
        "MaxEnt on a graph": MaxEnt(),
    }


def accuracy_table(
    methods: Mapping[str, Any], X: Any, y: Array, *, n_labels: int, n_draws: int, random_state: int
) -> pd.DataFrame:
    """Accuracy on the hidden rows in percent, and its gain over the first method, on the same draws."""
    accuracy, seconds = np.empty((2, n_draws, len(methods)))
    rng = np.random.default_rng(random_state)
    for draw in range(n_draws):
        partial = hide_labels(y, n_labels, random_state=rng)
        hidden = pd.isna(partial)
        for column, method in enumerate(methods.values()):
            started = time.perf_counter()
            fitted = clone(method).fit(X, partial)
            seconds[draw, column] = time.perf_counter() - started
            accuracy[draw, column] = 100 * np.mean(fitted.transduction_[hidden] == y[hidden])
    gain = accuracy - accuracy[:, :1]
    columns = {
        "accuracy %": accuracy.mean(axis=0),
        "mean gain": gain.mean(axis=0),
        "worst gain": gain.min(axis=0),
        "seconds": np.median(seconds, axis=0),  # the first fit may include compilation
    }
    return pd.DataFrame(columns, index=list(methods))
