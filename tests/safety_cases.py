"""Rows on which the unlabeled ones mend the supervised SVM."""

import numpy as np


def clusters(seed, n_classes=2, n_rows=75):
    """Clear clusters with one label each, at the near or the far end, so that the supervised SVM cuts one."""
    rng, truth = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    lengths = np.r_[0.25, [1.2] * (n_classes - 1), rng.uniform(0.25, 1.2, n_rows - n_classes)]
    X = 3 * lengths[:, None] * np.eye(n_classes)[truth] + 0.1 * rng.normal(size=(n_rows, n_classes))
    return X, truth, np.where(np.arange(n_rows) < n_classes, truth, np.nan)
