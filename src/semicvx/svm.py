"""The supervised SVM as an estimator."""

from collections.abc import Callable
from typing import Any, Self

from . import formulations
from .base import binary_problems, keep_parameters, require_solved
from .formulations import Labels, Program
from .formulations.features import Features
from .jobs import Deadline
from .solvers import Result, solve
from .svm_estimator import SVMEstimator


class SVM(SVMEstimator):
    """The SVM on the labeled rows alone: the baseline of the semi-supervised estimators.

    It has their objective, so unlike ``SVC`` it regularizes the bias. Its parameters and attributes are those
    of `TSVM` that do not concern unlabeled rows.

    Examples
    --------
    >>> SVM().fit([[-2.0], [1.0], [2.0]], ["no", None, "yes"]).transduction_.tolist()
    ['no', 'yes', 'yes']
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        kernel_rank: int | None = None,
        loss: Any = "squared_hinge",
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
        """Fit to the labeled rows, and score all of them."""
        deadline = Deadline(self.time_limit, self.n_jobs)
        features, labels = self._read(X, y)
        problems = [(features, labels, problem, side_info) for problem in binary_problems(labels)]
        results = self._solve_each(SVM._fit_binary, problems, deadline)
        require_solved(results)
        self._adopt(features, labels, results)
        return self

    def _fit_binary(self, features: Features, labels: Labels, problem: Labels, side_info: Any) -> Result:
        program = formulations.svm(features, problem, C=self.C, loss=self.loss)
        return solve(self._edited(program, labels, side_info), **self._solver_settings())
