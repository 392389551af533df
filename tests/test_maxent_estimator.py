import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from maxent_cases import PRIORS, blobs, documents
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs, make_classification, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from semicvx import MaxEnt, NoUnlabeledRowsWarning, SemiSupervisedKFold, hide_labels
from semicvx.formulations import read_labels
from semicvx.formulations.graphs import Graph
from semicvx.maxent.defaults import automatic_alpha, is_text
from semicvx.maxent.shares import mean_probabilities, shrunken_shares

X, y = blobs(n=60, n_labeled=12)


@pytest.mark.filterwarnings("ignore::semicvx.NoUnlabeledRowsWarning")
@parametrize_with_checks([MaxEnt()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "rows", [{}, {"graph": "mst"}, {"graph": None}, {"graph": None, "labeled_share": 0.5}]
)
@pytest.mark.parametrize("prior", PRIORS)
def test_clone_pickle_subset_and_sparse_with_most_labels_missing(prior, rows):
    model = MaxEnt(prior, **rows).fit(X, y)
    P = model.predict_proba(X)
    assert model.result_.status == "optimal" and np.array_equal(model.transduction_[:12], y[:12])
    assert_array_equal(clone(model).fit(X, y).predict_proba(X), P)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X[5:9]), P[5:9], atol=1e-9)
    assert_allclose(clone(model).fit(sp.csr_array(X), y).predict_proba(sp.csr_array(X)), P, atol=5e-3)


def test_the_graph_labels_two_moons_and_new_rows_where_the_baseline_fails():
    X, truth = make_moons(400, noise=0.07, random_state=0)
    model = MaxEnt().fit(X[:300], hide_labels(truth[:300], 4, per_class=True, random_state=0))
    assert np.mean(model.transduction_ == truth[:300]) > 0.98 and model.score(X[300:], truth[300:]) > 0.98
    assert model.baseline_.score(X[300:], truth[300:]) < 0.95
    assert model.n_changed_ > 0 and model.report_.startswith(f"{model.n_changed_} of 296")


@pytest.mark.parametrize("distance", [6, 30])
def test_equally_many_labels_do_not_split_a_large_cluster(distance):
    X, truth = make_blobs([450, 50], centers=[[0, 0], [distance, 0]], random_state=0)
    model = MaxEnt().fit(X, hide_labels(truth, 10, per_class=True, random_state=0))
    assert np.mean(model.transduction_ == truth) > 0.98


def first_of_each_class(truth, counts):
    partial = np.full(len(truth), np.nan)
    for code, count in enumerate(counts):
        partial[np.flatnonzero(truth == code)[:count]] = code
    return partial


@pytest.mark.parametrize(
    ("shares", "counts"), [([0.5, 0.5], [15, 5]), ([0.85, 0.15], [17, 3]), ([0.6, 0.2, 0.2], [18, 6, 6])]
)
def test_nearly_flat_probabilities_do_not_give_every_row_the_commonest_label(shares, counts):
    shape = {"n_informative": 12, "n_clusters_per_class": 1, "class_sep": 1.5, "flip_y": 0}
    X, truth = make_classification(2000, 16, n_classes=len(shares), weights=shares, random_state=0, **shape)
    model = MaxEnt().fit(X, first_of_each_class(truth, counts))
    assert np.mean(model.transduction_ == truth) > 0.95


def test_a_graph_that_knows_nothing_leaves_the_rows_to_the_commonest_class():
    rng = np.random.default_rng(0)
    truth = (rng.random(1000) < 0.1).astype(int)
    model = MaxEnt().fit(rng.normal(size=(1000, 10)), first_of_each_class(truth, [90, 10]))
    assert np.mean(model.transduction_[100:] == 0) > 0.97


@pytest.mark.parametrize("seed", range(20))
def test_the_imposed_mean_is_a_distribution_on_any_graph(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 9, size=rng.integers(2, 5)) ** 2 // 3 + 1
    n = counts.sum() + rng.integers(1, 30)
    labels = read_labels(np.append(np.repeat(range(len(counts)), counts), np.full(n - counts.sum(), np.nan)))
    graph = Graph.from_pairs(n, rng.integers(n, size=(rng.integers(3, 3 * n), 2)))
    mean = mean_probabilities(shrunken_shares(labels), np.zeros((n, 1)), labels, graph, None)
    assert mean.min() >= 0 and mean.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "setting", [{"clamp": False}, {"clamp": False, "graph_penalty": "absolute"}, {"gamma": 0}]
)
def test_unequal_shares_do_not_drown_the_labels_of_a_weaker_program(setting):
    X, truth = make_blobs([140, 40, 20], centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    model = MaxEnt(**setting).fit(X, hide_labels(truth, 30, random_state=0))
    assert np.mean(model.transduction_ == truth) > 0.93


def test_the_absolute_penalty_converges_by_default():
    X, truth = make_moons(200, noise=0.07, random_state=0)
    model = MaxEnt(graph_penalty="absolute").fit(X, hide_labels(truth, 10, per_class=True, random_state=0))
    assert model.result_.status == "optimal" and np.mean(model.transduction_ == truth) > 0.95


def test_pandas_objects_are_read_by_class_name_in_any_order():
    shares, similar = pd.Series([0.2, 0.3, 0.5]), pd.DataFrame([[0, 1, 0], [1, 0, 5], [0, 5, 0]])
    listed = MaxEnt(class_prior=shares.tolist(), class_similarity=similar.to_numpy()).fit(X, y)
    named = MaxEnt(class_prior=shares[::-1], class_similarity=similar.iloc[::-1, ::-1]).fit(X, y)
    assert_allclose(named.transduction_scores_, listed.transduction_scores_)


def test_documents_get_the_topic_graph_whether_sparse_or_dense():
    words, truth = documents()
    partial = hide_labels(truth, 20, random_state=0)
    model = MaxEnt().fit(words, partial)
    assert_array_equal(
        model.transduction_scores_, MaxEnt(graph="topics").fit(words, partial).transduction_scores_
    )
    assert np.mean(model.transduction_ == truth) > np.mean(model.baseline_.transduction_ == truth) + 0.05
    assert is_text(words.toarray()) and not is_text(2 * words) and not is_text(X)


def test_words_count_more_as_labels_are_added_and_other_features_do_not():
    words = documents()[0]
    assert automatic_alpha(words, 100, True, True) < automatic_alpha(words, 10, True, True) / 10
    assert automatic_alpha(X, 100, True, True) == automatic_alpha(X, 10, True, True)


def test_principal_components_keep_the_accuracy_and_the_original_width():
    X, truth = load_digits(return_X_y=True)
    model = MaxEnt(n_components=20).fit(X[:600], hide_labels(truth[:600], 30, random_state=0))
    assert model.coef_.shape == (10, 64) and model.score(X[:600], truth[:600]) > 0.85


def test_without_unlabeled_rows_it_is_logistic_regression():
    with pytest.warns(NoUnlabeledRowsWarning):
        model = MaxEnt(alpha=1 / 12, tolerance=1e-10).fit(X[:12], y[:12])
    assert_allclose(
        model.predict_proba(X), LogisticRegression(tol=1e-9).fit(X[:12], y[:12]).predict_proba(X), atol=1e-4
    )
    assert "every row was labeled" in model.report_


def test_the_unit_of_x_does_not_matter():
    assert_allclose(
        MaxEnt().fit(1e4 * X, y).transduction_scores_, MaxEnt().fit(X, y).transduction_scores_, atol=1e-3
    )


def test_a_single_unlabeled_row_follows_its_neighbours_not_the_class_shares():
    model = MaxEnt(n_neighbors=2).fit([[0], [0.1], [0.2], [0.3], [5], [5.1], [5.2]], [*"aaaabb", None])
    assert model.transduction_[-1] == "b"


@pytest.mark.parametrize("graph", ["knn", "mst", None])
def test_duplicates_an_unlabeled_island_and_a_far_query(graph):
    rows = np.vstack([X, np.repeat(X[:1], 5, axis=0), X[:20] + 50])
    model = MaxEnt(graph=graph).fit(rows, np.append(y, np.full(25, np.nan)))
    queries = np.vstack([rows, np.full((1, 4), 1e6)])
    P = model.predict_proba(queries)
    assert model.result_.status == "optimal" and np.isfinite(P).all()
    assert_allclose(P.sum(axis=1), 1)
    assert_array_equal(model.classes_[P.argmax(axis=1)], model.predict(queries))
    assert_array_equal(model.transduction_[60:65], model.predict(X[:1])[0])


def test_names_with_empty_cells_and_a_grid_search():
    names = pd.Series(y).map({0: "cat", 1: "dog", 2: "eel"})
    search = GridSearchCV(MaxEnt(), {"gamma": [10, 1000]}, cv=SemiSupervisedKFold(2), error_score="raise")
    assert search.fit(X, names).classes_.tolist() == ["cat", "dog", "eel"]


def test_an_edit_reads_side_information():
    def same_group(program):
        first, second = np.flatnonzero(program.data["side_info"])
        return program.with_constraint("must link", program["P"][first] == program["P"][second])

    model = MaxEnt(edit=same_group).fit(X, y, side_info=np.isin(np.arange(60), [30, 31]))
    assert_allclose(*model.transduction_scores_[[30, 31]], atol=1e-6)
    assert model.baseline_.edit is None


def test_a_time_limit_warns_and_keeps_the_best_point():
    with pytest.warns(ConvergenceWarning):
        assert MaxEnt(time_limit=0).fit(X, y).result_.status == "time_limit"


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({}, np.where(y == 0, 0, np.nan), "OneClassIB"),
        ({}, np.full(60, np.nan), "no labeled row"),
        ({}, np.nan_to_num(y, nan=-1), "unlabeled=-1"),
        ({"prior": None}, y, "least width"),
        ({"prior": None, "graph": None}, np.where(np.arange(60) < 3, y, np.nan), "No finite optimum"),
        ({"intercept": "yes"}, y, "intercept"),
        ({"alpha": "big"}, y, "alpha"),
        ({"edit": lambda program: None}, y, "edit must return"),
    ],
)
def test_bad_input_is_explained(parameters, labels, message):
    with pytest.raises(ValueError, match=message):
        MaxEnt(**parameters).fit(X, labels)


@pytest.mark.skipif("SEMICVX_DATA" not in os.environ, reason="SEMICVX_DATA names no data folder")
def test_optdigits_with_thirty_labels():
    file = np.load(Path(os.environ["SEMICVX_DATA"]) / "optdigits.npz")
    model = MaxEnt().fit(file["X"], hide_labels(file["y"], 30, random_state=0))
    assert np.mean(model.transduction_ == file["y"]) > 0.93
