"""What the SVM-family estimators share: reading X and y, one program per class, and the fitted model."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.validation import check_is_fitted, validate_data

from .base import PartlyLabeledMixin, apply_edit, as_decisions, decide, draw_seed, solver_settings
from .formulations import EditError, Labels, Program, read_labels
from .formulations.arguments import Array
from .formulations.features import MATRIX_FORMAT, Features, LowRankFeatures, features_of
from .formulations.records import SVMFamily
from .formulations.structure import read_structure
from .jobs import Deadline, run_jobs
from .solvers import Result


class SVMEstimator(PartlyLabeledMixin, BaseEstimator):
    """A linear or kernel model with one score, or with one for each of more than two classes."""

    C: float
    loss: Any
    kernel: str
    gamma: float | str
    degree: int
    coef0: float
    edit: Callable[[Program], Program] | None
    random_state: Any
    kernel_rank: int | None = None
    time_limit: float | None = None
    n_jobs: int | None = None
    verbose: bool = False

    def decision_function(self, X: Any) -> Array:
        """The scores of new rows: positive for ``classes_[1]``, or one column per class."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **MATRIX_FORMAT)
        if self._kernel.name == "linear":
            return as_decisions(safe_sparse_dot(X, self.coef_.T) + self.intercept_)
        if self._kernel.name == "precomputed":
            coefficients = np.zeros((X.shape[1], len(self.dual_coef_)))
            coefficients[self.support_] = self.dual_coef_.T
            return as_decisions(safe_sparse_dot(X, coefficients) + self.intercept_)
        return as_decisions(self._kernel.times(X, self.support_vectors_, self.dual_coef_.T) + self.intercept_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _read(self, X: Any, y: Any) -> tuple[Features, Labels]:
        labels = read_labels(y, self.unlabeled)
        X = validate_data(self, X, **MATRIX_FORMAT)
        labels.require_trainable(X.shape[0])
        features = features_of(X, self.kernel, self.gamma, self.degree, self.coef0)
        if self.kernel_rank is not None:
            features = LowRankFeatures.of(features, self.kernel_rank, labels.labeled, self._seed())
        return features, labels

    def _solve_each(
        self, solve_one: Callable[..., Any], problems: Sequence[tuple], deadline: Deadline
    ) -> list[Any]:
        """``solve_one(estimator, *problem)`` for each binary problem, as jobs that share the time limit."""
        kind: Any = type(self)
        unfitted = kind(**{name: getattr(self, name) for name in _parameter_names(kind)})
        unfitted.random_state = self._seed()
        jobs = [
            partial(_solve_in_time, solve_one, unfitted, problem, deadline, len(problems) - position)
            for position, problem in enumerate(problems)
        ]
        how: dict[str, Any] = {"n_jobs": self.n_jobs, "verbose": self.verbose, "title": type(self).__name__}
        return run_jobs(jobs, native_rows=problems[0][0].n_rows * self._suits_threads(), **how)

    def _suits_threads(self) -> bool:
        """cvxpy is not safe in threads, a kernel's jobs take much memory, and a time limit is shared out in turn."""
        settings = solver_settings(self)
        is_native = self.edit is None and isinstance(self.loss, str) and settings["backend"] != "cvxpy"
        return is_native and self.kernel == "linear" and settings["solver"] is settings["time_limit"] is None

    def _seed(self) -> int:
        return self.random_state if isinstance(self.random_state, int) else draw_seed(self.random_state)

    def _solver_settings(self) -> dict[str, Any]:
        return solver_settings(self) | {"random_state": self._seed()}

    def _edited(self, program: Program, labels: Labels, side_info: Any) -> Program:
        assert isinstance(program.family, SVMFamily)
        features = program.family.model.features
        if isinstance(features, LowRankFeatures):  # an edit reads the user's columns, as with any kernel
            program = replace(program, data={**program.data, "X": features.exact.X})
        edited = apply_edit(self.edit, program, side_info, len(labels.codes))
        if self.edit is None:
            return edited
        if type(edited.family) is not type(program.family) or edited["f"].shape != program["f"].shape:
            raise EditError(f"edit must return an edited {program.title!r}, got {edited.title!r}.")
        if isinstance(features, LowRankFeatures) and (on_weights := edited.edits_on("w")):
            raise EditError(
                f"{', '.join(map(repr, on_weights))} uses w, which with kernel_rank does not weigh the columns "
                'of X. Use the scores "f", or the linear kernel.'
            )
        if len(labels.classes) > 2:
            is_freed = not read_structure(edited).keeps_given_labels
            if on_labels := edited.edits_on("y") or ["given labels"] * is_freed:
                raise EditError(
                    f"{', '.join(map(repr, on_labels))} edits the labels, which needs two classes: with "
                    "more, each class has its own program, and their labels are not the final ones."
                )
        return edited

    def _adopt(self, features: Features, labels: Labels, results: Sequence[Result]) -> None:
        """Take the fitted attributes from one result per binary problem."""
        self.classes_, results = labels.classes, self._as_reported(features, results)
        self.result_: Any = results[0] if len(results) == 1 else tuple(results)
        self._adopt_model(features, results)
        self.transduction_scores_ = as_decisions(np.column_stack([result["f"] for result in results]))
        if len(results) == 1 and "y" in results[0].variables:
            self._codes = decide(results[0]["y"])
        else:
            self._codes = np.where(labels.codes < 0, decide(self.transduction_scores_), labels.codes)
        self.transduction_ = self.classes_[self._codes]

    def _adopt_model(self, features: Features, results: Sequence[Result]) -> None:
        """Take what `decision_function` needs, with a column of scores for each result."""
        for name in ("coef_", "dual_coef_", "support_", "support_vectors_"):  # of a fit with another kernel
            self.__dict__.pop(name, None)
        self._kernel = features.kernel
        if isinstance(features, LowRankFeatures):
            self._kernel, self.support_ = features.exact.kernel, features.landmarks
            self.support_vectors_ = features.exact.X[self.support_].astype(np.float64)
            self.dual_coef_ = np.stack([features.whitening @ result["w"] for result in results])
            self.intercept_ = np.array([result["b"] for result in results])
        elif features.is_linear:
            self.coef_ = np.stack([result["w"] for result in results])
            self.intercept_ = np.array([result["b"] for result in results])
        else:
            coefficients = np.stack([result["a"] for result in results])
            self.support_ = np.flatnonzero(coefficients.any(axis=0)) if coefficients.any() else np.arange(1)
            self.dual_coef_, self.intercept_ = coefficients[:, self.support_], coefficients.sum(axis=1)
            if features.kernel.name != "precomputed":
                self.support_vectors_ = features.X[self.support_].astype(np.float64)

    @staticmethod
    def _as_reported(features: Features, results: Sequence[Result]) -> list[Result]:
        return [_without_bound(each) if isinstance(features, LowRankFeatures) else each for each in results]


@cache
def _parameter_names(kind: Any) -> list[str]:
    """`clone` inspects signatures for as long as a small fit takes."""
    return kind._get_param_names()


def _solve_in_time(
    solve_one: Callable[..., Any], estimator: SVMEstimator, problem: tuple, deadline: Deadline, n_waiting: int
) -> Any:
    timed = copy(estimator)
    timed.time_limit = deadline.share(n_waiting)
    return solve_one(timed, *problem)


def _without_bound(result: Result) -> Result:
    """A bound for a low-rank kernel says nothing of the exact kernel's optimum."""
    return replace(
        result,
        status="converged" if result.status == "optimal" else result.status,
        bound=None,
        certificate=None,
        supervised=result.supervised and _without_bound(result.supervised),
        rounded=result.rounded and _without_bound(result.rounded),
        pool=tuple(map(_without_bound, result.pool)),
        trace=tuple({name: each for name, each in row.items() if name != "bound"} for row in result.trace),
    )
