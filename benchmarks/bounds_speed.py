"""The SDP against SCS and in Grams, and what branch and bound proves."""

import numpy as np
import real_data
from measure import one_gram, peak_megabytes, run_parts, show
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale

from semicvx import formulations, hide_labels, solve

SCS_CAPS = (100,)  # times the native solver's time


def digits_task(folder, n_rows, loss):
    X, y = real_data.table(folder, "optdigits")
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return (
        X[rows] / 16,
        hide_labels(y[rows] // 5, n_rows // 20, random_state=0),
        {"kernel": "rbf", "loss": loss},
    )


def relaxed(X, y, parameters, **settings):
    """From the data, so that the kernel and its decomposition are timed too."""
    return solve(formulations.sdp(formulations.s3vm(X, y, **parameters)), **settings)


def sdp_against_scs(folder):
    task = digits_task(folder, 300, "squared_hinge")
    native = sorted((relaxed(*task) for _ in range(5)), key=lambda result: result.seconds)[2]
    runs = [("native", native)]
    runs += [("SCS", relaxed(*task, solver="SCS", time_limit=cap * native.seconds)) for cap in SCS_CAPS]
    rows = [
        {"solver": name, "status": run.status, "gap %": run.gap and 100 * run.gap, "seconds": run.seconds}
        for name, run in runs
    ]
    show(
        "The SDP at 300 rows",
        [{**row, "x native": row["seconds"] / native.seconds} for row in rows],
        digits=3,
    )


def sdp_at_scale(folder):
    rows = []
    relaxed(*digits_task(folder, 100, "hinge"))
    for loss in ("squared_hinge", "hinge"):
        task = digits_task(folder, 2000, loss)
        gram, result = one_gram(task[0]), relaxed(*task)
        row = {"loss": loss, "status": result.status, "gap %": 100 * result.gap, "seconds": result.seconds}
        row["peak MB"] = peak_megabytes(lambda task=task: relaxed(*task, max_rounds=1))
        rows.append(
            {**row, "Grams": result.seconds / gram, "bound / labeling": result.bound / result.rounded.value}
        )
    show("The SDP at 2,000 rows", rows, digits=3)


def proved(program, time_limit):
    result = solve(program, "exact", time_limit=time_limit)
    return {
        "status": result.status,
        "gap %": 100 * result.gap,
        "seconds": result.seconds,
        "nodes": result.trace[-1]["nodes"],
    }


def two_moons(folder):
    rows = []
    for loss in ("squared_hinge", "hinge"):
        for C, C_unlabeled in ((10, 10), (10, 1), (1, 0.1)):
            for seed in range(3):
                X, y = make_moons(54, noise=0.08, random_state=seed)
                y = hide_labels(y, 4, per_class=True, random_state=seed)
                program = formulations.s3vm(
                    X, y, C=C, C_unlabeled=C_unlabeled, kernel="rbf", gamma=4, loss=loss
                )
                solve(program)
                rows.append({"loss": loss, "C": C, "C_unlabeled": C_unlabeled, **proved(program, 5)})
    show("Two moons, 50 unlabeled rows, within 5 s", rows)


def uci_gap(folder, name):
    X, y = real_data.table(folder, f"uci_{name}")
    n_labels = round(0.2 * len(y))
    y, cost = hide_labels(y, n_labels, random_state=0), 0.2 * n_labels / (len(y) - n_labels)
    program = formulations.s3vm(scale(X), y, C=1, C_unlabeled=cost, kernel="rbf")
    show("Branch and bound, 20% of the labels, within 60 s", [{"data": name, **proved(program, 60)}])


def heart(folder):
    uci_gap(folder, "heart")


def sonar(folder):
    uci_gap(folder, "sonar")


def ionosphere(folder):
    uci_gap(folder, "ionosphere")


if __name__ == "__main__":
    run_parts(__doc__, sdp_against_scs, sdp_at_scale, two_moons, heart, sonar, ionosphere)
