"""The semidefinite relaxation that lifts the labels (Xu and Schuurmans; De Bie and Cristianini)."""

import cvxpy as cp

from ..expressions import deferred
from ..program import Program, constraint, term
from .reduced import Reduced
from .source import Relaxation, RelaxedPart, dual_kernel, is_squared, relaxable


class LiftedLabels(Relaxation):
    """The record of `sdp`."""


def sdp(program: Program) -> Program:
    """Relax ``z z'``, where ``z = (1, y_U)``, to a positive semidefinite Z with a unit diagonal.

    For fixed labels ``y = E z``, the SVM's dual optimum is the least ``tau / 2 + c' rho`` for which the matrix
    in the part ``svm`` is positive semidefinite, and that matrix is linear in Z. K includes the bias's
    constant and, for the squared hinge, the ridge ``1 / (2 c)``.

    Balance is imposed on the whole matrix, which is far tighter than on its first row. With
    ``a = (-m, 1, ..., 1)``, where m is the middle of the admissible sums of ``y_U``, an exact count is
    ``Z a = 0``, and an interval of half-width r is ``a' Z a <= r^2``.

    Constraints on the labels are carried. Linked rows share one entry of z, and a fixed label has none. Every
    other linear constraint is lifted as the balance is, in the parts ``exact limits`` and ``limits``.

    Examples
    --------
    >>> from semicvx import formulations, solve
    >>> program = formulations.s3vm([[-2.0], [-1.0], [0.5], [2.0]], ["no", None, None, "yes"])
    >>> solve(sdp(program)).bound <= solve(program, "exact").value
    True
    """
    structure = relaxable(program, "sdp")
    reduced, c = Reduced(structure, structure.admissible.signs), structure.row_costs
    n, u, (rows, radii) = len(c), len(reduced.leaders), reduced.limits
    a, r, A, B, s = (
        rows[0],
        radii[0],
        rows[1:][radii[1:] == 0],
        rows[1:][radii[1:] > 0],
        radii[1:][radii[1:] > 0],
    )
    Z, tau = cp.Variable((u + 1, u + 1), symmetric=True, name="Z"), cp.Variable(name="tau")
    eta, rho = cp.Variable(n, nonneg=True, name="eta"), cp.Variable(n, nonneg=True, name="rho")
    squared = is_squared(structure)

    def svm() -> cp.Constraint:
        K, E = (
            deferred("K", (n, n), lambda: dual_kernel(structure)),
            deferred("E", (n, u + 1), lambda: reduced.E),
        )
        h = cp.reshape(1 + eta if squared else 1 + eta - rho, (n, 1), order="F")
        return cp.bmat([[cp.multiply(K, E @ Z @ E.T), h], [h.T, cp.reshape(tau, (1, 1), order="F")]]) >> 0

    part = RelaxedPart()
    parts = {
        "objective": term(lambda: 0.5 * tau if squared else 0.5 * tau + c @ rho, part),
        "svm": constraint(svm, part),
        "semidefinite": constraint(lambda: Z >> 0, part),
        "unit diagonal": constraint(lambda: cp.diag(Z) == 1, part),
        "balance": constraint(lambda: a @ Z @ a <= cp.square(cp.Constant(r, "r")) if r else Z @ a == 0, part),
    }
    data = {"U": reduced.leaders, "a": a, "c": c, **({"r": r} if r else {})}
    if len(A):
        parts["exact limits"], data["A"] = constraint(lambda: A @ Z == 0, part), A
    if len(B):
        parts["limits"] = constraint(lambda: cp.sum(cp.multiply(B @ Z, B), axis=1) <= cp.square(s), part)
        data |= {"B": B, "s": s}
    return Program(
        f"Lifted-label SDP of the {program.title}",
        variables={"Z": Z, "tau": tau, "eta": eta, **({} if squared else {"rho": rho})},
        parts=parts,
        data=data,
        family=LiftedLabels(program, structure, frozenset(parts)),
    )
