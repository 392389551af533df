import tracemalloc

import numpy as np
import pytest
import real_data
from click.testing import CliRunner
from reference import blobs
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import scale

from semicvx import TSVM, hide_labels
from semicvx.cli import main


def error(fitted, truth, y):
    return np.mean((fitted.transduction_ != truth)[np.isnan(y)])


@pytest.mark.parametrize("method", ["switch", "annealing"])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_six_documents_split_three_and_three(method, loss):
    texts = ["nuclear and", "nuclear physics atom and", "atom and"]
    texts += ["parsley basil and", "parsley salt and", "basil salt and"]
    fitted = TSVM(method=method, loss=loss).fit(
        CountVectorizer().fit_transform(texts), ["A", *[None] * 4, "B"]
    )
    assert "".join(fitted.transduction_) == "AAABBB"


@pytest.mark.parametrize("share", [0.1, 0.3, 0.8])
def test_the_estimated_share_sees_through_labels_in_equal_numbers(share):
    rng = np.random.default_rng(0)
    truth = (rng.random(1000) < share) * 1
    X, y = (
        rng.normal(size=(1000, 4)) + 2.5 * truth[:, None],
        hide_labels(truth, 40, per_class=True, random_state=0),
    )
    fitted = TSVM().fit(X, y)
    low, high = fitted.positive_fraction_
    assert low - 0.03 <= share <= high + 0.03
    assert error(fitted, truth, y) < 0.03 < 0.15 < error(TSVM(positive_fraction=None).fit(X, y), truth, y)


def test_rows_that_are_all_the_same_fall_back_on_the_labeled_share():
    fitted = TSVM().fit(np.ones((24, 2)), [0, 1, 0, 1] + [None] * 20)
    assert fitted.positive_fraction_ == pytest.approx((0.5, 0.5), abs=0.051)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_sparse_corpus_is_neither_copied_nor_hurt_by_its_order(dtype):
    X, truth = real_data.generated_corpus(20_000)
    order = np.argsort(truth)
    X, truth = X[order].astype(dtype), truth[order]
    y = hide_labels(truth, 200, random_state=0)
    TSVM().fit(X, y)
    tracemalloc.start()
    fitted = TSVM().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.data.nbytes + X.indices.nbytes
    assert error(fitted, truth, y) < error(fitted.baseline_, truth, y)
    assert fitted.result_.iterations < 60


def test_a_badly_scaled_feature_converges():
    X, _, y = blobs(0, 20, 1000)
    X[:, 1] = 1e5 + 1e3 * X[:, 1]
    result = TSVM().fit(X, y).result_
    assert (result.status, result.convex_gap <= 1e-3) == ("converged", True)


def test_compare_prints_each_method_beside_the_baseline():
    output = CliRunner().invoke(main, ["compare", "moons", "--draws", "2"]).output
    rows = [line.split() for line in output.splitlines() if line.startswith(("supervised", "TSVM"))]
    assert len(rows) >= 4
    for row in rows:
        assert float(row[-5]) == pytest.approx(float(row[-6]) - float(rows[0][-6]), abs=0.11)


def test_compare_refuses_too_few_labels():
    refused = CliRunner().invoke(main, ["compare", "digits", "--labels", "3"])
    assert (refused.exit_code, "10 to 1796 labels" in refused.output) == (2, True)


def test_real_text_reaches_svmlins_objective(data_folder):
    from tsvm_speed import SVMLIN

    for name, n_labels, _, objective in SVMLIN[:4]:
        X, truth = real_data.shuffled_unit_rows(data_folder, name)
        model = TSVM(500 / n_labels, C_unlabeled=500 / (len(truth) - n_labels), positive_fraction=None)
        assert model.fit(X, real_data.keeping(truth, range(n_labels))).result_.value <= 1.005 * objective


def test_the_default_share_does_not_ruin_breast_w(data_folder):
    X, truth = real_data.table(data_folder, "uci_breast_w")
    draws = [hide_labels(truth, 20, per_class=True, random_state=seed) for seed in range(6)]
    fits = [(TSVM().fit(scale(X), y), y) for y in draws]
    assert np.mean([error(fit, truth, y) - error(fit.baseline_, truth, y) for fit, y in fits]) < 0.01


@pytest.mark.parametrize("n_labels", [2, 3, 10])
def test_a_class_with_one_label_does_not_force_a_share_on_clear_clusters(n_labels):
    X, truth = make_blobs([450, 50], centers=[[-3, 0], [3, 0]], cluster_std=0.4, random_state=0)
    y = hide_labels(truth, n_labels, random_state=0)
    assert error(TSVM().fit(X, y), truth, y) == 0


@pytest.mark.parametrize("seed", range(5))
def test_the_automatic_share_reaches_a_plain_gap(seed):
    rng, truth = np.random.default_rng(0), np.arange(80) % 2
    X = np.zeros((80, 12))
    np.add.at(
        X,
        (np.arange(80)[:, None], 6 * truth[:, None] + np.c_[np.full(80, 5), rng.integers(5, size=(80, 4))]),
        0.3,
    )
    fitted = TSVM().fit(X, hide_labels(truth, 4, per_class=True, random_state=seed))
    np.testing.assert_array_equal(fitted.transduction_, truth)
