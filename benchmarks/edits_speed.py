"""What an edit costs: against the same search on Clarabel alone, and against the unedited program."""

import time

import cvxpy as cp
import numpy as np
import real_data
from measure import peak_megabytes, run_parts, seconds, show

from semicvx import TSVM

N_LABELS = 1000
FEMALE = 71  # the column of a9a


def tsvm(y, edit=None, **options):
    """With the costs and the class share of `tsvm_speed`."""
    costs = {"C": 500 / N_LABELS, "C_unlabeled": 500 / (len(y) - N_LABELS)}
    return TSVM(positive_fraction=float(np.mean(y[:N_LABELS] > 0)), edit=edit, **costs, **options)


def fair(program):
    f, group = program["f"], program.data["side_info"]
    return program.with_constraint("parity", cp.abs(cp.mean(f[group]) - cp.mean(f[~group])) <= 0.05)


def sparse(program, price=1.0):
    return program.with_term("sparsity", price * cp.norm1(program["w"]))


def sparse_and_fair(program):
    return fair(sparse(program))


def against_clarabel(folder):
    """In CPU time, since the yardstick runs once, for minutes."""
    X, y = real_data.shuffled_unit_rows(folder, "a9a")
    data, rows = (X, real_data.keeping(y, range(N_LABELS)), X[:, FEMALE].toarray().ravel() > 0), []
    for backend, repeats in (("auto", 5), ("cvxpy", 1)):
        model = tsvm(y, sparse_and_fair, backend=backend)
        spent = seconds(lambda model=model: model.fit(*data), repeats, time.process_time)
        result = model.result_
        row = {"back end": result.backend, "solves": len(result.trace), "seconds": spent}
        rows.append({**row, "objective": result.value, "price": float(result.duals["parity"][0])})
    table = show("a9a with an L1 term and a fairness constraint", rows, digits=3)
    speedup, excess = table.seconds[1] / table.seconds[0], table.objective[0] / table.objective[1] - 1
    print(f"{speedup:.0f} times faster, at an objective {100 * excess:+.3f}% from Clarabel's.")


def against_unedited(title, X, y, edits, side_info=None, **options):
    partial, plain, rows = real_data.keeping(y, range(N_LABELS)), tsvm(y, **options), []
    for name, edit in edits.items():
        model = tsvm(y, edit, **options)

        def fit(model=model):
            model.fit(X, partial, side_info)

        fit()
        peak = peak_megabytes(fit)
        pairs = np.array([(seconds(lambda: plain.fit(X, partial)), seconds(fit)) for _ in range(3)])
        rows.append(
            {
                "edit": name,
                "back end": model.result_.backend,
                "status": model.result_.status,
                "seconds": np.median(pairs[:, 1]),
                "x unedited": np.median(pairs[:, 1] / pairs[:, 0]),
                "peak MB": peak,
                "error %": 100 * np.mean((model.transduction_ != y)[N_LABELS:]),
            }
        )
    show(title, rows)


def label_edits(folder):
    """The links and the shares are true of the hidden labels. The groups are thirds by document length."""
    X, y = real_data.shuffled_unit_rows(folder, "rcv1_subset")
    rng, unlabeled = np.random.default_rng(0), np.arange(N_LABELS, len(y))
    by_class = [rng.choice(unlabeled[y[unlabeled] == sign], (100, 2), replace=False) for sign in (1, -1)]
    pairs, groups = np.vstack(by_class), np.array_split(unlabeled[X[unlabeled].getnnz(axis=1).argsort()], 3)

    def knowledge(program, one_by_one=False, play=0):
        labels = program["y"]
        links = [labels[i] == labels[j] for i, j in (pairs if one_by_one else [pairs.T])]
        sums = [(cp.sum(labels[rows]), y[rows].sum(), 2 * play * len(rows)) for rows in groups]
        shares = [each for total, true, r in sums for each in (total >= true - r, total <= true + r)]
        shared = program.with_constraint("must link", links).with_constraint("shares", shares)
        return shared if play else shared.without("balance")

    edits = {
        "none": None,
        "200 links, 3 exact shares": knowledge,
        "the links as 200 constraints": lambda program: knowledge(program, one_by_one=True),
        "shares within 5 points, and the balance": lambda program: knowledge(program, play=0.05),
    }
    against_unedited("rcv1_subset with edits on the labels", X, y, edits)


def model_edits(folder):
    X, y = real_data.shuffled_unit_rows(folder, "a9a")
    group = X[:, FEMALE].toarray().ravel() > 0
    edits = {"fairness": fair, "L1 and fairness": sparse_and_fair}
    against_unedited("a9a", X, y, edits, group)
    against_unedited("a9a, hinge", X, y, edits, group, loss="hinge")

    X, y = real_data.shuffled_unit_rows(folder, "rcv1_subset")
    edits = {
        "fairness": fair,
        "L1": lambda p: sparse(p, 0.01),
        "L1 and fairness": lambda p: fair(sparse(p, 0.01)),
    }
    against_unedited("rcv1_subset", X, y, edits, X.getnnz(axis=1) > np.median(X.getnnz(axis=1)))

    X, y, _ = real_data.book_set(folder, "usps")
    against_unedited("usps, RBF kernel", X, y, {"fairness": fair}, X[:, 0] > 0, kernel="rbf", gamma=1.0)


if __name__ == "__main__":
    run_parts(__doc__, against_clarabel, label_edits, model_edits)
