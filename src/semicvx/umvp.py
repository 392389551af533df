"""UMVP as an estimator: any learners and any baseline, combined for the worst case of a measure."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator
from sklearn.metrics import fbeta_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import _num_samples, check_is_fitted, validate_data

from . import formulations
from .base import (
    PartlyLabeledMixin,
    apply_edit,
    change_report,
    decide,
    draw_seed,
    keep_parameters,
    require_solved,
)
from .formulations import Labels, Measure, Program, read_labels
from .formulations.arguments import Array, one_of
from .formulations.safety.measures import NAMES, Accuracy, FMeasure, Ranking, undefined_for
from .formulations.safety.minimax import read_measure
from .formulations.safety.weights import read_mixtures
from .jobs import Deadline, run_jobs
from .learners import Learner, MinusOne, Opinion, by_name, fit_learner, positive_classes, scores_for
from .maxent import MaxEnt
from .relaxed import WellSVM
from .revisions import NewLabels, NewRanks, confidence, merged_labels, scores_that_give
from .solvers import Result, solve
from .svm import SVM
from .tsvm import TSVM


class UMVP(PartlyLabeledMixin, BaseEstimator):
    """Change the baseline's prediction only so that it gains whichever learner is right: `formulations.umvp`.

    If the labels that one learner gives the unlabeled rows are the true ones, ``transduction_`` (for a ranking
    measure ``transduction_scores_``) is no worse than the baseline's. ``predict`` has no such guarantee: it
    treats a new row like the unlabeled row with the same votes and the nearest baseline score.

    Parameters
    ----------
    learners
        A list or a dictionary of classifiers, fitted as in `compare`. The default is `MaxEnt`, and `TSVM`
        and `WellSVM` with the parameters of the baseline if that is an `SVM`.
    baseline
        Any classifier. The default is ``SVM()``.
    metric, k, beta
        The ``measure`` and its parameters, as in `formulations.umvp`. A `Measure` of your own is given the
        baseline's labels, or its scores if it has the attribute ``ranks = True``.
    pos_label
        The positive class. By default it is the later of two. With more, each class has its own program,
        unless the metric is accuracy.
    weights
        None for the whole simplex, "uniform", or mixtures of the learners as in `formulations.umvp`.
    edit
        A function from program to program, for linear constraints on the weights ``program["alpha"]``.
    unlabeled, backend, solver, tolerance, random_state
        As in `TSVM`. The learners keep their own settings, and get a seed if they have none.
    time_limit
        Seconds, shared by the learners that have this parameter. The last step always runs to its end.
    n_jobs, verbose
        How many learners joblib fits at once, and whether to show a progress bar.

    Attributes
    ----------
    classes_, transduction_, transduction_scores_, n_changed_, report_
        As in `TSVM`. For a ranking measure, ``n_changed_`` counts the rows whose place changed.
    worst_case_gain_
        The checked least gain over the admissible weights, on a scale from 0 to 1.
    baseline_, learners_
        The fitted baseline, and the fitted learners by name.
    result_
        The `Result`, or a tuple with one per class. It is None where there was nothing to solve.

    Examples
    --------
    >>> from semicvx.datasets import moons
    >>> from semicvx import hide_labels
    >>> data = moons()
    >>> model = UMVP(baseline=SVM(**data.parameters), metric="f1")
    >>> model.fit(data.X, hide_labels(data.y, 6, random_state=0)).worst_case_gain_ > 0
    True
    """

    def __init__(
        self,
        learners: Any = None,
        baseline: Any = None,
        *,
        metric: str | Measure = "accuracy",
        k: int | None = None,
        beta: float = 1.0,
        pos_label: Any = None,
        weights: Any = None,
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
        """Fit the baseline and the learners, and label the rows whose entry of ``y`` is missing.

        ``side_info`` has one entry per row. ``edit`` finds the unlabeled rows' in ``program.data["side_info"]``.
        """
        deadline, labels = Deadline(self.time_limit, self.n_jobs), read_labels(y, self.unlabeled)
        validate_data(self, X, skip_check_array=True)
        labels.require_trainable(_num_samples(X))
        labels.warn_if_all_labeled()
        U, (baseline, learners) = labels.unlabeled, self._estimators()
        if not isinstance(self.metric, Measure):
            one_of("metric", self.metric, NAMES)
        measure = read_measure(self.metric, len(U), self.k, self.beta) if len(U) else Accuracy()
        classes, mixtures = self._positive_classes(labels, measure), self._mixtures(len(learners))
        learners = learners if len(U) else {}
        seed = draw_seed(self.random_state)

        jobs = [partial(fit_learner, baseline, X, labels, seed)] + [
            partial(_fit_in_time, each, X, labels, seed, deadline, len(learners) - position)
            for position, each in enumerate(learners.values())
        ]
        (self._baseline, base), *fits = run_jobs(jobs, n_jobs=self.n_jobs, verbose=self.verbose, title="UMVP")
        self._learners = [learner for learner, _ in fits]
        self.classes_, self.baseline_ = labels.classes, self._baseline.model
        self.learners_ = {name: each.model for name, each in zip(learners, self._learners, strict=True)}

        votes, before = np.array([each.codes[U] for _, each in fits]).T, base.of_rows(U)
        edited = partial(apply_edit, self.edit, side_info=side_info, n_rows=len(labels.codes), rows=U)
        results = [self._solve(votes, before, code, measure, mixtures, edited, seed) for code in classes]
        require_solved([result for result in results if result])
        self.result_ = results[0] if len(results) == 1 else tuple(results)
        self.worst_case_gain_ = float(np.mean([result.value or 0.0 if result else 0.0 for result in results]))
        self._revision: NewLabels | NewRanks | None = None
        self.n_changed_, self._is_ranking = 0, _ranks(measure)
        if self.worst_case_gain_ > 0:
            # New rows will have scores only, so the votes that identify a row are read from those.
            keys = np.column_stack([decide(each.scores) for _, each in fits])
            self._revise(votes, keys[U], before, dict(zip(classes, results, strict=True)), measure, mixtures)
        final = (
            self._kept(base) if self._revision is None else _by_scores(self._revision.scores(keys, base, U))
        )
        self.transduction_scores_ = final.scores
        self.transduction_ = self.classes_[np.where(labels.codes < 0, final.codes, labels.codes)]
        self.report_ = self._report(len(U), measure, results)
        return self

    def decision_function(self, X: Any) -> Array:
        """The scores of new rows: positive for ``classes_[1]``, or one column per class."""
        return self._opinion(X).scores

    def predict(self, X: Any) -> Array:
        """The class of each new row, whatever the other rows are."""
        codes = self._opinion(X).codes
        return self.classes_[codes]

    def __sklearn_tags__(self) -> Tags:
        tags, (baseline, learners) = super().__sklearn_tags__(), self._estimators()
        parts = [
            each.estimator if isinstance(each, MinusOne) else each for each in (baseline, *learners.values())
        ]
        for name in ("sparse", "pairwise", "allow_nan"):
            setattr(tags.input_tags, name, all(getattr(get_tags(each).input_tags, name) for each in parts))
        return tags

    def _opinion(self, X: Any) -> Opinion:
        check_is_fitted(self)
        base = self._baseline.opinion(X)
        if self._revision is None:
            return self._kept(base)
        keys = np.column_stack([decide(each.scores(X)) for each in self._learners])
        return _by_scores(self._revision.scores(keys, base))

    def _kept(self, base: Opinion) -> Opinion:
        """Some baselines' labels do not follow from their scores. Mending the scores would reorder the rows."""
        return base if self._is_ranking else _by_scores(scores_that_give(base.codes, base.scores))

    def _estimators(self) -> tuple[Any, dict[str, Any]]:
        baseline = SVM() if self.baseline is None else self.baseline
        if self.learners is not None:
            return baseline, by_name(self.learners, "learners")
        shared = baseline.get_params() if isinstance(baseline, SVM) else {}
        is_kernel = get_tags(baseline).input_tags.pairwise
        shared |= {"edit": None, "kernel": "precomputed" if is_kernel else shared.get("kernel", "linear")}
        learners = {"TSVM": TSVM(**shared), "WellSVM": WellSVM(**shared)}
        return baseline, learners if is_kernel else {**learners, "MaxEnt": MaxEnt()}

    def _positive_classes(self, labels: Labels, measure: Any) -> list[Any]:
        """A class for each program, or None for one program on all classes."""
        classes = positive_classes(labels, self.pos_label)
        takes_codes = isinstance(measure, Measure) and not _ranks(measure) and len(classes) > 1
        return [None] if takes_codes or isinstance(measure, Accuracy) else classes

    def _mixtures(self, n_learners: int) -> Array | None:
        if isinstance(self.weights, str):
            one_of("weights", self.weights, ["uniform"])
            return np.full((1, n_learners), 1 / n_learners)
        return None if self.weights is None else read_mixtures(self.weights, n_learners)

    def _solve(
        self,
        votes: Array,
        before: Opinion,
        code: int | None,
        measure: Any,
        mixtures: Array | None,
        edited: Callable[[Program], Program],
        seed: int,
    ) -> Result | None:
        if votes.size == 0:
            return None
        baseline = before.codes
        if code is not None:
            votes = (votes == code).astype(int)
            baseline = scores_for(before.scores, code) if _ranks(measure) else (baseline == code).astype(int)
        if len(undefined := undefined_for(measure, votes)):
            # These learners keep their places in alpha, with no weight and another learner's votes.
            mixtures = read_mixtures(mixtures, votes.shape[1])
            mixtures[:, undefined] = 0
            mixtures = mixtures[mixtures.any(axis=1)]
            if len(mixtures) == 0:
                return None
            votes[:, undefined] = votes[:, [mixtures[0].argmax()]]
            mixtures /= mixtures.sum(axis=1, keepdims=True)
        sureness = confidence(before.scores)
        program = edited(
            formulations.umvp(
                votes, baseline, self.metric, k=self.k, beta=self.beta, weights=mixtures, confidence=sureness
            )
        )
        return solve(
            program, backend=self.backend, solver=self.solver, tolerance=self.tolerance, random_state=seed
        )

    def _revise(
        self, votes: Array, keys: Array, before: Opinion, results: dict[Any, Any], measure: Any, mixtures: Any
    ) -> None:
        if _ranks(measure):
            ranks = {
                code: rankdata(result["prediction"] if result else scores_for(before.scores, code))
                for code, result in results.items()
            }
            self._revision = NewRanks(keys, before, ranks)
            self.n_changed_ = int(
                np.any([each["changed"] for each in results.values() if each], axis=0).sum()
            )
            return
        codes = merged_labels(results, before, len(self.classes_))
        if isinstance(measure, FMeasure) and len(results) > 1:
            # The classes' programs can claim one row twice, so their values say nothing of the merged labels.
            mean_f = partial(
                fbeta_score, beta=self.beta, labels=list(results), average="macro", zero_division=0
            )
            gains = [mean_f(truth, codes) - mean_f(truth, before.codes) for truth in votes.T]
            self.worst_case_gain_ = max(float((read_mixtures(mixtures, len(gains)) @ gains).min()), 0.0)
        if self.worst_case_gain_ > 0:
            self._revision = NewLabels(keys, before, codes)
            self.n_changed_ = int(np.count_nonzero(codes != before.codes))

    def _report(self, n_unlabeled: int, measure: Any, results: list[Result | None]) -> str:
        name = type(measure).__name__ if isinstance(measure, Measure) else str(measure)
        name = name if len(results) == 1 else f"the classes' mean {name}"
        is_simplex = self.weights is None and self.edit is None
        scope = "whichever learner is right" if is_simplex else "under all admissible weights of the learners"
        why = f"no change was found that raises {name} {scope}"
        if not any(results):
            why = f"the learners give them all one class, so {name} is undefined"
        report = change_report(self.n_changed_, n_unlabeled, why)
        premise = "if one learner's labels are the true ones" if is_simplex else scope
        gain = f" That raises {name} by at least {100 * self.worst_case_gain_:.3g} points {premise}."
        return report + gain * (self.n_changed_ > 0)


def _fit_in_time(
    learner: Any, X: Any, labels: Labels, seed: int, deadline: Deadline, n_waiting: int
) -> tuple[Learner, Opinion]:
    return fit_learner(learner, X, labels, seed, deadline.share(n_waiting))


def _by_scores(scores: Array) -> Opinion:
    return Opinion(decide(scores), scores)


def _ranks(measure: Any) -> bool:
    return isinstance(measure, Ranking) or getattr(measure, "ranks", False)
