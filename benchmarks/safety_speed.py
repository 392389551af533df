"""The speed of S4VM and of UMVP's min-max step."""

import numpy as np
from measure import against, one_gram, peak_megabytes, run_parts, seconds, show
from real_data import book_set
from scipy.optimize import linprog

from semicvx import S4VM, formulations, solve

N_ROWS, N_LEARNERS, GAP = 70_000, 10, 1e-4
RARE = (0.05, 0.01, 0.1)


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
    for case in ((0.5, 0.1, 0.15), (0.5, 0.05, 0.4), RARE):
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


def f1_limit(votes, baseline, value, alpha):
    """A limit on every labeling's worst-case gain, given one that has ``value``.

    With the number of positives fixed the gains are linear, so an LP limits them. Its weights ``alpha`` also
    limit the gains at other numbers, most of which then need no LP.
    """
    patterns, sizes = np.unique(votes, axis=0, return_counts=True)
    positives, of_least = votes.sum(axis=0), np.r_[0 * sizes, 1]
    before = 2 * (baseline @ votes) / (baseline.sum() + positives)
    for count in range(1, len(votes) + 1):
        unit = 2 / (count + positives)
        worth = patterns @ (alpha * unit)
        order = np.argsort(-worth)
        taken = np.diff(np.minimum(sizes[order].cumsum(), count), prepend=0)
        if taken @ worth[order] - alpha @ before > value:
            gains = np.column_stack([-(patterns * unit).T / GAP, np.ones(len(unit))])
            bounds = [*((0, size) for size in sizes), (None, None)]
            best = linprog(-of_least, gains, -before / GAP, [1 - of_least], [count], bounds)
            value, alpha = max(value, -best.fun * GAP), -best.ineqlin.marginals
    return value


def f1_gap(folder):
    rows = []
    for seed in range(3):
        votes, scores = generated_votes(*RARE, seed)
        baseline = (scores > 0) * 1
        result = solve(formulations.umvp(votes, baseline, "f1"))
        limit = f1_limit(votes, baseline, result.value, result["alpha"])
        gaps = {"ours": result.bound - result.value, "any labeling's, at least": result.bound - limit}
        rows.append({"seed": seed} | {name: gap / GAP for name, gap in gaps.items()})
    show(f"F1 with 5% positives: the gap to the min-max value, in units of {GAP:g}", rows, 2)


if __name__ == "__main__":
    run_parts(__doc__, s4vm, umvp, f1_gap)
