"""The speed of S4VM and of UMVP's min-max step."""

import numpy as np
from measure import against, one_gram, peak_megabytes, run_parts, seconds, show
from real_data import book_set

from semicvx import S4VM, formulations, solve

N_ROWS, N_LEARNERS, GAP = 70_000, 10, 1e-4


def s4vm(folder):
    rows = []
    for name in ("digit1", "usps", "g241c"):
        X, truth, y = book_set(folder, name)
        for settings in (
            {},
            {"kernel": "rbf", "gamma": 1.0},
            {"kernel": "rbf", "gamma": 1.0, "pool": "annealing"},
        ):
            model, hidden = S4VM(**settings), np.isnan(y)

            def fit(model=model, X=X, y=y):
                model.fit(X, y)

            taken, grams = against(one_gram, X, fit, repeats=3)
            row = {"data": name, "kernel": model.kernel, "pool": model.pool, "seconds": taken, "Grams": grams}
            errors = {
                f"{who} error %": 100 * np.mean((each.transduction_ != truth)[hidden])
                for who, each in (("SVM", model.baseline_), ("S4VM", model))
            }
            rows.append(row | {"peak MB": peak_megabytes(fit)} | errors)
    show("S4VM on 1,500 rows with 100 labels", rows)


def generated_votes(share, least_error, most_error, seed=0):
    """Learners whose errors are independent, which gives the most vote patterns, and a weaker baseline."""
    rng = np.random.default_rng(seed)
    truth = rng.random(N_ROWS) < share
    errors = rng.random((N_ROWS, N_LEARNERS)) < np.linspace(least_error, most_error, N_LEARNERS)
    return (truth[:, None] ^ errors) * 1, truth - 0.5 + 0.7 * rng.normal(size=N_ROWS)


def umvp(folder):
    rows = []
    for case in ((0.5, 0.1, 0.15), (0.5, 0.05, 0.4), (0.05, 0.01, 0.1)):
        votes, scores = generated_votes(*case)
        for measure in ("accuracy", "top_k", "auc", "f1"):
            baseline = scores if measure in ("top_k", "auc") else (scores > 0) * 1
            k = round(case[0] * N_ROWS) if measure == "top_k" else None

            def step(votes=votes, baseline=baseline, measure=measure, k=k):
                return solve(formulations.umvp(votes, baseline, measure, k=k))

            result = step()
            rows.append(
                {
                    "share, errors": case,
                    "measure": measure,
                    "seconds": seconds(step, 3),
                    "cuts": result.iterations,
                    "gain": result.value,
                    f"gap / {GAP:g}": (result.bound - result.value) / GAP,
                    "peak MB": peak_megabytes(step),
                }
            )
    show(f"UMVP's program, built, solved and rounded: {N_ROWS:,} rows and {N_LEARNERS} learners", rows, 3)


if __name__ == "__main__":
    run_parts(__doc__, s4vm, umvp)
