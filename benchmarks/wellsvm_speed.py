"""WellSVM's time against RSSL and in passes, its accuracy on text, and what warm starts save."""

import numpy as np
import real_data
from measure import against, one_gram, one_pass, peak_megabytes, run_parts, seconds, show
from sklearn.datasets import make_moons

from semicvx import WellSVM, formulations, hide_labels, solve
from semicvx.solvers.labelings import top

RSSL_GRAMS = {"digit1": 610, "usps": 650, "g241c": 550}


def timed_fit(yardstick, X, y, partial, repeats, **parameters):
    model = WellSVM(**parameters)
    time, units = against(yardstick, X, lambda: model.fit(X, partial), repeats)
    program = formulations.s3vm(X, partial, positive_fraction=model.positive_fraction_, **parameters)
    converged = solve(formulations.wellsvm(program), tolerance=1e-3, round_tolerance=1e-4)
    known = np.isnan(partial) & ~np.isnan(y)
    return {
        "rows": len(y),
        "seconds": time,
        yardstick.__name__.removeprefix("one_") + " units": units,
        "peak MB": peak_megabytes(lambda: model.fit(X, partial)),
        "rounds": len(model.result_.trace),
        "master above converged run, %": 100 * (model.result_.value / converged.value - 1),
        "error %": 100 * np.mean((model.transduction_ != y)[known]),
        "SVM's": 100 * np.mean((model.baseline_.transduction_ != y)[known]),
    }


def kernel_speed(folder):
    rows = []
    for name, peer in RSSL_GRAMS.items():
        row = timed_fit(one_gram, *real_data.book_set(folder, name), 5, kernel="rbf", gamma=1.0)
        rows.append({"data": name, **row, "x RSSL": peer / row["gram units"]})
    show("RBF WellSVM, 100 labels", rows)


def linear_speed(folder):
    reviews = real_data.documents(folder, "imdb") + real_data.documents(folder, "imdb_unlabeled")
    ratings = np.array([{"pos": 1, "neg": -1}.get("".join(row["labels"]), np.nan) for row in reviews])
    tasks = {
        "rcv1_subset": real_data.table(folder, "rcv1_subset"),
        "imdb": (real_data.tfidf(reviews), ratings),
    }
    rows = [
        {"data": name, **timed_fit(one_pass, X, y, hide_labels(y, 100, random_state=0), 3)}
        for name, (X, y) in tasks.items()
    ]
    show("Linear WellSVM, 100 labels", rows)


def at_scale(folder):
    X, y = real_data.generated_corpus(real_data.RCV1_ROWS)
    show("Generated corpus", [timed_fit(one_pass, X, y, hide_labels(y, 100, random_state=0), 1)])


def accuracy(folder):
    X, y = real_data.table(folder, "rcv1_subset")
    draws = []
    for seed in range(10):
        partial = hide_labels(y, 100, random_state=seed)
        model, hidden = WellSVM().fit(X, partial), np.isnan(partial)
        count = round(hidden.sum() * np.mean(partial[~hidden] > 0))
        cut = top(model.baseline_.transduction_scores_[hidden], count, count)
        labelings = model.baseline_.transduction_[hidden], cut, model.transduction_[hidden]
        draws.append([100 * np.mean(labels == y[hidden]) for labels in labelings])
    names = "SVM", "SVM cut at the labeled share", "WellSVM"
    show(
        "Accuracy % on rcv1_subset, 100 labels, 10 draws",
        [dict(zip(names, np.mean(draws, axis=0), strict=True))],
    )


def warm_against_cold(name, program, **options):
    row = {"solve": name}
    for start, warm in (("warm", True), ("cold", False)):
        result = solve(program, warm_start=warm, **options)
        row[f"{start} s"] = seconds(lambda warm=warm: solve(program, warm_start=warm, **options), 3)
        row[f"{start} iterations"], row[f"{start} value"] = result.iterations, result.value
    return {**row, "speed-up": row["cold s"] / row["warm s"]}


def warm_starts(folder):
    X, y = real_data.table(folder, "rcv1_subset")
    text = formulations.s3vm(X, hide_labels(y, 100, random_state=0), C=5, C_unlabeled=0.02)
    X, y = make_moons(100, noise=0.1, random_state=0)
    moons = formulations.s3vm(X, hide_labels(y, 6, random_state=0), C=10)
    rows = [
        warm_against_cold("TSVM, native", text),
        warm_against_cold("WellSVM, native", formulations.wellsvm(text)),
        *(warm_against_cold(f"TSVM, {name}", moons, solver=name) for name in ("CLARABEL", "OSQP", "SCS")),
        warm_against_cold("WellSVM, CLARABEL", formulations.wellsvm(moons, "socp"), backend="cvxpy"),
    ]
    show("Warm starts: native on rcv1_subset, cvxpy on 100 rows", rows, digits=3)


if __name__ == "__main__":
    run_parts(__doc__, kernel_speed, linear_speed, at_scale, accuracy, warm_starts)
