"""The semidefinite relaxation that lifts the scores (Bai and Yan; Piccialli, Schwiddessen and Sudoso)."""

import cvxpy as cp
import numpy as np

from ..errors import EditError
from ..expressions import deferred
from ..program import Program, constraint, term
from .source import Relaxation, RelaxedPart, dual_kernel, is_squared, relaxable


class LiftedScores(Relaxation):
    """The record of `sdp_rlt`."""


def sdp_rlt(program: Program) -> Program:
    """Relax ``M = (1, v)(1, v)'`` to be positive semidefinite, where v holds the scores plus their slacks.

    With the squared hinge and no balance, the S3VM is to minimize ``v' K^-1 v / 2`` with ``y_i v_i >= 1`` on
    the labeled rows and ``v_i^2 >= 1`` on the others; K includes the ridge ``1 / (2 c)``. This program is that
    problem's basic relaxation. `solve` adds a box ``low <= v <= high`` that holds the S3VM's optimum, and by
    cutting planes the products of the box's sides, such as ``(v_i - low_i)(high_j - v_j) >= 0``.

    The count of positives cannot be written in v. It enters only through the box, which comes from the value
    of a balanced labeling, so the result bounds the balanced S3VM.
    """
    structure = relaxable(program, "sdp_rlt")
    if not is_squared(structure):
        raise EditError("sdp_rlt cannot carry this 'loss': it needs loss=\"squared_hinge\". Use sdp.")
    labels, n = structure.labels, structure.model.features.n_rows
    L, U, y_L = labels.labeled, labels.unlabeled, labels.signs[labels.labeled]
    M = cp.Variable((n + 1, n + 1), symmetric=True, name="M")

    def objective() -> cp.Expression:
        inverse = deferred("K_inverse", (n, n), lambda: np.linalg.inv(dual_kernel(structure)))
        return 0.5 * cp.sum(cp.multiply(inverse, M[1:, 1:]))

    part = RelaxedPart()
    parts = {
        "objective": term(objective, part),
        "semidefinite": constraint(lambda: M >> 0, part),
        "unit corner": constraint(lambda: M[0, 0] == 1, part),
        "given labels": constraint(lambda: cp.multiply(cp.Constant(y_L, "y_L"), M[0, 1:][L]) >= 1, part),
        "outside the margin": constraint(lambda: [cp.diag(M[1:, 1:])[U] >= 1] if len(U) else [], part),
    }
    return Program(
        f"Lifted-score SDP, before its box and RLT cuts, of the {program.title}",
        variables={"M": M},
        parts=parts,
        data={"L": L, "U": U, "y_L": y_L},
        family=LiftedScores(program, structure, frozenset(parts)),
    )
