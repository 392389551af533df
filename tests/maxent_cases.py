"""Small seeded problems for the maximum-entropy tests."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.preprocessing import normalize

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


def documents(n=300, n_words=600, seed=0):
    """Unit rows of eight words each, most of them from the half of the words that their class prefers."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    halves = np.where(rng.random((n, 8)) < 0.9, y[:, None], 1 - y[:, None])
    words = halves * (n_words // 2) + (n_words // 2 * rng.random((n, 8)) ** 2).astype(int)
    counts = sp.csr_array((np.ones(8 * n), (np.repeat(np.arange(n), 8), words.ravel())), shape=(n, n_words))
    return normalize(counts), y
