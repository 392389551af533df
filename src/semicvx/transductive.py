"""What the estimators over the S3VM share: its programs, the class shares and the supervised baseline."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from . import formulations
from .base import as_baseline, binary_problems, change_report, require_solved
from .class_share import estimate_shares
from .formulations import Labels, Program
from .formulations.features import Features
from .jobs import Deadline
from .solvers import Result
from .svm import SVM
from .svm_estimator import SVMEstimator

_ROUNDED_SHARES = 0.05


class TransductiveEstimator(SVMEstimator):
    """Builds one S3VM per binary problem, and leaves the way to solve it to a subclass."""

    C_unlabeled: float | None
    positive_fraction: Any

    def fit(self, X: Any, y: Any, side_info: Any = None) -> Self:
        """Fit to all rows, and label those whose entry of ``y`` is missing.

        ``side_info`` has one entry per row, which ``edit`` reads as ``program.data["side_info"]``.
        """
        deadline = Deadline(self.time_limit, self.n_jobs)
        features, labels = self._read(X, y)
        labels.warn_if_all_labeled()
        results = self._solve_classes(type(self)._fit_binary, features, labels, side_info, deadline)
        require_solved(results)
        self._adopt(features, labels, results)
        self.baseline_ = self._baseline(features, labels, results)
        self.n_changed_ = int(np.count_nonzero(self._codes != self.baseline_._codes))
        self.report_ = self._report(len(labels.unlabeled))
        return self

    def _solve_classes(
        self,
        solve_one: Callable[..., Any],
        features: Features,
        labels: Labels,
        side_info: Any,
        deadline: Deadline,
    ) -> list[Any]:
        """Call ``solve_one`` with the arguments of `_program`, for each binary problem."""
        problems = binary_problems(labels)
        shares = self._shares(features, labels, problems)
        self.positive_fraction_ = shares[0] if len(shares) == 1 else tuple(shares)
        tasks = [(features, labels, *pair, side_info) for pair in zip(problems, shares, strict=True)]
        return self._solve_each(solve_one, tasks, deadline)

    def _fit_binary(self, *task: Any) -> Result:
        return self._solve(self._program(*task))

    def _program(
        self, features: Features, labels: Labels, problem: Labels, share: Any, side_info: Any
    ) -> Program:
        costs = {"C": self.C, "C_unlabeled": self._unlabeled_cost(labels), "loss": self.loss}
        program = formulations.s3vm(features, problem, positive_fraction=share, **costs)
        return self._edited(program, labels, side_info)

    def _unlabeled_cost(self, labels: Labels) -> float | None:
        return self.C_unlabeled

    @abstractmethod
    def _solve(self, program: Program) -> Result: ...

    def _shares(self, features: Features, labels: Labels, problems: list[Labels]) -> list[Any]:
        wanted = self.positive_fraction
        if isinstance(wanted, str) and wanted == "auto":
            return estimate_shares(features, labels, problems)
        if isinstance(wanted, Mapping) and set(wanted) == set(labels.classes.tolist()):
            shares = [wanted[name] for name in labels.classes.tolist()]
            least, most = (sum(end(share) for share in shares) for end in (np.min, np.max))
            if not least - _ROUNDED_SHARES <= 1 <= most + _ROUNDED_SHARES:
                raise ValueError(f"positive_fraction is impossible: the shares {wanted} cannot sum to 1.")
            return shares[-len(problems) :]
        if wanted is not None and len(problems) > 1:
            raise ValueError(
                'With more than two classes, positive_fraction must be "auto", None, or a dictionary with a '
                f"share or an interval for each of {labels.classes.tolist()}; got {wanted!r}."
            )
        return [wanted] * len(problems)

    def _baseline(self, features: Features, labels: Labels, results: list[Result]) -> SVM:
        """Every search starts from the supervised fit, so the baseline needs no solve of its own."""
        baseline = as_baseline(SVM(), self)
        baseline._adopt(features, labels, [result.supervised or result for result in results])
        return baseline

    def _report(self, n_unlabeled: int) -> str:
        why = "C_unlabeled is 0" if self.C_unlabeled == 0 else "the search ended on them"
        return change_report(self.n_changed_, n_unlabeled, f"its labels meet the class share, and {why}")
