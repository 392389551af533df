"""S4VM and UMVP: their guarantees, judged by scikit-learn's metrics, and their conventions."""

import itertools
import pickle

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import LinearConstraint
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_blobs, make_classification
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
from sklearn.utils.estimator_checks import parametrize_with_checks

from semicvx import (
    S4VM,
    SVM,
    TSVM,
    UMVP,
    EditError,
    NoUnlabeledRowsWarning,
    TooLargeError,
    formulations,
    hide_labels,
    solve,
)

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
POOLS = ["sampling", "annealing"]


@pytest.mark.filterwarnings("ignore::semicvx.NoUnlabeledRowsWarning")
@parametrize_with_checks([S4VM(), UMVP()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def clusters(seed, n_classes=2, n_rows=75):
    """Clear clusters with one label each, at the near or the far end, so that the supervised SVM cuts one."""
    rng, truth = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    lengths = np.r_[0.25, [1.2] * (n_classes - 1), rng.uniform(0.25, 1.2, n_rows - n_classes)]
    X = 3 * lengths[:, None] * np.eye(n_classes)[truth] + 0.1 * rng.normal(size=(n_rows, n_classes))
    return X, truth, np.where(np.arange(n_rows) < n_classes, truth, np.nan)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        S4VM(n_starts=5),
        S4VM(kernel="rbf", gamma=0.005, C=100, n_starts=5),
        UMVP(),
        UMVP(metric="f1"),
    ],
    ids=repr,
)
def test_clone_pickle_subset_and_sparse_with_most_labels_missing(estimator, n_classes):
    X, _, y = clusters(0, n_classes)
    estimator, new = clone(estimator), clusters(1, n_classes)[0]
    scores = estimator.fit(X, y).decision_function(new)
    assert estimator.report_.startswith(f"{estimator.n_changed_} of {75 - n_classes} ")
    assert scores.shape == estimator.transduction_scores_.shape == (75, 3)[: n_classes - 1]
    assert (estimator.predict(X) == estimator.transduction_).mean() > 0.95
    np.testing.assert_array_equal(clone(estimator).fit(X, y).decision_function(new), scores)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).decision_function(new), scores)
    np.testing.assert_allclose(estimator.decision_function(new[7:1:-2]), scores[7:1:-2], atol=1e-10)
    for container in (sp.csr_array, sp.coo_matrix):
        assert (
            clone(estimator).fit(container(X), y).predict(container(new)) == estimator.predict(new)
        ).mean() > 0.95


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("estimator", [S4VM(n_starts=20), UMVP()], ids=repr)
def test_gains_carry_over_to_new_rows(estimator, n_classes):
    (X, _, y), (new, truth, _) = clusters(0, n_classes, 150), clusters(1, n_classes, 300)
    model = clone(estimator).fit(X, y)
    assert model.score(new, truth) > model.baseline_.score(new, truth)


def four_corners(seed):
    """Two labels in opposite corners leave a horizontal and a vertical gap, and the SVM takes neither."""
    X, corner = make_blobs(
        80, centers=[[-2, -2], [2, 2], [-2, 2], [2, -2]], cluster_std=0.4, shuffle=False, random_state=seed
    )
    return X, corner, np.where(np.arange(80) % 20 + corner // 2 == 0, corner, np.nan)


@pytest.mark.parametrize("pool", POOLS)
def test_the_pool_holds_both_gaps_and_s4vm_loses_under_neither(pool):
    X, corner, y = four_corners(0)
    model, tsvm = S4VM(pool=pool).fit(X, y), TSVM(positive_fraction=0.5).fit(X, y)
    baseline, losses = model.baseline_.transduction_, []
    for truth in (np.isin(corner, [1, 2]), np.isin(corner, [1, 3])):
        assert (model.labelings_ == truth[:, None]).all(axis=0).any()
        assert accuracy_score(truth, model.transduction_) >= accuracy_score(truth, baseline)
        losses.append(accuracy_score(truth, tsvm.transduction_) < accuracy_score(truth, baseline))
    assert any(losses)
    assert model.n_changed_ == 0 and "no change mends over 3 times" in model.report_


@pytest.mark.parametrize("method", ["sampled_pool", "annealed_pool"])
def test_separators_are_distinct_admissible_optima_and_the_best_is_exact(method):
    for seed in range(4):
        X, truth = make_classification(16, 4, random_state=seed)
        program = formulations.s3vm(X, hide_labels(truth, 4, random_state=0), positive_fraction=0.5)
        result = solve(program, method, n_separators=4, n_starts=40)
        values = [each.value for each in result.pool]
        assert (
            values == sorted(values)
            and len({each["y"].tobytes() for each in result.pool}) == len(values) <= 4
        )
        assert all(each["y"][program.data["U"]].sum() == 0 for each in result.pool)
        best = solve(program, "exact").value
        assert result.value >= best - 1e-5 and (method == "annealed_pool" or result.value <= best + 1e-4)


@pytest.mark.parametrize(("pool", "integer", "risk"), [("sampling", True, 3), ("annealing", False, 1)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_s4vm_never_loses_if_a_separator_is_the_truth(pool, integer, risk, n_classes):
    gained = 0
    for seed in range(6):
        X, truth = make_classification(90, 6, n_informative=4, n_classes=n_classes, random_state=seed)
        y = hide_labels(truth, 9, random_state=seed)
        model, U = S4VM(0.1, pool=pool, integer=integer, risk=risk, n_starts=15).fit(X, y), np.isnan(y)
        gains = [
            accuracy_score(each, model.transduction_[U])
            - accuracy_score(each, model.baseline_.transduction_[U])
            for each in model.labelings_[U].T
        ]
        assert min(gains) == pytest.approx(model.worst_case_gain_) and min(gains) >= 0
        assert (model.transduction_[~U] == y[~U]).all()
        gained += min(gains) > 0
    assert gained


def link_pairs(program):
    pairs = np.argsort(program.data["side_info"], kind="stable").reshape(-1, 2)
    return program.with_constraint("pairs", program["y"][pairs[:, 0]] == program["y"][pairs[:, 1]])


def test_s4vms_final_labels_meet_a_label_edit():
    X, truth, y = clusters(0, n_rows=80)
    pair = np.arange(80) // 4 * 2 + truth
    for risk in (1, 1000):
        model = S4VM(edit=link_pairs, n_starts=8, risk=risk).fit(X, y, side_info=pair)
        for labels in (model.transduction_, *model.labelings_.T):
            assert (pd.Series(labels).groupby(pair).nunique() == 1).all()
        assert "The edit alone changes" in model.report_
    capped = S4VM(
        edit=lambda p: p.with_constraint("cap", cp.sum(p["y"][X[:, 0] < 0]) <= -20), n_starts=8
    ).fit(X, y)
    assert (2 * capped.transduction_[X[:, 0] < 0] - 1).sum() <= -20
    for refused, name in (
        (S4VM(edit=lambda program: program.without("given labels")), "'given labels'"),
        (S4VM(edit=lambda p: p.with_constraint("link", p["y"][4] == p["y"][6]), integer=False), "'link'"),
    ):
        with pytest.raises(EditError, match=name):
            refused.fit(X, y)


def test_limits_on_the_prediction_equal_enumeration():
    every = np.array(list(itertools.product([-1, 1], repeat=9)))
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y0, votes = rng.choice([-1, 1], 9), rng.choice([-1, 1], (9, 2), p=[0.2, 0.8])
        A = rng.integers(-1, 2, (2, 9))
        limits = LinearConstraint(A, [A[0] @ y0, -np.inf], A @ y0 + [0, 2])
        allowed = every[(every @ A[0] == A[0] @ y0) & (every @ A[1] <= A[1] @ y0 + 2)]
        result = solve(formulations.s4vm(votes, y0, risk=1, limits=limits))
        assert result.value == pytest.approx(((allowed - y0) @ votes).min(axis=1).max() / 2)
        assert (allowed == result["prediction"]).all(axis=1).any()


def test_s4vm_carries_a_model_edit_and_a_low_rank_kernel():
    X, truth, y = clusters(0, 3, 30)
    blind = S4VM(edit=lambda p: p.with_constraint("blind", p["w"][0] == 0), n_starts=2).fit(X, y)
    assert max(abs(each["w"][0]) for search in blind.searches_ for each in search.pool) < 1e-6
    low_rank = S4VM(kernel="rbf", kernel_rank=10, n_starts=3).fit(X, y)
    assert low_rank.searches_[0].pool[0].bound is None and low_rank.score(X, truth) > 0.6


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


@pytest.mark.parametrize("kind", [S4VM, UMVP])
def test_labels_of_every_kind(kind):
    table = pd.DataFrame({"size": [-3, -2, -2.5, 2, 2.5, 3], "kind": ["cat", *[None] * 4, "dog"]})
    model = kind().fit(table[["size"]], table["kind"])
    assert model.transduction_.tolist() == ["cat"] * 3 + ["dog"] * 3 and model.report_.startswith("0 of 4")
    assert model.predict(pd.DataFrame({"size": [-9, 9]})).tolist() == ["cat", "dog"]
    X, y = [[-2.0], [2.0], [-1.0], [1.0]], ["cat", "dog", -1, -1]
    with pytest.raises(ValueError, match="unlabeled=-1"):
        kind().fit(X, y)
    assert kind(unlabeled=-1).fit(X, y).transduction_.tolist() == ["cat", "dog"] * 2
    assert kind().fit(X, [False, True, None, None]).baseline_.predict(X).dtype == bool
    assert kind().fit(X, [-1, 1, None, None]).transduction_.tolist() == [-1, 1] * 2
    assert kind().fit([[5.0], [5.1], [9.0]], ["b", "a", None]).transduction_[:2].tolist() == ["b", "a"]
    with pytest.raises(ValueError, match="OneClassIB"):
        kind().fit(np.eye(3), ["cat", "cat", None])
    with pytest.warns(NoUnlabeledRowsWarning) as caught:
        assert kind().fit(X, [0, 1, 0, 1]).report_.endswith("every row was labeled.")
    assert len(caught) == 1


@pytest.mark.parametrize("estimator", [S4VM(n_starts=5), UMVP([TSVM(), DecisionTreeClassifier()])], ids=repr)
def test_n_jobs_changes_nothing(estimator):
    X, _, y = clusters(0, 3)
    alone = clone(estimator).fit(X, y).transduction_scores_
    with joblib.parallel_config("threading"):
        np.testing.assert_array_equal(
            clone(estimator).set_params(n_jobs=2).fit(X, y).transduction_scores_, alone
        )


@pytest.mark.parametrize(
    ("estimator", "error", "message"),
    [
        (S4VM(risk=0.5), ValueError, "at least 1"),
        (S4VM(pool="random"), ValueError, "pool must be one of"),
        (S4VM(n_starts=0), ValueError, "n_starts"),
        (UMVP(metric="recall"), ValueError, "metric must be one of"),
        (UMVP(metric="top_k"), ValueError, "k must be"),
        (UMVP(metric="f1", pos_label="yes"), ValueError, "pos_label='yes'"),
        (UMVP(weights=[0.5, 0.5]), ValueError, "3 columns"),
        (UMVP([]), ValueError, "list or a dictionary"),
        (UMVP(metric="breakeven"), TooLargeError, "top_k"),
    ],
    ids=str,
)
def test_bad_settings_are_named(estimator, error, message):
    X, _, y = clusters(0, n_rows=600)
    with pytest.raises(error, match=message):
        estimator.fit(X, y)


def test_s4vm_at_its_time_limit_keeps_a_checked_answer():
    X, _, y = clusters(0)
    with pytest.warns(match="time_limit"):
        model = S4VM(time_limit=0).fit(X, y)
    assert model.labelings_.shape == (75, 1) and (model.transduction_ == model.labelings_[:, 0]).all()


def test_umvp_shares_its_time_limit_among_the_learners():
    X, _, y = clusters(0)
    with pytest.warns(match="time_limit"):
        model = UMVP([TSVM(), LogisticRegression()], time_limit=0).fit(X, y)
    assert [model.learners_["TSVM()"].result_.status, model.baseline_.result_.status] == [
        "time_limit",
        "optimal",
    ]
