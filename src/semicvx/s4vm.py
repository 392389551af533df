"""S4VM as an estimator: a pool of low-density separators, and the changes that gain under all of them."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.optimize import LinearConstraint
from sklearn.utils.validation import check_is_fitted

from . import formulations
from .base import (
    as_baseline,
    as_decisions,
    binary_problems,
    change_report,
    decide,
    keep_parameters,
    require_solved,
)
from .formulations import EditError, Labels, Program
from .formulations.arguments import Array, one_of, positive, whole
from .formulations.features import Features
from .formulations.records import Balance
from .formulations.safety.gain_loss import read_risk
from .formulations.structure import read_structure
from .jobs import Deadline
from .learners import Opinion
from .revisions import NewLabels, confidence
from .solvers import Result, solve
from .svm import SVM
from .transductive import TransductiveEstimator

POOLS = {"sampling": "sampled_pool", "annealing": "annealed_pool"}
_STARTS = 100
_SHARE_MARGIN = 0.2  # of the rarer side's share among the labeled rows


class S4VM(TransductiveEstimator):
    """Change the supervised SVM's labels only so that they gain under every separator: `formulations.s4vm`.

    If one of ``labelings_`` is the truth, ``transduction_`` is at least as accurate as ``baseline_``. That is
    seldom exactly so, and then it can lose, though less often than `TSVM`. ``predict`` has no guarantee: it
    treats a new row like the unlabeled row with the same votes and the nearest baseline score. Other
    parameters and attributes are those of `TSVM`, without the weights of a single model.

    Parameters
    ----------
    C_unlabeled
        By default the unlabeled rows together weigh as much as the labeled ones.
    positive_fraction
        It binds the separators, not the final labels. "auto" is `TSVM`'s interval, widened to hold the
        labeled rows' share with a margin.
    pool
        How the separators are found: "sampling" (and clustering) or "annealing".
    n_separators, n_starts
        The largest size of the pool, and the local searches for each class. By default the classes share 100.
    risk, integer
        As in `formulations.s4vm`.
    edit
        A function from S3VM to S3VM. The separators and the final labels meet its constraints on the labels.
        Gains are then counted from the baseline's labels as these constraints repair them.

    Attributes
    ----------
    labelings_
        A column of labels for each separator, the one of least objective first.
    searches_
        The `Result` of the search, with its ``pool``, for each binary problem.
    result_
        The `Result` of the worst-case program, on all classes at once; None without unlabeled rows.
    worst_case_gain_
        The least gain in accuracy over the separators, on a scale from 0 to 1.

    Examples
    --------
    >>> X = [[-2.0], [-1.5], [-1.0], [1.0], [1.5], [2.0]]
    >>> S4VM().fit(X, ["no", None, None, None, None, "yes"]).transduction_.tolist()
    ['no', 'no', 'no', 'yes', 'yes', 'yes']
    """

    pool: str
    n_separators: int
    n_starts: int | None
    risk: float
    integer: bool

    def __init__(
        self,
        C: float = 1.0,
        *,
        C_unlabeled: float | None = None,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        kernel_rank: int | None = None,
        loss: Any = "squared_hinge",
        positive_fraction: Any = "auto",
        pool: str = "sampling",
        n_separators: int = 10,
        n_starts: int | None = None,
        risk: float = 3.0,
        integer: bool = True,
        unlabeled: Any = None,
        edit: Callable[[Program], Program] | None = None,
        backend: str = "auto",
        solver: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, side_info: Any = None) -> Self:
        """Fit to all rows, and label those whose entry of ``y`` is missing.

        ``side_info`` has one entry per row, which ``edit`` reads as ``program.data["side_info"]``.
        """
        deadline = Deadline(self.time_limit, self.n_jobs)
        features, labels = self._read(X, y)
        labels.warn_if_all_labeled()
        read_risk(self.risk)
        found = self._solve_classes(S4VM._search, features, labels, side_info, deadline)
        searches, U = [search for search, _, _ in found], labels.unlabeled
        require_solved(searches)
        self.classes_, self.baseline_ = labels.classes, self._baseline(features, labels, searches)

        # With more than two classes, the t-th separator joins the t-th best of each class.
        size = max(len(search.pool) for search in searches)
        members = [search.pool[t % len(search.pool)] for t in range(size) for search in searches]
        self._separators = as_baseline(SVM(), self)
        self._separators._adopt_model(features, members)
        keys = self._votes(np.column_stack([member["f"] for member in members]))
        votes = keys if len(searches) > 1 else np.column_stack([decide(member["y"]) for member in members])
        votes = np.where(labels.codes[:, None] < 0, votes, labels.codes[:, None])
        self.searches_, self.labelings_ = tuple(self._as_reported(features, searches)), self.classes_[votes]

        scores = self.baseline_.transduction_scores_
        base, (_, repaired, limits) = Opinion(decide(scores), scores), found[0]
        start, self._codes = (base.codes if repaired is None else repaired)[U], labels.codes.copy()
        self._codes[U] = self._choose(votes[U], start, confidence(scores[U]), limits, deadline)
        self.n_changed_ = int(np.count_nonzero(self._codes[U] != base.codes[U]))
        self._revision = NewLabels(keys[U], base.of_rows(U), self._codes[U]) if self.n_changed_ else None
        self.transduction_ = self.classes_[self._codes]
        self.transduction_scores_ = self._revision.scores(keys, base, U) if self._revision else scores
        self.report_ = self._report_on(votes[U], start, int(np.count_nonzero(start != base.codes[U])))
        return self

    def decision_function(self, X: Any) -> Array:
        """The baseline's scores of new rows. A row that changes its class is just across the border."""
        check_is_fitted(self)
        scores = self.baseline_.decision_function(X)
        if self._revision is None:
            return scores
        votes = self._votes(self._separators.decision_function(X))
        return self._revision.scores(votes, Opinion(decide(scores), scores))

    def _shares(self, features: Features, labels: Labels, problems: list[Labels]) -> list[Any]:
        """A wrong share misleads all separators alike, so the default leaves them more room than a TSVM."""
        shares = super()._shares(features, labels, problems)
        if not isinstance(self.positive_fraction, str):
            return shares
        seen = [float(np.mean(problem.signs[labels.labeled] > 0)) for problem in problems]
        margins = [_SHARE_MARGIN * min(share, 1 - share) for share in seen]
        return [
            (min(low, share - margin), max(high, share + margin))
            for (low, high), share, margin in zip(shares, seen, margins, strict=True)
        ]

    def _unlabeled_cost(self, labels: Labels) -> float | None:
        """At a TSVM's cost, the model learns a random start by heart instead of leaving it."""
        default = positive("C", self.C) * min(1, len(labels.labeled) / max(len(labels.unlabeled), 1))
        return default if self.C_unlabeled is None else self.C_unlabeled

    def _solve(self, program: Program, n_programs: int = 1) -> Result:
        size, method = whole("n_separators", self.n_separators), POOLS[one_of("pool", self.pool, POOLS)]
        n_starts = max(_STARTS // n_programs, size) if self.n_starts is None else self.n_starts
        return solve(program, method, n_separators=size, n_starts=n_starts, **self._solver_settings())

    def _search(
        self, features: Features, labels: Labels, problem: Labels, share: Any, side_info: Any
    ) -> tuple[Result, Array | None, LinearConstraint | None]:
        """The pool. Under edits on the labels, also the baseline's repaired labels and the edits' limits."""
        program = self._program(features, labels, problem, share, side_info)
        structure = read_structure(program)
        if not structure.keeps_given_labels:
            raise EditError(
                "S4VM cannot carry a program without its 'given labels': it changes none of them."
            )
        if (edits := structure.label_edits) and edits.constraints and not self.integer:
            raise EditError(f"Rounding could break {', '.join(map(repr, edits.names))}. Use integer=True.")
        search = self._solve(program, len(binary_problems(labels)))
        if edits is None or not search.variables:
            return search, None, None
        if "balance" in program.parts and isinstance(program.parts["balance"].record, Balance):
            program = program.without("balance")
        settings: dict[str, Any] = self._solver_settings() | {"time_limit": None}
        repaired = solve(program, "supervised", **settings)
        given = edits.rows @ problem.signs
        limits = LinearConstraint(edits.rows[:, labels.unlabeled], edits.lower - given, edits.upper - given)
        return search, decide(repaired["y"]), limits if len(given) else None

    def _choose(
        self, votes: Array, start: Array, sureness: Array, limits: LinearConstraint | None, deadline: Deadline
    ) -> Array:
        """The unlabeled rows' classes."""
        self.result_, self.worst_case_gain_ = None, 0.0
        if len(votes) == 0:
            return start
        signed = (lambda codes: codes) if limits is None else (lambda codes: 2 * codes - 1)
        program = formulations.s4vm(
            signed(votes),
            signed(start),
            risk=self.risk,
            integer=self.integer,
            confidence=sureness,
            limits=limits,
        )
        self.result_ = result = solve(program, time_limit=deadline.share(), random_state=self._seed())
        if not (result.variables and result["gains"].min() > 0):
            return start
        codes = result["prediction"] if limits is None else decide(result["prediction"])
        gains = (votes == codes[:, None]).mean(axis=0) - (votes == start[:, None]).mean(axis=0)
        self.worst_case_gain_ = float(gains.min())
        return codes

    def _votes(self, scores: Array) -> Array:
        """Each separator's class, from the scores of all their models side by side."""
        width = len(self.classes_) if len(self.classes_) > 2 else 1
        return decide(as_decisions(scores.reshape(-1, width))).reshape(len(scores), -1)

    def _report_on(self, votes: Array, start: Array, n_repaired: int) -> str:
        pool = f"the pool of {votes.shape[1]}"
        why = f"no change mends over {self.risk:g} times the rows it spoils under every separator in {pool}"
        if (votes == start[:, None]).all(axis=0).any():
            why = "one of the separators agrees with it on all of them"
        report = change_report(self.n_changed_, len(votes), why)
        if n_repaired:
            report += f" The edit alone changes {n_repaired:,}."
        if self.worst_case_gain_ > 0:
            gain = f"{100 * self.worst_case_gain_:.3g} points{' beyond that' if n_repaired else ''}"
            report += f" Accuracy rises by at least {gain} if the truth is a separator in {pool}."
        return report
