"""What the local searches share: the supervised start, the trace, the last alternation and the result."""

from typing import Any

import numpy as np

from semicvx.formulations.arguments import Array, positive, whole
from semicvx.formulations.errors import EditError
from semicvx.formulations.program import Program
from semicvx.formulations.structure import read_structure

from .backends import make_backend
from .label_programs import label_prices
from .labelings import best_labeling, savings
from .result import NoSolution, Result, Round, Status, relative_gap
from .settings import CONVEX_TOLERANCE, Settings
from .subproblem import Backend, Costs, Fit

# Up to this many rows, exact solves cost next to nothing.
SMALL = 300
LARGE_TOLERANCE = 1e-3
LARGE_ROUND_TOLERANCE = 3e-2
MOST_ROUNDS = 100_000
_ROUGH_TOLERANCE = 1e-3


def fit_result(backend: Backend, fit: Fit) -> Result:
    """A fit as the result of a convex program."""
    bound = fit.bound if fit.certificate else None
    return Result(
        fit.status,
        fit.objective,
        bound,
        fit.certificate,
        backend.variables(fit),
        backend=backend.name,
        iterations=backend.iterations,
        duals=fit.duals,
    )


class Search:
    """The state of one search on one program. Making it solves the supervised problem.

    Parameters
    ----------
    round_tolerance
        The relative duality gap at which an intermediate solve may stop.
    max_rounds
        The most convex solves before the last one.
    """

    def __init__(
        self,
        program: Program,
        settings: Settings,
        round_tolerance: float | None = None,
        max_rounds: int = MOST_ROUNDS,
    ) -> None:
        self.structure, self.settings = read_structure(program), settings
        is_small = self.structure.model.features.n_rows <= SMALL
        self.tolerance = settings.tolerance or (CONVEX_TOLERANCE if is_small else LARGE_TOLERANCE)
        if round_tolerance is None:
            round_tolerance = self.tolerance if is_small else LARGE_ROUND_TOLERANCE
        self.round_tolerance = positive("round_tolerance", round_tolerance)
        self._max_rounds = whole("max_rounds", max_rounds)
        self.trace: list[Round] = []
        self.backend = make_backend(self.structure, settings)
        try:
            labeled_only = Costs.of_labels(self.structure.labels.signs, self.structure.row_costs)
            self.supervised = self.backend.solve(labeled_only, None, self.tolerance)
        except NoSolution as failure:
            edits = ", ".join(self.structure.model_edits)
            if failure.status == "unbounded":  # which the unlabeled rows' loss may or may not mend
                raise EditError(
                    f"A label search cannot carry {edits}: on the labeled rows alone, where it starts, the "
                    "objective has no minimum. Add a norm of the model as a term."
                ) from failure
            raise NoSolution(failure.status, f"{failure} Check {edits or 'the scale of X'}.") from failure
        self._supervised_result = fit_result(self.backend, self.supervised)
        self.record("supervised", self.supervised.objective)

    @property
    def limit_reached(self) -> Status | None:
        if self.settings.expired:
            return "time_limit"
        return "iteration_limit" if len(self.trace) > self._max_rounds else None

    @property
    def has_choice(self) -> bool:
        """Whether the unlabeled rows can affect the model."""
        return bool(self.structure.row_costs[self.structure.labels.unlabeled].any())

    def advance(self, costs: Costs, start: Fit) -> Fit:
        """An intermediate solve: certified only if it is asked to be as accurate as the last one."""
        step = self.backend.solve if self.round_tolerance <= self.tolerance else self.backend.improve
        return step(costs, start, self.round_tolerance)

    def relabel(self, fit: Fit, row_costs: Array) -> Array:
        return best_labeling(self.structure, fit.scores, row_costs, self.settings)

    def saving(self, fit: Fit, old: Array, new: Array, row_costs: Array) -> tuple[float, int]:
        """By how much the objective falls at fixed scores when the labels change, and how many do."""
        changed = np.flatnonzero(old != new)
        margins, loss = old[changed] * fit.scores[changed], self.structure.loss
        saved = row_costs[changed] @ (loss(margins) - loss(-margins))
        return float(saved) + self.label_terms(old) - self.label_terms(new), len(changed)

    def label_terms(self, y: Array) -> float:
        edits = self.structure.label_edits
        return float(edits.price @ y + edits.offset) if edits else 0.0

    def record(self, step: str, objective: float, **details: Any) -> None:
        progress = {"iterations": self.backend.iterations, "seconds": self.settings.elapsed}
        self.trace.append(
            {"round": len(self.trace), "step": step, "objective": objective, **details, **progress}
        )

    def alternate(
        self, y: Array, fit: Fit, *, traced: bool = True, roughly: bool = False
    ) -> tuple[Array, Fit]:
        """Solve for the labels at the program's own costs, and relabel while that gains."""
        row_costs = self.structure.row_costs
        tolerance = max(self.tolerance, _ROUGH_TOLERANCE) if roughly else self.tolerance
        while True:  # the objective falls in every round, so no labeling comes twice
            fit = self.backend.solve(Costs.of_labels(y, row_costs), fit, tolerance)
            proposed = self.relabel(fit, row_costs)
            saved, n_changed = self.saving(fit, y, proposed, row_costs)
            is_last = not saved > tolerance * abs(fit.objective) or self.limit_reached
            if traced:
                self.record(
                    "polish", fit.objective + self.label_terms(y), switched=0 if is_last else n_changed
                )
            if is_last:
                return y, fit
            y = proposed

    def finish(self, y: Array, fit: Fit) -> Result:
        cut_short = self.limit_reached
        return self.result(*self.alternate(y, fit), cut_short or self.limit_reached)

    def finish_from_scores(self, fit: Fit) -> Result:
        """Round and polish a fit of another objective, or the supervised one if that ends lower."""
        cut_short, row_costs = self.limit_reached, self.structure.row_costs
        ends = [self.alternate(self.relabel(fit, row_costs), fit)]
        if not self.limit_reached:
            ends.append(
                self.alternate(self.relabel(self.supervised, row_costs), self.supervised, traced=False)
            )
        y, fit = min(ends, key=lambda end: end[1].objective + self.label_terms(end[0]))
        return self.result(y, fit, cut_short or self.limit_reached)

    def result(self, y: Array, fit: Fit, limit: Status | None) -> Result:
        value, bound = fit.objective + self.label_terms(y), self.supervised_bound()
        status: Status = limit or ("converged" if fit.status == "optimal" else fit.status)
        if bound is not None and fit.status == "optimal" and relative_gap(value, bound) <= self.tolerance:
            status = "optimal"
        preference = savings(self.structure, fit.scores, self.structure.row_costs)
        return Result(
            status,
            value,
            bound,
            None if bound is None else self.supervised.certificate,
            {**self.backend.variables(fit), "y": y},
            backend=self.backend.name,
            convex_gap=fit.gap if fit.certificate else None,
            trace=tuple(self.trace),
            iterations=self.backend.iterations,
            duals={**fit.duals, **label_prices(self.structure, preference, y)},
            supervised=self._supervised_result,
        )

    def supervised_bound(self) -> float | None:
        """Unlabeled rows only add loss, so the supervised optimum is a lower bound."""
        if not (self.supervised.certificate and self.structure.keeps_given_labels):
            return None
        edits = self.structure.label_edits
        return self.supervised.bound + (float(edits.offset - np.abs(edits.price).sum()) if edits else 0.0)


def supervised_labeling(program: Program, settings: Settings) -> Result:
    """No search: the admissible labeling nearest to the supervised scores, and the model for it."""
    search = Search(program, settings)
    row_costs = search.structure.row_costs
    y = search.relabel(search.supervised, row_costs)
    fit = search.backend.solve(Costs.of_labels(y, row_costs), search.supervised, search.tolerance)
    return search.result(y, fit, None)
