"""The tables of the WellSVM paper (JMLR 2013) and the published root gaps of the SDP, for results.py."""

import numpy as np
import real_data
from pages import as_markdown
from real_data import unit_spread
from safe_accuracy import LEVEL, tuned_svc
from scipy.stats import ttest_rel
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from suites import load

from semicvx import TSVM, WellSVM, formulations, hide_labels, solve
from semicvx.solvers.exact import _CHEAP_NODES_PER_TURN
from semicvx.solvers.labelings import top

N_DRAWS = 10
METHODS = ["SVM", "TSVM", "WellSVM"]
BOOK = {
    "g241c": "g241c",
    "g241d": "g241n",
    "Digit1": "digit1",
    "USPS": "usps",
    "COIL": "coil",
    "BCI": "bci",
    "Text": "text",
}
PUBLISHED_BOOK = {
    "SVM": (47.3, 46.7, 30.6, 20.0, 68.4, 49.9, 45.4),
    "TSVM": (24.7, 50.1, 17.8, 25.2, 67.5, 49.2, 40.4),
    "WellSVM": (37.4, 43.3, 16.9, 22.7, 70.7, 48.5, 33.7),
}
UCI = [
    *("australian", "breast_w", "clean1", "diabetes", "german", "haberman", "heart", "house_votes"),
    *("ionosphere", "krvskp", "liver", "sonar", "spambase", "spectf", "wdbc"),
]
PUBLISHED_UCI = {5: (76.3, 76.7, 77.8), 10: (79.9, 78.9, 80.7)}
PUBLISHED_RCV1 = {"SVM": ("77", "87", "90"), "WellSVM": ("83", "91", "93")}


def _fits(X, y, **parameters):
    """A model for each of `METHODS`."""
    tsvm = TSVM(**parameters).fit(X, y)
    return tsvm.baseline_, tsvm, WellSVM(**parameters).fit(X, y)


def _cross_validated(X, y):
    """The kernel and C of the best supervised SVC, by cross-validation on the labeled rows alone."""
    known = ~np.isnan(y)
    best = tuned_svc(X[known], (y[known] > 0) * 1)
    return {"kernel": best.kernel, "C": best.C}


def book(folder):
    errors = {"linear": [], "rbf": []}
    for name in BOOK.values():
        X, y = real_data.table(folder, f"sslbook_{name}")
        X = unit_spread(X)
        splits = [real_data.keeping(y, rows) for rows in np.load(folder / f"sslbook_{name}.npz")["labeled10"]]
        for kernel, by_set in errors.items():
            wrong = [
                [(fit.transduction_ != y)[np.isnan(given)].mean() for fit in _fits(X, given, kernel=kernel)]
                for given in splits
            ]
            by_set.append(100 * np.mean(wrong, axis=0))
    rows = {}
    for column, method in enumerate(METHODS):
        rows[f"**{method}**, published"] = PUBLISHED_BOOK[method]
        rows[f"{method}, ours, linear"] = np.array(errors["linear"])[:, column]
        rows[f"{method}, ours, RBF"] = np.array(errors["rbf"])[:, column]
    return [
        as_markdown({name: [*row, np.mean(row)] for name, row in rows.items()}, "Error %", [*BOOK, "Mean"])
    ]


def _test_accuracies(X, y, percent, seed):
    X, new, y, truth = train_test_split(X, y, train_size=0.75, random_state=seed)
    given = hide_labels(y, round(len(y) * percent / 100), random_state=seed)
    return [100 * fit.score(new, truth) for fit in _fits(X, given, **_cross_validated(X, given))]


def _record(own, baseline):
    """Sets won, tied and lost, by a paired t-test over the draws."""
    signs = np.sign((own - baseline).mean(axis=1)) * (ttest_rel(own, baseline, axis=1).pvalue < LEVEL)
    return "/".join(str(np.count_nonzero(signs == sign)) for sign in (1, 0, -1))


def uci(folder):
    sets, rows = [load(folder, name) for name in UCI], {}
    for percent, published in PUBLISHED_UCI.items():
        scores = [[_test_accuracies(X, y, percent, seed) for seed in range(N_DRAWS)] for X, y in sets]
        svm, *others = np.moveaxis(scores, -1, 0)
        rows[f"**{percent}% labeled**, published"] = [*published, "", ""]
        rows[f"{percent}% labeled, ours"] = [
            *np.mean(scores, axis=(0, 1)),
            *(_record(own, svm) for own in others),
        ]
    return [as_markdown(rows, "Test accuracy %", [*METHODS, "TSVM won/tied/lost", "WellSVM won/tied/lost"])]


def _rcv1_accuracies(X, y, n_labels, seed):
    given = hide_labels(y, n_labels, random_state=seed)
    hidden, (svm, *others) = np.isnan(given), _fits(X, given)
    count = round(hidden.sum() * np.mean(given[~hidden] > 0))
    cut = top(svm.transduction_scores_[hidden], count, count)
    labelings = [svm.transduction_[hidden], cut, *(fit.transduction_[hidden] for fit in others)]
    return [100 * np.mean(labels == y[hidden]) for labels in labelings]


def rcv1(folder):
    (X, y), counts = real_data.table(folder, "rcv1_subset"), (25, 100, 200)
    scores = [[_rcv1_accuracies(X, y, n_labels, seed) for seed in range(N_DRAWS)] for n_labels in counts]
    svm, cut, tsvm, wellsvm = np.mean(scores, axis=1).T
    rows = {
        "**SVM**, published": PUBLISHED_RCV1["SVM"],
        "SVM, ours": svm,
        "SVM, ours, cut at the labeled share": cut,
        "**WellSVM**, published": PUBLISHED_RCV1["WellSVM"],
        "WellSVM, ours": wellsvm,
        "TSVM, ours": tsvm,
    }
    return [as_markdown(rows, "Accuracy %", [f"{n_labels} labels" for n_labels in counts])]


def _table_program(folder, name, percent):
    X, y = real_data.table(folder, f"uci_{name}")
    n_labels = round(len(y) * percent / 100)
    X, y = scale(X), hide_labels(y, n_labels, random_state=0)
    chosen = _cross_validated(X, y)
    cost = 0.2 * chosen["C"] * n_labels / (len(y) - n_labels)
    program = formulations.s3vm(X, y, C_unlabeled=cost, **chosen)
    solve(program)  # loads the compiled loops before anything is timed
    return program, [f"{n_labels} of {len(y)}", f"{chosen['kernel']}, {chosen['C']:g}"]


def root_gaps(folder):
    rows = {}
    for name in ("sonar", "heart", "ionosphere"):
        for percent in (10, 20, 30):
            program, setting = _table_program(folder, name, percent)
            plain = solve(formulations.sdp(program))
            root = solve(program, "exact", max_nodes=_CHEAP_NODES_PER_TURN + 1)  # the last is the SDP's root
            gaps = 100 * (1 - plain.bound / root.value), 100 * root.gap
            rows[f"{name}, {percent}%"] = [*setting, *gaps, f"{root.seconds:.1f}"]
    columns = ["Labels", "Kernel, C", "Plain SDP's gap %", "Root gap %", "Root's seconds"]
    return [as_markdown(rows, "Data", columns, ".2f")]


def heart(folder):
    result = solve(_table_program(folder, "heart", 10)[0], "exact", tolerance=1e-3, time_limit=60)
    rows = {
        "**Their branch and cut**, published": ["0.1", "39"],
        "**Gurobi**, published": ["14", "3,600"],
        '`method="exact"`, ours': [100 * result.gap, f"{result.seconds:.0f}"],
    }
    return [as_markdown(rows, "heart, 27 labels", ["Gap %", "Seconds"], ".2f")]
