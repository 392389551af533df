"""What maximum entropy becomes as the graph's strength grows: the harmonic function and the minimum cut."""

from typing import Any

import cvxpy as cp

from ..graphs import read_graph
from ..program import Program, term
from .primal import describe, distributions, given_labels, roughness
from .reading import read_rows
from .records import GraphLimit, Smoothness


def harmonic(X: Any, y: Any, *, graph: Any = "knn", n_neighbors: int = 10, unlabeled: Any = None) -> Program:
    """Minimize ``sum_ij w_ij ||P_i - P_j||^2 / 2`` with the labeled rows fixed (Zhu, Ghahramani, Lafferty).

    Each unlabeled row is then the weighted mean of its neighbours. The parameters are those of `maxent`.

    Examples
    --------
    >>> from semicvx import solve
    >>> solve(harmonic([[0.0], [1.0], [4.0]], ["no", None, "yes"], graph="mst"))["P"][1].round(2).tolist()
    [0.75, 0.25]
    """
    return _limit("Harmonic function", 2, X, y, graph, n_neighbors, unlabeled)


def mincut(X: Any, y: Any, *, graph: Any = "knn", n_neighbors: int = 10, unlabeled: Any = None) -> Program:
    """Minimize ``sum_ij w_ij ||P_i - P_j||_1`` with the labeled rows fixed (Blum and Chawla).

    For two classes the value is twice the weight of the least cut between them. For more, it is a relaxation
    of the multiway cut, and P may be fractional. The parameters are those of `maxent`.

    Examples
    --------
    >>> from semicvx import solve
    >>> solve(mincut([[0.0], [1.0], [4.0]], ["no", None, "yes"], graph="mst"))["P"][1].tolist()
    [1.0, 0.0]
    """
    return _limit("Minimum cut", 1, X, y, graph, n_neighbors, unlabeled)


def _limit(name: str, power: int, X: Any, y: Any, graph: Any, n_neighbors: int, unlabeled: Any) -> Program:
    X, labels = read_rows(X, y, unlabeled)
    smoothness = Smoothness(read_graph(graph, X, n_neighbors), 1.0, power)
    P = cp.Variable((X.shape[0], len(labels.classes)), name="P", nonneg=True)
    parts = {
        "graph": term(lambda: roughness(smoothness, P), smoothness),
        "distributions": distributions(P),
        "given labels": given_labels(P, labels),
    }
    return Program(
        describe(name, labels),
        variables={"P": P},
        parts=parts,
        data={"L": labels.labeled, "U": labels.unlabeled, "gamma": 1.0},
        family=GraphLimit(labels, smoothness, frozenset(parts)),
    )
