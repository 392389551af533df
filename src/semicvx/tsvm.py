"""The transductive SVM as an estimator."""

from collections.abc import Callable
from typing import Any

from .base import keep_parameters
from .formulations import Program
from .solvers import Result, solve
from .transductive import TransductiveEstimator


class TSVM(TransductiveEstimator):
    """Label the unlabeled rows so that the margin on all rows is wide: a local search on `formulations.s3vm`.

    It gains where classes form clusters, as topics of text do, and can lose to ``baseline_`` where they do
    not. X is taken as given, so scale it first. More than two classes are fitted one against the rest.

    Parameters
    ----------
    C, C_unlabeled, kernel, gamma, degree, coef0, loss, unlabeled
        As in `formulations.s3vm`.
    kernel_rank
        Approximate an "rbf" or "poly" kernel through so many rows, in memory that is linear in the number of
        rows. ``result_`` then has no bound.
    positive_fraction
        The share of ``classes_[1]`` among the unlabeled rows: "auto" (estimated), a number, an interval, or
        None for the labeled rows' share. With more classes, a dictionary has one for each class.
    method
        "switch", "cccp" or "annealing".
    edit
        A function from program to program, applied before solving.
    backend, solver, tolerance, random_state
        As in `solve`.
    time_limit
        Seconds for the whole fit, after which the best model so far is kept, with a warning.
    n_jobs, verbose
        How many classes joblib fits at once, and whether to show a progress bar. Without ``n_jobs``, an
        unedited linear model on 10,000 rows or more fits two at once, in threads.

    Attributes
    ----------
    classes_
        The classes in sorted order.
    transduction_, transduction_scores_
        A label and the scores for every training row. Given labels are kept.
    result_
        The `Result`, or a tuple with one for each of more than two classes.
    baseline_
        The fitted supervised `SVM` with the same parameters.
    n_changed_, report_
        How many rows are labeled differently from the baseline, and a sentence that says so or why none is.
    positive_fraction_
        The share or interval that was used.
    coef_, intercept_, dual_coef_, support_, support_vectors_
        The model: weights for the linear kernel, an expansion for the others.

    Examples
    --------
    >>> X = [[-2.0], [-1.5], [-1.0], [1.0], [1.5], [2.0]]
    >>> TSVM().fit(X, ["no", None, None, None, None, "yes"]).transduction_.tolist()
    ['no', 'no', 'no', 'yes', 'yes', 'yes']
    """

    method: str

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
        method: str = "switch",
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

    def _suits_threads(self) -> bool:
        return self.method != "mip" and super()._suits_threads()

    def _solve(self, program: Program) -> Result:
        return solve(program, self.method, **self._solver_settings())
