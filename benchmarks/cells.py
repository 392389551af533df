"""One cell of everything.py: an estimator on an input, beside its fastest peer."""

import cProfile
import pstats
import warnings
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from inputs import Input
from measure import one_pass, peak_megabytes, seconds
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, LinearSVC, OneClassSVM

import semicvx as sx

_SECONDS_OF_REPEATS = 0.15
_CLEAR_LEAD = 2
_QUALITY_MARGIN = 3.0  # points of accuracy by which a peer may be behind, and still count


@dataclass(frozen=True)
class Feature:
    """``peers`` solve the same problem. A supervised feature and its peers get every label."""

    name: str
    estimator: object
    most_rows: int = 10**9
    peers: list = field(default_factory=list)
    is_supervised: bool = False


def features(data):
    """Peers that are slow by construction are left out: a dual on tall rows, a wide Hessian, a quadratic graph."""
    n, is_sparse = data.n_rows, data.kind == "sparse"
    liblinear = [LinearSVC(dual=False), LinearSVC(dual=True)][: 2 if n <= 2000 or is_sparse else 1]
    solvers = ["lbfgs", "newton-cg"] + ["newton-cholesky"] * (not is_sparse)
    logistic = [LogisticRegression(solver=name, max_iter=10_000) for name in solvers]
    spreading = [LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=1000)] * (n <= 50_000)
    like_logistic = sx.MaxEnt(graph=None, intercept=True, alpha=(2 if data.n_classes == 2 else 1) / n)
    everything = [
        Feature("SVM", sx.SVM(), peers=liblinear, is_supervised=True),
        Feature("SVM, RBF", sx.SVM(kernel="rbf"), 2000, [SVC()], is_supervised=True),
        Feature("MaxEnt, supervised", like_logistic, peers=logistic, is_supervised=True),
        Feature("MaxEnt", sx.MaxEnt(), peers=spreading),
        Feature("BregmanBall, RBF", sx.BregmanBall(0.1, kernel="rbf"), 2000, [OneClassSVM(nu=0.1)]),
        Feature("BregmanBall", sx.BregmanBall()),
        Feature("OneClassIB", sx.OneClassIB()),
        Feature("TSVM", sx.TSVM()),
        Feature("TSVM, RBF", sx.TSVM(kernel="rbf"), 2000),
        Feature("WellSVM", sx.WellSVM()),
        Feature("SDPSVM", sx.SDPSVM(), 200),
        Feature("S4VM", sx.S4VM()),
        Feature("UMVP", sx.UMVP()),
        Feature("SafeClassifier", sx.SafeClassifier()),
    ]
    return [each for each in everything if n <= each.most_rows]


def steady(job):
    """The median of as many runs as fit in a moment. A slow job is timed once."""
    first = seconds(job)
    return first if first > _SECONDS_OF_REPEATS else seconds(job, min(int(_SECONDS_OF_REPEATS / first), 15))


def fitted(estimator, X, truth, y):
    """The seconds to fit, the accuracy on the hidden rows (or all), and whether it warned of not converging."""
    hidden = np.isnan(y) if np.isnan(y).any() else slice(None)
    y = np.nan_to_num(y, nan=-1) if isinstance(estimator, LabelSpreading) else y
    with warnings.catch_warnings(record=True, action="always") as caught:
        spent = steady(partial(estimator.fit, X, y))
    cell = {"fit s": spent, "converged": not any("Convergence" in each.category.__name__ for each in caught)}
    if is_classifier(estimator):
        labels = estimator.predict(X) if isinstance(hidden, slice) else estimator.transduction_
        cell["%"] = 100 * np.mean(labels[hidden] == truth[hidden])
    return cell


def cell_of(feature, data, folder):
    """A fit on a few rows compiles the loops, and the fit that measures memory warms the rest."""
    X, truth, y = Input(200, data.kind, data.n_classes).load(folder)
    clone(feature.estimator).fit(X, truth if feature.is_supervised else y)
    X, truth, y = data.load(folder)
    y, ours = truth.astype(float) if feature.is_supervised else y, clone(feature.estimator)
    cell = {"feature": feature.name, "MB": peak_megabytes(partial(clone(ours).fit, X, y))}
    cell |= fitted(ours, X, truth, y)
    cell |= {"passes": cell["fit s"] / one_pass(X), "predict s": steady(partial(ours.predict, X[:2000]))}
    runs = [(fitted(peer, X, truth, y), peer) for peer in map(clone, feature.peers)]
    least = cell.get("%", 0) - _QUALITY_MARGIN
    equals = [(run, peer) for run, peer in runs if run["converged"] and run.get("%", 0) >= least]
    if runs:
        run, peer = min(equals or runs, key=lambda each: each[0]["fit s"])
        cell |= {"peer %": run.get("%"), "equal": bool(equals), "x peer": run["fit s"] / cell["fit s"]}
        cell["predict x peer"] = steady(partial(peer.predict, X[:2000])) / cell["predict s"]
        if cell["x peer"] < _CLEAR_LEAD:
            cell["profile"] = profile(partial(ours.fit, X, y), cell["fit s"])
    return cell


def profile(job, spent):
    """The three functions with the most time of their own, as shares of the job."""
    with cProfile.Profile() as profiler:
        seconds(job, min(int(_SECONDS_OF_REPEATS / spent) + 1, 50))
    found = pstats.Stats(profiler)
    costliest = sorted(((own, name) for (_, _, name), (_, _, own, *_) in found.stats.items()), reverse=True)
    return ", ".join(f"{name} {own / found.total_tt:.0%}" for own, name in costliest[:3])
