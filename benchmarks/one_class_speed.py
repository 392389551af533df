"""The one-class estimators' speed: against a pass and OneClassSVM, with growing rows, and along a path."""

import multiprocessing
from functools import partial

import numpy as np
import real_data
from measure import against, one_pass, peak_megabytes, run_parts, seconds, show
from sklearn.svm import OneClassSVM

from semicvx import BregmanBall, OneClassIB

N_ROWS, FRACTION = 20_000, 0.1
PEER_SECONDS = 25


def samples(folder):
    for name in ("mnist", "rcv1_subset"):
        X = real_data.table(folder, name)[0]
        yield name, X[np.random.default_rng(1).permutation(X.shape[0])[:N_ROWS]]


def fits(folder):
    rows = []
    for name, X in samples(folder):
        for divergence in ("l2", "kl"):
            for kind in (OneClassIB, BregmanBall):
                model = kind(fraction=FRACTION, divergence=divergence)
                time, passes = against(one_pass, X, partial(model.fit, X), 3)
                measured = {"seconds": time, "passes": passes, "MB": peak_megabytes(partial(model.fit, X))}
                about = {"data": name, "divergence": divergence, "model": kind.__name__}
                rows.append(about | measured | {"status": model.result_.status})
    show(f"{N_ROWS:,} rows, {FRACTION:.0%} inside", rows, 3)


def peer(folder):
    rows = []
    for name, X in samples(folder):
        ours = against(one_pass, X, partial(OneClassIB(fraction=FRACTION).fit, X))[0]
        process = multiprocessing.Process(target=OneClassSVM(nu=1 - FRACTION).fit, args=(X,))
        process.start()
        time, is_capped = seconds(partial(process.join, PEER_SECONDS)), process.is_alive()
        process.kill()
        rows.append(
            {"data": name, "ours": ours, "OneClassSVM": time, "capped": is_capped, "ratio": time / ours}
        )
    show("Seconds. A capped fit was stopped unfinished, so its ratio is a lower limit.", rows, 3)


def paths(folder):
    rows = []
    for name, X in samples(folder):
        for divergence in ("l2", "kl"):
            model = OneClassIB(fraction=FRACTION, divergence=divergence)
            table = model.path(X, 20)
            time, ratio = against(
                lambda X, fit=model.fit: seconds(partial(fit, X)), X, partial(model.path, X, 20), 3
            )
            alone, values = [], []
            for K in table["K"][1::4]:
                single = OneClassIB(K, divergence=divergence)
                alone.append(seconds(partial(single.fit, X)))
                values.append(single.result_.value)
            excess = 100 * (table["objective"][1::4] / values - 1).max()
            ratios = {"in fits of 10%": ratio, "in fits at its K": time / np.mean(alone)}
            rows.append(
                {"data": name, "divergence": divergence, "seconds": time, **ratios, "worst excess %": excess}
            )
    show("A path of 20 values of K. The excess is over separate fits at every fourth K.", rows, 3)


def balls(folder):
    rows, rng = [], np.random.default_rng(0)
    real = dict(samples(folder))
    for name, X, nu, gamma in (
        ("20 Gaussian columns", rng.normal(size=(4000, 20)), 0.1, "scale"),
        ("5 Gaussian columns", rng.normal(size=(4000, 5)), 0.01, 2.0),
        ("mnist", real["mnist"][:4000], 0.1, "scale"),
        ("mnist", real["mnist"][:4000], 0.01, "scale"),
        ("rcv1_subset", real["rcv1_subset"][:2000], 0.1, "scale"),
    ):
        ours, theirs = BregmanBall(nu, kernel="rbf", gamma=gamma), OneClassSVM(nu=nu, gamma=gamma)
        time, ratio = against(lambda X, fit=theirs.fit: seconds(partial(fit, X)), X, partial(ours.fit, X), 3)
        measured = {"seconds": time, "of OneClassSVM": ratio, "MB": peak_megabytes(partial(ours.fit, X))}
        rows.append({"data": name, "rows": X.shape[0], "nu": nu, "gamma": gamma} | measured)
    show("The RBF ball", rows, 3)
    rows = []
    for name, X in real.items():
        time, passes = against(one_pass, X, partial(BregmanBall(divergence="kl").fit, X), 3)
        rows.append({"data": name, "seconds": time, "passes": passes})
    show("The KL ball with 90% inside", rows, 3)


def shifted_digits(folder, n_rows):
    """MNIST, then its copies moved by a pixel to either side, in random order."""
    digits = np.load(folder / "mnist.npz")["X"]
    every = np.concatenate([np.roll(digits, shift, axis=1) for shift in (0, 1, -1)])
    return every[np.random.default_rng(0).permutation(len(every))[:n_rows]].astype(float)


def growth(folder):
    rows, sizes = [], (20_000, 60_000, 200_000)
    makers = {
        "shifted MNIST": partial(shifted_digits, folder),
        "generated text": lambda n: real_data.generated_corpus(n)[0],
    }
    for name, make in makers.items():
        X = make(sizes[-1])
        for model in (OneClassIB(fraction=FRACTION), BregmanBall(fraction=FRACTION)):
            model.fit(X[:2000])
            times = {f"{n:,}": seconds(partial(model.fit, X[:n]), 3) for n in sizes}
            memory = peak_megabytes(partial(model.fit, X))
            rows.append({"data": name, "model": type(model).__name__, **times, "MB at most": memory})
    show("Seconds by the number of rows", rows, 3)


if __name__ == "__main__":
    run_parts(__doc__, fits, peer, paths, balls, growth)
