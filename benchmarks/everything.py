"""Every estimator, method and command on small, medium and large inputs, beside a peer or a yardstick."""

import os
import tempfile
import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from inputs import LARGE, MEDIUM, SMALL, Input
from measure import one_pass, peak_megabytes, python_process, run_parts, seconds, show
from scipy.stats import gmean
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, LinearSVC, OneClassSVM

import semicvx as sx
from semicvx import formulations, solve

_SECONDS_OF_REPEATS = 0.15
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
    """Peers that are slow by construction are left out: liblinear's dual on tall rows, a quadratic graph."""
    n = data.n_rows
    liblinear = [LinearSVC(dual=False), LinearSVC(dual=True)][: 2 if n <= 2000 else 1]
    logistic = [LogisticRegression(solver=name, max_iter=10_000) for name in ("lbfgs", "newton-cg")]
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
    return cell


def report(inputs, folder):
    tables = []
    for data in inputs:
        chosen = [each for each in features(data) if data.n_classes == 2 or is_classifier(each.estimator)]
        tables.append(show(data, [cell_of(each, data, folder) for each in chosen], digits=4))
    ratios = pd.concat(tables).query("equal == True")["x peer"]
    print(f"\nGeometric mean of {len(ratios)} ratios to peers of equal quality: {gmean(ratios):.2f}")


def small(folder):
    report(SMALL, folder)


def medium(folder):
    report(MEDIUM, folder)


def large(folder):
    report(LARGE, folder)


def growth(folder):
    def alone(name, data):
        feature = next(each for each in features(data) if each.name == name)
        return cell_of(replace(feature, peers=[]), data, folder)

    rows = []
    for data in (Input(100_000), Input(80_000, "sparse")):
        for name in ("SVM", "MaxEnt, supervised", "TSVM", "WellSVM", "S4VM", "OneClassIB", "BregmanBall"):
            less, more = alone(name, replace(data, n_rows=data.n_rows // 10)), alone(name, data)
            rows.append({"feature": name, "input": str(data), "fit s": more["fit s"]})
            rows[-1] |= {"x time": more["fit s"] / less["fit s"], "x memory": more["MB"] / less["MB"]}
    show("Against a tenth of the rows", rows)


def declarations(X, truth, y):
    """For each formulation, how to build it and the methods to time."""
    s3vm = partial(formulations.s3vm, X, y)
    noise = np.random.default_rng(0).random((len(y), 11)) < 0.15
    votes, baseline = np.split(truth[:, None] ^ noise, [10], axis=1)
    yield "svm", partial(formulations.svm, X, truth), [None]
    yield "svm_dual", partial(formulations.svm_dual, X, truth), [None]
    yield "s3vm", s3vm, ["switch", "cccp", "annealing", "sampled_pool"]
    yield "wellsvm", lambda: formulations.wellsvm(s3vm()), [None]
    if len(y) <= 200:
        yield "sdp", lambda: formulations.sdp(s3vm()), [None]
        yield "sdp_rlt, 30 rows", lambda: formulations.sdp_rlt(formulations.s3vm(X[:30], y[:30])), [None]
        yield "s3vm, 30 rows", partial(formulations.s3vm, X[:30], y[:30]), ["exact"]
    yield "maxent", partial(formulations.maxent, X, y), [None]
    yield "maxent, graph", partial(formulations.maxent, X, y, graph="knn"), [None]
    yield "maxent_dual, Laplacian", partial(formulations.maxent_dual, X, truth, prior="laplacian"), [None]
    yield "harmonic", partial(formulations.harmonic, X, y), [None]
    yield "mincut", partial(formulations.mincut, X, y), [None]
    yield "umvp", partial(formulations.umvp, votes, baseline[:, 0]), [None]
    yield "s4vm", partial(formulations.s4vm, votes, baseline[:, 0]), [None]
    yield "safer", partial(formulations.safer, votes, baseline[:, 0]), [None]
    yield "one_class_ib", partial(formulations.one_class_ib, X, fraction=0.1), ["sequential", "alternate"]
    yield "bregman_ball", partial(formulations.bregman_ball, X), [None]


def programs(folder):
    rows = []
    for data in (Input(200), Input(2000, "sparse"), Input(20_000)):
        X, truth, y = data.load(folder)
        for name, build, methods in declarations(X, truth, y):
            building = steady(build)
            printing = seconds(partial(str, build()))
            for method in methods:
                job = partial(solve, build(), method, time_limit=10)
                megabytes, result = peak_megabytes(job), job()
                rows.append(
                    {"program": name, "method": result.method, "input": str(data), "build s": building}
                )
                rows[-1] |= {
                    "print s": printing,
                    "solve s": result.seconds,
                    "passes": result.seconds / one_pass(X),
                }
                rows[-1] |= {"MB": megabytes, "status": result.status}
    show("Programs", pd.DataFrame(rows).sort_values("program", kind="stable"), digits=4)


def commands(folder):
    """The yardstick is the import of what semicvx builds on. A first call has no compiled loops on disk."""
    X, _, y = Input(500).load(folder)
    rows, yardstick = [], python_process("-c", "import cvxpy, numba, pandas, sklearn.svm")[0]
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in.csv"), Path(scratch, "out.csv")
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(source, index=False)
        calls = {
            "import semicvx": ["-c", "import semicvx"],
            "from semicvx import TSVM": ["-c", "from semicvx import TSVM"],
            "--help": ["-m", "semicvx", "--help"],
            "label, 500 rows": ["-m", "semicvx", "label", source, "--target", "label", "--output", output],
            "compare digits": ["-m", "semicvx", "compare", "digits"],
            "bounds moons": ["-m", "semicvx", "bounds", "moons"],
        }
        for number, (name, arguments) in enumerate(calls.items()):
            os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, f"cache {number}"))
            first = python_process(*arguments)[0]
            output.unlink(missing_ok=True)
            later, megabytes, _ = python_process(*arguments)
            rows.append(
                {
                    "command": name,
                    "first s": first,
                    "later s": later,
                    "x imports": later / yardstick,
                    "MB": megabytes,
                }
            )
    del os.environ["NUMBA_CACHE_DIR"]
    show(f"Commands, where the imports alone take {yardstick:.2f} s", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sx.NoUnlabeledRowsWarning)
    run_parts(__doc__, small, medium, large, growth, programs, commands)
