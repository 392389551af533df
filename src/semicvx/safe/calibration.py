"""From standardized scores to class probabilities, with a slope and class offsets fitted to held-out scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ..formulations.arguments import Array

_LEAST_SLOPE = 0.05  # a learner that does badly on a few rows is not turned upside down
_MOST_SCORE = 8.0
# The slope has a unit normal prior around 1. The offsets have a Cauchy prior of this squared scale, which holds
# the classes to equal shares until the labels clearly say otherwise.
_OFFSET_SCALE = 0.4


@dataclass(frozen=True, eq=False)
class Calibration:
    """For arrays whose axes are learners, rows and classes."""

    slopes: Array
    offsets: Array

    def __call__(self, scores: Array) -> Array:
        logits = np.clip(scores, -_MOST_SCORE, _MOST_SCORE) * self.slopes[:, None, None].astype(scores.dtype)
        return softmax(logits + self.offsets[:, None].astype(scores.dtype), axis=2)


def calibrate(held_out: Array, truth: Array) -> Calibration:
    """Each learner's most probable calibration, given the labeled rows' one-hot ``truth``."""
    scores, (n_learners, _, n_classes) = np.clip(held_out, -_MOST_SCORE, _MOST_SCORE), held_out.shape

    def cost(flat: Array) -> tuple[float, Array]:
        slopes, offsets = flat[:n_learners], flat[n_learners:].reshape(n_learners, n_classes)
        logs = log_softmax(slopes[:, None, None] * scores + offsets[:, None], axis=2)
        errors, sizes = np.exp(logs) - truth, _OFFSET_SCALE + np.square(offsets).sum(axis=1, keepdims=True)
        value = np.square(slopes - 1).sum() / 2 + n_classes * np.log(sizes).sum() / 2 - (logs * truth).sum()
        gradients = (
            (errors * scores).sum(axis=(1, 2)) + slopes - 1,
            errors.sum(axis=1) + n_classes * offsets / sizes,
        )
        return value, np.concatenate(gradients, axis=None)

    start = np.repeat([1.0, 0.0], [n_learners, n_learners * n_classes])
    bounds = [(_LEAST_SLOPE, None)] * n_learners + [(None, None)] * (n_learners * n_classes)
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
    return Calibration(best[:n_learners], best[n_learners:].reshape(n_learners, n_classes))
