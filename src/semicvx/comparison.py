"""Methods side by side on data whose labels are known, with most of them hidden."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.utils.validation import _num_samples

from .formulations import Labels, read_labels
from .formulations.arguments import Array, one_of, whole
from .formulations.safety.measures import NAMES, Accuracy, BuiltIn, Ranking, named_measure, undefined_for
from .jobs import run_jobs
from .learners import Opinion, by_name, fit_learner, positive_classes, scores_for
from .maxent import MaxEnt
from .model_selection import hide_labels
from .relaxed import WellSVM
from .s4vm import S4VM
from .safe import SafeClassifier
from .svm import SVM
from .tsvm import TSVM
from .umvp import UMVP

BASELINE = "supervised SVM"
_TIE = 1e-9  # in points


def compare(
    estimators: Any,
    X: Any,
    y: Any,
    n_labels: int,
    *,
    baseline: str | None = None,
    metric: str | Sequence[str] = "accuracy",
    pos_label: Any = None,
    k: int | None = None,
    n_draws: int = 10,
    per_class: bool = False,
    unlabeled: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Hide all but ``n_labels`` labels, again and again, and score every estimator on the hidden rows.

    Parameters
    ----------
    estimators
        A dictionary or a list of classifiers, pipelines or searches. Ours and scikit-learn's semi-supervised
        ones see all rows, as does one wrapped in `MinusOne`. Any other sees the labeled rows only.
    X, y, unlabeled
        Rows that have no label in ``y`` stay unlabeled in every draw, and are not scored.
    n_labels, per_class
        As in `hide_labels`.
    baseline
        The name of the estimator that gains are measured from. The default is the first.
    metric
        "accuracy", "f1", "auc", "top_k" (precision among ``k`` rows) or "breakeven", or a list of them.
    pos_label
        The positive class. By default it is the later of two, and with more the mean over all is taken.
    n_jobs, verbose
        How many fits joblib runs at once, and whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each method, or for each metric and method: the mean ``score`` in percent, the ``mean gain``
        in points, the draws' ``wins``, ``ties`` and ``losses``, the two-sided ``sign test p``, the
        ``worst gain`` and its ``worst draw``, and the median ``seconds``. ``attrs["gains"]`` has every draw's.

    Examples
    --------
    >>> from semicvx.datasets import moons
    >>> data = moons()
    >>> methods = {"SVM": SVM(**data.parameters), "graph": MaxEnt()}
    >>> compare(methods, data.X, data.y, 4, n_draws=3)["wins"].to_dict()
    {'SVM': 0, 'graph': 3}
    """
    methods, truth = by_name(estimators, "estimators"), read_labels(y, unlabeled)
    truth.require_trainable(_num_samples(X))
    if whole("n_labels", n_labels) >= len(truth.labeled):
        raise ValueError(f"n_labels={n_labels} hides none of the {len(truth.labeled)} labels. Lower it.")
    if baseline is not None and baseline not in list(methods):
        raise ValueError(f"baseline must name one of the estimators {list(methods)}, got {baseline!r}.")
    metrics = [metric] if isinstance(metric, str) or not np.iterable(metric) else list(metric)
    if k is not None and "top_k" not in metrics:
        raise ValueError(f'k belongs to "top_k", and the metric is {metric!r}.')
    n_hidden, positives = len(truth.labeled) - n_labels, positive_classes(truth, pos_label)
    measures = [
        named_measure(one_of("metric", name, NAMES), n_hidden, k if name == "top_k" else None)
        for name in metrics
    ]

    rng = np.random.default_rng(random_state)
    draws = [
        read_labels(hide_labels(truth, n_labels, per_class=per_class, random_state=rng), np.nan).codes
        for _ in range(whole("n_draws", n_draws))
    ]
    jobs = [
        partial(_trial, name, method, X, truth, codes, measures, positives, int(seed))
        for codes, seed in zip(draws, rng.integers(2**31 - 1, size=n_draws), strict=True)
        for name, method in methods.items()
    ]
    outcomes = np.reshape(
        run_jobs(jobs, n_jobs=n_jobs, verbose=verbose, title="compare"), (n_draws, len(methods), -1)
    )
    seconds = np.median(outcomes[..., -1], axis=0)  # the first fit may include compilation
    tables = {
        name: summarize(dict(zip(methods, outcomes[..., column].T, strict=True)), baseline).assign(
            seconds=seconds
        )
        for column, name in enumerate(metrics)
    }
    if isinstance(metric, str):
        return tables[metric]
    table = pd.concat(tables, names=["metric"])
    table.attrs = {
        "baseline": tables[metrics[0]].attrs["baseline"],
        "gains": {
            (name, row): gains for name, each in tables.items() for row, gains in each.attrs["gains"].items()
        },
    }
    return table


def summarize(scores: Mapping[str, Array], baseline: str | None = None) -> pd.DataFrame:
    """The table of `compare`, from each method's score in each draw."""
    baseline = next(iter(scores)) if baseline is None else baseline
    gains, rows = {name: np.subtract(own, scores[baseline]) for name, own in scores.items()}, []
    for name, gain in gains.items():
        wins, losses = int((gain > _TIE).sum()), int((gain < -_TIE).sum())
        rows.append(
            {
                "score": np.mean(scores[name]),
                "mean gain": gain.mean(),
                "wins": wins,
                "ties": len(gain) - wins - losses,
                "losses": losses,
                "sign test p": binomtest(wins, wins + losses).pvalue if wins + losses else 1.0,
                "worst gain": gain.min(),
                "worst draw": gain.argmin(),
            }
        )
    table = pd.DataFrame(rows, index=pd.Index(scores, name="method"))
    table.attrs = {"baseline": baseline, "gains": {name: gain.tolist() for name, gain in gains.items()}}
    return table


def performance(measure: BuiltIn, opinion: Opinion, truth: Array, positives: Sequence[int]) -> float:
    """In percent: the mean over the positive classes for which the rows' ``truth`` defines the measure."""
    if isinstance(measure, Accuracy):
        return 100 * float(measure.score(opinion.codes, truth[:, None])[0])
    values = [
        measure.score(
            scores_for(opinion.scores, code) if isinstance(measure, Ranking) else opinion.codes == code, hits
        )
        for code in positives
        if len(undefined_for(measure, hits := truth[:, None] == code)) == 0
    ]
    if not values:
        raise ValueError(f"The hidden rows lack a class, so {measure} is undefined. Lower n_labels.")
    return 100 * float(np.mean(values))


def _trial(
    name: str,
    method: Any,
    X: Any,
    truth: Labels,
    kept: Array,
    measures: list[BuiltIn],
    positives: list[int],
    seed: int,
) -> list[float]:
    """One method on one draw: its performance in each measure, and its seconds."""
    started, hidden = time.perf_counter(), kept != truth.codes
    try:
        _, opinion = fit_learner(method, X, Labels(truth.classes, kept), seed)
    except Exception as error:
        error.add_note(f"This came from the estimator {name!r}.")
        raise
    seconds, opinion = time.perf_counter() - started, opinion.of_rows(hidden)
    return [*(performance(measure, opinion, truth.codes[hidden], positives) for measure in measures), seconds]


def as_text(table: pd.DataFrame) -> str:
    """A table of `compare` for a terminal. A single draw has no counts, no test and no worst case."""
    counts = table[["wins", "ties", "losses"]]
    shown = {
        "score %": table["score"].map("{:.1f}".format),
        "mean gain": table["mean gain"].map("{:+.1f}".format),
    }
    if counts.iloc[0].sum() > 1:
        shown["worst gain"] = table["worst gain"].map("{:+.1f}".format)
        shown["win/tie/loss"] = counts.astype(str).agg("/".join, axis=1)
        shown["sign test p"] = table["sign test p"].map("{:.3f}".format)
    shown["seconds"] = table["seconds"].map("{:.2f}".format)
    return pd.DataFrame(shown).to_string(index_names=False, col_space=10)


def standard_methods(**parameters: Any) -> dict[str, Any]:
    """The baseline and every semi-supervised method, those of the SVM family with the same kernel and costs."""
    return {
        BASELINE: SVM(**parameters),
        "TSVM, switching": TSVM(**parameters),
        "TSVM, CCCP": TSVM(method="cccp", **parameters),
        "TSVM, annealing": TSVM(method="annealing", **parameters),
        "WellSVM": WellSVM(**parameters),
        "MaxEnt on a graph": MaxEnt(),
        "S4VM": S4VM(**parameters),
        "UMVP of TSVM, MaxEnt": UMVP([TSVM(**parameters), MaxEnt()], SVM(**parameters)),
        "SafeClassifier": SafeClassifier(),
    }
