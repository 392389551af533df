"""Native solvers for the harmonic function and the minimum cut."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from semicvx.formulations.arguments import Array
from semicvx.formulations.entropy.reading import one_hot
from semicvx.formulations.entropy.records import GraphLimit
from semicvx.formulations.graphs import Graph
from semicvx.formulations.program import Program

from ..backends import wants_native
from ..direct import solve_as_declared
from ..result import Result, relative_gap
from ..settings import CONVEX_TOLERANCE, Settings
from .compiled import Operator, compile_loop, normalized
from .task import edits_of

_MOST_STEPS = 20_000
_CHECK_EVERY = 20
_LARGEST_FLOW = 2**30 - 1  # SciPy's capacities are 32-bit, and an edge can carry flow both ways


def solve_graph_limit(program: Program, settings: Settings) -> Result:
    """Rows that no label can reach are free. Natively they get the same probability for every class."""
    family = program.family
    assert isinstance(family, GraphLimit)
    obstacles, is_cut = edits_of(program, family.built_in), family.smoothness.power == 1
    if is_cut and len(family.labels.classes) > 2:
        obstacles.append("a cut between more than two classes")
    if not wants_native(settings, obstacles):
        return solve_as_declared(program, settings)

    labels, graph = family.labels, family.smoothness.graph
    P = np.full(program["P"].shape, 1 / len(labels.classes))
    P[labels.labeled] = one_hot(labels)
    is_reached = np.bincount(graph.components[labels.labeled], minlength=len(P)) > 0
    free = labels.unlabeled[is_reached[graph.components[labels.unlabeled]]]
    tolerance = settings.tolerance or CONVEX_TOLERANCE
    result = _cut(family, P, free) if is_cut else _harmonic(graph, P, free, tolerance, settings)
    assert result.gap is not None
    status = "optimal" if result.gap <= tolerance else result.status
    return replace(result, status=status, certificate="verified", backend="native")


def _harmonic(graph: Graph, P: Array, free: Array, tolerance: float, settings: Settings) -> Result:
    """Conjugate gradients with one step length for all classes, which keeps each row's sum at one."""
    laplacian, scales = Operator(graph.laplacian), np.zeros_like(P)
    scales[free] = 1 / graph.degrees[free, None]
    residual, direction, bent = -laplacian.times(P), np.zeros_like(P), np.zeros_like(P)
    norm, steps = 0.0, 0
    for steps in range(_MOST_STEPS):
        norm = _conjugate_step(*(each.ravel() for each in (P, residual, direction, bent, scales)), norm)
        is_last = norm < 1e-60 or steps == _MOST_STEPS - 1
        if steps % _CHECK_EVERY == 0 or is_last:
            result = _certified_harmonic(laplacian, P, free)
            if (
                relative_gap(result.value or 0.0, result.bound or 0.0) <= tolerance
                or settings.expired
                or is_last
            ):
                break
        bent = laplacian.times(direction)
    status = (
        "time_limit" if settings.expired else "iteration_limit" if steps == _MOST_STEPS - 1 else "inaccurate"
    )
    return replace(result, status=status, iterations=steps)  # type: ignore[arg-type]


@compile_loop
def _conjugate_step(
    P: Array, residual: Array, direction: Array, bent: Array, scales: Array, norm: float
) -> float:
    """Move along the direction, whose product is ``bent``, and turn it. Returns the residual's new ``norm``."""
    curvature = new_norm = 0.0
    for i in range(len(P)):
        curvature += direction[i] * bent[i]
    length = norm / curvature if norm else 0.0
    for i in range(len(P)):
        P[i] += length * direction[i]
        residual[i] -= length * bent[i]
        new_norm += scales[i] * residual[i] * residual[i]
    momentum = new_norm / norm if norm else 0.0
    for i in range(len(P)):
        direction[i] = scales[i] * residual[i] + momentum * direction[i]
    return new_norm


def _certified_harmonic(laplacian: Operator, P: Array, free: Array) -> Result:
    """The bound is the least value of the tangent plane over all distributions."""
    P = normalized(np.maximum(P, 0))
    slopes = laplacian.times(P)
    value, slopes = max(float(np.vdot(P, slopes)) / 2, 0.0), slopes.take(free, axis=0)
    fall = np.vdot(slopes, P.take(free, axis=0)) - slopes.T.copy().min(axis=0).sum()
    return Result("inaccurate", value, max(value - float(fall), 0.0), variables={"P": P})


def _cut(family: GraphLimit, P: Array, free: Array) -> Result:
    """Merge each class into one node. Capacities are rounded down, so the flow is a bound."""
    n, codes, graph = len(P), family.labels.codes, family.smoothness.graph
    nodes = np.where(codes < 0, np.arange(n), n + codes)
    merge = sp.csr_array((np.ones(n), (np.arange(n), nodes)), shape=(n, n + 2))
    weights = merge.T @ graph.adjacency @ merge
    weights = (weights - sp.diags_array(weights.diagonal())).tocsr()
    value, bound = float(weights[[n, n + 1]].sum(axis=1).min()), 0.0
    # The first cut's weight sets the units of the second, which makes light edges count.
    for _ in range(2):
        unit = (value or 1.0) * 1.001 / _LARGEST_FLOW
        capacities = weights.copy()
        capacities.data = np.minimum(weights.data / unit, _LARGEST_FLOW).astype(np.int32)
        capacities.indices, capacities.indptr = (
            a.astype(np.int32) for a in (weights.indices, weights.indptr)
        )
        flow = maximum_flow(capacities, n, n + 1)
        reached = breadth_first_order((capacities - flow.flow) > 0, n, return_predecessors=False)
        P[free] = np.where(np.isin(free, reached)[:, None], [1.0, 0.0], [0.0, 1.0])
        value, bound = float(np.abs(family.smoothness.D @ P[:, 0]).sum()), float(flow.flow_value * unit)
        if value == 0:
            break
    return Result("inaccurate", 2 * value, 2 * bound, variables={"P": P})
