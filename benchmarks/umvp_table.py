"""The table of the UMVP paper, on eight of its ten sets: gains over a cross-validated SVC with 1% of the labels."""

import itertools

import numpy as np
import pandas as pd
import real_data
from measure import run_parts, show
from safe_accuracy import LEVEL, tuned_svc
from scipy.stats import ttest_1samp
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import SelfTrainingClassifier
from suites import SUITES, load

from semicvx import S4VM, TSVM, UMVP, SafeClassifier, hide_labels
from semicvx.comparison import performance
from semicvx.formulations.safety.measures import named_measure
from semicvx.learners import Opinion

METRICS = ("top_k", "f1", "auc")
DRAWS = {"coil2": 10, "digit1": 10} | dict.fromkeys(
    ["mnist 3 8", "mnist 4 9", "mnist 7 9", "mnist 1 7", "a9a", "w8a"], 3
)


class Recorded(BaseEstimator):
    """A fit that was made before, so that six programs can share it."""

    def __init__(self, labels, scores, unlabeled=None):
        self.labels, self.scores, self.unlabeled = labels, scores, unlabeled

    def fit(self, X, y):
        self.transduction_, self.transduction_scores_ = self.labels, self.scores
        return self


def published_set(folder, name):
    if name not in ("a9a", "w8a"):
        return load(folder, name, most=None)
    X, y = real_data.table(folder, name)
    rows = np.load(folder / "a9a.npz")["train"] if name == "a9a" else slice(None)
    return normalize(X[rows]), (y[rows] > 0) * 1


def opinion(model):
    return Opinion(model.transduction_, model.transduction_scores_)


def options(metric, k):
    return {"metric": metric, "k": k if metric == "top_k" else None}


def others(X, y, svc, k):
    """Each method's name, a metric, and its opinion for that metric."""
    teaching = SelfTrainingClassifier(LogisticRegression(C=10)).fit(X, np.nan_to_num(y, nan=-1).astype(int))
    s4vm, baseline = S4VM().fit(X, y), Recorded(svc.codes, svc.scores)
    fixed = {
        "self-training": Opinion(teaching.predict(X), teaching.decision_function(X)),
        "S4VM": opinion(s4vm),
        "S4VM's own SVM": opinion(s4vm.baseline_),
    }
    fitted = UMVP(baseline=baseline).fit(X, y).learners_.values()
    learners = [Recorded(each.transduction_, each.transduction_scores_) for each in fitted]
    for metric in METRICS:
        yield from ((name, metric, each) for name, each in fixed.items())
        for name, weights in (("uniform weights", "uniform"), ("UMVP", None)):
            model = UMVP(learners, baseline, weights=weights, **options(metric, k))
            yield name, metric, opinion(model.fit(X, y))


def safe(X, y, svc, k):
    for metric in METRICS:
        yield "SafeClassifier", metric, opinion(SafeClassifier(**options(metric, k)).fit(X, y))


def gains(X, truth, seed, methods):
    """k is the labeled rows' share of the hidden rows."""
    y = hide_labels(truth, round(len(truth) / 100), random_state=seed)
    hidden = np.isnan(y)
    model, k = tuned_svc(X[~hidden], truth[~hidden]), round(np.nanmean(y) * hidden.sum())
    svc = Opinion(model.predict(X), model.decision_function(X))
    for name, metric, own in methods(X, y, svc, k):
        measure = named_measure(metric, hidden.sum(), options(metric, k)["k"])
        after, before = (
            performance(measure, each.of_rows(hidden), truth[hidden], [1]) for each in (own, svc)
        )
        yield {"method": name, "metric": metric, "SVC": before, "gain": after - before}


def report(rows):
    """A set is won or lost by a paired t-test over its draws, with no correction, as in the paper."""
    draws = pd.DataFrame(rows)
    by_set = draws.groupby(["metric", "method", "set"], sort=False)["gain"]
    means, p_values = by_set.mean(), by_set.apply(lambda each: ttest_1samp(each, 0).pvalue)
    outcomes = np.sign(means) * (p_values < LEVEL)
    show("The SVC's score", draws.pivot_table("SVC", "metric", "set", sort=False).reset_index(), 1)
    cells = means.map("{:+.1f}".format) + np.where(outcomes, "*", "")
    show("Mean gain in points; * is significant", cells.unstack()[list(draws["set"].unique())].reset_index())
    summary = {
        "mean gain": means.groupby(level=[0, 1]).mean(),
        "win/tie/loss": outcomes.groupby(level=[0, 1]).apply(
            lambda each: "/".join(str((each == sign).sum()) for sign in (1, 0, -1))
        ),
        "worst draw": by_set.min().groupby(level=[0, 1]).min(),
    }
    show("Over the sets", pd.DataFrame(summary).reset_index(), 1)


def run(folder, methods):
    rows = []
    for name, n_draws in DRAWS.items():
        X, truth = published_set(folder, name)
        rows += [{"set": name, **row} for seed in range(n_draws) for row in gains(X, truth, seed, methods)]
    report(rows)


def published_methods(folder):
    run(folder, others)


def safe_classifier(folder):
    run(folder, safe)


def new_rows(folder):
    """Accuracy against the linear SVM with 20 labels, on the unlabeled rows and on a quarter never seen."""
    rows, models = [], [TSVM(), S4VM(), UMVP()]
    for name in SUITES["broad, held out"]:
        X, truth = load(folder, name)
        n_fitted = 3 * len(truth) // 4
        X, new, truth, new_truth = X[:n_fitted], X[n_fitted:], truth[:n_fitted], truth[n_fitted:]
        for seed, model in itertools.product(range(3), models):
            y = hide_labels(truth, 20, random_state=seed)
            after, before = (
                [np.mean((each.transduction_ == truth)[np.isnan(y)]), each.score(new, new_truth)]
                for each in (model.fit(X, y), model.baseline_)
            )
            gain, new_gain = 100 * np.subtract(after, before)
            rows.append(
                {"method": repr(model), "gain": gain, "2 behind, %": 100 * (gain < -2), "new rows": new_gain}
            )
    by_method = pd.DataFrame(rows).groupby("method", sort=False)
    show("Gain in accuracy, in points", by_method.mean().assign(worst=by_method["gain"].min()).reset_index())


if __name__ == "__main__":
    run_parts(__doc__, published_methods, safe_classifier, new_rows)
