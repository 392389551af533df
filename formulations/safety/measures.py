"""Performance measures. Each scores one prediction against several labelings, the columns of a matrix."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy.stats import rankdata

from ..arguments import Array, one_of, positive, whole

NAMES = ("accuracy", "f1", "top_k", "auc", "breakeven")


@runtime_checkable
class Measure(Protocol):
    """What `umvp` needs of a measure of your own. ``labelings`` has one column per learner."""

    def score(self, prediction: Array, labelings: Array) -> Array:
        """For each column, the prediction's performance if that column is the truth. Higher is better."""

    def oracle(self, alpha: Array, labelings: Array, baseline: Array) -> Array:
        """A prediction that maximizes ``alpha @ score(prediction, labelings)``, shaped like ``baseline``."""


@dataclass(frozen=True)
class Accuracy:
    def __str__(self) -> str:
        return "accuracy"

    def score(self, prediction: Array, labelings: Array) -> Array:
        return (labelings == prediction[:, None]).mean(axis=0)


@dataclass(frozen=True)
class FMeasure:
    """Here and below, an entry above zero is a positive label."""

    beta: float = 1.0

    def __str__(self) -> str:
        return f"F{self.beta:g}"

    def score(self, prediction: Array, labelings: Array) -> Array:
        chosen, truth = prediction > 0, labelings > 0
        return self.of_counts(truth[chosen].sum(axis=0), chosen.sum(), truth.sum(axis=0))

    def of_counts(self, hits: Array, n_chosen: Any, n_positive: Array) -> Array:
        return (1 + self.beta**2) * hits / (n_chosen + self.beta**2 * n_positive)


class Ranking:
    """A measure of real scores. Tied rows count as the mean over all their orders."""


@dataclass(frozen=True)
class TopK(Ranking):
    k: int

    def __str__(self) -> str:
        return f"top-{self.k} precision"

    def score(self, prediction: Array, labelings: Array) -> Array:
        return top_shares(prediction, self.k) @ (labelings > 0) / self.k


@dataclass(frozen=True)
class Breakeven(Ranking):
    """Precision among as many top rows as there are positives, where it equals recall."""

    def __str__(self) -> str:
        return "precision/recall breakeven"

    def score(self, prediction: Array, labelings: Array) -> Array:
        return np.array([TopK(truth.sum()).score(prediction, truth) for truth in labelings.T > 0])


@dataclass(frozen=True)
class AUC(Ranking):
    def __str__(self) -> str:
        return "AUC"

    def score(self, prediction: Array, labelings: Array) -> Array:
        truth = labelings > 0
        return self.of_rank_sums(rankdata(prediction) @ truth, truth.sum(axis=0), len(truth))

    def of_rank_sums(self, sums: Array, n_positive: Array, n_rows: int) -> Array:
        return (sums - n_positive * (n_positive + 1) / 2) / (n_positive * (n_rows - n_positive))


BuiltIn = Accuracy | FMeasure | TopK | Breakeven | AUC


def top_shares(scores: Array, k: int) -> Array:
    """1 for the k highest scores and 0 for the others. Rows tied at the border share the places left."""
    least = np.partition(scores, -k)[-k]
    above, tied = scores > least, scores == least
    return above + tied * ((k - above.sum()) / tied.sum())


def top_labels(scores: Array, k: int) -> Array:
    """1 for the k highest scores and 0 for the others. Of tied rows, the earlier ones come first."""
    shares = top_shares(scores, k)
    labels = (shares == 1).astype(np.intp)
    labels[np.flatnonzero(shares % 1)[: k - labels.sum()]] = 1
    return labels


def border(scores: Array, k: int) -> float:
    """The threshold midway between the k highest scores and the others."""
    return float(np.partition(np.r_[scores.min() - 1, scores], [-k - 1, -k])[-k - 1 :][:2].mean())


def named_measure(name: Any, n_rows: int, k: Any = None, beta: Any = 1.0) -> BuiltIn:
    """The built-in measure, for predictions on ``n_rows`` rows."""
    one_of("measure", name, NAMES)
    if name != "top_k" and k is not None:
        raise ValueError(f'k belongs to "top_k", and the measure is {name!r}.')
    if name != "f1" and beta != 1:
        raise ValueError(f'beta belongs to "f1", and the measure is {name!r}.')
    if name == "top_k":
        if whole("k", k) > n_rows:
            raise ValueError(f"k={k} is more than the {n_rows} rows to rank.")
        return TopK(int(k))
    if name == "f1":
        return FMeasure(positive("beta", beta))
    return Accuracy() if name == "accuracy" else AUC() if name == "auc" else Breakeven()


def undefined_for(measure: object, labelings: Array) -> Array:
    """The columns that lack a class which the measure needs."""
    truth = labelings > 0
    needs_positive, needs_negative = isinstance(measure, FMeasure | AUC | Breakeven), isinstance(measure, AUC)
    return np.flatnonzero((needs_positive & ~truth.any(axis=0)) | (needs_negative & truth.all(axis=0)))
