"""`MaxEnt`: its parameters, its fitted attributes and its predictions."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.validation import check_is_fitted, validate_data

from ..base import (
    PartlyLabeledMixin,
    apply_edit,
    as_baseline,
    change_report,
    draw_seed,
    keep_parameters,
    require_solved,
    solver_settings,
)
from ..formulations import EditError, Labels, Program, read_labels
from ..formulations.arguments import Array, whole
from ..formulations.entropy.dual import dual_of
from ..formulations.features import MATRIX_FORMAT
from ..formulations.neighbors import EXACT_SEARCH_ROWS, principal_axes
from ..graph_extension import GraphExtension
from ..jobs import run_jobs
from ..solvers import solve
from ..solvers.entropy.compiled import normalized
from .declaration import Declaration, is_auto, wants_graph

_COMPONENTS = 50


class MaxEnt(PartlyLabeledMixin, BaseEstimator):
    """Spread the labels over a graph of all rows, as uncertainly as the labels allow: `formulations.maxent`.

    It gains where near rows share a class, and can lose to ``baseline_`` where they do not. Distances are
    Euclidean, so give the features comparable scales. With no unlabeled row it is logistic regression.

    Parameters
    ----------
    prior, slack_cost, labeled_share, n_neighbors, graph_penalty, clamp, class_similarity, unlabeled
        As in `formulations.maxent`.
    alpha, width
        As there, or "auto", which follows the spread of X. With unlabeled rows, a hard box is then
        wide enough to be feasible.
    gamma
        As there, or "auto": 3000 for squared differences and 10 for absolute ones. With ``clamp=False`` it
        is a tenth of that, and ``labeled_share`` defaults to a half.
    graph
        "knn", "topics", "mst", a square matrix or a `Graph` over the training rows, or None. "auto" is
        "topics" for rows like tf-idf and "knn" for others. With None the unlabeled rows count only if
        ``labeled_share`` is given, since without a graph they seldom help.
    equalize
        As in `formulations.maxent`. By default only the "knn" and "topics" graphs are equalized.
    intercept
        Whether to impose the class shares. "auto" does, unless most rows of a graph are labeled.
    class_prior
        Known shares, None for the labeled rows', or "auto": those, moved towards equal shares as far as
        chance explains their differences. With a graph, "auto" aims at these shares of the predicted labels,
        and gives a class at least the rows that the graph plainly does. Other shares fix the mean of P.
    n_components
        Fit on so many principal components of a dense X. "auto" takes 50 for a graph of over 20,000 rows.
    edit
        A function from program to program, applied before solving. It gets `formulations.maxent`, or
        `formulations.maxent_dual` if it asks for a variable that only the dual has, such as ``W``.
    method, backend, solver, tolerance, time_limit, random_state
        As in `solve`.
    verbose
        Whether to show a progress bar.

    Attributes
    ----------
    classes_
        The classes in sorted order.
    transduction_, transduction_scores_
        A label and the class probabilities of every training row. Given labels are kept.
    result_, baseline_
        The `Result`, and the fitted supervised `MaxEnt` with the same prior and no edit.
    n_changed_, report_
        How many rows are labeled differently from the baseline, and a sentence that says so or why none is.
    coef_, intercept_
        The weights, one row per class. With a graph they are not the classifier.

    Examples
    --------
    >>> X = [[-2.0], [-1.5], [-1.0], [1.0], [1.5], [2.0]]
    >>> MaxEnt(n_neighbors=2).fit(X, ["no", None, None, None, None, "yes"]).transduction_.tolist()
    ['no', 'no', 'no', 'yes', 'yes', 'yes']
    """

    def __init__(
        self,
        prior: str | None = "gaussian",
        *,
        alpha: float | str = "auto",
        width: Any = "auto",
        slack_cost: float = 1.0,
        graph: Any = "auto",
        n_neighbors: int = 10,
        gamma: float | str = "auto",
        graph_penalty: str = "squared",
        equalize: bool | None = None,
        clamp: bool | None = None,
        labeled_share: float | None = None,
        intercept: bool | str = "auto",
        class_prior: Any = "auto",
        class_similarity: Any = None,
        n_components: int | str | None = "auto",
        unlabeled: Any = None,
        edit: Callable[[Program], Program] | None = None,
        method: str = "auto",
        backend: str = "auto",
        solver: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, side_info: Any = None) -> Self:
        """Fit to all rows, and label those whose entry of ``y`` is missing.

        ``side_info`` has one entry per row, which ``edit`` reads as ``program.data["side_info"]``.
        """
        X = validate_data(self, X, **MATRIX_FORMAT)
        labels = read_labels(y, self.unlabeled)
        labels.require_trainable(X.shape[0])
        if wants_graph(self) or self.labeled_share not in (None, 1):
            labels.warn_if_all_labeled()
        self._axes = self._principal_axes(X, wants_graph(self) and len(labels.unlabeled) > 0)
        X = self._projected(X)
        run_jobs([partial(self._fit, X, labels, side_info)], verbose=self.verbose, title="MaxEnt")

        # A prior that suits the graph's program may have no supervised optimum.
        changes = {"prior": self.prior if self.prior not in (None, "none") else "gaussian", "edit": None}
        changes |= {"graph": None, "labeled_share": None, "clamp": None, "class_similarity": None}
        self.baseline_ = as_baseline(MaxEnt(), self, *filter(_is_fitted, vars(self))).set_params(**changes)
        if self._is_semi_supervised or self.edit is not None or self.class_similarity is not None:
            self.baseline_.set_params(method="auto")._fit(X, labels, None)
        self.n_changed_ = int(np.count_nonzero(self.transduction_ != self.baseline_.transduction_))
        self.report_ = self._report(len(labels.unlabeled))
        return self

    def predict_proba(self, X: Any) -> Array:
        """The class probabilities of each new row. With a graph they rank well but are far too timid."""
        scores = self._scores(X)
        return scores if self._extension is not None else _probabilities(scores)

    def predict(self, X: Any) -> Array:
        """The class of each new row, whatever the other rows are."""
        scores = self._scores(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **MATRIX_FORMAT)
        if self._extension is not None:
            return self._extension(self._projected(X))
        return _linear_scores(X, self.coef_.T, self.intercept_)

    def _fit(self, X: Any, labels: Labels, side_info: Any) -> None:
        declared = Declaration(self, X, labels)
        program, self._is_semi_supervised = declared.program(), declared.is_semi_supervised
        rows = np.arange(X.shape[0]) if self._is_semi_supervised else labels.labeled
        settings: dict[str, Any] = solver_settings(self) | {"random_state": draw_seed(self.random_state)}
        try:
            program = apply_edit(self.edit, program, side_info, X.shape[0], rows)
        except KeyError:  # the weights are variables of the dual alone
            program = apply_edit(self.edit, dual_of(program), side_info, X.shape[0], rows)
        if len(rows) < X.shape[0] and (on_rows := program.edits_on("P", "S")):
            raise EditError(
                f"{', '.join(map(repr, on_rows))} is on rows, but the program holds the labeled ones alone. Give "
                "a graph or a labeled_share below 1, or pass only the labeled rows."
            )
        self.result_ = result = solve(program, self.method, **settings)
        require_solved([result])

        self.classes_, W, self.intercept_ = labels.classes, result["W"], result["b"]
        self.coef_ = (W if self._axes is None else self._axes @ W).T
        P = result["P"] if len(rows) == X.shape[0] else _probabilities(_linear_scores(X, W, result["b"]))
        self.transduction_scores_ = P = normalized(P)
        codes = labels.codes.copy()
        codes[labels.unlabeled] = P.take(labels.unlabeled, axis=0).argmax(axis=1)
        self.transduction_ = self.classes_[codes]
        # The weights alone give P only if nothing else in the program acts on single rows.
        is_linear = declared.graph is None and self.class_similarity is None and not program.edits_on("P")
        self._extension = None if is_linear else GraphExtension(X, P, whole("n_neighbors", self.n_neighbors))

    def _principal_axes(self, X: Any, has_graph: bool) -> Array | None:
        if is_auto(self.n_components):
            is_large = X.shape[0] > EXACT_SEARCH_ROWS and X.shape[1] > _COMPONENTS and not sp.issparse(X)
            is_free = self.edit is None and np.ndim(self.width) == 0  # nothing refers to single features
            return principal_axes(X, _COMPONENTS) if has_graph and is_large and is_free else None
        if self.n_components is not None and sp.issparse(X):
            raise ValueError("n_components needs a dense X. Put TruncatedSVD before MaxEnt in a Pipeline.")
        return (
            None if self.n_components is None else principal_axes(X, whole("n_components", self.n_components))
        )

    def _projected(self, X: Any) -> Any:
        return X if self._axes is None else safe_sparse_dot(X, self._axes.astype(X.dtype))

    def _report(self, n_unlabeled: int) -> str:
        why = "the unlabeled rows moved no probability past another"
        if not self._is_semi_supervised:
            why = "without a graph or a labeled_share, the unlabeled rows take no part"
        return change_report(self.n_changed_, n_unlabeled, why)


def _linear_scores(X: Any, W: Array, b: Array) -> Array:
    """A column for each class, or just the second of two classes' lead."""
    return X @ (W[:, 1] - W[:, 0]) + (b[1] - b[0]) if len(b) == 2 else X @ W + b


def _probabilities(scores: Array) -> Array:
    return np.column_stack([expit(-scores), expit(scores)]) if scores.ndim == 1 else softmax(scores, axis=1)


def _is_fitted(name: str) -> bool:
    is_comparison = name in ("baseline_", "n_changed_", "report_")
    return (name.endswith("_") or name.startswith("_")) and not is_comparison
