"""S4VM's program: its relaxation as a game, a mixed-integer solve if a gap is left, and the final check."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, milp

from semicvx.formulations.arguments import Array, whole
from semicvx.formulations.errors import EditError
from semicvx.formulations.program import Program
from semicvx.formulations.safety.gain_loss import GainLoss
from semicvx.formulations.safety.weights import WeightSet

from ..backends import wants_native
from ..direct import solve_as_declared
from ..result import Result, Status
from ..settings import CONVEX_TOLERANCE, Settings
from .labelings import Votes
from .minimax import play
from .weights import Master

_ROUNDING = 1e-7  # in rows


def solve_s4vm(program: Program, settings: Settings, *, max_nodes: int = 1000) -> Result:
    """``max_nodes`` limits the native branch and bound."""
    family = program.family
    assert isinstance(family, GainLoss)
    edits = [f"the {part.kind} {name!r}" for name, part in family.edits(program).items()]
    if edits and not family.integer:
        raise EditError(f"Rounding could break {', '.join(edits)}. Build the program with integer=True.")
    space, mixtures = Votes(family.changes, family.risk, settings.rng), family.mixtures
    if wants_native(settings, edits) or not len(space.baseline):
        result = _native(program, family, space, settings, whole("max_nodes", max_nodes))
    else:
        result = solve_as_declared(program, settings)

    x = np.floor(result["x"] + 0.5 - _ROUNDING).astype(int)
    if not edits and len(x):
        fits = np.bincount(family.changes.group, x)[family.changes.group] <= space.room
        x = space.improved(
            np.where(fits, x, result["x"].clip(0).astype(int)), mixtures, mixtures.mean(axis=0)
        )
    # The relaxation's value is never negative, so the fall-back must look at the labels themselves.
    worst = float((mixtures @ (x @ space.effects)).min())
    if worst <= (-_ROUNDING if edits else _ROUNDING):
        x, worst = space.baseline, 0.0
    prediction = family.changes.apply(x)
    point = {"prediction": prediction, "changed": prediction != family.changes.baseline}
    variables = {**result.variables, **point, "x": x, "tau": np.array(worst), "gains": x @ space.effects}
    if edits or result.bound is None:
        return replace(result, variables=variables, value=result.value if edits else worst)
    bound = max(result.bound, worst)
    is_closed = bound - worst <= max(_ROUNDING, (settings.tolerance or CONVEX_TOLERANCE) * worst)
    status: Status = "optimal" if is_closed else "converged" if result.status == "optimal" else result.status
    return replace(result, status=status, value=worst, bound=bound, variables=variables)


def _native(program: Program, family: GainLoss, space: Votes, settings: Settings, max_nodes: int) -> Result:
    weights = WeightSet(family.mixtures, np.zeros((0, family.mixtures.shape[1])), np.zeros(0), np.zeros(0))
    tolerance = (settings.tolerance or CONVEX_TOLERANCE) / space.n_rows
    game = play(space, weights, Master(weights), replace(settings, tolerance=tolerance))
    value, bound = space.n_rows * game.value, space.n_rows * game.bound
    B = family.mixtures @ program.data["B"]
    is_whole = family.integer and bool((B % 1 == 0).all())
    bound = float(np.floor(bound + _ROUNDING)) if is_whole else bound
    result = Result(
        game.run.status, value, bound, "verified", {"x": game.point}, backend="native", trace=game.run.trace
    )
    if not family.integer or bound - value <= _ROUNDING or settings.expired:
        return result
    return _branched(result, B, program.data["S"], space, is_whole, settings, max_nodes)


def _branched(
    start: Result, B: Array, S: Array, space: Votes, is_whole: bool, settings: Settings, max_nodes: int
) -> Result:
    """Ask HiGHS for a point that beats the rounded one."""
    assert start.value is not None and start.bound is not None
    rows = sp.block_array([[sp.csr_array(-B), np.ones((len(B), 1))], [S, None]])
    found = milp(
        np.r_[np.zeros(B.shape[1]), -1],
        constraints=LinearConstraint(rows, ub=np.r_[np.zeros(len(B)), space.changes.sizes]),
        integrality=np.r_[np.ones(B.shape[1]), is_whole],
        bounds=Bounds(np.r_[space.baseline, start.value + is_whole], np.r_[space.room, start.bound]),
        options={
            "node_limit": max_nodes,
            "time_limit": max(settings.remaining, 0),
            "mip_rel_gap": settings.tolerance or CONVEX_TOLERANCE,
        },
    )
    is_better = found.x is not None and found.x[-1] > start.value + _ROUNDING
    result = replace(start, variables={"x": found.x[:-1]}) if is_better else start
    if found.success or found.status == 2:  # 2: no better point exists
        return replace(result, bound=-found.fun if is_better else start.value, certificate="solver")
    return replace(result, status="time_limit" if settings.expired else "iteration_limit")
