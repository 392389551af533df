"""Conditional maximum entropy over the class probabilities of labeled and unlabeled rows."""

from dataclasses import replace
from typing import Any

import cvxpy as cp

from ..labels import Labels
from ..program import Part, Program, constraint, term
from .priors import Prior, read_prior
from .reading import one_hot, read_rows, read_sample, read_similar_classes, read_smoothness, read_switch
from .records import ClassShares, Essential, MaxEntFamily, MaxEntPrimal, Sample, Smoothness


def maxent(
    X: Any,
    y: Any,
    *,
    prior: str | None = "gaussian",
    alpha: float = 0.03,
    width: Any = 0.01,
    slack_cost: float = 1.0,
    intercept: bool = True,
    labeled_share: float | None = None,
    class_prior: Any = None,
    graph: Any = None,
    n_neighbors: int = 10,
    gamma: float = 300.0,
    graph_penalty: str = "squared",
    equalize: bool = False,
    clamp: bool | None = None,
    class_similarity: Any = None,
    unlabeled: Any = None,
) -> Program:
    """The most uncertain class probabilities P that reproduce the labeled rows' feature moments M.

    ::

        maximize    sum_i pi_i H(P_i) - U(M - X' Pi P) - gamma / 2 sum_ij w_ij ||P_i - P_j||^2
        subject to  each P_i is a distribution,  P' pi = q,  P_L = Y

    The parts are ``entropy``, ``prior``, ``graph``, ``similar classes``, ``distributions``, ``class shares``
    and ``given labels``. The variables are ``P`` and the residual moments ``R``. A result also holds the
    multipliers ``W`` and ``b``, which are the weights of `maxent_dual`.

    Parameters
    ----------
    X, y, unlabeled
        Dense or sparse rows, taken as given, and their labels, missing (or ``unlabeled``) where unknown.
    prior
        U: "gaussian" is ``||R||^2 / (2 alpha)``, "laplacian" demands ``|R| <= width``, "exponential"
        ``R <= width`` and None ``R = 0``. "box_l2" and "box_l1" price the excess over the width, squared over
        ``2 alpha`` or at ``slack_cost``.
    alpha, width, slack_cost
        The prior's numbers. A width is a number, an array with one per feature or per feature and class, or
        a tuple ``(A, B)`` of those for ``-B <= R <= A``.
    intercept
        Whether to impose the class shares, whose multiplier is the intercept.
    labeled_share
        The total weight ``pi`` of the labeled rows. None weighs all rows alike. 1 is the supervised program,
        which covers the labeled rows only.
    class_prior
        Known class shares, in sorted order or as a dictionary. None takes the labeled rows' shares. In a
        supervised program they weight the rows.
    graph, n_neighbors
        None, "knn", "topics", "mst", a square matrix of similarities between rows, or a `Graph`.
    gamma, graph_penalty
        The graph's strength, and "squared" or "absolute" differences along its edges.
    equalize
        Whether to rescale the labeled rows' edges to the mean degree, so that each label pulls as hard.
    clamp
        Whether labeled rows keep their labels. By default they do if there is a graph.
    class_similarity
        A symmetric matrix s over the classes. It costs ``sum_i pi_i sum_{k<m} s_km (P_ik - P_im)^2 / 2``.

    Examples
    --------
    >>> list(maxent([[-2.0], [-1.0], [1.0], [2.0]], ["no", None, None, "yes"], graph="mst").parts)
    ['entropy', 'prior', 'graph', 'distributions', 'class shares', 'given labels']
    """
    X, labels = read_rows(X, y, unlabeled)
    sample = read_sample(X, labels, labeled_share, class_prior)
    if graph is not None and len(sample.pi) < X.shape[0]:
        raise ValueError("labeled_share=1 leaves out the unlabeled rows. Lower it, or pass graph=None.")
    labels, n_classes = sample.labels, len(sample.q)
    penalty = read_prior(prior, alpha, width, slack_cost, (X.shape[1], n_classes))
    smoothness = read_smoothness(graph, X, n_neighbors, gamma, graph_penalty)
    if read_switch("equalize", equalize) and smoothness:
        smoothness = replace(smoothness, graph=smoothness.graph.equalized(labels.labeled))
    similar = read_similar_classes(class_similarity, labels.classes.tolist())
    is_clamped = (
        graph is not None and len(labels.unlabeled) > 0 if clamp is None else read_switch("clamp", clamp)
    )
    if is_clamped and len(labels.unlabeled) == 0:
        raise ValueError("clamp=True leaves nothing to solve for without unlabeled rows. Pass clamp=False.")
    has_intercept = read_switch("intercept", intercept)
    return primal_of(MaxEntPrimal(sample, has_intercept, is_clamped, smoothness, similar), penalty)


def primal_of(family: MaxEntFamily, prior: Prior) -> Program:
    sample, smoothness, similar = family.sample, family.smoothness, family.similar_classes
    labels, (n, d), n_classes, is_clamped = sample.labels, sample.X.shape, len(sample.q), family.is_clamped
    P, R = cp.Variable((n, n_classes), name="P", nonneg=True), cp.Variable((d, n_classes), name="R")
    *_, pi, q = sample.symbols()

    def entropy() -> cp.Expression:
        # A clamped row has no entropy, and its cone would have no interior.
        weights, rows = (pi[labels.unlabeled], P[labels.unlabeled]) if is_clamped else (pi, P)
        return weights @ cp.sum(cp.entr(rows), axis=1)

    parts = {"entropy": term(entropy, Essential()), "prior": prior.on_moments(R)}
    data = {"X": sample.X, "L": labels.labeled, "U": labels.unlabeled, "pi": sample.pi, "q": sample.q}
    if smoothness:
        parts["graph"] = term(lambda: -roughness(smoothness, P), smoothness)
        data["gamma"] = smoothness.gamma
    if similar:
        root, E = sample.row_scaling("Pi_root", 0.5), cp.Constant(similar.E, "E")
        parts["similar classes"] = term(lambda: -(cp.sum_squares(root @ P @ E.T) / 2), similar)
    parts["distributions"] = distributions(P)
    if family.has_intercept:  # the last share follows from the others
        parts["class shares"] = constraint(lambda: q[:-1] == pi @ P[:, :-1], ClassShares())
    if is_clamped:
        parts["given labels"] = given_labels(P, labels)
    return Program(
        describe("MaxEnt", labels, prior),
        variables={"P": P, "R": R},
        parts=parts,
        data={**data, **prior.data},
        maximize=True,
        definitions={"R": lambda: residual_moments(sample, P)},
        family=MaxEntPrimal(sample, family.has_intercept, is_clamped, smoothness, similar),
    )


def residual_moments(sample: Sample, P: cp.Expression) -> cp.Expression:
    X, M, *_ = sample.symbols()
    return M - X.T @ sample.row_scaling("Pi", 1) @ P


def roughness(smoothness: Smoothness, P: cp.Expression) -> cp.Expression:
    D, gamma = smoothness.symbols()
    return gamma / 2 * cp.sum_squares(D @ P) if smoothness.power == 2 else gamma * cp.sum(cp.abs(D @ P))


def distributions(P: cp.Expression) -> Part:
    return constraint(lambda: cp.sum(P, axis=1) == 1, Essential())


def given_labels(P: cp.Expression, labels: Labels) -> Part:
    return constraint(lambda: P[labels.labeled] == cp.Constant(one_hot(labels), "Y"), Essential())


def describe(name: str, labels: Labels, prior: Prior | None = None) -> str:
    """The title of a maximum-entropy program."""
    rows = f"{name}: {len(labels.labeled):,} labeled and {len(labels.unlabeled):,} unlabeled rows"
    return rows if prior is None else f"{rows}, {'no' if prior.name == 'none' else prior.name} prior"
