import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from reference import blobs, seeds
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from semicvx import TSVM, SemiSupervisedKFold, hide_labels


@given(seeds)
def test_folds_partition_the_labeled_rows_and_share_the_others(seed):
    y = hide_labels(np.arange(90) % 3, 21, per_class=True, random_state=seed)
    folds = list(SemiSupervisedKFold(4, shuffle=True, random_state=seed).split(y, y))
    assert sorted(np.concatenate([test for _, test in folds])) == list(np.flatnonzero(~np.isnan(y)))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(90))
        assert set(np.bincount(y[test].astype(int))) <= {1, 2}


def test_the_only_row_of_a_class_is_never_held_out():
    y = [0, 0, 1, 1, 2, -1]
    assert all(4 in train and 5 in train for train, _ in SemiSupervisedKFold(2, unlabeled=-1).split(y, y))
    with pytest.raises(ValueError, match="n_splits=5"):
        next(SemiSupervisedKFold(unlabeled=-1).split(y, y))


@pytest.mark.parametrize("container", [np.asarray, list, pd.Series])
def test_grid_search_over_a_text_pipeline_with_five_percent_labels(container):
    rng = np.random.default_rng(0)
    words = {"food": ["salt", "basil", "bread", "the"], "physics": ["atom", "quark", "field", "the"]}
    truth = rng.choice(list(words), 300)
    texts = [" ".join(rng.choice(words[topic], 6)) for topic in truth]
    pipeline = make_pipeline(TfidfVectorizer(), TSVM())
    search = GridSearchCV(pipeline, {"tsvm__C": [1, 10]}, cv=SemiSupervisedKFold(3), error_score="raise")
    search.fit(texts, container(hide_labels(truth, 15, random_state=0)))
    assert search.best_score_ > 0.9
    assert np.mean(search.predict(texts) == truth) > 0.95


def test_a_precomputed_kernel_is_cut_on_both_axes():
    X, _, y = blobs(0, 12, 30, distance=3)
    scores = cross_val_score(
        TSVM(kernel="precomputed"), X @ X.T, y, cv=SemiSupervisedKFold(3), error_score="raise"
    )
    np.testing.assert_array_equal(scores, cross_val_score(TSVM(), X, y, cv=SemiSupervisedKFold(3)))


@given(seeds)
def test_hiding_keeps_true_labels_of_every_class(seed):
    truth = np.repeat([3, 5, 8], [50, 9, 1])
    hidden = hide_labels(truth, 6, random_state=seed)
    kept = ~np.isnan(hidden)
    assert (kept.sum(), set(hidden[kept])) == (6, {3, 5, 8})
    np.testing.assert_array_equal(hidden[kept], truth[kept])
