"""Rules for the class share, on text and tables, with labels drawn at random and in equal numbers."""

import numpy as np
import pandas as pd
import real_data
from measure import data_folder, show
from scipy.stats import beta
from sklearn.preprocessing import normalize, scale

from semicvx import TSVM, hide_labels

N_DRAWS, MOST_ROWS = 10, 4000


def topic_task(folder, name, topic):
    rows = real_data.documents(folder, name)
    rows = rows[:: len(rows) // MOST_ROWS]
    is_positive = [any(label.startswith(topic) for label in row["labels"]) for row in rows]
    return real_data.tfidf(rows), np.array(is_positive, dtype=int)


def standardized(folder, name):
    X, y = real_data.table(folder, name)
    return scale(X), y


def unit_rows(folder, name):
    X, y = real_data.table(folder, name)
    return normalize(X), y


def tasks(folder):
    """The default rule was designed on the "development" sets, and the others were run afterwards."""
    for name in ("wdbc", "breast_w", "australian", "house_votes", "spambase", "ionosphere"):
        yield "development", name, *standardized(folder, f"uci_{name}")
    for name in ("w8a", "rcv1_subset", "sslbook_text", "optdigits"):
        yield "development", name, *unit_rows(folder, name)
    yield "development", "webkb course", *topic_task(folder, "webkb", "course")
    yield "development", "ohsumed C04", *topic_task(folder, "ohsumed_single", "C04")
    yield "development", "newsgroups comp", *topic_task(folder, "20newsgroups", "comp")
    for name in ("heart", "diabetes", "german", "krvskp", "satimage", "vehicle"):
        yield "held out", name, *standardized(folder, f"uci_{name}")
    for name in ("a9a", "sslbook_coil"):
        yield "held out", name, *unit_rows(folder, name)
    yield "held out", "imdb", *topic_task(folder, "imdb", "pos")
    yield "held out", "reuters acq", *topic_task(folder, "reuters21578", "acq")


def errors(X, y, partial):
    hidden = np.isnan(partial)
    classes, counts = np.unique(partial[~hidden], return_counts=True)
    intervals = {
        name: tuple(beta.ppf([0.05, 0.95], count + 0.5, counts.sum() - count + 0.5))
        for name, count in zip(classes, counts, strict=True)
    }
    interval = intervals if len(classes) > 2 else intervals[classes[1]]
    rules = {"labeled share": None, "its 90% interval": interval, "auto": "auto"}
    fits = {name: TSVM(positive_fraction=rule).fit(X, partial) for name, rule in rules.items()}
    fits = {"SVM": fits["auto"].baseline_, **fits}
    return {name: 100 * np.mean((fit.transduction_ != y)[hidden]) for name, fit in fits.items()}


if __name__ == "__main__":
    rows = []
    for group, name, X, y in tasks(data_folder(__doc__)):
        kept = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        for n_labels in (20, 100):
            for drawn in ("at random", "per class"):
                for seed in range(N_DRAWS):
                    partial = hide_labels(
                        y[kept], n_labels, per_class=drawn == "per class", random_state=seed
                    )
                    task = {"sets": group, "data": name, "labels": n_labels, "drawn": drawn}
                    rows.append(task | errors(X[kept], y[kept], partial))
    table = pd.DataFrame(rows)
    for title, keys in (("by set", ["labels", "drawn", "data"]), ("mean", ["sets", "labels", "drawn"])):
        show(
            f"Error % of linear TSVM, {title}",
            table.groupby(keys).mean(numeric_only=True).reset_index(),
            digits=1,
        )
