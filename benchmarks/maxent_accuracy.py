"""MaxEnt with default parameters against graph and supervised peers, on digits, text and generated tables.

Labels are drawn at random, one of each class first; for the digits, also equally many of each class.
"""

import functools
import itertools
import warnings

import graphlearning
import numpy as np
import real_data
import scipy.sparse as sp
from measure import run_parts, show
from sklearn.datasets import make_classification
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

from semicvx import TSVM, MaxEnt, formulations, hide_labels
from semicvx.formulations.neighbors import nearest_rows, with_empty_rows_apart
from semicvx.maxent.defaults import is_text

DRAWS = 12
TABLE_SHARES = {
    "2 equal": [0.5, 0.5],
    "2 unequal": [0.85, 0.15],
    "10 equal": [0.1] * 10,
    "10 unequal": [0.28, 0.2, 0.15, 0.11, 0.08, 0.06, 0.04, 0.03, 0.03, 0.02],
}
TABLE_LABELS = [(10, False), (30, False), (100, False), (20, True), (100, True)]


def methods(X):
    """Functions from partial labels to all labels. Each graph is built once."""
    distances, rows = nearest_rows(with_empty_rows_apart(X), 10)
    with_itself = np.column_stack([np.arange(len(rows)), rows]), np.pad(distances, ((0, 0), (1, 0)))
    weights = graphlearning.weightmatrix.knn(None, 10, knn_data=(with_itself[0], with_itself[1] + 1e-12))
    starts = np.arange(0, with_itself[0][:, :10].size + 1, 10)
    adjacency = sp.csr_matrix((np.ones(starts[-1]), with_itself[0][:, :10].ravel(), starts))
    default = functools.cache(lambda: (formulations.topic_graph if is_text(X) else formulations.knn_graph)(X))
    tree = functools.cache(lambda: formulations.spanning_tree(X))

    def ours(model):
        return lambda partial: model.fit(X, partial).transduction_

    def on_graph(learner, matrix=lambda: weights):
        def label(partial):
            known = np.flatnonzero(~np.isnan(partial))
            return learner(matrix()).fit_predict(known, partial[known].astype(int))

        return label

    def default_weights():
        return sp.csr_matrix(default().adjacency / default().weights.max())

    def spreading(partial):
        model = LabelSpreading(lambda *_: adjacency, alpha=0.9, max_iter=200)
        return model.fit(rows, np.nan_to_num(partial, nan=-1).astype(int)).transduction_

    def naive_bayes(partial):
        known = ~np.isnan(partial)
        return MultinomialNB(alpha=0.1).fit(X[known], partial[known]).predict(X)

    for_text = {
        "naive Bayes": naive_bayes,
        "Poisson on topics": on_graph(graphlearning.ssl.poisson, default_weights),
    }
    return {
        "MaxEnt": lambda partial: MaxEnt(graph=default(), equalize=True).fit(X, partial).transduction_,
        "Laplace": on_graph(graphlearning.ssl.laplace),
        "Poisson": on_graph(graphlearning.ssl.poisson),
        "LabelSpreading": spreading,
        "supervised": ours(MaxEnt(graph=None)),
        "Gaussian": ours(MaxEnt(graph=None, labeled_share=0.5)),
        "inequality": ours(MaxEnt("box_l2", graph=None, labeled_share=0.5)),
        "tree": lambda partial: MaxEnt(graph=tree()).fit(X, partial).transduction_,
        "TSVM": ours(TSVM()),
        **(for_text if sp.issparse(X) else {}),
    }


def scores_of(label, y, draws):
    return [100 * np.mean((label(draw) == y)[np.isnan(draw)]) for draw in draws]


def accuracies(name, labelers, y, n_labels, per_class):
    draws = [hide_labels(y, n_labels, per_class=per_class, random_state=seed) for seed in range(DRAWS)]
    row = {"data": name, "labels": n_labels, "drawn": "per class" if per_class else "at random"}
    for method, label in labelers.items():
        row[method] = np.mean(scores_of(label, y, draws))
    return row


def report(name, X, y):
    labelers = methods(X)
    for n_labels in (10, 30, 100):
        ways = [False] + [True] * (name == "optdigits" and n_labels > 10)
        table = [accuracies(name, labelers, y, n_labels, per_class) for per_class in ways]
        show("Accuracy on the unlabeled rows, %", table, digits=1)


def optdigits(folder):
    X, y = real_data.table(folder, "optdigits")
    report("optdigits", real_data.unit_spread(X), y.astype(int))


def webkb(folder):
    rows = [row for row in real_data.documents(folder, "webkb") if row["split"] != "unused"]
    report("webkb", real_data.tfidf(rows), real_data.first_labels(rows))


def newsgroups(folder):
    rows = [
        row for row in real_data.documents(folder, "20newsgroups") if row["labels"][0].startswith("comp.")
    ]
    report("newsgroups", real_data.tfidf(rows), real_data.first_labels(rows))


def generated(_):
    """As rows are added to the same few labels, the probabilities flatten. Two draws of each kind of labels."""
    shape = {"n_informative": 12, "n_redundant": 12, "n_clusters_per_class": 1, "class_sep": 1.5}
    table = []
    for seed, (n, name) in enumerate(itertools.product((2000, 10_000, 50_000), TABLE_SHARES), start=1000):
        shares = TABLE_SHARES[name]
        X, y = make_classification(n, 40, n_classes=len(shares), weights=shares, random_state=seed, **shape)
        draws = [
            hide_labels(y, n_labels, per_class=per_class, random_state=draw)
            for draw, (n_labels, per_class) in enumerate(2 * TABLE_LABELS)
        ]
        labelers, compared = methods(scale(X)), ("MaxEnt", "LabelSpreading", "supervised")
        scores = np.array([scores_of(labelers[method], y, draws) for method in compared])
        row = {"rows": n, "classes": name, **dict(zip(compared, scores.mean(axis=1), strict=True))}
        table.append({**row, "worst loss": (scores.max(axis=0) - scores[0]).max()})
    show("Accuracy on the unlabeled rows of generated tables, %", table, digits=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # the peers divide by zero on duplicate rows
    run_parts(__doc__, optdigits, webkb, newsgroups, generated)
