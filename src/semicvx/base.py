"""What all estimators share: parameters and seeds, edits, and the way from scores to classes."""

import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from .formulations import EditError, Labels, Program, read_labels
from .formulations.arguments import Array
from .solvers import Result

logger = logging.getLogger(__name__)
E = TypeVar("E", bound=BaseEstimator)


class PartlyLabeledMixin(ClassifierMixin):
    """A classifier whose ``y`` may have unlabeled rows."""

    unlabeled: Any

    def predict(self, X: Any) -> Array:
        """The class of each new row, whatever the other rows are."""
        codes = decide(self.decision_function(X))
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labeled rows."""
        check_is_fitted(self)
        labels = read_labels(y, self.unlabeled, known_classes=self.classes_)
        predicted, rows = self.predict(X), labels.labeled
        check_consistent_length(predicted, labels.codes, sample_weight)
        if len(rows) == 0:
            raise ValueError("y has no labeled row to score. Cross-validate with SemiSupervisedKFold.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(predicted[rows] == labels.classes[labels.codes[rows]], weights=weights))


def keep_parameters(estimator: BaseEstimator, arguments: dict[str, Any]) -> None:
    """Store a constructor's ``locals()`` under their own names, as scikit-learn asks."""
    vars(estimator).update({name: value for name, value in arguments.items() if value is not estimator})


def as_baseline(baseline: E, estimator: BaseEstimator, *fitted: str) -> E:
    """A new ``baseline``, given the estimator's parameters, its record of X's columns and these attributes."""
    names = [*vars(baseline), "n_features_in_", "feature_names_in_", *fitted]
    vars(baseline).update({name: getattr(estimator, name) for name in names if hasattr(estimator, name)})
    return baseline


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def solver_settings(estimator: BaseEstimator) -> dict[str, Any]:
    """The parameters that an estimator passes on to `solve`."""
    return {name: getattr(estimator, name) for name in ("backend", "solver", "tolerance", "time_limit")}


def binary_problems(labels: Labels) -> list[Labels]:
    """The labels themselves for two classes, else each class against the rest."""
    n_classes = len(labels.classes)
    return [labels] if n_classes == 2 else [labels.against_rest(code) for code in range(n_classes)]


def change_report(n_changed: int, n_unlabeled: int, why_none: str) -> str:
    """How many rows a method labels differently from its baseline, or why there are none."""
    changed = f"{n_changed:,} of {n_unlabeled:,} unlabeled rows differ from the supervised baseline"
    return (
        f"{changed}." if n_changed else f"{changed}: {why_none if n_unlabeled else 'every row was labeled'}."
    )


def apply_edit(
    edit: Callable[[Program], Program] | None,
    program: Program,
    side_info: Any,
    n_rows: int,
    rows: Any = slice(None),
) -> Program:
    """An estimator's ``edit``, with the entries of ``side_info`` for the program's ``rows`` among its data."""
    if edit is not None and not callable(edit):
        raise EditError(
            f"edit must be one function from program to program, got {type(edit).__name__}. For example: "
            "edit=lambda program: program.with_constraint(name, ...)."
        )
    if side_info is not None:
        if edit is None:
            raise ValueError("side_info is only read by an edit. Pass edit=, or leave side_info out.")
        entries = np.asarray(side_info)
        if entries.ndim == 0:
            raise ValueError(
                f"side_info must be a dense array with an entry for each row of X, got {type(side_info).__name__}."
            )
        if len(entries) != n_rows:
            raise ValueError(f"side_info has {len(entries)} entries; give one for each row of X.")
        program = program.with_data(side_info=entries[rows])
    try:
        edited = program if edit is None else edit(program)
    except KeyError as missing:
        if side_info is None and missing.args == ("side_info",):
            raise EditError("The edit reads side_info. Pass it as fit(X, y, side_info=...).") from missing
        raise
    if not isinstance(edited, Program):
        raise EditError(f"edit must return the edited program, got {type(edited).__name__}.")
    return edited


def as_decisions(columns: Array) -> Array:
    return columns[:, 0] if columns.shape[1] == 1 else columns


def decide(decisions: Array) -> Array:
    """The position in ``classes_`` of each row's class."""
    return (decisions > 0).astype(np.intp) if decisions.ndim == 1 else decisions.argmax(axis=1)


def require_solved(results: Sequence[Result]) -> None:
    """Raise if a program has no solution, and warn if one is unfinished."""
    for result in results:
        logger.info(
            "%s: %s in %.2f s, objective %s", result.method, result.status, result.seconds, result.value
        )
        if not result.variables:
            raise ValueError(f"The program has no solution (status {result.status!r}). {result.message}")
    if unfinished := {(result.rounded or result).status for result in results} - {"optimal", "converged"}:
        remedy = "More time" if unfinished == {"time_limit"} else "Scaling the features or regularizing more"
        warnings.warn(
            f"The solver stopped early ({', '.join(sorted(unfinished))}); the model is the best one found. "
            f"{remedy} usually helps.",
            ConvergenceWarning,
            stacklevel=3,
        )
