"""The one-class information bottleneck (Crammer and Chechik, ICML 2004)."""

from dataclasses import replace
from typing import Any

import cvxpy as cp

from ..arguments import positive, whole
from ..errors import EditError
from ..program import Part, Program, constraint, term
from .blocks import bottleneck_of
from .divergences import Divergence
from .mixed_integer import mixed_integer_problem
from .points import read_points, share_of
from .records import Bottleneck, BuiltIn


def one_class_ib(
    X: Any,
    *,
    K: float | None = None,
    fraction: float | None = None,
    beta: float | None = None,
    n_balls: int = 1,
    divergence: str | Divergence = "l2",
    smoothing: float | None = None,
) -> Program:
    """A row inside the ball pays its divergence from the centre, and a row outside the flat cost K.

    ::

        minimize  mean_i [q_i D(x_i || w) + (1 - q_i) K] + I(q) / beta

    ``q_i`` is row i's membership, and ``I`` the information that it gives about the row. The program is
    convex in ``q`` and in the centre, but not in both: see `membership_block` and `centre_block`.

    Parameters
    ----------
    K, fraction
        Give one: the cost of a row outside, in the divergence's units, or the share of rows inside.
    beta
        The default is the hard limit, in which ``q`` is 0 or 1 and a row is inside if ``D < K``.
    n_balls
        With several, ``q`` and ``D`` have a column for each ball, and the centre a row.
    divergence
        "l2", "kl", "unnormalized_kl", "itakura_saito" or a `Divergence`. The centre's variable is ``w``
        for "l2", and ``theta = F'(w)`` for the others.
    smoothing
        Each ball holds this many flat rows, whose entries are the mean entry of X. The default is 1 for the
        KL divergences if X has zeros, and otherwise 0.

    Examples
    --------
    >>> list(one_class_ib([[0.0], [0.1], [5.0]], K=0.5, beta=10).parts)
    ['distortion', 'outside', 'information', 'at most one']
    """
    if (K is None) == (fraction is None):
        raise ValueError("Give either K, the cost of a row outside, or fraction, the share of rows inside.")
    points = read_points(X, divergence, smoothing)
    n_rows, d = points.X.shape
    K = None if K is None else positive("K", K)
    beta = None if beta is None else positive("beta", beta)
    size = None if fraction is None else max(round(share_of(fraction, n_rows)), 1)
    if whole("n_balls", n_balls) > (size or n_rows):
        raise ValueError(f"n_balls={n_balls} is more than the {size or n_rows} rows that can be inside.")

    balls, name = (n_balls,) * (n_balls > 1), points.divergence.variable
    q = cp.Variable((n_rows, *balls), name="q", boolean=beta is None, nonneg=beta is not None)
    theta, D = cp.Variable((*balls, d), name=name), cp.Variable(q.shape, name="D")
    m = cp.Variable(balls, name="m")  # as an expression, it would put all of q into every row's cone
    n, inside = cp.Constant(n_rows, "n"), _inside(q)

    def distances() -> cp.Expression:
        X, F = points.symbols()
        if not balls:
            return F + points.conjugate(theta) - X @ points.shifted(theta)
        return cp.reshape(F, (n_rows, 1), "C") + points.conjugate(theta) - X @ points.shifted(theta).T

    def information() -> cp.Expression:
        within = cp.sum(cp.rel_entr(q, cp.broadcast_to(m, q.shape) if balls else m))
        beyond = cp.sum(cp.rel_entr(1 - inside, 1 - (cp.sum(m) if balls else m)))
        return (within + beyond) / (cp.Constant(beta, "beta") * n)

    variables, definitions = {"q": q, name: theta, "D": D}, {"D": distances}
    parts = {"distortion": term(lambda: cp.sum(cp.multiply(q, D)) / n, BuiltIn())}
    if K is not None:
        parts["outside"] = _outside(q, K)
    if beta is not None:
        variables["m"], definitions["m"] = m, lambda: cp.sum(q, axis=0 if balls else None) / n
        parts["information"] = term(information, BuiltIn())
    if points.smoothing:
        parts["smoothing"] = term(lambda: points.smoothing_expression(theta), BuiltIn())
    if size is not None:
        parts["size"] = constraint(lambda: cp.sum(q) == cp.Constant(size, "k"), BuiltIn())
    if balls or beta is not None:
        parts["at most one"] = constraint(lambda: inside <= 1, BuiltIn())
    numbers = {"n": n_rows, "K": K, "k": size, "beta": beta}
    return Program(
        f"One-class IB: {n_rows:,} rows, {points.divergence.name} divergence"
        + (f", {n_balls} balls" if balls else ""),
        variables=variables,
        parts=parts,
        data=points.data() | {key: value for key, value in numbers.items() if value is not None},
        definitions=definitions,
        family=Bottleneck(points, K, size, beta, int(n_balls), frozenset(parts)),
        derive=mixed_integer_problem,
    )


def with_cost(program: Program, K: float) -> Program:
    """The same program, with its edits, at another cost K."""
    family, K = bottleneck_of(program), positive("K", K)
    if family.K is None:
        raise ValueError("This program fixes the share of rows inside, and has no cost. Build it with K=.")
    if "outside" not in program.parts or program.parts["outside"].record is None:
        raise EditError("K belongs to the built-in term 'outside', which an edit has replaced or removed.")
    parts = {**program.parts, "outside": _outside(program["q"], K)}
    return replace(program, parts=parts, data={**program.data, "K": K}, family=replace(family, K=K))


def _inside(q: cp.Variable) -> cp.Expression:
    return cp.sum(q, axis=1) if q.ndim == 2 else q


def _outside(q: cp.Variable, K: float) -> Part:
    return term(
        lambda: cp.Constant(K, "K") * cp.sum(1 - _inside(q)) / cp.Constant(q.shape[0], "n"), BuiltIn()
    )
