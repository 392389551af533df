"""The cutting-plane engine: solve a master on a few cuts, ask an oracle for violated ones, and repeat."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from semicvx.formulations.arguments import Array, whole

from .result import NoSolution, Round, Status
from .settings import Settings

PATIENCE = 3
_IDLE_WEIGHT = 1e-6  # relative to the largest
_PROGRESS = 1e-7


@dataclass(frozen=True, eq=False)
class MasterSolution:
    """``weights`` holds each cut's multiplier. ``point`` is the master's own, and ``details`` go to the trace."""

    value: float
    weights: Array
    point: Any
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The last solution. Its cuts number ``kept`` are the first cuts now, and the others are new."""

    solution: MasterSolution
    kept: Array


@dataclass(frozen=True, eq=False)
class Run:
    """The last solution and its cuts. The status is "converged" if the oracle found nothing to add."""

    solution: MasterSolution
    cuts: Array
    status: Status
    trace: tuple[Round, ...]


def cutting_planes(
    master: Callable[[Array, WarmStart | None], MasterSolution],
    oracle: Callable[[MasterSolution, Array], Array],
    first: Array,
    *,
    max_rounds: int = 1000,
    patience: int = PATIENCE,
    settings: Settings | None = None,
) -> Run:
    """Alternate a master and an oracle. Cuts are the rows of one array, in whatever form the two agree on.

    Parameters
    ----------
    master
        ``master(cuts, warm)`` solves on these cuts. It may raise `NoSolution`.
    oracle
        ``oracle(solution, cuts)`` returns the rows to add: none, if the solution violates none.
    first
        The cuts to start from.
    max_rounds
        The most master solves.
    patience
        A cut is dropped after this many rounds without weight.
    """
    settings, max_rounds = settings or Settings(), whole("max_rounds", max_rounds)
    cuts, idle, trace = first, np.zeros(len(first), dtype=int), list[Round]()
    solution, last_value = master(cuts, None), np.nan
    while True:
        fresh = cuts[:0] if settings.expired else unseen(oracle(solution, cuts), cuts)
        idle = (idle + 1) * (solution.weights <= _IDLE_WEIGHT * solution.weights.max(initial=0))
        # Dropping cuts while the value stands still could cycle.
        has_moved = abs(solution.value - last_value) > _PROGRESS * abs(solution.value)
        kept = np.flatnonzero((idle < patience) | (not has_moved))
        counts = {"cuts": len(cuts), "violated": len(fresh), "idle": len(cuts) - len(kept)}
        trace.append(
            {
                "round": len(trace),
                "master": solution.value,
                **counts,
                **solution.details,
                "seconds": settings.elapsed,
            }
        )
        run = Run(solution, cuts, "converged", tuple(trace))
        if settings.expired:
            return replace(run, status="time_limit")
        if len(fresh) == 0:
            return run
        if len(trace) == max_rounds:
            return replace(run, status="iteration_limit")

        cuts, idle = np.concatenate([cuts[kept], fresh]), np.append(idle[kept], [0] * len(fresh))
        last_value = solution.value
        try:
            solution = master(cuts, WarmStart(solution, kept) if settings.warm_start else None)
        except NoSolution as failure:
            if failure.status in ("infeasible", "unbounded"):
                raise
            return replace(run, status=failure.status)


def unseen(found: Array, cuts: Array) -> Array:
    """The distinct rows of ``found`` that are not yet cuts."""
    found = np.asarray(found, dtype=cuts.dtype).reshape(-1, *cuts.shape[1:])
    seen = {cut.tobytes() for cut in cuts}
    first_seen = {cut.tobytes(): position for position, cut in enumerate(found)}
    return found[[position for key, position in first_seen.items() if key not in seen]]
