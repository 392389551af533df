"""The semidefinite relaxation that lifts the scores (Bai and Yan; Piccialli, Schwiddessen and Sudoso)."""

import cvxpy as cp
import numpy as np

from ..arguments import Array
from ..errors import EditError
from ..expressions import deferred
from ..program import Program, constraint, term
from ..structure import Structure
from .source import Relaxation, RelaxedPart, dual_kernel, is_squared, relaxable, require_conic_size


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

    Of the edits on the labels, it carries those that fix a label, as more given labels, and links, as
    ``v_i v_j >= 1`` or ``<= -1``.
    """
    structure = relaxable(program, "sdp_rlt")
    if not is_squared(structure):
        raise EditError("sdp_rlt cannot carry this 'loss': it needs loss=\"squared_hinge\". Use sdp.")
    admissible, n = structure.admissible, structure.model.features.n_rows
    if sums := sorted(set(admissible.names) - {None}):
        raise EditError(
            f"sdp_rlt cannot carry {', '.join(map(repr, sums))}: it has no variables for the labels, so it can "
            "only fix or link them. Use sdp."
        )
    signs = structure.known_signs
    L, U, y_L = np.flatnonzero(signs), np.flatnonzero(signs == 0), signs[signs != 0]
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
    data = {"L": L, "U": U, "y_L": y_L}
    if len(admissible.linked):
        require_conic_size(n)
        first, second, same = data["I"], data["J"], data["same"] = linked_pairs(structure)
        parts["links"] = constraint(lambda: cp.multiply(same, M[1:, 1:][first, second]) >= 1, part)
    return Program(
        f"Lifted-score SDP, before its box and RLT cuts, of the {program.title}",
        variables={"M": M},
        parts=parts,
        data=data,
        family=LiftedScores(program, structure, frozenset(parts)),
    )


def linked_pairs(structure: Structure) -> tuple[Array, Array, Array]:
    """All pairs of free rows that are linked, if only through others, and the product of their labels."""
    admissible = structure.admissible
    leaders = admissible.leader[admissible.linked]
    first, second = admissible.linked[np.array(np.nonzero(np.triu(leaders[:, None] == leaders, 1)))]
    return first, second, admissible.orientation[first] * admissible.orientation[second]
