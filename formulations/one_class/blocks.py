"""The two convex blocks of the one-class IB, and the block that each edit belongs to."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..arguments import Array
from ..errors import EditError
from ..expressions import substitute
from ..program import Part, Program
from .records import Bottleneck

_REPLACEABLE = ("outside", "size")


@dataclass(frozen=True)
class Edits:
    """The names of the parts that were added, replaced or removed, by their block."""

    on_memberships: tuple[str, ...]
    on_centre: tuple[str, ...]


def bottleneck_of(program: Program) -> Bottleneck:
    if not isinstance(program.family, Bottleneck):
        raise ValueError(f"Expected a program made by formulations.one_class_ib, got {program.title!r}.")
    return program.family


def read_edits(program: Program) -> Edits:
    """Sort the edits, and refuse by name one that neither block can carry."""
    family = bottleneck_of(program)
    for name in sorted(family.built_in - set(_REPLACEABLE)):
        if name not in program.parts or program.parts[name].record is None:
            raise EditError(
                f"The part {name!r} defines the model, and cannot be replaced or removed. Change the "
                "arguments of one_class_ib, or add your edit under another name."
            )
    edits = {name: part.variable_ids() for name, part in program.parts.items() if part.record is None}
    # A variable of the user's own ties together the edits that share it.
    with_centre = {program[family.points.divergence.variable].id, program["D"].id}
    for _ in edits:
        with_centre = with_centre.union(*(ids for ids in edits.values() if ids & with_centre))
    on_centre = tuple(name for name, ids in edits.items() if ids & with_centre)
    if any(program[name].id in with_centre for name in program.variables.keys() & {"q", "m"}):
        names = ", ".join(map(repr, on_centre))
        raise EditError(
            f"An edit among {names} ties the memberships q to the centre. Split it into one on each."
        )
    removed = [name for name in _REPLACEABLE if name in family.built_in and name not in program.parts]
    return Edits((*(name for name in edits if name not in on_centre), *removed), on_centre)


def membership_block(program: Program, centre: Any) -> Program:
    """The program in ``q`` alone, for a fixed centre ``w``: convex, or in the hard limit linear in bits.

    Terms that do not depend on ``q`` are left out.
    """
    family, q = bottleneck_of(program), program["q"]
    points, left_out = family.points, {"smoothing", *read_edits(program).on_centre}
    centres = np.reshape(np.asarray(centre, dtype=float), (family.n_balls, -1)) - points.origin
    D = points.distances(centres).T.reshape(q.shape)
    fixed = [(program["D"], cp.Constant(D, "D"))]
    parts = {name: _with(part, fixed) for name, part in program.parts.items() if name not in left_out}
    shares = {name: define for name, define in program.definitions.items() if name != "D"}
    return replace(_block(program, "memberships", parts, D=D), definitions=shares)


def centre_block(program: Program, q: Any) -> Program:
    """The convex program in the centre alone, for fixed memberships. The rows enter by their weighted sums.

    Terms that do not depend on the centre are left out.
    """
    family = bottleneck_of(program)
    points, theta = family.points, program[family.points.divergence.variable]
    q = np.reshape(np.asarray(q, dtype=float), program["q"].shape) / points.n
    mass, total, own = q.sum(axis=0), (points.X.T @ q).T, float(np.sum(points.F @ q))
    distortion = (
        cp.Constant(own, "F_q")
        + cp.sum(cp.multiply(cp.Constant(mass, "mass"), points.conjugate(theta)))
        - cp.sum(cp.multiply(cp.Constant(total, "X_q"), points.shifted(theta)))
    )
    parts = {"distortion": Part("term", lambda: distortion)}
    defined = [(program["D"], program.definitions["D"]())]
    for name in ("smoothing",) * bool(points.smoothing) + read_edits(program).on_centre:
        parts[name] = part = _with(program.parts[name], defined)
        if not all(tree.is_convex() if part.kind == "term" else tree.is_dcp() for tree in part.trees):
            raise EditError(
                f"The {part.kind} {name!r} is not convex in the centre. The distances D are convex in it, so "
                "an edit may limit them from above, but not from below."
            )
    return _block(program, "centre", parts, mass=mass, X_q=total)


def _with(part: Part, replacements: list[tuple[cp.Expression, cp.Expression]]) -> Part:
    return Part(part.kind, lambda: [substitute(tree, replacements) for tree in part.trees])


def _block(program: Program, title: str, parts: dict[str, Part], **data: Array) -> Program:
    used = set().union(*(part.variable_ids() for part in parts.values()))
    variables = {name: variable for name, variable in program.variables.items() if variable.id in used}
    return Program(f"{program.title}: the {title}", variables, parts, {**program.data, **data})


def without_bits(block: Program) -> Program:
    """The linear relaxation of a hard `membership_block`."""
    q = cp.Variable(block["q"].shape, name="q", bounds=[0, 1])
    parts = {name: _with(part, [(block["q"], q)]) for name, part in block.parts.items()}
    return replace(block, variables={**block.variables, "q": q}, parts=parts)
