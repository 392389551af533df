"""The time and memory of SafeClassifier.fit with its defaults, beside the yardsticks."""

import numpy as np
import real_data
from measure import against, one_gram, one_pass, peak_megabytes, run_parts, show

from semicvx import SafeClassifier, hide_labels


def measured(name, X, truth, y, yardstick, repeats):
    model, rows = SafeClassifier(), np.isnan(y)
    seconds, ratio = against(yardstick, X, lambda: model.fit(X, y), repeats)
    return {
        "data": name,
        "rows": len(y),
        "labels": int((~rows).sum()),
        "learners": len(model.report_.weights),
        "seconds": seconds,
        "yardsticks": ratio,
        "MB": peak_megabytes(lambda: SafeClassifier().fit(X, y)),
        "error %": 100 * np.mean(model.transduction_[rows] != truth[rows]),
        "baseline's": 100 * np.mean(model.baseline_.transduction_[rows] != truth[rows]),
    }


def kernels(folder):
    names = ("digit1", "usps", "g241c")
    show("In Grams", [measured(name, *real_data.book_set(folder, name), one_gram, 3) for name in names])


def reviews(folder):
    rows = real_data.documents(folder, "imdb")
    X, truth = real_data.tfidf(rows), np.array([row["labels"] == ["pos"] for row in rows], dtype=int)
    draws = [hide_labels(truth, n_labels, random_state=0) for n_labels in (100, 1000)]
    show("In passes", [measured("imdb", X, truth, y, one_pass, 1) for y in draws])


def large_tables(folder):
    tables = {name: real_data.table(folder, name) for name in ("a9a", "mnist")}
    rows = [
        measured(name, X, y, hide_labels(y, 100, random_state=0), one_pass, 1)
        for name, (X, y) in tables.items()
    ]
    show("In passes", rows)


if __name__ == "__main__":
    run_parts(__doc__, kernels, reviews, large_tables)
