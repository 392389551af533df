"""WellSVM on the cutting-plane engine."""

from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array, one_of, positive, whole
from semicvx.formulations.errors import EditError, TooLargeError
from semicvx.formulations.program import Program
from semicvx.formulations.relaxations.minimax import Minimax

from ..backends import wants_native
from ..cutting_planes import MasterSolution, WarmStart, cutting_planes, unseen
from ..labelings import preferred_labeling
from ..pivoting_backend import pivot_if_slow
from ..result import Result, relative_gap
from ..search import LARGE_TOLERANCE, SMALL, Search
from ..settings import CONVEX_TOLERANCE, Settings
from ..switching import switch_many
from . import separation as oracles
from .certificates import OpenLabels, lower_bound
from .conic_master import ConicMaster
from .mixture import Sample
from .native_master import NativeMaster
from .rounding import forced_labeling, polish, primal_search, with_labeling
from .swept_master import settled

PUBLISHED_ROUNDS = 20
RESTARTS = 20
_LAST_RESTARTS = 2
_EXACT_ROUNDS = 2000
_MOST_ENUMERATED_BY_DEFAULT = 20  # unlabeled rows
_MOST_FOR_EIGENVALUE = 500
_MEDIUM, _MEDIUM_GAP, _LARGE_ESTIMATE = 5000, 2e-2, 2e-3
_CUTS_PER_EXACT_ROUND = 4
_CLIMB_SHARE = 1e-2
_IDLE_SLACK = 2e-2


def solve_wellsvm(
    program: Program,
    settings: Settings,
    *,
    separation: str = "auto",
    restarts: int | None = None,
    max_rounds: int | None = None,
    round_tolerance: float | None = None,
) -> Result:
    """``value`` is the last master's, which lies above WellSVM's optimum and may lie above the S3VM's."""
    relaxation = program.family
    assert isinstance(relaxation, Minimax)
    if edits := program.changes_from(relaxation.built_in):
        raise EditError(
            f"wellsvm cannot carry {', '.join(edits)}: its master is rebuilt in every round, and its bound "
            "holds for the built-in one alone. Write your own master with Program.with_cuts."
        )
    is_exact = _is_exact(separation, len(relaxation.structure.admissible.leaders))
    search = primal_search(relaxation, settings)
    if forced := forced_labeling(search):
        return replace(
            forced, variables={**forced.variables, "mu": np.ones(1), "labelings": forced["y"][None]}
        )
    is_small = len(search.structure.row_costs) <= SMALL
    tolerance = settings.tolerance or (10 * CONVEX_TOLERANCE if is_exact else LARGE_TOLERANCE)
    if round_tolerance is None:
        round_tolerance = tolerance / 4 if is_exact else max(_round_tolerance(search), tolerance)
    if restarts is None:
        admissible = search.structure.admissible  # under other limits, each step is an integer program
        restarts = RESTARTS * (is_small and len(admissible.groups) == len(admissible.names))
    rounds = _Rounds(
        relaxation, search, settings, tolerance, positive("round_tolerance", round_tolerance),
        None if is_exact else whole("restarts", restarts, least=0),
    )  # fmt: skip
    return rounds.run((_EXACT_ROUNDS if is_exact else PUBLISHED_ROUNDS) if max_rounds is None else max_rounds)


def _round_tolerance(search: Search) -> float:
    """Sweeps over many rows settle the master sooner than this estimate of their gap says."""
    return 3e-3 if len(search.structure.row_costs) <= _MEDIUM else 1e-2


def _is_exact(separation: str, n_unlabeled: int) -> bool:
    one_of("separation", separation, ("auto", "sorting", "exact"))
    if separation == "exact" and n_unlabeled > oracles.MOST_ENUMERATED:
        raise TooLargeError(
            f'separation="exact" enumerates the labelings of at most {oracles.MOST_ENUMERATED} unlabeled rows, '
            f'and there are {n_unlabeled:,}. Use separation="sorting", and formulations.sdp for a bound.'
        )
    return separation == "exact" or (separation == "auto" and n_unlabeled <= _MOST_ENUMERATED_BY_DEFAULT)


class _Rounds:
    """The master and the oracle of one solve. Without ``restarts``, separation is exact."""

    def __init__(
        self,
        relaxation: Minimax,
        search: Search,
        settings: Settings,
        tolerance: float,
        round_tolerance: float,
        restarts: int | None,
    ) -> None:
        self._relaxation, self._search, self._settings = relaxation, search, settings
        self._tolerance, self._round_tolerance, self._restarts = tolerance, round_tolerance, restarts
        structure = search.structure
        self._sample = Sample.of(structure)
        self._node = OpenLabels(structure, structure.admissible.signs)
        self._sorting = oracles.Sorting(structure, settings)
        self._master = (
            NativeMaster(self._sample, np.abs(search.supervised.state.beta), settings)
            if wants_native(settings, [])
            else ConicMaster(relaxation, self._sample, settings)
        )
        self._bounds = [search.supervised.bound]

    def run(self, max_rounds: int) -> Result:
        search, structure = self._search, self._search.structure
        supervised = preferred_labeling(structure, search.supervised.scores, self._settings)
        first = supervised[None] if self._relaxation.labelings is None else self._relaxation.labelings
        run = cutting_planes(
            self._solve_master,
            self._separate,
            first.astype(np.int8),
            max_rounds=max_rounds,
            settings=self._settings,
        )
        mixture = run.solution.point
        if self._round_tolerance > self._tolerance and isinstance(self._master, NativeMaster):
            warm = WarmStart(run.solution, np.arange(len(run.cuts))) if self._settings.warm_start else None
            mixture = settled(self._master.solve(run.cuts, warm, *self._last_accuracy()))
        if self._restarts is not None and len(self._node.free) <= _MOST_FOR_EIGENVALUE:
            H = self._node.quadratic(mixture.alpha)
            self._bounds.append(
                lower_bound(structure, mixture.alpha, self._node.ceiling(H, np.zeros(len(H))))
            )

        value, bound = mixture.value, min(max(self._bounds), mixture.value)
        status = "optimal" if relative_gap(value, bound) <= self._tolerance else run.status
        if status == "converged" and (self._restarts is None or mixture.gap > self._tolerance):
            status = "inaccurate"  # no cut was found, but at a point that is not the master's optimum
        scores = mixture.mu @ mixture.scores
        result = Result(
            status,
            value,
            bound,
            "verified",
            {
                "alpha": mixture.alpha,
                "mu": mixture.mu,
                "labelings": mixture.labelings,
                "mixture_scores": scores,
            },
            backend=self._master.name,
            convex_gap=mixture.gap,
            trace=tuple({**row, "bound": max(self._bounds[: row["round"] + 2])} for row in run.trace),
            iterations=self._master.iterations,
        )
        y = preferred_labeling(structure, scores, self._settings)
        pivot_if_slow(search)
        y, fit = switch_many(search, y, search.supervised)
        return with_labeling(
            result, search, *polish(search, [y, supervised] if len(y) <= SMALL else [y], fit)
        )

    def _last_accuracy(self) -> tuple[float, bool]:
        """The last master's tolerance, and whether its gap must be certified or may be estimated.

        On many rows, closing the gap takes longer than all rounds did, and moves the value by a few percent at most.
        """
        n_rows = self._sample.space.n
        if self._settings.tolerance is not None or n_rows <= SMALL:
            return self._tolerance, True
        return (_MEDIUM_GAP, True) if n_rows <= _MEDIUM else (_LARGE_ESTIMATE, False)

    def _solve_master(self, labelings: Array, warm: WarmStart | None) -> MasterSolution:
        certified = self._round_tolerance <= self._tolerance
        mixture = self._master.solve(labelings, warm, self._round_tolerance, certified)
        # A barrier leaves a small weight on every labeling, also on those whose cuts are slack.
        weights = mixture.mu * (mixture.mu * mixture.value > -_IDLE_SLACK * mixture.slopes)
        return MasterSolution(mixture.value, weights, mixture, {"iterations": self._master.iterations})

    def _separate(self, solution: MasterSolution, cuts: Array) -> Array:
        mixture, worthwhile = solution.point, self._tolerance * solution.value

        def violated(labelings: Array, norms: Array, most: int = 1) -> Array:
            longest = np.argsort(-norms)[:most]
            return labelings[longest[norms[longest] > mixture.mu @ mixture.norms + worthwhile]]

        if self._restarts is None:
            labelings, norms = oracles.by_enumeration(self._node, mixture.alpha)
            self._bounds.append(lower_bound(self._search.structure, mixture.alpha, norms.max()))
            is_open = relative_gap(solution.value, max(self._bounds)) > self._tolerance
            return violated(labelings, norms, _CUTS_PER_EXACT_ROUND * is_open)
        near = unseen(violated(*self._sorting.beside_heaviest(mixture)), cuts)
        if len(near) and self._restarts == 0:
            return near
        # That one start is often a fixed point, which says little about the others.
        enough = max(worthwhile, _CLIMB_SHARE * solution.value * (self._restarts == 0))
        far = violated(*self._sorting.from_all(mixture, self._restarts, enough))
        if self._restarts == 0 and len(unseen(far, cuts)) == 0:  # under a hard margin, all are fixed points
            far = violated(*self._sorting.from_all(mixture, _LAST_RESTARTS, enough))
        return np.vstack([near, far])
