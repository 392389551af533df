"""The S3VM that a relaxation is derived from."""

from dataclasses import dataclass, field

import numpy as np

from ..arguments import Array
from ..errors import EditError, TooLargeError
from ..losses import Hinge
from ..program import Program
from ..records import Transductive
from ..structure import Structure, read_structure

# An interior-point solver needs memory in the fourth power of the rows, a first-order one hours beyond this.
MOST_CONIC_SDP_ROWS = 500


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The typed record of a relaxation. ``built_in`` names the parts that it has when unedited."""

    primal: Program
    structure: Structure
    built_in: frozenset[str] = field(default_factory=frozenset)


@dataclass(frozen=True)
class RelaxedPart:
    """A built-in term or constraint of a relaxation."""


def relaxable(program: Program, name: str) -> Structure:
    """The structure of an S3VM whose dual is that of a plain SVM, which all relaxations start from."""
    if not isinstance(program, Program) or not isinstance(program.family, Transductive):
        raise ValueError(f"{name} relaxes a program made by formulations.s3vm.")
    structure = read_structure(program)
    if edits := obstacles(structure):
        raise EditError(
            f"{name} cannot carry {', '.join(edits)}: it is derived from the dual of the plain SVM, with a cost "
            'on every row and none on the labels. Solve the edited program with method="exact" or a local search.'
        )
    if structure.costs.C_unlabeled == 0:
        raise EditError(
            f"{name} needs C_unlabeled > 0. At 0 the S3VM is the supervised SVM, which is convex."
        )
    return structure


def obstacles(structure: Structure) -> list[str]:
    """The edits that keep an S3VM from being relaxed."""
    edits = structure.model_edits
    if structure.label_edits:
        edits += [f"the term {edit!r}" for edit in structure.label_edits.term_names]
    if structure.costs.weights is not None and not structure.costs.weights.all():
        edits.append("a 'loss' with row weights of 0")
    if not structure.keeps_given_labels:
        edits.append("a program without 'given labels'")
    if structure.costs.C == 0:
        edits.append("a program without the built-in 'loss'")
    return edits


def is_well_scaled(structure: Structure) -> bool:
    """Whether rounding in the kernel matrix stays far below the costs' scale, as the SDPs need."""
    features = structure.model.features
    given_precision = features.X.dtype if features.kernel.name == "precomputed" else np.float64
    return bool(np.finfo(given_precision).eps * features.diagonal().max() * structure.row_costs.max() < 1e-4)


def require_well_scaled(structure: Structure) -> None:
    if not is_well_scaled(structure):
        raise TooLargeError(
            "The entries of X are too large for an SDP at this C: rounding would void its bound. Scale the "
            "features or lower C, and compute a precomputed kernel in float64."
        )


def is_squared(structure: Structure) -> bool:
    return isinstance(structure.loss, Hinge) and structure.loss.power == 2


def ridge(structure: Structure) -> Array:
    """What the squared hinge adds to the diagonal of the dual's kernel."""
    return is_squared(structure) / (2 * structure.row_costs)


def dual_kernel(structure: Structure) -> Array:
    """The kernel matrix of the dual, for a conic SDP: with the bias's constant and the loss's ridge."""
    require_conic_size(structure.model.features.n_rows)
    return structure.model.features.gram + 1 + np.diag(ridge(structure))


def require_conic_size(n_rows: int, most: int = MOST_CONIC_SDP_ROWS) -> None:
    if n_rows > most:
        entries = n_rows * (n_rows + 1) / 2
        raise TooLargeError(
            f"This conic SDP is limited to {most} rows. With {n_rows:,} it has {entries:,.0f} variables, for "
            f"which an interior-point solver needs {8 * entries**2 / 1e9:,.0f} GB of memory. Solve the unedited "
            'formulations.sdp with backend="native", or use formulations.wellsvm.'
        )
