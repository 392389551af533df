"""`compare` against the same experiment written out with scikit-learn's metrics."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from semicvx import TSVM, MinusOne, SemiSupervisedKFold, compare, hide_labels, plots
from semicvx.comparison import summarize

METRICS = ["accuracy", "f1", "auc", "top_k", "breakeven"]


def data(n_classes=2):
    return make_classification(120, 6, n_informative=4, n_classes=n_classes, random_state=0)


def scores(table):
    return table["score"].tolist()


@pytest.mark.parametrize("pos_label", [None, "a"])
def test_every_metric_equals_a_hand_written_experiment(pos_label):
    X, codes = data()
    y, rng, expected = np.array(["a", "b"])[codes], np.random.default_rng(3), []
    for _ in range(3):
        hidden = pd.isna(hide_labels(y, 16, random_state=rng))
        model = LogisticRegression().fit(X[~hidden], y[~hidden])
        hits, chosen = y[hidden] == (pos_label or "b"), model.predict(X[hidden]) == (pos_label or "b")
        ranking = model.decision_function(X[hidden]) * (-1 if pos_label else 1)
        ranked = hits[np.argsort(-ranking)]
        by_labels = [np.mean(hits == chosen), f1_score(hits, chosen)]
        expected.append(
            [*by_labels, roc_auc_score(hits, ranking), ranked[:20].mean(), ranked[: hits.sum()].mean()]
        )
    table = compare(
        [LogisticRegression()], X, y, 16, metric=METRICS, pos_label=pos_label, k=20, n_draws=3, random_state=3
    )
    assert table.index.tolist() == [(name, "LogisticRegression()") for name in METRICS]
    assert scores(table) == pytest.approx(100 * np.mean(expected, axis=0))


def test_many_classes_are_averaged_and_rows_without_a_label_are_not_scored():
    X, truth = data(3)
    y = np.where(np.arange(120) < 90, truth, np.nan)
    partial = hide_labels(y, 30, random_state=0)
    hidden, model = np.isnan(partial) & ~np.isnan(y), TSVM().fit(X, partial)
    areas = [roc_auc_score(y[hidden] == c, model.transduction_scores_[hidden, c]) for c in range(3)]
    expected = [f1_score(y[hidden], model.transduction_[hidden], average="macro"), np.mean(areas)]
    assert scores(compare([TSVM()], X, y, 30, metric=["f1", "auc"], n_draws=1)) == pytest.approx(
        100 * np.array(expected)
    )


def test_the_summary_of_known_draws():
    table = summarize({"new": [51, 52, 53, 54, 55, 56, 50, 47], "old": [50] * 8}, baseline="old")
    assert table.loc["new"].tolist() == pytest.approx([52.25, 2.25, 6, 1, 1, 2 * 8 / 2**7, -3, 7])
    assert table.loc["old"].tolist() == [50, 0, 0, 8, 0, 1, 0, 0]


class CountsMarkers(ClassifierMixin, BaseEstimator):
    """Predicts the later class only if it was shown unlabeled rows."""

    def fit(self, X, y):
        self.answer_ = y.max() if (y == -1).sum() == 100 else y.min()
        return self

    def predict(self, X):
        return np.full(len(X), self.answer_)


def test_each_kind_of_estimator_gets_the_unlabeled_rows_in_its_own_way():
    X, codes = data()
    X, y = scale(X), 2 * codes - 1  # -1 is a class here
    hidden = np.isnan(hide_labels(y, 20, random_state=0))
    marked = np.where(hidden, -1, codes)
    spreading, teaching = LabelSpreading("knn"), SelfTrainingClassifier(LogisticRegression())
    expected = [
        spreading.fit(X, marked).transduction_,
        teaching.fit(X, marked).predict(X),
        TSVM(unlabeled=-1).fit(X, marked).transduction_,
        TSVM(unlabeled=-1).fit(X, marked).transduction_,
        np.ones(120),
        np.zeros(120),
    ]
    methods = [
        make_pipeline(StandardScaler(), spreading),
        teaching,
        make_pipeline(StandardScaler(), TSVM(unlabeled=-1)),
        GridSearchCV(TSVM(), {"C": [1.0]}, cv=SemiSupervisedKFold(2)),
        MinusOne(CountsMarkers()),
        CountsMarkers(),
    ]
    assert scores(compare(methods, X, y, 20, n_draws=1)) == pytest.approx(
        [100 * np.mean((each == codes)[hidden]) for each in expected]
    )


def test_any_container_of_rows():
    X, y = data()
    expected = scores(compare([SVC(kernel="linear"), TSVM()], X, y, 20, n_draws=2))
    for rows in (pd.DataFrame(X, index=np.arange(120)[::-1]), sp.coo_matrix(X), X.tolist()):
        assert scores(compare([SVC(kernel="linear"), TSVM()], rows, y, 20, n_draws=2)) == pytest.approx(
            expected, abs=1
        )
    assert scores(compare([SVC(kernel="precomputed")], X @ X.T, y, 20, n_draws=2)) == expected[:1]
    texts, topics = ["nuclear atom", "atom physics", "basil salt", "salt parsley"] * 5, list("aabb") * 5
    methods = [make_pipeline(TfidfVectorizer(), last) for last in (SVC(), TSVM())]
    assert scores(compare(methods, texts, topics, 4, per_class=True, n_draws=2)) == [100, 100]


def test_unseeded_estimators_repeat_whatever_n_jobs_is():
    X, y = data()
    tables = [
        compare([SVC(), ExtraTreesClassifier(3)], X, y, 20, n_draws=3, n_jobs=n_jobs) for n_jobs in (None, 2)
    ]
    assert tables[0].attrs == tables[1].attrs


def test_the_plot_shows_every_draw():
    table = compare({"$a^$": SVC(), "b": TSVM()}, *data(), 20, metric=["f1", "auc"], n_draws=3)
    figure = Figure()
    ax = plots.plot_comparison(table.loc[["auc"]], figure.subplots())
    figure.draw_without_rendering()
    shown = np.concatenate([line.get_xdata() for line in ax.lines[1:3]])
    assert sorted(shown) == sorted([0, 0, 0, *table.attrs["gains"]["auc", "b"]])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["auc: $a^$", "auc: b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": SVC()}, "list or a dictionary"),
        ({"estimators": [SVC]}, "must hold classifiers"),
        ({"n_labels": 120}, "hides none"),
        ({"n_labels": 1}, "between the 2 classes"),
        ({"baseline": "tree"}, "baseline must name"),
        ({"metric": "recall"}, "metric must be one of"),
        ({"metric": "top_k"}, "k must be"),
        ({"k": 5}, "belongs to"),
        ({"metric": "f1", "pos_label": 7}, "pos_label=7"),
        ({"metric": "auc", "n_labels": 119}, "lack a class"),
        ({"estimators": {"broken": TSVM(C=-1)}}, "estimator 'broken'"),
    ],
)
def test_bad_input_is_named(options, message):
    X, y = data()
    with pytest.raises(ValueError, match=message):
        compare(**{"estimators": [SVC()], "X": X, "y": y, "n_labels": 20, **options})
