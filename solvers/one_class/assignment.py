"""The two closed-form steps of the one-class IB, its objective, and the result that a solution makes."""

from typing import Any

import numpy as np
from scipy.special import expit, logsumexp, rel_entr, softmax

from semicvx.formulations.arguments import Array
from semicvx.formulations.one_class.records import Bottleneck

from ..result import Result, Status
from ..roots import root_between

_SATURATED = 40.0  # log odds at which a membership rounds to 0 or 1
_BOUNDARY_SLACK = 1e-10


def smallest(values: Array, count: int) -> Array:
    """A mask of the ``count`` smallest values."""
    mask = np.zeros(len(values), dtype=bool)
    mask[np.argpartition(values, count - 1)[:count]] = True
    return mask


def boundary(distances: Array, n_inside: int) -> float:
    """Halfway between the last row inside and the first outside, and beyond rounding errors of the former."""
    n_inside = max(n_inside, 1)
    pair = [n_inside - 1, min(n_inside, len(distances) - 1)]
    return float(np.partition(distances, pair)[pair].mean() + _BOUNDARY_SLACK * np.median(distances))


def hard_memberships(task: Bottleneck, D: Array) -> Array:
    nearest = D.min(axis=0)
    inside = nearest < task.K if task.size is None else smallest(nearest, task.size)
    return inside[None] if len(D) == 1 else inside & (D.argmin(axis=0) == np.arange(len(D))[:, None])


def soft_memberships(task: Bottleneck, D: Array, shares: Array) -> Array:
    """``q_c`` in proportion to ``m_c exp(-beta D_c)``, beside the outside at cost K.

    With a fixed size, K is the multiplier that makes the memberships add up to it.
    """
    assert task.beta is not None
    tiny = np.finfo(float).tiny
    logits = np.log(np.maximum(shares, tiny))[:, None] - task.beta * D
    odds = logits[0] if len(D) == 1 else logsumexp(logits, axis=0)
    if task.K is not None:
        shift = task.beta * task.K - np.log(max(1 - shares.sum(), tiny))
    else:
        ends = -odds.max() - _SATURATED, -odds.min() + _SATURATED
        shift = root_between(lambda shift: expit(odds + shift).sum() - task.size, *ends, maxiter=1000)
    return expit(odds + shift) * softmax(logits, axis=0)


def objective(task: Bottleneck, q: Array, centres: Array, D: Array) -> float:
    """The built-in terms."""
    n = task.points.n
    total = np.sum(q * D) + task.points.smoothing_costs(centres).sum() + (task.K or 0) * (n - q.sum())
    if task.beta is not None:
        every = np.vstack([q, np.maximum(1 - q.sum(axis=0), 0)])
        shares = np.maximum(every.mean(axis=1, keepdims=True), np.finfo(float).tiny)
        total += rel_entr(every, shares).sum() / task.beta
    return float(total / n)


def result_of(task: Bottleneck, q: Array, centres: Array, D: Array, status: Status, **fields: Any) -> Result:
    points, balls = task.points, 0 if task.n_balls == 1 else slice(None)
    w = centres + points.origin
    variables = {
        "q": q.astype(float)[balls].T,
        "m": q.mean(axis=1)[balls],
        "w": w[balls],
        "theta": points.divergence.gradient(w)[balls],
        "D": D[balls].T,
    }
    fields = {"value": objective(task, q, centres, D), "backend": "native", **fields}
    is_counted = task.beta is None or task.K is None
    sizes = q.sum(axis=1) if is_counted else ((q == q.max(axis=0)) & (q.sum(axis=0) > 0.5)).sum(axis=1)
    return Result(status, variables=variables, message=_degeneracy(task, sizes, D), **fields)


def _degeneracy(task: Bottleneck, sizes: Array, D: Array) -> str:
    """Why a ball of under two rows is no finding, and what to change."""
    if sizes.min() >= 1.5:
        return ""
    subject = "The ball" if len(sizes) == 1 else f"Ball {sizes.argmin()} of {len(sizes)}"
    fault = "is empty" if sizes.min() < 0.5 else "holds a single row, which says nothing about the others"
    if task.K is None:
        return f"{subject} {fault}. Raise fraction{', or use fewer balls' * (len(sizes) > 1)}."
    if task.beta is not None:
        return f"{subject} {fault}. Raise K or beta (an estimator's sharpness), or give fraction= instead."
    tenth = boundary(D.min(axis=0), max(task.points.n // 10, 2))
    return (
        f"{subject} {fault}. Raise K (it is {task.K:.3g}, and a tenth of the rows lie within {tenth:.3g}), "
        "or give fraction= instead."
    )
