"""The sets on which safety is measured. Those of `DEVELOPMENT` were used to design `SafeClassifier`."""

import functools

import numpy as np
from real_data import documents, table, tfidf, unit_spread
from sklearn.preprocessing import scale

MOST_ROWS = 1200

BOOK = ["digit1", "usps", "coil2", "bci", "g241c", "g241n", "text"]
SUITES = {
    "broad, development": [
        *("australian", "diabetes", "heart", "ionosphere", "spambase", "mnist 3 8", "a9a"),
        "news rec.sport.baseball rec.sport.hockey",
    ],
    "broad, held out": [
        *("clean1", "german", "house_votes", "krvskp", "wdbc", "mnist 4 9", "rcv1_subset"),
        "news alt.atheism talk.religion.misc",
    ],
    "many classes, development": ["optdigits", "vehicle"],
    "many classes, held out": ["coil", "satimage"],
    "imbalanced, development": ["w8a", "reuters acq", "reuters crude"],
    "imbalanced, held out": ["reuters earn", "reuters grain", "reuters trade"],
}


@functools.cache
def _documents(folder, name):
    return documents(folder, name)


def _sampled(n_rows, most):
    return np.random.default_rng(0).permutation(n_rows)[:most]


def load(folder, name, most=MOST_ROWS):
    """At most ``most`` shuffled rows, scaled as suits an SVM, and their classes as 0, 1, ..."""
    source, *chosen = name.split()
    if source in ("news", "reuters"):
        if source == "news":
            rows = [row for row in _documents(folder, "20newsgroups") if row["labels"][0] in chosen]
        else:
            rows = [row for row in _documents(folder, "reuters21578") if row["split"] != "unused"]
        rows = [rows[i] for i in _sampled(len(rows), most)]
        y = [row["labels"][0] if source == "news" else chosen[0] in row["labels"] for row in rows]
        return tfidf(rows, min_df=2), np.unique(y, return_inverse=True)[1]

    file = next(
        each for each in (source, f"uci_{source}", f"sslbook_{source}") if (folder / f"{each}.npz").exists()
    )
    X, y = table(folder, file)
    rows = np.flatnonzero(np.isin(y, [int(digit) for digit in chosen])) if chosen else np.arange(len(y))
    rows = rows[_sampled(len(rows), most)]
    X = scale(X[rows]) if file.startswith("uci_") else X[rows]
    return (X if file.startswith("uci_") else unit_spread(X)), np.unique(y[rows], return_inverse=True)[1]
