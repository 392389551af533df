"""The admissible weights: the blends of learners that the held-out labels support."""

import numpy as np

from .. import formulations
from ..formulations.arguments import Array
from ..solvers import solve

N_BLENDS = 30
_PULL = 0.75  # of each blend towards their mean
_RIDGE = 3.0  # in units of the summed squared error, so that it fades as labels grow
_NEGLIGIBLE_WEIGHT = 1e-9
_SUSPECT = 1.5  # standard errors between the labeled and the unlabeled rows' mean probabilities
_LEAST_RATIO = 0.25


def supported_blends(held_out: Array, truth: Array, seed: int) -> Array:
    """For each Bayesian-bootstrap resample of the labeled rows, the weights with the least squared error.

    That is the projection of the one-hot ``truth`` on the hull of the learners' ``held_out`` probabilities.
    """
    n_learners, n_rows, _ = held_out.shape
    errors, blends = held_out - truth, []
    for shares in np.random.default_rng(seed).dirichlet(np.ones(n_rows), N_BLENDS):
        weighted = (errors * np.sqrt(n_rows * shares)[:, None]).reshape(n_learners, -1)
        factor = np.linalg.cholesky(weighted @ weighted.T + _RIDGE * np.eye(n_learners))
        blends.append(solve(formulations.safer(factor.T, np.zeros(n_learners)))["alpha"])
    pulled = (1 - _PULL) * np.array(blends) + _PULL * np.mean(blends, axis=0)
    return pulled * (pulled > _NEGLIGIBLE_WEIGHT)


def share_ratios(held_out: Array, truth: Array, unlabeled: Array) -> Array | None:
    """Two classes' shares among the unlabeled rows over their labeled shares, if those seem to differ.

    They do if someone labeled as many rows of each class. The unlabeled rows' mean probability of class 1 lies
    between its means in the two classes, in proportion to the share.
    """
    negative, positive = held_out @ truth / truth.sum(axis=0)
    error = held_out.std() / np.sqrt(len(held_out))
    if positive <= negative or abs(held_out.mean() - unlabeled.mean()) <= _SUSPECT * error:
        return None
    share = np.clip((unlabeled.mean() - negative) / (positive - negative), 0, 1)
    return np.maximum(np.array([1 - share, share]) / truth.mean(axis=0), _LEAST_RATIO)
