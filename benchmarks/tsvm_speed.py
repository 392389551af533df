"""TSVM against SVMlin and UniverSVM, through yardsticks, and on a corpus of RCV1's size."""

import numpy as np
import real_data
from measure import against, one_gram, one_pass, peak_megabytes, run_parts, show
from scipy.stats import gmean

from semicvx import TSVM, formulations, solve

# Data, labels, and SVMlin's time in passes and objective, measured once on a machine of the same kind.
SVMLIN = [
    ("sslbook_text", 100, 1458, 178.94),
    ("rcv1_subset", 100, 2443, 179.53),
    ("rcv1_subset", 1000, 1634, 225.40),
    ("a9a", 1000, 2767, 288.76),
    ("mnist", 100, 4185, 121.21),
    ("imdb", 1000, 1545, 406.07),
]
UNIVERSVM_GRAMS = {"digit1": 30, "usps": 56, "g241c": 81}


def timed_linear_fit(X, y, labeled):
    partial, n_labels = real_data.keeping(y, labeled), len(labeled)
    costs = {"C": 500 / n_labels, "C_unlabeled": 500 / (len(y) - n_labels)}
    model = TSVM(positive_fraction=float(np.mean(y[labeled] > 0)), **costs)
    time, passes = against(one_pass, X, lambda: model.fit(X, partial))
    row = {"rows": len(y), "labels": n_labels, "seconds": time, "passes": passes}
    row["peak MB"] = peak_megabytes(lambda: model.fit(X, partial))
    row["error %"] = 100 * np.mean((model.transduction_ != y)[np.isnan(partial)])
    row["gap / 1e-3"] = 1e3 * model.result_.convex_gap
    return model, row


def against_svmlin(folder):
    rows = []
    for name, n_labels, peer_passes, peer_objective in SVMLIN:
        X, y = real_data.shuffled_unit_rows(folder, name)
        model, row = timed_linear_fit(X, y, np.arange(n_labels))
        # The value is a primal one, so F of these labels is at most that.
        excess = 100 * (model.result_.value / peer_objective - 1)
        rows.append({"data": name, **row, "x SVMlin": peer_passes / row["passes"], "F above, %": excess})
    speedups = show("Linear TSVM", rows, digits=3)["x SVMlin"]
    print(f"Geometric mean {gmean(speedups):.0f} times SVMlin, least {speedups.min():.0f}.")


def timed_kernel_fit(folder, name, loss):
    X, y, partial = real_data.book_set(folder, name)
    shared = {"C": 10, "C_unlabeled": 10 * 100 / 1400, "kernel": "rbf", "gamma": 1.0, "loss": loss}
    model = TSVM(positive_fraction=None, **shared)
    time, grams = against(one_gram, X, lambda: model.fit(X, partial))
    converged = solve(formulations.s3vm(X, partial, **shared), tolerance=1e-6, round_tolerance=1e-6)
    return {
        "data": name,
        "loss": loss,
        "seconds": time,
        "Grams": grams,
        "x UniverSVM": UNIVERSVM_GRAMS[name] / grams,
        "peak MB": peak_megabytes(lambda: model.fit(X, partial)),
        "above converged run, %": 100 * (model.result_.value / converged.value - 1),
        "error %": 100 * np.mean((model.transduction_ != y)[np.isnan(partial)]),
    }


def against_universvm(folder):
    tasks = [(name, loss) for name in UNIVERSVM_GRAMS for loss in ("squared_hinge", "hinge")]
    show("RBF TSVM, 1,500 rows", [timed_kernel_fit(folder, *task) for task in tasks], digits=3)


def at_scale(_folder):
    rows = []
    for n_rows in (real_data.RCV1_ROWS // 10, real_data.RCV1_ROWS):
        X, y = real_data.generated_corpus(n_rows)
        for order_name, order in (
            ("shuffled", np.arange(n_rows)),
            ("by class", np.argsort(y, kind="stable")),
        ):
            _, row = timed_linear_fit(X[order], y[order], np.flatnonzero(order < 1000))
            size = (X.data.nbytes + X.indices.nbytes) / 1e6
            rows.append({"order": order_name, "per row": X.nnz / n_rows, **row, "X MB": size})
    show("Generated corpus", rows)


if __name__ == "__main__":
    run_parts(__doc__, against_svmlin, against_universvm, at_scale)
