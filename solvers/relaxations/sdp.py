"""The lifted-label SDP, natively in low rank or through a conic solver, and its rounding."""

from dataclasses import replace
from itertools import islice

import numpy as np

from semicvx.formulations.arguments import Array, whole
from semicvx.formulations.errors import TooLargeError, require_memory
from semicvx.formulations.program import Program
from semicvx.formulations.relaxations.lifted_labels import LiftedLabels
from semicvx.formulations.relaxations.source import require_conic_size, require_well_scaled

from ..backends import wants_native
from ..direct import solve_as_declared
from ..result import NoSolution, Result, Round, Status, relative_gap
from ..search import LARGE_TOLERANCE
from ..settings import Settings
from . import low_rank
from .certificates import OpenLabels, feasible_multipliers, lower_bound
from .rounding import candidates, forced_labeling, polish, primal_search, with_labeling

_TINY = 30  # rows up to which the default tolerance is a hundred times finer
_MOST_INTERIOR_POINT_ROWS = 30
_MOST_CLARABEL_ROWS = 120
_MATRICES_HELD = 7


def solve_sdp(program: Program, settings: Settings, *, n_draws: int = 20, max_rounds: int = 200) -> Result:
    """``n_draws`` random roundings are polished, besides that of Z's first row."""
    relaxation = program.family
    assert isinstance(relaxation, LiftedLabels)
    node = OpenLabels(relaxation.structure, relaxation.structure.admissible.signs)
    n, edits = len(node.signs), program.changes_from(relaxation.built_in)
    n_draws, max_rounds = whole("n_draws", n_draws, least=0), whole("max_rounds", max_rounds)
    is_native = wants_native(settings, edits)
    if not is_native:
        settings = for_conic_sdp(settings, n)
    elif len(node.free):
        _require_native_size(n)
    search = primal_search(relaxation, settings)
    if not edits and (forced := forced_labeling(search)):
        return forced
    require_well_scaled(node.structure)
    tolerance = settings.tolerance or LARGE_TOLERANCE / (100 if n <= _TINY else 1)
    if is_native:
        result, V = _in_low_rank(node, settings, tolerance, max_rounds)
    else:
        result, V = _by_conic_solver(program, node, settings, tolerance, is_edited=bool(edits))
    y, fit = polish(search, candidates(node, V, n_draws, settings), search.supervised)
    if edits:  # the edited relaxation's bound is its own, not the S3VM's
        return replace(
            with_labeling(result, search, y, fit), bound=result.bound, certificate=result.certificate
        )
    if result.value is not None and fit.objective < result.value:  # a labeling is a point of the SDP too
        z = np.append(1, y[node.leaders])
        result = replace(result, value=fit.objective, variables={**result.variables, "Z": np.outer(z, z)})
    result = with_labeling(result, search, y, fit)
    return replace(result, status="optimal") if result.gap is not None and result.gap <= tolerance else result


def for_conic_sdp(settings: Settings, n_rows: int) -> Settings:
    """Refuse what is too large, and pick SCS where Clarabel's steps would be slow."""
    require_conic_size(n_rows, *([_MOST_CLARABEL_ROWS] if settings.solver == "CLARABEL" else []))
    solver = settings.solver or ("CLARABEL" if n_rows <= _MOST_INTERIOR_POINT_ROWS else "SCS")
    return replace(settings, backend="cvxpy", solver=solver)


def _require_native_size(n: int) -> None:
    alternative = "Use formulations.wellsvm or a local search, or fewer rows."
    if n > low_rank.MOST_ROWS:
        raise TooLargeError(
            f"The SDP is limited to {low_rank.MOST_ROWS:,} rows, as its time is cubic. {n:,} rows would also need "
            f"{8 * _MATRICES_HELD * n * n / 1e9:,.0f} GB of memory. {alternative}"
        )
    require_memory(8 * _MATRICES_HELD * n * n, f"The SDP of {n:,} rows", alternative)


def _in_low_rank(
    node: OpenLabels, settings: Settings, tolerance: float, max_rounds: int
) -> tuple[Result, Array]:
    trace: list[Round] = []
    status: Status = "iteration_limit"
    lowest = highest = low_rank.first_iterate(node, settings.rng)
    for iterate in islice(low_rank.rounds(node, lowest, settings), max_rounds):
        lowest = iterate if iterate.value <= lowest.value else lowest
        highest = iterate if iterate.bound >= highest.bound else highest
        progress = {"rank": iterate.V.shape[1], "iterations": iterate.steps, "seconds": settings.elapsed}
        trace.append({"round": len(trace), "objective": lowest.value, "bound": highest.bound, **progress})
        if settings.expired or relative_gap(lowest.value, highest.bound) <= tolerance:
            status = "time_limit"  # the caller says "optimal" if the gap allows
            break
    V = lowest.V[node.leaders]
    factor = np.vstack([np.eye(1, V.shape[1]), V])
    variables = {"Z": factor @ factor.T, "alpha": highest.alpha}
    result = Result(
        status, lowest.value, highest.bound, "verified", variables, backend="native", trace=tuple(trace)
    )
    return replace(result, iterations=iterate.steps), V


def _by_conic_solver(
    program: Program, node: OpenLabels, settings: Settings, tolerance: float, *, is_edited: bool
) -> tuple[Result, Array]:
    try:
        result = solve_as_declared(program, replace(settings, tolerance=tolerance))
    except NoSolution as failure:
        if is_edited:
            raise
        result = Result(failure.status, bound=0.0, backend="cvxpy", message=str(failure))
    if "Z" not in result.variables:
        return result, np.ones((len(node.leaders), 1))
    # Z = V V' with V's first row on the first axis.
    Z = result["Z"]
    eigenvalues, vectors = np.linalg.eigh(Z[1:, 1:] - np.outer(Z[0, 1:], Z[0, 1:]))
    V = np.c_[Z[0, 1:], vectors * np.sqrt(np.maximum(eigenvalues, 0))]
    if is_edited or result.value is None:
        return result, V
    alpha = feasible_multipliers(node.structure, -2 * result.duals["svm"][0][:-1, -1])
    radii = node.limits[1]
    H, prices = node.quadratic(alpha), np.zeros(len(radii))
    intervals = [*result.duals["balance"][: bool(radii[0])], *result.duals.get("limits", ())]
    prices[radii > 0] = 2 * np.maximum(np.hstack([[], *intervals]), 0)
    # The block's ridge is constant on a unit diagonal, but its share of these multipliers is not H's.
    d = 2 * result.duals["unit diagonal"][0] - node.ridge_shares(alpha)
    bound = lower_bound(node.structure, alpha, node.ceiling(H, d, prices))
    return replace(
        result,
        status="inaccurate" if result.status == "optimal" else result.status,
        value=max(result.value, bound),
        bound=bound,
        certificate="verified",
        variables={**result.variables, "alpha": alpha},
    ), V
