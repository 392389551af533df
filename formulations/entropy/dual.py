"""The dual of maximum entropy: a penalized log loss over the weights."""

from dataclasses import replace
from typing import Any

import cvxpy as cp

from ..program import Program, constraint, term
from .primal import describe, maxent
from .priors import Prior
from .reading import one_hot
from .records import Essential, MaxEntDual, MaxEntPrimal


def maxent_dual(X: Any, y: Any, **parameters: Any) -> Program:
    """The dual of `maxent`, with the same parameters and the same optimal value.

    ::

        minimize  sum_i pi_i logsumexp(S_i) - <M, W> - q'b + U*(W) + ||Z||^2 / (2 gamma)
        where     S = X W + b - inverse(Pi) D' Z

    At the optimum ``P = softmax(S)``. Without unlabeled rows and a graph this is logistic regression. The
    variables are the weights ``W``, the intercept ``b``, the flows ``Z`` along the graph's edges and ``V``
    between similar classes, and the scores ``S``.

    Examples
    --------
    >>> list(maxent_dual([[-2.0], [2.0]], ["no", "yes"], prior="laplacian").parts)
    ['log partition', 'moments', 'class shares', 'prior']
    """
    return dual_of(maxent(X, y, **parameters))


def dual_of(primal: Program) -> Program:
    """The dual of an unedited `maxent` program."""
    family, prior = primal.family, primal.parts["prior"].record
    assert isinstance(family, MaxEntPrimal) and isinstance(prior, Prior)
    sample, smoothness, similar = family.sample, family.smoothness, family.similar_classes
    (X, M, pi, q), L, U = sample.symbols(), sample.labels.labeled, sample.labels.unlabeled
    n, n_classes = primal["P"].shape
    W, b = cp.Variable(M.shape, name="W"), cp.Variable(n_classes, name="b")
    S = cp.Variable((n, n_classes), name="S")

    def log_partition() -> cp.Expression:
        if not family.is_clamped:
            return pi @ cp.log_sum_exp(S, axis=1)
        own_scores = cp.sum(cp.multiply(cp.Constant(one_hot(sample.labels), "Y"), S[L]), axis=1)
        return pi[U] @ cp.log_sum_exp(S[U], axis=1) + pi[L] @ own_scores

    variables = {"W": W, "S": S}
    parts = {
        "log partition": term(log_partition, Essential()),
        "moments": term(lambda: -cp.sum(cp.multiply(M, W)), Essential()),
    }
    if family.has_intercept:
        variables["b"], parts["class shares"] = b, term(lambda: -(q @ b), Essential())
    parts |= prior.on_weights(W)
    if smoothness:
        D, gamma = smoothness.symbols()
        variables["Z"] = Z = cp.Variable((D.shape[0], n_classes), name="Z")
        if smoothness.power == 2:
            parts["graph"] = term(lambda: cp.sum_squares(Z) / (2 * gamma), smoothness)
        else:
            parts["graph"] = constraint(lambda: cp.abs(Z) <= gamma, smoothness)
    if similar:
        variables["V"] = V = cp.Variable((n, len(similar.E)), name="V")
        parts["similar classes"] = term(lambda: cp.sum_squares(V) / 2, similar)

    def scores() -> cp.Expression:
        total = X @ W + cp.outer(cp.Constant([1.0] * n, "1"), b) if family.has_intercept else X @ W
        if smoothness:
            total -= sample.row_scaling("Pi_inverse", -1) @ D.T @ Z
        if similar:
            total -= sample.row_scaling("Pi_inverse_root", -0.5) @ V @ cp.Constant(similar.E, "E")
        return total

    return replace(
        primal,
        title=describe("MaxEnt dual", sample.labels, prior),
        variables=variables,
        parts=parts,
        maximize=False,
        definitions={"S": scores},
        family=MaxEntDual(**vars(family), built_in=frozenset(parts)),
    )
