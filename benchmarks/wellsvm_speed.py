"""WellSVM's time against RSSL and in passes, and what warm starts save."""

import numpy as np
import real_data
from measure import against, one_gram, one_pass, peak_megabytes, run_parts, seconds, show
from sklearn.datasets import make_moons

from semicvx import WellSVM, formulations, hide_labels, solve

RSSL_GRAMS = 550  # the least of its three times


def timed_fit(yardstick, X, y, partial, repeats, **parameters):
    model = WellSVM(**parameters)
    time, units = against(yardstick, X, lambda: model.fit(X, partial), repeats)
    known = np.isnan(partial) & ~np.isnan(y)
    return {
        "rows": len(y),
        "seconds": time,
        "yardsticks": units,
        "peak MB": peak_megabytes(lambda: model.fit(X, partial)),
        "error %": 100 * np.mean((model.transduction_ != y)[known]),
        "SVM's": 100 * np.mean((model.baseline_.transduction_ != y)[known]),
    }


def against_converged(X, partial, gap, **parameters):
    """The default master's value against a run with a certified gap in every round, and in its last alone."""
    model = WellSVM(**parameters).fit(X, partial)
    program = formulations.s3vm(X, partial, positive_fraction=model.positive_fraction_, **parameters)
    converged = solve(formulations.wellsvm(program), tolerance=gap, round_tolerance=gap)
    own = solve(
        formulations.wellsvm(program, labelings=model.result_["labelings"]), tolerance=gap, max_rounds=1
    )
    references = {"above converged run, %": converged, "above its own optimum, %": own}
    return {name: 100 * (model.result_.value / result.value - 1) for name, result in references.items()}


def kernel_speed(folder):
    rows = []
    for name in ("digit1", "usps", "g241c"):
        (X, y, partial), rbf = real_data.book_set(folder, name), {"kernel": "rbf", "gamma": 1.0}
        row = timed_fit(one_gram, X, y, partial, 5, **rbf) | against_converged(X, partial, 3e-3, **rbf)
        rows.append({"data": name, **row, "x RSSL": RSSL_GRAMS / row["yardsticks"]})
    show("RBF WellSVM, 100 labels, in Grams", rows)


def linear_tasks(folder):
    reviews = real_data.documents(folder, "imdb") + real_data.documents(folder, "imdb_unlabeled")
    ratings = np.array([{"pos": 1, "neg": -1}.get("".join(row["labels"]), np.nan) for row in reviews])
    tasks = {
        "rcv1_subset": real_data.table(folder, "rcv1_subset"),
        "imdb": (real_data.tfidf(reviews), ratings),
        "generated": real_data.generated_corpus(real_data.RCV1_ROWS),
    }
    return [(name, X, y, hide_labels(y, 100, random_state=0)) for name, (X, y) in tasks.items()]


def linear_speed(folder):
    rows = [
        {"data": name, **timed_fit(one_pass, X, y, partial, 3 if len(y) < 50_000 else 1)}
        for name, X, y, partial in linear_tasks(folder)
    ]
    show("Linear WellSVM, 100 labels, in passes", rows)


def linear_masters(folder):
    for name, X, _, partial in linear_tasks(folder):
        show("Linear WellSVM's master", [{"data": name, **against_converged(X, partial, 3e-2)}])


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
    X, _, partial = real_data.book_set(folder, "digit1")
    images = formulations.s3vm(X, partial, C=10, kernel="rbf", gamma=1.0)
    X, y = make_moons(100, noise=0.1, random_state=0)
    moons = formulations.s3vm(X, hide_labels(y, 6, random_state=0), C=10)
    rows = [
        warm_against_cold("TSVM, native", text),
        warm_against_cold("TSVM, native, RBF", images),
        warm_against_cold("TSVM, native, RBF, one pair at a time", images, switches="one"),
        warm_against_cold("WellSVM, native", formulations.wellsvm(text)),
        *(warm_against_cold(f"TSVM, {name}", moons, solver=name) for name in ("CLARABEL", "OSQP", "SCS")),
        warm_against_cold("WellSVM, CLARABEL", formulations.wellsvm(moons, "socp"), backend="cvxpy"),
    ]
    show("Warm starts: native on rcv1_subset and digit1, cvxpy on 100 rows", rows, digits=3)


if __name__ == "__main__":
    run_parts(__doc__, kernel_speed, linear_speed, linear_masters, warm_starts)
