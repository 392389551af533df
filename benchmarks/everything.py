"""Every estimator, method and command on small, medium and large inputs, beside a peer or a yardstick."""

import os
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cells import cell_of, features, steady
from inputs import LARGE, MEDIUM, SMALL, Input
from measure import one_pass, peak_megabytes, python_process, run_parts, seconds, show, warm_seconds
from scipy.stats import gmean
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

import semicvx as sx
from semicvx import formulations, solve

_LINEAR = ("SVM", "MaxEnt, supervised", "TSVM", "WellSVM", "S4VM", "UMVP", "OneClassIB", "BregmanBall")
_cells = []


def report(inputs, folder):
    for data in inputs:
        chosen = [each for each in features(data) if data.n_classes == 2 or is_classifier(each.estimator)]
        table = show(data, [cell_of(each, data, folder) for each in chosen], digits=5)
        _cells.append(table.assign(input=str(data)))
    equals = pd.concat(_cells).query("equal == True")
    by_feature = equals.groupby("feature", sort=False)["x peer"].agg(["count", gmean, "min"])
    show("Against peers of equal quality, in all parts so far", by_feature.reset_index())
    print(
        f"Geometric mean over cells {gmean(equals['x peer']):.2f}, over features {gmean(by_feature['gmean']):.2f}"
    )


def small(folder):
    report(SMALL, folder)


def medium(folder):
    report(MEDIUM, folder)


def large(folder):
    report(LARGE, folder)


def against(reference, data, folder, names=None):
    """Each feature's time and memory on ``data``, over those on the ``reference``."""
    others = {each.name: each for each in features(reference)}
    for feature in features(data):
        if names is None or feature.name in names:
            first, second = (
                cell_of(replace(each, peers=[]), rows, folder)
                for each, rows in ((others[feature.name], reference), (feature, data))
            )
            ratios = {"x time": second["fit s"] / first["fit s"], "x memory": second["MB"] / first["MB"]}
            ratios["x passes"] = second["passes"] / first["passes"]
            yield {"feature": feature.name, "input": str(data), "converged": second["converged"], **ratios}


def growth(folder):
    for data in (Input(100_000), Input(80_000, "sparse")):
        show(
            "Against a tenth of the rows",
            against(replace(data, n_rows=data.n_rows // 10), data, folder, _LINEAR),
        )


def scaling(folder):
    for n_rows in (200, 2000, 50_000):
        show("Against standardized columns", against(Input(n_rows), Input(n_rows, "unscaled"), folder))


def threads(folder):
    rows = []
    for estimator, data in (
        (sx.TSVM(), Input(50_000, n_classes=10)),
        (sx.WellSVM(), Input(20_000, n_classes=10)),
        (sx.SafeClassifier(), Input(50_000)),
        (sx.SafeClassifier(), Input(20_000, "sparse")),
    ):
        X, _, y = data.load(folder)
        alone = warm_seconds(partial(estimator.fit, X, y), 1)
        with threadpool_limits(2):
            shared = seconds(partial(estimator.fit, X, y))
        rows.append(
            {"feature": repr(estimator), "input": str(data), "fit s": shared, "x one thread": alone / shared}
        )
    show("With two threads allowed", rows)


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
        tiny = partial(
            formulations.s3vm, X[:30], sx.hide_labels(truth[:30], 6, per_class=True, random_state=0)
        )
        yield "sdp_rlt, 30 rows", lambda: formulations.sdp_rlt(tiny()), [None]
        yield "s3vm, 30 rows", tiny, ["exact"]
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
                solve(build(), method, time_limit=0.1)  # which loads the compiled loops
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
    run_parts(__doc__, small, medium, large, growth, scaling, threads, programs, commands)
