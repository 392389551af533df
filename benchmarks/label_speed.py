"""``semicvx label`` from start to exit, against a plain scikit-learn script on the same file."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import real_data
from measure import python_process, run_parts, show

from semicvx import SafeClassifier, hide_labels

SCRIPT = """
import sys
import pandas as pd
from sklearn.compose import make_column_selector as having, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

table = pd.read_csv(sys.argv[1])
steps = [(TfidfVectorizer(sublinear_tf=True, min_df=2), "text")] if "text" in table else []
X = make_column_transformer(*steps, (StandardScaler(), having(dtype_include="number"))).fit_transform(table)
known = table["label"].notna().to_numpy()
table["predicted_label"] = LinearSVC().fit(X[known], table["label"][known]).predict(X)
table.to_csv(sys.argv[2], index=False)
"""


def measured(name, table, truth, n_labels, repeats=1):
    labels = hide_labels(truth, n_labels, random_state=0)
    hidden = pd.isna(labels)
    with tempfile.TemporaryDirectory() as folder:
        source, ours, theirs = (Path(folder, each) for each in ("in.csv", "ours.csv", "theirs.csv"))
        table.assign(label=labels).to_csv(source, index=False)
        command = "-m", "semicvx", "label", source, "--target", "label", "--output", ours, "--json"
        seconds, megabytes, told = sorted(python_process(*command) for _ in range(repeats))[repeats // 2]
        script = sorted(python_process("-c", SCRIPT, source, theirs)[0] for _ in range(repeats))[repeats // 2]
        predictions = {"command": pd.read_csv(ours), "script": pd.read_csv(theirs)}
    predictions = {key: each["predicted_label"].to_numpy() for key, each in predictions.items()}
    # With no time for any other learner, the estimator is its baseline.
    predictions["baseline"] = SafeClassifier(time_limit=0).fit(table, labels).baseline_.transduction_
    assert (predictions["baseline"] != predictions["command"]).sum() == json.loads(told)["report"][
        "n_changed"
    ]
    accuracy = {f"{key} %": 100 * np.mean(each[hidden] == truth[hidden]) for key, each in predictions.items()}
    return {"file": name, "seconds": seconds, "x script": seconds / script, "MB": megabytes, **accuracy}


def reviews(folder, n_rows):
    rows = real_data.documents(folder, "imdb")
    rows = [rows[each] for each in np.random.default_rng(0).permutation(len(rows))[:n_rows]]
    return pd.DataFrame({"text": [row["text"] for row in rows]}), np.array([row["labels"][0] for row in rows])


def numbers(folder, name, n_rows):
    X, y = real_data.table(folder, name)
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return pd.DataFrame(X[rows]).add_prefix("x"), np.char.add("class ", y[rows].astype(str))


def small(folder):
    rows = [
        measured("500 reviews", *reviews(folder, 500), 40, repeats=3),
        measured("500 rows of wdbc", *numbers(folder, "uci_wdbc", 500), 40, repeats=3),
        measured("spambase", *numbers(folder, "uci_spambase", 4601), 40),
    ]
    show("40 labels", rows, digits=1)


def large(folder):
    show("200 labels", [measured("50,000 reviews", *reviews(folder, 50_000), 200)], digits=1)


if __name__ == "__main__":
    run_parts(__doc__, small, large)
