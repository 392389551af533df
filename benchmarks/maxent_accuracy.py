"""MaxEnt with default parameters against graph and supervised peers, on digits and on text.

Labels are drawn at random, one of each class first; for the digits, also equally many of each class.
"""

import functools
import warnings

import graphlearning
import numpy as np
import real_data
import scipy.sparse as sp
from measure import run_parts, show
from sklearn.naive_bayes import MultinomialNB
from sklearn.semi_supervised import LabelSpreading

from semicvx import TSVM, MaxEnt, formulations, hide_labels
from semicvx.formulations.neighbors import nearest_rows, with_empty_rows_apart
from semicvx.maxent.defaults import is_text

DRAWS = 12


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


def accuracies(name, labelers, y, n_labels, per_class):
    draws = [hide_labels(y, n_labels, per_class=per_class, random_state=seed) for seed in range(DRAWS)]
    row = {"data": name, "labels": n_labels, "drawn": "per class" if per_class else "at random"}
    for method, label in labelers.items():
        row[method] = 100 * np.mean([np.mean((label(draw) == y)[np.isnan(draw)]) for draw in draws])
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


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # the peers divide by zero on duplicate rows
    run_parts(__doc__, optdigits, webkb, newsgroups)
