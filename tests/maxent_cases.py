"""Small seeded problems for the maximum-entropy tests."""

import numpy as np
import pytest
from scipy.special import softmax

PRIORS = ["gaussian", "laplacian", "exponential", "box_l2", "box_l1"]


def blobs(seed=0, n=36, n_labeled=18, n_classes=3):
    """Overlapping classes with four features in [0, 1], and their labels with all but the first missing."""
    y = np.arange(n) % n_classes
    X = 0.8 * np.random.default_rng(seed).random((n, 4)) + 0.2 * np.eye(4)[y]
    return X, np.where(np.arange(n) < n_labeled, y, np.nan)


def probabilities(X, result):
    return softmax(X @ result["W"] + result["b"], axis=1)


def assert_same_optimum(*results):
    assert [result.status for result in results] == ["optimal"] * len(results)
    for result in results[1:]:
        assert result.value == pytest.approx(results[0].value, rel=1e-6, abs=1e-7)
