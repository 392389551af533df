"""The learners' predictions: their checks, and the groups of rows that they do not tell apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import Array

_LARGEST_KEY = 2**62


def numbers(name: str, values: Any) -> Array:
    """A copy of ``values``, if they are finite numbers."""
    array = np.array(values)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers only. Give classes as integer codes.")
    return array


def read_votes(predictions: Any, baseline: Any, confidence: Any) -> tuple[Array, Array, Array]:
    votes, base = numbers("predictions", predictions), numbers("baseline", baseline)
    if votes.ndim != 2 or not votes.size:
        raise ValueError(
            f"predictions must have one row per unlabeled row and one column per learner; got shape {votes.shape}."
        )
    sureness = np.zeros(len(votes)) if confidence is None else numbers("confidence", confidence)
    for name, vector in (("baseline", base), ("confidence", sureness)):
        if vector.shape != votes.shape[:1]:
            raise ValueError(
                f"{name} must have one entry for each of the {len(votes)} rows of predictions; "
                f"got shape {vector.shape}."
            )
    return votes, base, sureness


def require_codes(votes: Array, baseline: Array) -> None:
    for name, labels in (("predictions", votes), ("baseline", baseline)):
        if labels.dtype.kind == "f" and (labels != labels.round()).any():
            raise ValueError(f"{name} must hold classes as whole numbers, not scores.")
    codes = set(pd.unique(votes.ravel("K")).tolist()), set(pd.unique(baseline).tolist())
    if sorted(map(sorted, codes)) == [[-1, 1], [0, 1]]:
        raise ValueError(
            "One of predictions and baseline holds 0 and 1, the other -1 and +1. Use one coding."
        )


def group_rows(*columns: Array) -> tuple[Array, Array]:
    """Each row's group, and a row of each group. A group's rows are equal in all columns of codes."""
    keys, n_keys = np.zeros(len(columns[0]), dtype=np.int64), 1
    for column in columns:
        width = int(column.max()) + 1
        if n_keys * width > _LARGEST_KEY:
            keys, n_keys = pd.factorize(keys)[0], len(keys)
        keys, n_keys = keys * width + column, n_keys * width
    groups, distinct = pd.factorize(keys)
    examples = np.empty(len(distinct), dtype=int)
    examples[groups] = np.arange(len(groups))
    return groups, examples


@dataclass(frozen=True, eq=False)
class Changes:
    """Every change that some learner proposes: rows of ``group[j]`` take the class ``target[j]``.

    A group's rows have the same votes and the same baseline label, so a prediction is a vector x that counts
    the rows of each change. ``votes``, ``base`` and ``sizes`` are by group; classes are positions in
    ``classes``.
    """

    classes: Array
    baseline: Array
    confidence: Array
    group_of_row: Array
    votes: Array
    base: Array
    sizes: Array
    group: Array
    target: Array

    @classmethod
    def proposed(
        cls, labelings: Array, baseline: Array, confidence: Array, kinds: Array | None = None
    ) -> "Changes":
        """Rows with different codes in ``kinds`` share no group."""
        table = np.vstack([baseline, labelings.T])
        codes, classes = pd.factorize(table.ravel(), sort=True)
        codes = codes.reshape(table.shape)
        groups, examples = group_rows(*codes, *([] if kinds is None else [kinds]))
        base, votes = codes[0, examples], codes[1:, examples].T
        keys = np.arange(len(base))[:, None] * len(classes) + votes
        group, target = np.divmod(np.sort(pd.unique(keys[votes != base[:, None]])), len(classes))
        return cls(classes, table[0], confidence, groups, votes, base, np.bincount(groups), group, target)

    def payoffs(self, risk: float) -> Array:
        """For a row of each change and each learner as the truth: 1 if it is mended, ``-risk`` if spoilt."""
        votes = self.votes[self.group]
        return (votes == self.target[:, None]) - risk * (votes == self.base[self.group, None])

    def apply(self, x: Array) -> Array:
        """The labels of all rows. Within a group, the least confident rows change first."""
        order, changed = np.lexsort((self.confidence, self.group_of_row)), np.repeat(np.arange(len(x)), x)
        groups, starts = self.group[changed], np.cumsum(self.sizes) - self.sizes
        places = np.arange(len(groups)) - np.searchsorted(groups, groups)
        labels = self.baseline.copy()
        labels[order[starts[groups] + places]] = self.classes[self.target[changed]]
        return labels
