"""The default classifier: it departs from a tuned SVM only as far as every supported blend of learners agrees."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .. import formulations
from ..base import change_report, keep_parameters
from ..formulations.arguments import Array
from ..jobs import Deadline
from ..solvers import Result, solve
from .baseline import TunedSVM
from .evidence import N_BLENDS, share_ratios, supported_blends
from .panel import Mixture, Panel, convene, with_shifted
from .pool import learners
from .reading import MetricClassifier, Task
from .report import Report

_GAP = 2e-4  # of the worst-case program, in the metric's units
_PREMISE = (
    "That holds on the unlabeled rows if their classes follow the probabilities of {}. "
    "The labels cannot prove that, so a loss is possible."
)
_SUPPORTED = f"one of the {N_BLENDS} blends of learners that held-out labels support"
_EITHER_SHARES = ", with the labeled class shares or with those that the unlabeled rows suggest"
_ANY_LEARNER = "any one of the learners, since too few labels can be held out to choose among them"


class SafeClassifier(MetricClassifier):
    """Label the unlabeled rows of an array, a sparse matrix or a table, with no tuning and no scaling.

    It fits a cross-validated SVM and a pool of supervised and semi-supervised learners. Held-out labels say
    which blends of the learners' class probabilities are plausible. The result is the prediction with the
    largest gain over the SVM under the worst of those blends (`formulations.expected_umvp`), or the SVM's
    own if that gain is not positive.

    The premise: the unlabeled rows' classes follow the probabilities of one of those blends. Then
    ``transduction_`` (for "auc", the order of ``transduction_scores_``) is no worse than the baseline's in
    expectation (for "f1" and "auc", in the metric of the expected counts). ``predict`` applies the same
    mixture and threshold to new rows, without that guarantee.

    Parameters
    ----------
    metric
        "accuracy" or, for two classes, "f1", "auc" or "top_k".
    pos_label
        The positive class for those three. The default is the later one in sorted order.
    k
        For "top_k", how many unlabeled rows to mark as positive. The default is the labeled rows' share.
    unlabeled
        The marker of unlabeled rows, if they are not simply missing.
    time_limit
        Seconds, after which no further learner starts. The baseline is always fitted.
    n_jobs, verbose
        The number of joblib workers for learners and folds, and whether to show a progress bar. Without
        ``n_jobs``, 10,000 rows or more take two threads.
    random_state
        Seeds the folds and the resampling.

    Attributes
    ----------
    classes_, transduction_, transduction_scores_
        The classes, and a label and scores for every row. Given labels are kept.
    baseline_
        The supervised SVM. It takes the same X, and has the same three attributes.
    n_changed_, report_
        How many labels differ from the baseline's, and a `Report` to print.
    result_
        The solution of the worst-case program, or None if there was nothing to solve.
    preparation_
        The `TablePreparation` of a DataFrame that is not all plain numbers, else None.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from semicvx import hide_labels
    >>> X, truth = make_moons(300, noise=0.08, random_state=0)
    >>> model = SafeClassifier().fit(X, hide_labels(truth, 12, random_state=0))
    >>> bool(model.score(X, truth) > model.baseline_.score(X, truth))
    True
    """

    def __init__(
        self,
        metric: str = "accuracy",
        *,
        pos_label: Any = None,
        k: int | None = None,
        unlabeled: Any = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to all rows, and label those whose entry of ``y`` is missing."""
        deadline, task = Deadline(self.time_limit), self._read(X, y)
        labels = task.lesson.labels
        labels.warn_if_all_labeled()
        self.baseline_ = TunedSVM.fitted(self, task)
        self._mixture: Mixture | None = None
        self.result_: Result | None = None
        self._label(task, self.baseline_.transduction_scores_)

        pool = learners(task, self.baseline_.svm_) if len(labels.unlabeled) else []
        panel = convene(task, pool, deadline, n_jobs=self.n_jobs, verbose=self.verbose)
        if panel is None:
            why = "the time limit left no learner" if pool else "no column of X varies"
            self.report_ = self._report(task, why)
        else:
            self.report_ = self._depart(task, panel)
        fitted = [] if panel is None else panel.names
        self.report_ = replace(self.report_, left_out=[each.name for each in pool if each.name not in fitted])
        self.n_changed_ = self.report_.n_changed
        return self

    def _depart(self, task: Task, panel: Panel) -> Report:
        lesson, goal = task.lesson, task.goal
        blends, ratios = _admissible(task, panel)
        probabilities = with_shifted(panel.probabilities, ratios)
        self.result_ = result = solve(self._program(task, probabilities, blends), tolerance=_GAP)

        weights = blends.mean(axis=0)
        if result.value:
            weights = result["mixture"] @ blends
            self._mixture, self._threshold = panel.mixture(weights, ratios), float(result["threshold"])
            self._views, self._goal = {each.view.name: each.view for each in task.views}, goal
            decisions = self._as_decisions(np.tensordot(weights, probabilities, 1))
            self._label(task, decisions, None if goal.is_ranking else goal.turned(result["prediction"]))

        codes = lesson.labels.codes[lesson.testable]
        trusted = "supported blend" if lesson.has_evidence else "learner"
        return replace(
            self._report(task, f"no change was found that is a gain under every {trusted}"),
            worst_case_gain=result.value or 0.0,
            premise=_PREMISE.format(
                _SUPPORTED + _EITHER_SHARES * (ratios is not None) if lesson.has_evidence else _ANY_LEARNER
            ),
            held_out={
                name: goal.score(each, codes) for name, each in zip(panel.names, panel.held_out, strict=True)
            },
            weights=dict(
                zip(panel.names, weights.reshape(-1, len(panel.names)).sum(axis=0).tolist(), strict=True)
            ),
            semi_supervised=panel.semi_supervised,
        )

    def _program(self, task: Task, probabilities: Array, blends: Array) -> formulations.Program:
        """Each blend is one of the program's learners, and the positive class is its class 1."""
        goal, rows = task.goal, task.lesson.labels.unlabeled
        blended = np.tensordot(blends.astype(np.float32), probabilities[:, rows], 1)[:, :, :: goal.sign]
        baseline = goal.turned(self.baseline_._codes[rows])
        if goal.is_ranking:
            baseline = goal.sign * self.baseline_.transduction_scores_[rows]
        return formulations.expected_umvp(np.moveaxis(blended, 0, -1), baseline, goal.metric, k=goal.k)

    def _report(self, task: Task, why_none: str) -> Report:
        labels, baseline = task.lesson.labels, self.baseline_
        n_changed, n_unlabeled = int(np.count_nonzero(self._codes != baseline._codes)), len(labels.unlabeled)
        positive = labels.classes.tolist()[task.goal.positive]
        why_none = why_none if self._mixture is None else "only their order changed"
        return Report(
            str(task.goal) + (task.goal.metric != "accuracy") * f" for {positive!r}",
            len(labels.labeled),
            n_unlabeled,
            baseline.description_,
            baseline.held_out_,
            n_changed,
            change_report(n_changed, n_unlabeled, why_none),
        )

    def _decisions(self, X: Any) -> Array:
        if self._mixture is None:
            return self.baseline_._decisions(X)
        used = {predictor.view for predictor in self._mixture.predictors}
        return self._as_decisions(self._mixture({name: self._views[name].place(X).rows for name in used}))

    def _as_decisions(self, probabilities: Array) -> Array:
        if len(self.classes_) > 2:
            return probabilities
        return self._goal.sign * (probabilities[:, self._goal.positive] - self._threshold)


def _admissible(task: Task, panel: Panel) -> tuple[Array, Array | None]:
    """The blends of the learners of `with_shifted`, and its ratios. A ranking does not depend on the shares."""
    lesson = task.lesson
    if not lesson.has_evidence:
        return np.eye(len(panel.names)), None
    truth, ratios = lesson.one_hot(lesson.testable), None
    blends = supported_blends(panel.held_out, truth, lesson.seed)
    if lesson.n_classes == 2 and not task.goal.is_ranking:
        mean = blends.mean(axis=0)
        unlabeled = mean @ panel.probabilities[:, lesson.labels.unlabeled, 1]
        ratios = share_ratios(mean @ panel.held_out[:, :, 1], truth, unlabeled)
    return blends if ratios is None else np.kron(np.eye(2), blends), ratios
