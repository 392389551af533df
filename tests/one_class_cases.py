"""Inputs, and answers from the definitions, for the one-class tests."""

import itertools

import numpy as np
from scipy.special import kl_div, rel_entr

DEFINITIONS = {
    "l2": lambda v, w: (v - w) ** 2 / 2,
    "kl": rel_entr,
    "unnormalized_kl": kl_div,
    "itakura_saito": lambda v, w: v / w - np.log(v / w) - 1,
}
DIVERGENCES = list(DEFINITIONS)
LARGER, SMALLER = np.array([0.25, 0.3]), np.array([0.75, 0.7])


def distances(X, w, divergence):
    return DEFINITIONS[divergence](X, w).sum(axis=-1)


def rows(seed, n, divergence, d=3):
    """A third of the rows cluster. Also returns a K at which some are inside."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0.2, 3, size=(n, d))
    X[: n // 3] = X[0] * np.exp(0.15 * rng.normal(size=(n // 3, d)))
    X = X / X.sum(axis=1, keepdims=True) if divergence == "kl" else X
    return X, float(np.quantile(distances(X, X[0], divergence), 0.45))


def distortion(X, inside, divergence):
    return distances(X[inside], X[inside].mean(axis=0), divergence).sum() if inside.any() else 0.0


def hard_cost(X, inside, K, divergence):
    return (distortion(X, inside, divergence) + K * (~inside).sum()) / len(X)


def enumerated(X, K, divergence, allowed=lambda inside: True):
    subsets = filter(allowed, map(np.array, itertools.product([False, True], repeat=len(X))))
    return min(hard_cost(X, inside, K, divergence) for inside in subsets)


def two_gaussians(seed):
    """150 and 100 rows around two points, over 350 uniform ones."""
    rng = np.random.default_rng(seed)
    return np.r_[
        rng.normal(LARGER, 0.03, (150, 2)), rng.normal(SMALLER, 0.03, (100, 2)), rng.random((350, 2))
    ]
