"""The conventions that S4VM and UMVP share."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from safety_cases import clusters
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from semicvx import (
    S4VM,
    TSVM,
    UMVP,
    NoUnlabeledRowsWarning,
    TooLargeError,
)

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.filterwarnings("ignore::semicvx.NoUnlabeledRowsWarning")
@parametrize_with_checks([S4VM(), UMVP()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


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
