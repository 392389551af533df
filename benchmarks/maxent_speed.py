"""MaxEnt against SCS, graphlearning and scikit-learn."""

import warnings
from functools import partial

import cvxpy as cp
import numpy as np
import real_data
from measure import peak_megabytes, run_parts, seconds, show, warm_seconds
from scipy.special import logsumexp
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from semicvx import MaxEnt, formulations, hide_labels, solve

ACCURACY = 1e-4


def digits(_):
    X, y = load_digits(return_X_y=True)
    X = real_data.unit_spread(X)
    labels = hide_labels(y, 100, per_class=True, random_state=0)
    program = partial(formulations.maxent, X, labels, graph="knn", gamma=3000, alpha=0.2, equalize=True)
    row = {
        "program s": warm_seconds(lambda: solve(program())),
        "estimator s": warm_seconds(lambda: MaxEnt().fit(X, labels)),
    }
    row["peak MB"] = peak_megabytes(lambda: solve(program()))
    # This tolerance gives SCS cvxpy's default residual, 1e-5. Ours stays at its default gap, 1e-6.
    peer = solve(program(), solver="SCS", tolerance=1e-3, time_limit=40)
    row |= {"SCS s": peer.seconds, "SCS status": peer.status, "x SCS": peer.seconds / row["program s"]}
    show("Graph MaxEnt on 1,797 digits", [row], digits=3)
    print("values:", solve(program()).value, peer.value)


def mnist(folder):
    import graphlearning

    X, y = real_data.table(folder, "mnist")
    MaxEnt().fit(X[:300], hide_labels(y[:300], 20, random_state=0))
    draws = [hide_labels(y, 100, per_class=True, random_state=0), hide_labels(y, 100, random_state=0)]
    built, rows = [], []
    graph_time = seconds(lambda: built.append(graphlearning.weightmatrix.knn(X, 10)))
    for drawn, labels in zip(("per class", "at random"), draws, strict=True):
        model, known, hidden = MaxEnt(), np.flatnonzero(~np.isnan(labels)), np.isnan(labels)
        peer = graphlearning.ssl.poisson(built[0])
        row = {"drawn": drawn, "s": seconds(partial(model.fit, X, labels)), "status": model.result_.status}
        row["Poisson s"] = graph_time + seconds(partial(peer.fit, known, y[known].astype(int)))
        row["x Poisson"] = row["Poisson s"] / row["s"]
        row["%"] = 100 * np.mean((model.transduction_ == y)[hidden])
        rows.append({**row, "Poisson %": 100 * np.mean((peer.predict() == y)[hidden])})
    show("All of MNIST with 100 labels, graph included", rows)
    print(f"Peak {peak_megabytes(partial(model.fit, X, labels)):.0f} MB, beside X's {X.nbytes / 1e6:.0f}.")


def newsgroups(folder, prior):
    rows = [row for row in real_data.documents(folder, "20newsgroups") if row["split"] == "train"]
    X, y = real_data.tfidf(rows), real_data.first_labels(rows)
    table = [supervised(X, y, prior, intercept) for intercept in (False, True)]
    show(f"20 newsgroups, {prior} prior, to {ACCURACY}", table, digits=3)


def gaussian(folder):
    newsgroups(folder, "gaussian")


def laplacian(folder):
    newsgroups(folder, "laplacian")


def supervised(X, y, prior, intercept):
    is_l1, n = prior == "laplacian", len(y)
    numbers = {"prior": prior, "intercept": intercept, "alpha": 1 / (10 * n), "width": 1 / n}
    model = MaxEnt(graph=None, tolerance=ACCURACY, **numbers)
    optimum = solve(formulations.maxent(X, y, **numbers)).value

    def excess(fitted):
        W, S = fitted.coef_, X @ fitted.coef_.T + fitted.intercept_
        penalty = np.abs(W).sum() if is_l1 else np.square(W).sum() / 20
        return (logsumexp(S, axis=1).sum() - S[np.arange(n), y].sum() + penalty) / n / optimum - 1

    # Each peer is given the fewest iterations, of a fine ladder, that reach the accuracy.
    peers = {}
    for solver in ["saga"] if is_l1 else ["lbfgs", "newton-cg", "sag", "saga"]:
        for limit in np.unique(np.geomspace(6, 200, 21).astype(int)):
            if limit < 15 and solver != "newton-cg":
                continue
            settings = {"fit_intercept": intercept, "tol": 1e-12, "max_iter": limit, "random_state": 0}
            peer = LogisticRegression(C=1 if is_l1 else 10, l1_ratio=float(is_l1), solver=solver, **settings)
            spent = seconds(partial(peer.fit, X, y))
            if excess(peer) <= ACCURACY or spent > min(peers.values(), default=12):
                break
        peers[solver if excess(peer) <= ACCURACY else f"{solver} (unfinished)"] = spent
    fastest = min(peers, key=peers.get)
    row = {"intercept": intercept, "estimator s": warm_seconds(partial(model.fit, X, y))}
    row["program s"] = warm_seconds(lambda: solve(formulations.maxent(X, y, **numbers), tolerance=ACCURACY))
    row |= {"excess / 1e-4": excess(model) / ACCURACY, "peak MB": peak_megabytes(partial(model.fit, X, y))}
    return row | {"peer": fastest, "peer s": peers[fastest], "x peer": peers[fastest] / row["estimator s"]}


def sparse_and_signed(program):
    W = program["W"]
    return program.with_term("sparsity", 1e-4 * cp.norm1(W)).with_constraint("signs", W[:5, 1] >= W[:5, 0])


def edits(folder):
    """On the smaller tasks, the same program also goes whole to Clarabel."""
    adult, income = real_data.table(folder, "a9a")
    images, digit = real_data.table(folder, "optdigits")
    images = real_data.unit_spread(images)
    on_graph = {"graph": "knn", "gamma": 3000, "alpha": 0.2, "equalize": True}
    tasks = [("a9a", adult[:n], income[:n], {"alpha": 1e-3}) for n in (5000, None)]
    for n in (300, None):
        tasks.append(("optdigits", images[:n], hide_labels(digit[:n], 100, random_state=0), on_graph))
    table = []
    for name, X, y, parameters in tasks:
        program = formulations.maxent_dual(X, y, **parameters)
        edited = sparse_and_signed(program)
        result = solve(edited)
        row = {"data": name, "rows": len(y), "s": seconds(partial(solve, edited)), "status": result.status}
        row |= {
            "unedited s": warm_seconds(partial(solve, program), 1),
            "peak MB": peak_megabytes(partial(solve, edited)),
        }
        if len(y) <= 5000:
            whole = solve(edited, backend="cvxpy", time_limit=30)
            row |= {"whole s": whole.seconds, "whole status": whole.status}
            row["excess / 1e-6"] = whole.value and 1e6 * (result.value - whole.value) / abs(whole.value)
        table.append(row)
    show("An L1 term and sign constraints on the weights", table, digits=3)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
    run_parts(__doc__, digits, mnist, edits, gaussian, laplacian)
