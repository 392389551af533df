"""Block descent: memberships, then centres. A block has its closed form unless it is edited.

With soft memberships and no edit, this is the fixed-point iteration of the information bottleneck.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import cvxpy as cp
import numpy as np

from semicvx.formulations.arguments import Array, whole
from semicvx.formulations.expressions import bind, substitute
from semicvx.formulations.one_class.blocks import (
    bottleneck_of,
    centre_block,
    membership_block,
    read_edits,
    without_bits,
)
from semicvx.formulations.one_class.bottleneck import one_class_ib
from semicvx.formulations.one_class.units import Units, units_of
from semicvx.formulations.program import Program

from ..backends import wants_native
from ..direct import solve_as_declared
from ..result import NoSolution, Result, Round, Status
from ..settings import CONVEX_TOLERANCE, Settings
from .assignment import hard_memberships, objective, result_of, soft_memberships
from .search import best_solution, centres_of, peel

_PEELED_STARTS = 3
_WHOLE = 1e-7


def alternate(
    program: Program,
    settings: Settings,
    *,
    start: Result | None = None,
    n_init: int = 1,
    max_rounds: int = 1000,
) -> Result:
    """From the unedited hard solution and, since an edit can favour another cluster, from others too."""
    blocks, max_rounds = _Blocks(program, settings), whole("max_rounds", max_rounds)
    task = blocks.task
    if start is not None:
        return blocks.descend(centres_of(task, start), max_rounds)
    hard = best_solution(task, settings, n_init=n_init)
    results = [blocks.descend(hard.centres, max_rounds)]
    if task.n_balls == 1 and program.changes_from(task.built_in) and not settings.expired:
        others = [*peel(task, [task.size] * _PEELED_STARTS, settings)[1:]]
        q, D = results[0]["q"], results[0]["D"]
        if (pulled_in := (q > 0.5) & (D[q <= 0.5].min(initial=np.inf) < D)).any():
            others += [*task.points.centres(pulled_in[None])]
        for centre in others:
            try:
                results.append(blocks.descend(centre[None], max_rounds))
            except NoSolution as failure:
                if failure.status != "time_limit":
                    raise
    best = min(results, key=lambda result: result.value or 0.0)
    return replace(best, status="time_limit") if settings.expired else best


class _Blocks:
    def __init__(self, program: Program, settings: Settings) -> None:
        self.program, self.settings, self.task = program, settings, bottleneck_of(program)
        self.edits, changes = read_edits(program), program.changes_from(self.task.built_in)
        self.is_native = wants_native(settings, changes)
        is_asked_for = settings.backend == "cvxpy" or bool(settings.solver)
        self.declares_memberships = is_asked_for or bool(self.edits.on_memberships)
        self.declares_centre = is_asked_for or bool(self.edits.on_centre)

    def descend(self, centres: Array, max_rounds: int) -> Result:
        task, points, trace = self.task, self.task.points, list[Round]()
        tolerance = self.settings.tolerance or CONVEX_TOLERANCE
        D = points.distances(centres)
        q = hard_memberships(task, D)
        # Shares of 0 and 1 are fixed points of the soft iteration.
        shares = (q.sum(axis=1) + 1) / (points.n + task.n_balls + 1)
        status: Status = "iteration_limit"
        for round_ in range(max_rounds):
            try:
                fresh, on_memberships, own = self._memberships(centres, D, shares)
                moved, on_centre, own_too = self._centres(fresh)
            except NoSolution as failure:
                if not trace:
                    raise
                status = failure.status
                break
            change, q, centres = np.abs(fresh - q.astype(float)).max(), fresh, moved
            D, shares, variables = points.distances(centres), q.mean(axis=1), own | own_too
            value = objective(task, q, centres, D) + on_memberships + on_centre
            # A conic solver's memberships are too noisy to settle, and its ties too arbitrary.
            has_stalled = (
                trace
                and not self.is_native
                and trace[-1]["objective"] - value <= 1e-2 * tolerance * abs(value)
            )
            trace.append({"round": round_, "objective": value, "seconds": self.settings.elapsed})
            if round_ and (change <= tolerance or has_stalled):
                status = "converged"
                break
            if self.settings.expired:
                status = "time_limit"
                break
        backend = "native" if self.is_native else "cvxpy"
        result = result_of(
            task,
            q,
            centres,
            D,
            status,
            value=value,
            trace=tuple(trace),
            iterations=len(trace),
            backend=backend,
        )
        return replace(result, variables={**result.variables, **variables})

    def _memberships(self, centres: Array, D: Array, shares: Array) -> tuple[Array, float, dict[str, Array]]:
        """The memberships, what the edits add to the objective there, and the user's own variables."""
        task, points = self.task, self.task.points
        if not self.declares_memberships:
            return (
                hard_memberships(task, D) if task.beta is None else soft_memberships(task, D, shares),
                0.0,
                {},
            )
        block = membership_block(self.program, centres + points.origin)
        variables, terms = (
            self._solve_bits(block) if task.beta is None else self._solve(block, self.edits.on_memberships)
        )
        q = np.clip(variables.pop("q").reshape(points.n, -1).T, 0, 1)
        q = q > 0.5 if task.beta is None else q
        if "outside" in self.edits.on_memberships:
            terms -= (task.K or 0) * (1 - q.sum() / points.n)
        return q, terms, variables

    def _solve_bits(self, block: Program) -> tuple[dict[str, Array], float]:
        """The relaxation's optimum is usually whole, and it takes a hundredth of the time."""
        variables, terms = self._solve(without_bits(block), self.edits.on_memberships)
        if np.abs(variables["q"] - variables["q"].round()).max() <= _WHOLE:
            return variables, terms
        return self._solve(block, self.edits.on_memberships)

    def _centres(self, q: Array) -> tuple[Array, float, dict[str, Array]]:
        points = self.task.points
        if not self.declares_centre:
            return points.centres(q), 0.0, {}
        name, units = points.divergence.variable, self._units
        block = centre_block(self._in_units, q.T)
        variables, terms = self._solve(block, self.edits.on_centre, units.cost)
        variables, terms = units.restore(variables, [name]), terms * units.cost
        theta = np.atleast_2d(variables[name])
        return points.divergence.centre(theta) - points.origin, terms, variables

    def _solve(
        self, block: Program, edits: tuple[str, ...], cost: float = 1.0
    ) -> tuple[dict[str, Array], float]:
        scaled = block
        for name, expression in block.terms.items():
            scaled = scaled.with_term(name, expression / (self._unit / cost))
        # The simplex method ends on a vertex, where an interior-point solver would split ties.
        solver = self.settings.solver or (
            "HIGHS" if "q" in block.variables and scaled.problem.is_lp() else None
        )
        try:
            result = solve_as_declared(scaled, replace(self.settings, backend="cvxpy", solver=solver))
        except NoSolution as failure:
            names = f" The edits are {', '.join(map(repr, edits))}." * bool(edits)
            raise NoSolution(failure.status, f"{failure}{names}") from failure
        return dict(result.variables), terms_at(block, edits, result.variables)

    @cached_property
    def _units(self) -> Units:
        return units_of(self.task.points)

    @cached_property
    def _in_units(self) -> Program:
        """A program on rescaled points that has the same centre block."""
        plain = one_class_ib(self._units.points, K=1, n_balls=self.task.n_balls)
        return self._units.carry(self.program, self.edits.on_centre, plain)

    @cached_property
    def _unit(self) -> float:
        """A row's typical share of the objective. Solvers' tolerances are partly absolute."""
        return self.task.points.spread() / self.task.points.n


def terms_at(program: Program, names: Iterable[str], point: Mapping[str, Array]) -> float:
    """The sum of those named parts that are terms."""
    values = [(program[name], cp.Constant(point[name])) for name in point.keys() & program.variables.keys()]
    terms = program.terms
    return float(sum(substitute(bind(terms[name]), values).value for name in names if name in terms))
