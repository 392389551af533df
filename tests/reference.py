"""Small problems, and answers to them that share no code with the package."""

import itertools

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, minimize, nnls
from sklearn.metrics.pairwise import pairwise_kernels

LOSSES = ["hinge", "squared_hinge"]
KERNELS = ["linear", "rbf", "poly", "precomputed"]
seeds = st.integers(0, 10_000)


def blobs(seed, n_labeled=4, n_unlabeled=8, width=3, distance=1.0):
    """X, the true signs, and y, which has the first ``n_labeled`` of them."""
    rng = np.random.default_rng(seed)
    truth = np.resize([1.0, -1.0], n_labeled + n_unlabeled)
    X = rng.normal(size=(len(truth), width))
    X[:, 0] += distance * truth
    return X, truth, np.where(np.arange(len(truth)) < n_labeled, truth, np.nan)


def kernel_matrix(X, kernel):
    """With gamma 0.5; "precomputed" stands for the Laplacian kernel."""
    metric = "laplacian" if kernel == "precomputed" else kernel
    return pairwise_kernels(X, metric=metric, filter_params=True, gamma=0.5)


def inputs(X, kernel):
    """The first argument and the keywords that give a formulation that kernel."""
    return kernel_matrix(X, kernel) if kernel == "precomputed" else X, {"kernel": kernel, "gamma": 0.5}


def row_costs(y, C, C_unlabeled):
    return np.where(np.isnan(y), C_unlabeled, C)


def svm_value(K, signs, costs, loss):
    """F(y), as the optimum of the dual."""
    Q = (K + 1) * np.outer(signs, signs)
    if loss == "squared_hinge":
        R = np.linalg.cholesky(Q + np.diag(1 / (2 * costs))).T
        alpha = nnls(R, np.linalg.solve(R.T, np.ones(len(signs))))[0]
        return alpha.sum() - 0.5 * np.sum((R @ alpha) ** 2)
    R = np.linalg.cholesky(Q + 1e-9 * np.eye(len(signs))).T
    alpha = lsq_linear(R, np.linalg.solve(R.T, np.ones(len(signs))), (0, costs), "bvls", tol=1e-15).x

    def negated(alpha):
        return 0.5 * alpha @ Q @ alpha - alpha.sum(), Q @ alpha - 1

    options = {"ftol": 1e-15, "gtol": 1e-10}
    return -minimize(negated, alpha, jac=True, bounds=[(0, c) for c in costs], options=options).fun


def labelings(y, least, most=None):
    unlabeled = np.flatnonzero(np.isnan(y))
    for count in range(least, (least if most is None else most) + 1):
        for positives in itertools.combinations(unlabeled, count):
            signs = np.nan_to_num(y, nan=-1.0)
            signs[list(positives)] = 1
            yield signs


def enumerated_optimum(K, y, costs, loss, least, most=None, admits=lambda signs: True):
    return min(svm_value(K, signs, costs, loss) for signs in labelings(y, least, most) if admits(signs))


def loss_of(margins, loss):
    return np.maximum(1 - margins, 0) ** (1 if loss == "hinge" else 2)
