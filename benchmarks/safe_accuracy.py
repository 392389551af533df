"""SafeClassifier and its peers against scikit-learn's cross-validated SVC, on repeated draws of the labels."""

import warnings

import graphlearning
import numpy as np
import pandas as pd
import real_data
import scipy.sparse as sp
import suites
from measure import run_parts, show
from scipy.stats import ttest_rel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import NearestNeighbors
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from semicvx import TSVM, SafeClassifier, hide_labels

DRAWS = 12
LEVEL = 0.05


def tuned_svc(X, y):
    """Kernel and C by cross-validation on these rows. A fold that would train on one class is left out."""
    with warnings.catch_warnings(action="ignore"):
        splitter = StratifiedKFold(max(2, min(5, np.bincount(y).max())))
        folds = [(train, test) for train, test in splitter.split(X, y) if len(set(y[train])) > 1]
        grid = {"kernel": ["linear", "rbf"], "C": [0.1, 1, 10, 100]}
        return GridSearchCV(SVC(max_iter=200_000), grid, cv=folds).fit(X, y).best_estimator_


def peers(X):
    """Functions from the labeled rows and their classes to a class for every row."""
    distances, rows = NearestNeighbors(n_neighbors=11).fit(X).kneighbors(X)
    weights = graphlearning.weightmatrix.knn(None, 10, knn_data=(rows, distances + 1e-12))
    adjacency = sp.csr_matrix((np.ones(rows.size), rows.ravel(), np.arange(0, rows.size + 1, 11)))

    def marked(known, classes):
        partial = np.full(X.shape[0], -1)
        partial[known] = classes
        return partial

    def self_training(known, classes):
        return SelfTrainingClassifier(LogisticRegression(C=10)).fit(X, marked(known, classes)).predict(X)

    def spreading(known, classes):
        model = LabelSpreading(lambda *_: adjacency, alpha=0.9, max_iter=200)
        return model.fit(rows, marked(known, classes)).transduction_

    return {
        "self-training": self_training,
        "LabelSpreading": spreading,
        "Laplace": lambda known, classes: graphlearning.ssl.laplace(weights).fit_predict(known, classes),
        "Poisson": lambda known, classes: graphlearning.ssl.poisson(weights).fit_predict(known, classes),
        "TSVM": lambda known, classes: TSVM(unlabeled=-1).fit(X, marked(known, classes)).transduction_,
    }


def errors(X, y, known, others=None, n_fitted=None):
    """Error % on the unlabeled rows or, with ``n_fitted``, on the rows after those that `fit` sees."""
    svc = tuned_svc(X[known], y[known])
    model = SafeClassifier().fit(X[:n_fitted], real_data.keeping(y, known)[:n_fitted])
    labelings = {
        "SVC": svc.predict(X),
        "SafeClassifier": model.transduction_ if n_fitted is None else model.predict(X),
        "its baseline": model.baseline_.predict(X),
    }
    with warnings.catch_warnings(action="ignore"):
        labelings |= {name: label(known, y[known]) for name, label in (others or {}).items()}
    scored = np.delete(np.arange(len(y)), known) if n_fitted is None else np.arange(n_fitted, len(y))
    return {name: 100 * np.mean(labels[scored] != y[scored]) for name, labels in labelings.items()}


def drawn(y, n_labels, **how):
    return [
        np.flatnonzero(~np.isnan(hide_labels(y, n_labels, random_state=seed, **how))) for seed in range(DRAWS)
    ]


def holm(p_values):
    """Which of the p-values are significant at `LEVEL`, by Holm's step-down rule."""
    ordered = p_values.fillna(1).sort_values()
    return (ordered * np.arange(len(ordered), 0, -1) <= LEVEL).cummin().reindex(p_values.index)


def report(title, rows):
    """By set, then by suite and method. Holm's correction is over the sets of one suite and number of labels."""
    draws = (
        pd.DataFrame(rows)
        .set_index(["suite", "labels", "set"])
        .sort_index(level=[0, 1], sort_remaining=False)
    )
    show(f"{title}: error %", draws.groupby(level=[0, 1, 2], sort=False).mean().reset_index(), 1)
    summary = []
    for (suite, n_labels), part in draws.groupby(level=[0, 1]):
        for name in part.columns:
            gain = part["SVC"] - part[name]
            by_set = gain.groupby(level="set")
            significant = holm(by_set.apply(lambda each: ttest_rel(each, 0 * each).pvalue))
            won, lost = (int((significant & (sign * by_set.mean() > 0)).sum()) for sign in (1, -1))
            summary.append(
                {"suite": suite, "labels": n_labels, "method": name, "error %": part[name].mean()}
                | {"gain": gain.mean(), "won/tied/lost": f"{won}/{by_set.ngroups - won - lost}/{lost}"}
                | {"draws 2 behind": f"{(gain < -2).sum()} of {len(gain)}", "worst": gain.min()}
            )
    show(title, summary)


def book(folder):
    rows = []
    for name in suites.BOOK:
        X, y = real_data.table(folder, f"sslbook_{name}")
        X, y = real_data.unit_spread(X), np.unique(y, return_inverse=True)[1]
        for n_labels in (10, 100):
            for known in np.load(folder / f"sslbook_{name}.npz")[f"labeled{n_labels}"]:
                rows.append({"suite": "book", "labels": n_labels, "set": name, **errors(X, y, known)})
    report("The book's splits", rows)


def on_suites(folder, title, kind, measure):
    rows = [
        {"suite": suite, "labels": n_labels, "set": name[:22], **draw}
        for suite, names in suites.SUITES.items()
        if kind in suite
        for name in names
        for n_labels in (20, 100)
        for draw in measure(*suites.load(folder, name), n_labels)
    ]
    report(title, rows)


def with_peers(X, y, n_labels):
    others = peers(X)
    return [errors(X, y, known, others) for known in drawn(y, n_labels)]


def development(folder):
    on_suites(folder, "Labels drawn at random", "development", with_peers)


def held_out(folder):
    on_suites(folder, "Labels drawn at random", "held out", with_peers)


def equal_numbers(folder):
    def measure(X, y, n_labels):
        return [errors(X, y, known) for known in drawn(y, n_labels, per_class=True)]

    on_suites(folder, "Labels in equal numbers, as far as the rarer class lasts", "imbalanced", measure)


def new_rows(folder):
    def measure(X, y, n_labels):
        n_fitted = 3 * len(y) // 4
        return [errors(X, y, known, n_fitted=n_fitted) for known in drawn(y[:n_fitted], n_labels)]

    on_suites(folder, "predict on the quarter of the rows that fit never saw", "held out", measure)


if __name__ == "__main__":
    run_parts(__doc__, book, development, held_out, equal_numbers, new_rows)
