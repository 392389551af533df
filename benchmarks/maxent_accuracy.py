"""MaxEnt with default parameters against graph and supervised peers, on digits and on text.

MAXENT_TASKS="optdigits:10 webkb:30" and MAXENT_METHODS="MaxEnt,Poisson" pick a part of the tables. Labels are
drawn at random, one of each class first; for the digits, also equally many of each class.
"""

import functools
import os
import warnings

import graphlearning
import numpy as np
import real_data
import scipy.sparse as sp
from measure import data_folder, show
from sklearn.naive_bayes import MultinomialNB
from sklearn.semi_supervised import LabelSpreading

from semicvx import TSVM, MaxEnt, formulations, hide_labels
from semicvx.formulations.neighbors import nearest_rows, with_empty_rows_apart
from semicvx.maxent.defaults import is_text

DRAWS = 12
TASKS = " ".join(f"{name}:{n}" for name in ("optdigits", "webkb", "newsgroups") for n in (10, 30, 100))


def load(folder, name):
    if name == "optdigits":
        X, y = real_data.table(folder, name)
        return (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum()), y.astype(int)
    if name == "webkb":
        rows = [row for row in real_data.documents(folder, name) if row["split"] != "unused"]
    else:
        rows = [r for r in real_data.documents(folder, "20newsgroups") if r["labels"][0].startswith("comp.")]
    return real_data.tfidf(rows), np.unique([row["labels"][0] for row in rows], return_inverse=True)[1]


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
    for method in os.environ.get("MAXENT_METHODS", ",".join(labelers)).split(","):
        if method in labelers:
            row[method] = 100 * np.mean([np.mean((labelers[method](d) == y)[np.isnan(d)]) for d in draws])
    return row


if __name__ == "__main__":
    folder = data_folder(__doc__)
    warnings.simplefilter("ignore", RuntimeWarning)  # the peers divide by zero on duplicate rows
    tasks = [task.split(":") for task in os.environ.get("MAXENT_TASKS", TASKS).split()]
    for name in dict(tasks):
        X, y = load(folder, name)
        labelers = methods(X)
        for n_labels in (int(count) for other, count in tasks if other == name):
            ways = [False] + [True] * (name == "optdigits" and n_labels > 10)
            table = [accuracies(name, labelers, y, n_labels, per_class) for per_class in ways]
            show("Accuracy on the unlabeled rows, %", table, digits=1)
