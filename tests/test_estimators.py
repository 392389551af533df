"""What every SVM-family estimator does, whatever its method."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from reference import KERNELS, blobs, inputs
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

from semicvx import SDPSVM, SVM, TSVM, EditError, NoUnlabeledRowsWarning, WellSVM, hide_labels

TRANSDUCTIVE = [TSVM, WellSVM, SDPSVM]
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=TRANSDUCTIVE)
def estimator(request):
    return request.param()


def clusters(n_classes, n_rows=60):
    """80% of the labels are missing."""
    X, truth = make_blobs(n_rows, centers=4 * np.eye(3)[:n_classes], cluster_std=0.6, random_state=0)
    return X, truth, hide_labels(truth, n_rows // 5, random_state=0)


@pytest.mark.filterwarnings("ignore::semicvx.NoUnlabeledRowsWarning")
@parametrize_with_checks([SVM(), TSVM(kernel="rbf"), *(kind() for kind in TRANSDUCTIVE)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_clone_pickle_subset_and_sparse_with_most_labels_missing(estimator, kernel, n_classes):
    X, truth, y = clusters(n_classes)
    scores = estimator.set_params(kernel=kernel).fit(X, y).decision_function(X)
    assert (estimator.transduction_ == truth).mean() > 0.9
    assert scores.shape == estimator.transduction_scores_.shape == (60, 3)[: n_classes - 1]
    assert isinstance(estimator.result_, tuple) == (n_classes > 2)
    np.testing.assert_array_equal(clone(estimator).fit(X, y).decision_function(X), scores)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).decision_function(X), scores)
    np.testing.assert_allclose(estimator.decision_function(X[7:1:-2]), scores[7:1:-2], atol=1e-10)
    for container in (sp.csr_array, sp.coo_matrix):
        np.testing.assert_allclose(
            clone(estimator).fit(container(X), y).decision_function(X), scores, atol=2e-2
        )


@pytest.mark.parametrize("kernel", KERNELS)
def test_prediction_on_the_training_rows_gives_their_scores(estimator, kernel):
    X, _, y = blobs(0, 6, 20)
    X, options = inputs(X, kernel)
    estimator.set_params(**options).fit(X, y)
    np.testing.assert_allclose(estimator.decision_function(X), estimator.transduction_scores_, atol=1e-8)
    supervised = SVM(**options).fit(X, y).decision_function(X)
    np.testing.assert_allclose(estimator.baseline_.decision_function(X), supervised, atol=2e-2)


def test_without_unlabeled_rows_the_fit_is_supervised_and_says_so(estimator):
    X, truth, _ = blobs(0)
    with pytest.warns(NoUnlabeledRowsWarning, match="-1.0, 1.0") as caught:
        estimator.fit(X, truth)
    assert len(caught) == 1
    np.testing.assert_allclose(estimator.coef_, SVM().fit(X, truth).coef_, atol=5e-3)
    assert (estimator.n_changed_, estimator.report_.endswith("every row was labeled.")) == (0, True)


def test_the_report_counts_changed_rows(estimator):
    X, _, y = clusters(2)
    assert estimator.fit(X, y).report_.startswith("0 of 48 unlabeled rows differ")
    assert "class share" in estimator.report_
    estimator.set_params(positive_fraction=0.25).fit(X, y)
    assert estimator.n_changed_ == (estimator.transduction_ != estimator.baseline_.transduction_).sum() > 0


def test_shares_per_class(estimator):
    X, _, y = clusters(3)
    estimator.set_params(positive_fraction={0: 0.25, 1: 0.5, 2: (0.25, 0.25)}).fit(X, y)
    assert [(result["y"][np.isnan(y)] > 0).sum() for result in estimator.result_] == [12, 24, 12]
    with pytest.raises(ValueError, match="dictionary"):
        estimator.set_params(positive_fraction=0.3).fit(X, y)
    with pytest.raises(ValueError, match="cannot sum to 1"):
        estimator.set_params(positive_fraction=dict.fromkeys(range(3), 0.9)).fit(X, y)
    X, _, y = clusters(2)
    estimator.set_params(positive_fraction={0: 0.75, 1: 0.25}).fit(X, y)
    assert estimator.transduction_[np.isnan(y)].sum() == 12


def test_an_rbf_kernel_ignores_a_huge_offset(estimator):
    X, _, y = clusters(2)
    expected = estimator.set_params(kernel="rbf", gamma=0.3).fit(X, y).decision_function(X)
    np.testing.assert_allclose(estimator.fit(X + 1.7e9, y).decision_function(X + 1.7e9), expected, atol=2e-2)


def no_first_feature(program):
    return program.with_constraint("blind", program["w"][0] == 0)


def link_group(program):
    linked = program["y"][np.flatnonzero(program.data["side_info"] == "twin")]
    return program.with_constraint("twins", cp.diff(linked) == 0)


def test_a_model_edit_applies_to_every_class():
    X, _, y = clusters(3)
    fitted = pickle.loads(pickle.dumps(clone(TSVM(edit=no_first_feature)).fit(X, y)))
    np.testing.assert_allclose(fitted.coef_[:, 0], 0, atol=1e-7)


def test_a_label_edit_reads_side_information_and_needs_two_classes():
    X, truth, y = clusters(2)
    twins = [np.flatnonzero(np.isnan(y) & (truth == name))[0] for name in (0, 1)]
    side_info = np.where(np.isin(np.arange(60), twins), "twin", "single")
    assert len(set(TSVM(edit=link_group).fit(X, y, side_info=side_info).transduction_[twins])) == 1
    with pytest.raises(EditError, match="'twins'"):
        TSVM(edit=link_group).fit(*clusters(3)[::2], side_info=side_info)
    with pytest.raises(ValueError, match="side_info"):
        TSVM().fit(X, y, side_info=side_info)
