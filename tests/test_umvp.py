"""UMVP: its guarantee, judged by scikit-learn's metrics, with learners and measures of every kind."""

import pickle

import numpy as np
import pandas as pd
import pytest
from safety_cases import clusters
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier

from semicvx import (
    SVM,
    TSVM,
    UMVP,
    hide_labels,
)

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


class Column(ClassifierMixin, BaseEstimator):
    """Predicts what a column of X says."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[X[:, self.column].astype(int)]


def voters(seed, n_classes, n_rows=70):
    """Column 0 of X is the truth, the next three are noisy copies, and the baseline sees noise only."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_rows)
    copies = np.where(
        rng.random((n_rows, 3)) < 0.15 * (1 + seed), rng.integers(n_classes, size=(n_rows, 3)), truth[:, None]
    )
    X = np.column_stack([truth, copies, truth[:, None] + 1.5 * rng.normal(size=(n_rows, 2))])
    names = np.array(["a", "b", "c"])[truth]
    return X, names, hide_labels(names, 10, random_state=seed)


def last_two(X):
    return X[:, -2:]


def noisy_baseline(model=None):
    return make_pipeline(FunctionTransformer(last_two), LogisticRegression() if model is None else model)


def judged(metric, truth, labels, scores, classes, pos_label):
    if metric == "accuracy":
        return accuracy_score(truth, labels)
    chosen = [pos_label] if pos_label else classes[1:] if len(classes) == 2 else classes
    if metric == "f1":
        return f1_score(truth, labels, labels=chosen, average="macro")
    columns = dict(zip(classes, scores.T if scores.ndim == 2 else [-scores, scores], strict=True))
    if metric == "auc":
        return np.mean([roc_auc_score(truth == name, columns[name]) for name in chosen])
    ranked = [(truth == name)[np.argsort(-columns[name])] for name in chosen]
    return np.mean([hits[: 12 if metric == "top_k" else hits.sum()].mean() for hits in ranked])


@pytest.mark.parametrize(("n_classes", "pos_label"), [(2, None), (2, "a"), (3, None), (3, "b")])
@pytest.mark.parametrize("metric", ["accuracy", "f1", "auc", "top_k", "breakeven"])
def test_umvp_never_loses_if_a_learner_is_the_truth(metric, n_classes, pos_label):
    gained = 0
    for seed in range(5):
        X, truth, y = voters(seed, n_classes)
        U, k = pd.isna(y), 12 if metric == "top_k" else None
        learners = [Column(column) for column in range(4)]
        model = UMVP(learners, noisy_baseline(), metric=metric, k=k, pos_label=pos_label).fit(X, y)
        own = model.transduction_[U], model.transduction_scores_[U]
        base = model.baseline_.predict(X[U]), model.baseline_.decision_function(X[U])
        for learner in model.learners_.values():
            after, before = (
                judged(metric, learner.predict(X[U]), *each, model.classes_, pos_label)
                for each in (own, base)
            )
            assert after - before >= model.worst_case_gain_ - 1e-12 >= -1e-12
        assert (model.transduction_[~U] == truth[~U]).all()
        assert (model.n_changed_ > 0) == (model.worst_case_gain_ > 0) == ("at least" in model.report_)
        gained += model.worst_case_gain_ > 0
    assert gained >= 2


@pytest.mark.parametrize(("n_classes", "pos_label"), [(2, "a"), (3, None), (3, "b")])
def test_a_ranking_carries_over_to_new_rows_each_on_its_own(n_classes, pos_label):
    (X, _, y), (new, truth, _) = voters(0, n_classes, 200), voters(1, n_classes, 200)
    learners = [Column(column) for column in (1, 2, 3)]
    model = UMVP(learners, noisy_baseline(), metric="auc", pos_label=pos_label).fit(X, y)
    scores, before = model.decision_function(new), model.baseline_.decision_function(new)
    areas = [judged("auc", truth, None, each, model.classes_, pos_label) for each in (scores, before)]
    assert areas[0] > areas[1] + 0.05
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(model)).decision_function(new[7:1:-2]), scores[7:1:-2]
    )
    np.testing.assert_allclose(model.decision_function(X), model.transduction_scores_)


def test_auc_does_not_fall_behind_a_baseline_with_tied_scores():
    X, truth, y = voters(1, 2)
    learners, U = [Column(column) for column in range(4)], pd.isna(y)
    model = UMVP(learners, noisy_baseline(DecisionTreeClassifier()), metric="auc").fit(X, y)
    before = roc_auc_score(truth[U], model.baseline_.predict_proba(X[U])[:, 1])
    assert (
        roc_auc_score(truth[U], model.transduction_scores_[U])
        >= before + model.worst_case_gain_ - 1e-12
        > before
    )


def test_a_kept_ranking_is_the_baselines_even_if_its_labels_do_not_follow_its_scores():
    X, truth = make_blobs(120, centers=[[0, 0], [1.5, 0]], random_state=0)
    y = hide_labels(truth, 30, random_state=0)
    wary = FixedThresholdClassifier(KNeighborsClassifier(4), threshold=0.9)
    model = UMVP([wary], wary, metric="auc").fit(X, y)
    assert model.n_changed_ == 0
    for scores in (model.transduction_scores_, model.decision_function(X)):
        np.testing.assert_array_equal(rankdata(scores), rankdata(model.baseline_.predict_proba(X)[:, 1]))
    np.testing.assert_array_equal(model.predict(X), model.baseline_.predict(X))


def test_uniform_weights_take_the_majority_as_does_an_edit_that_fixes_them():
    X, _, y = voters(2, 2)
    U, model = pd.isna(y), UMVP([Column(column) for column in (1, 2, 3)], noisy_baseline())
    majority = np.array(["a", "b"])[(X[U, 1:4].sum(axis=1) > 1.5) * 1]
    assert (clone(model).set_params(weights="uniform").fit(X, y).transduction_[U] == majority).all()

    def fixed(program):
        assert (program.data["side_info"] == np.flatnonzero(U)).all()
        return program.with_constraint("uniform", program["alpha"] == 1 / 3)

    assert (
        model.set_params(edit=fixed).fit(X, y, side_info=np.arange(70)).transduction_[U] == majority
    ).all()
    assert "admissible weights" in model.report_


class Agreement:
    def score(self, prediction, labelings):
        return (labelings == prediction[:, None]).mean(axis=0)

    def oracle(self, alpha, labelings, baseline):
        return (labelings @ alpha > 0.5).astype(int)


class Covariance:
    ranks = True

    def score(self, prediction, labelings):
        return (np.argsort(np.argsort(prediction)) / len(prediction) - 0.5) @ labelings / len(prediction)

    def oracle(self, alpha, labelings, baseline):
        return labelings @ alpha + 1e-9 * baseline


@pytest.mark.parametrize("measure", [Agreement(), Covariance()], ids=lambda each: type(each).__name__)
def test_a_measure_of_ones_own(measure):
    X, _, y = voters(0, 2)
    U, model = pd.isna(y), UMVP([Column(0), Column(1)], noisy_baseline(), metric=measure).fit(X, y)
    after, before = model.transduction_scores_[U], model.baseline_.decision_function(X[U])
    if isinstance(measure, Agreement):
        after, before = after > 0, before > 0
    gains = measure.score(after, X[U, :2]) - measure.score(before, X[U, :2])
    assert gains.min() == pytest.approx(model.worst_case_gain_) and gains.min() > 0
    assert type(measure).__name__ in model.report_


def test_a_learner_without_positives_has_no_say_on_f1():
    X, _, y = voters(0, 2)
    X[:, 1] = 0
    alone, both, useless = (
        UMVP([Column(column) for column in columns], noisy_baseline(), metric="f1").fit(X, y)
        for columns in ([0], [1, 0], [1])
    )
    assert (alone.transduction_ == both.transduction_).all() and both.result_["alpha"].tolist() == [0, 1]
    assert useless.n_changed_ == 0 and "F1 is undefined" in useless.report_


def test_umvp_takes_text_through_pipelines_of_any_package():
    texts = [
        "nuclear atom",
        "atom physics",
        "physics quark",
        "basil salt",
        "salt parsley",
        "parsley leaf",
    ] * 4
    y = ["science", None, None, "cooking", *[None] * 20]
    lasts = [
        TSVM(positive_fraction=0.5),
        LabelSpreading(gamma=5),
        SelfTrainingClassifier(MultinomialNB(), threshold=0.55),
    ]
    learners = [make_pipeline(TfidfVectorizer(), last) for last in lasts]
    model = UMVP(learners, make_pipeline(TfidfVectorizer(), MultinomialNB())).fit(texts, y)
    assert model.transduction_.tolist() == (["science"] * 3 + ["cooking"] * 3) * 4
    assert model.n_changed_ == 4 and model.predict(["quark physics", "leaf parsley"]).tolist() == [
        "science",
        "cooking",
    ]


def test_umvp_on_a_kernel_matrix_equals_the_linear_one():
    X, _, y = clusters(0)
    linear = UMVP([TSVM()]).fit(X, y)
    kernel = UMVP([TSVM(kernel="precomputed")], SVM(kernel="precomputed")).fit(X @ X.T, y)
    assert (kernel.transduction_ == linear.transduction_).all()
    assert "MaxEnt" not in UMVP(baseline=SVM(kernel="precomputed")).fit(X @ X.T, y).learners_


def test_umvp_shares_its_time_limit_among_the_learners():
    X, _, y = clusters(0)
    with pytest.warns(match="time_limit"):
        model = UMVP([TSVM(), LogisticRegression()], time_limit=0).fit(X, y)
    assert [model.learners_["TSVM()"].result_.status, model.baseline_.result_.status] == [
        "time_limit",
        "optimal",
    ]
