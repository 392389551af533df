import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from joblib import parallel_config
from scipy.linalg import orth
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from semicvx import NoUnlabeledRowsWarning, SafeClassifier, TooLargeError, hide_labels
from semicvx.formulations import read_labels
from semicvx.safe import classifier, ridge
from semicvx.safe.evidence import supported_blends
from semicvx.safe.opinions import Lesson

METRICS = ["accuracy", "f1", "auc", "top_k"]
pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::sklearn.exceptions.ConvergenceWarning"
)


def moons(n_labels=12, seed=0):
    X, truth = make_moons(200, noise=0.08, random_state=seed)
    return X, truth, hide_labels(truth, n_labels, random_state=seed)


@pytest.mark.filterwarnings("ignore::semicvx.NoUnlabeledRowsWarning")
@parametrize_with_checks([SafeClassifier(), SafeClassifier("auc")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_clone_pickle_subset_and_sparse_with_most_labels_missing(n_classes):
    X, truth = make_blobs(90, centers=3 * np.eye(3)[:n_classes], random_state=1)
    y = hide_labels(truth, 18, random_state=0)
    model = SafeClassifier().fit(X, y)
    scores = model.decision_function(X)
    assert model.n_changed_ > 0
    assert scores.shape == model.transduction_scores_.shape == (90, 3)[: n_classes - 1]
    np.testing.assert_array_equal(clone(model).fit(X, y).decision_function(X), scores)
    np.testing.assert_array_equal(
        clone(model).fit(sp.coo_matrix(X), y).decision_function(sp.csr_array(X)), scores
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)
    np.testing.assert_allclose(model.decision_function(X[7:1:-2]), scores[7:1:-2], atol=1e-6)
    np.testing.assert_array_equal(
        clone(model.baseline_).fit(X, y).transduction_, model.baseline_.transduction_
    )
    assert np.isfinite(model.decision_function(X + 1e6)).all()


def test_unlabeled_rows_help_on_two_moons_whatever_the_units():
    X, truth, y = moons()
    fresh, fresh_truth, _ = moons(seed=1)
    model = SafeClassifier().fit(X * [1e5, 1e-3] + 7, y)
    assert (
        (model.transduction_ == truth).mean() > 0.97 > 0.93 > (model.baseline_.transduction_ == truth).mean()
    )
    assert model.score(fresh * [1e5, 1e-3] + 7, fresh_truth) > 0.97


def expected_score(metric, labels, scores, chances):
    if metric == "accuracy":
        return np.where(labels, chances, 1 - chances).mean()
    if metric == "auc":  # each row counts as a positive and as a negative, with these weights
        return roc_auc_score(
            np.repeat([1, 0], len(scores)), np.tile(scores, 2), sample_weight=np.r_[chances, 1 - chances]
        )
    return (
        chances[labels].mean()
        if metric == "top_k"
        else 2 * chances[labels].sum() / (labels.sum() + chances.sum())
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("pos_label", [0, 1])
def test_under_its_premise_the_expected_gain_is_at_least_the_reported_one(metric, pos_label, monkeypatch):
    programs, solve = [], classifier.solve
    monkeypatch.setattr(
        classifier, "solve", lambda program, **how: programs.append(program) or solve(program, **how)
    )
    X, truth = make_blobs(150, centers=[[0, 0, 0], [1.5, 1.5, 0]], random_state=0)
    y = hide_labels(truth, 14, random_state=0)
    model, rows = SafeClassifier(metric, pos_label=pos_label).fit(X, y), np.isnan(y)
    positive = 1 if metric == "accuracy" else pos_label

    def score(fitted, chances):
        labels, scores = fitted.transduction_[rows] == positive, fitted.transduction_scores_[rows]
        return expected_score(metric, labels, scores if positive else -scores, chances.astype(float))

    gains = [
        score(model, each) - score(model.baseline_, each) for each in programs[0].family.probabilities[..., 1]
    ]
    assert min(gains) == pytest.approx(model.report_.worst_case_gain, abs=1e-5)
    assert model.report_.worst_case_gain > 0
    assert roc_auc_score(truth, model.decision_function(X)) > 0.85
    np.testing.assert_array_equal(model.transduction_[rows], model.transduction_scores_[rows] > 0)
    np.testing.assert_array_equal(model.transduction_[~rows], truth[~rows])


def test_top_k_marks_k_rows():
    X, _, y = moons()
    model = SafeClassifier("top_k", k=17, pos_label=0).fit(X, y)
    assert [(each.transduction_[np.isnan(y)] == 0).sum() for each in (model, model.baseline_)] == [17, 17]


def test_the_evidence_picks_the_learner_that_is_right():
    rng = np.random.default_rng(0)
    chances = rng.random((3, 2000))
    truth = np.eye(2)[(rng.random(2000) < chances[1]).astype(int)]
    blends = supported_blends(np.stack([1 - chances, chances], axis=2), truth, 0)
    np.testing.assert_allclose(blends.sum(axis=1), 1)
    assert blends[:, 1].min() > 0.85


def test_held_out_scores_see_no_held_out_label():
    """On random labels, a learner that had seen them would score far above a half."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 150)), hide_labels(rng.integers(2, size=400), 200, random_state=0)
    report = SafeClassifier("auc").fit(X, y).report_
    assert max(report.baseline_held_out, *report.held_out.values()) < 0.65


def test_the_choice_of_centres_gives_no_label_away(monkeypatch):
    """With more labels than centres, the rare class's rows are all centres."""
    monkeypatch.setattr(ridge, "MOST_CENTRES", 100)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 60)), np.r_[rng.random(350) < 0.15, np.full(150, np.nan)]
    scores = SafeClassifier("auc").fit(X, y).report_.held_out.values()
    assert 0.33 < min(scores) < max(scores) < 0.67


@pytest.mark.parametrize("centres", [np.arange(12), np.array([0, 3, 4, 7, 11])])
@pytest.mark.parametrize("n_features", [3, 30])
def test_leave_one_out_scores_equal_refits_without_the_row_and_its_centre(centres, n_features):
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(50, n_features)), np.arange(12) % 3
    lesson, K = Lesson(read_labels(np.r_[codes, np.full(38, np.nan)]), 0), X @ X[centres].T
    held_out = ridge.fit_ridge(lesson, ridge.Columns(centres, K[:12], K[12:]), 0.5)[1]
    penalty = 0.5 * (X[:12] @ orth(X[centres].T)).var(axis=0, ddof=1).sum()
    for row in range(12):
        features, rest = X @ orth(X[centres[centres != row]].T), np.delete(np.arange(12), row)
        scores = Ridge(penalty).fit(features[rest], np.eye(3)[codes[rest]]).predict(features)
        scores -= scores[12:].mean(axis=0)
        np.testing.assert_allclose(held_out.scores[row], scores[row] / scores[12:].std(), atol=1e-4)


def test_one_label_a_class_uses_the_whole_simplex():
    X, truth, _ = moons()
    model = SafeClassifier().fit(X, hide_labels(truth, 2, random_state=0))
    assert "any one of the learners" in model.report_.premise
    assert len(model.result_["alpha"]) == len(model.report_.weights)
    assert set(model.report_.held_out.values()) == {None}
    assert "No learner is trusted" in str(model.report_)
    assert "Trusted learners" not in str(model.report_)


def test_the_report_is_text_and_plain_values():
    X, _, y = moons()
    model = SafeClassifier().fit(X, y)
    values, text = (
        json.loads(json.dumps(dataclasses.asdict(model.report_), allow_nan=False)),
        str(model.report_),
    )
    assert (
        values["n_changed"]
        == model.n_changed_
        == (model.transduction_ != model.baseline_.transduction_).sum()
    )
    assert sum(values["weights"].values()) == pytest.approx(1)
    assert "graph MaxEnt" in values["semi_supervised"] and "RBF" not in values["semi_supervised"]
    assert max(values["weights"], key=values["weights"].get) in text
    assert f"{model.n_changed_} of 188 unlabeled" in " ".join(text.split())


def test_when_nothing_changes_the_report_says_why():
    X, truth, y = moons()
    apart = SafeClassifier().fit(X + 30 * truth[:, None], y)
    late, blind = SafeClassifier(time_limit=0).fit(X, y), SafeClassifier().fit(0 * X, y)
    with pytest.warns(NoUnlabeledRowsWarning):
        full = SafeClassifier().fit(X, truth)
    for model, why in [
        (apart, "no change was found"),
        (late, "time limit"),
        (blind, "varies"),
        (full, "was labeled"),
    ]:
        assert (model.n_changed_, why in model.report_.changes) == (0, True)
        np.testing.assert_array_equal(model.decision_function(X), model.baseline_.decision_function(X))
    assert "neither gains nor loses" in str(apart.report_)
    assert "graph MaxEnt" in late.report_.left_out


@pytest.mark.parametrize("metric", METRICS)
def test_tiny_and_degenerate_inputs(metric):
    model = SafeClassifier(metric)
    assert model.fit([[5.0], [5.1], [9.0]], ["b", "a", None]).transduction_[:2].tolist() == ["b", "a"]
    copies = np.repeat([[0.0, 1], [1, 0]], 20, axis=0)
    y = ["a", "a", *[None] * 36, "b", "b"]
    assert model.fit(copies, y).transduction_.tolist() == ["a"] * 20 + ["b"] * 20


def test_sparse_counts_with_empty_rows_get_tfidf_and_naive_bayes():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 2
    words = np.where(
        rng.random((300, 30)) < 0.4,
        60 * truth[:, None] + rng.integers(60, size=(300, 30)),
        rng.integers(120, 3000, (300, 30)),
    )
    X = sp.csr_array((np.ones(9000), (np.repeat(np.arange(300), 30), words.ravel())), shape=(303, 3000))
    X.data[::50] = 0
    model = SafeClassifier().fit(X, np.r_[truth[:10], np.full(293, np.nan)])
    assert "naive Bayes with EM" in model.report_.weights
    assert "tf-idf" in model.report_.baseline
    assert (model.transduction_[:300] == truth).mean() > 0.98
    assert (model.predict(X[:300] / 10) == truth).mean() > 0.98  # 1 + log(0.1) would be negative
    assert np.isfinite(model.decision_function(-X[:5])).all()


def test_a_mixed_table_is_prepared_and_a_plain_one_is_not():
    X, truth, y = moons()
    plain = pd.DataFrame(X, columns=["a", "b"])
    assert SafeClassifier().fit(plain, y).preparation_ is None
    mixed = plain.assign(
        id=np.arange(200), colour=np.where(truth, "red", "blue"), a=plain["a"].where(X[:, 1] < 1)
    )
    model = SafeClassifier().fit(mixed, pd.Series(y).map({0: "no", 1: "yes"}))
    assert model.preparation_.columns_["id"] == "left out: an identifier"
    for each in (model, model.baseline_):
        assert each.predict(mixed[["colour", "b", "a"]]).tolist() == np.where(truth, "yes", "no").tolist()


def test_the_result_does_not_depend_on_n_jobs():

    X, _, y = moons()
    with parallel_config("threading"):
        scores = [SafeClassifier(n_jobs=n_jobs).fit(X, y).transduction_scores_ for n_jobs in (None, 2)]
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"metric": "recall"}, "metric must be one of"),
        ({"metric": "f1", "pos_label": 7}, "pos_label"),
        ({"k": 3}, "top_k"),
        ({"metric": "top_k", "k": 189}, "188 unlabeled"),
        ({"metric": "top_k", "k": 0}, "k must be"),
        ({"time_limit": -1}, "time_limit"),
    ],
)
def test_bad_parameters(parameters, message):
    X, _, y = moons()
    with pytest.raises(ValueError, match=message):
        SafeClassifier(**parameters).fit(X, y)


def test_too_many_rows_and_classes_are_refused_before_any_fit():
    y = np.full(3_000_000, np.nan)
    y[:20_000] = np.arange(20_000) % 5000
    with pytest.raises(TooLargeError, match="5,000 classes"):
        SafeClassifier().fit(np.ones((len(y), 1), dtype=np.float32), y)


def test_equal_numbers_of_labels_do_not_inflate_a_rare_class():
    X, truth = make_blobs([950, 50], centers=[np.zeros(6), np.full(6, 0.8)], random_state=0)
    y = hide_labels(truth, 60, per_class=True, random_state=0)
    model, rows = SafeClassifier().fit(X, y), np.isnan(y)
    assert "the unlabeled rows suggest" in model.report_.premise
    assert model.transduction_[rows].sum() <= model.baseline_.transduction_[rows].sum()
    assert (model.predict(X) == model.transduction_)[rows].mean() > 0.98
    assert sum(model.report_.weights.values()) == pytest.approx(1)
