"""What a worst-case program did to the baseline on the unlabeled rows, as scores, and carried to new rows.

The programs see a row only through its votes and the baseline's score. So a new row is treated like the
unlabeled row that has the same votes and the nearest score. If none has them, the baseline decides.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .base import decide
from .formulations.arguments import Array
from .learners import Opinion, scores_for

_LEAD = 1e-6


class _SameVotes:
    def __init__(self, votes: Array, scores: Array) -> None:
        self._patterns, groups = np.unique(_as_keys(votes), return_inverse=True)
        # Complex numbers sort by their real part first.
        self._keys, self._rows = np.unique(groups + 1j * scores, return_index=True)

    def nearest(self, votes: Array, scores: Array) -> Array:
        """For each new row, the position of its unlabeled row, or -1."""
        keys = _as_keys(votes)
        groups = np.searchsorted(self._patterns, keys).clip(max=len(self._patterns) - 1)
        after = np.searchsorted(self._keys, groups + 1j * scores)
        sides = np.stack([after - 1, after]).clip(0, len(self._keys) - 1)
        distances = np.where(
            self._keys.real[sides] == groups, np.abs(self._keys.imag[sides] - scores), np.inf
        )
        nearest = self._rows[np.choose(distances.argmin(axis=0), sides)]
        return np.where(self._patterns[groups] == keys, nearest, -1)


def _as_keys(votes: Array) -> Array:
    votes = np.ascontiguousarray(votes, dtype=np.int32)
    return votes.view(f"V{votes.itemsize * votes.shape[1]}").ravel()


class NewLabels:
    """The unlabeled rows, with these ``votes`` and this ``baseline``, got the classes ``codes``."""

    def __init__(self, votes: Array, baseline: Opinion, codes: Array) -> None:
        self._rows = _SameVotes(np.column_stack([baseline.codes, votes]), confidence(baseline.scores))
        self._codes = codes

    def scores(self, votes: Array, baseline: Opinion, unlabeled: Array | None = None) -> Array:
        """The scores of new rows, or of the training rows if their ``unlabeled`` ones are given."""
        rows = self._rows.nearest(np.column_stack([baseline.codes, votes]), confidence(baseline.scores))
        codes = np.where(rows < 0, baseline.codes, self._codes[rows])
        if unlabeled is not None:
            codes[unlabeled] = self._codes
        return scores_that_give(codes, baseline.scores)


@dataclass(frozen=True, eq=False)
class _Ranking:
    rows: _SameVotes
    ranks: Array
    sorted_scores: Array
    sorted_ranks: Array
    cut: float


class NewRanks:
    """The unlabeled rows got these ``ranks``, for each class that is a key.

    A score is a rank, as a share of the rows, less the one above which the baseline has that class.
    """

    def __init__(self, votes: Array, baseline: Opinion, ranks: dict[int, Array]) -> None:
        self._rankings = {}
        for code, new in ranks.items():
            scores, cut = scores_for(baseline.scores, code), np.count_nonzero(baseline.codes != code) + 0.5
            rows = _SameVotes(votes == code, scores)
            self._rankings[code] = _Ranking(rows, new, np.sort(scores), np.sort(rankdata(scores)), cut)

    def scores(self, votes: Array, baseline: Opinion, unlabeled: Array | None = None) -> Array:
        """See `NewLabels.scores`."""
        columns = {}
        for code, ranking in self._rankings.items():
            scores = scores_for(baseline.scores, code)
            rows = ranking.rows.nearest(votes == code, scores)
            kept = np.interp(scores, ranking.sorted_scores, ranking.sorted_ranks)
            ranks = np.where(rows < 0, kept, ranking.ranks[rows])
            if unlabeled is not None:
                ranks[unlabeled] = ranking.ranks
            columns[code] = (ranks - ranking.cut) / len(ranking.ranks)
        if baseline.scores.ndim == 1:
            return columns[1] if 1 in columns else -columns[0]
        # The best of the other classes scores 0, so a ranked class is chosen where its score is positive.
        others = np.delete(baseline.scores, list(columns), axis=1)
        scores = baseline.scores - (others.max(axis=1, keepdims=True) if others.size else 0)
        scores[:, list(columns)] = np.column_stack(list(columns.values()))
        return scores


def confidence(scores: Array) -> Array:
    """The lead of each row's best class."""
    return np.abs(scores) if scores.ndim == 1 else np.ptp(np.partition(scores, -2)[:, -2:], axis=1)


def scores_that_give(codes: Array, scores: Array) -> Array:
    """``scores``, with each row that they give another class moved just across the border, in their order."""
    scores, rows = scores.copy(), np.flatnonzero(decide(scores) != codes)
    if scores.ndim == 1:
        scores[rows] = (2 * codes[rows] - 1) * _LEAD / (1 + np.abs(scores[rows]))
    else:
        best, own = scores[rows].max(axis=1), scores[rows, codes[rows]]
        scores[rows, codes[rows]] = np.maximum(best + _LEAD / (1 + best - own), np.nextafter(best, np.inf))
    return scores


def merged_labels(results: dict[Any, Any], before: Opinion, n_classes: int) -> Array:
    """Each row's class: the baseline's favourite among those that claim it, or else that do not refuse it."""
    for code, result in results.items():
        if result and not np.isin(result["prediction"], range(n_classes if code is None else 2)).all():
            raise ValueError("The measure's oracle must return labels. For scores, give it ranks = True.")
    if None in results:
        return results[None]["prediction"].astype(np.intp)
    scores = scores_that_give(before.codes, before.scores)
    liking = rankdata(np.column_stack([scores_for(scores, code) for code in range(n_classes)]), axis=1)
    for code, result in results.items():
        liking[:, code] += n_classes * np.where(
            result["prediction"] if result else before.codes == code, 1, -1
        )
    return liking.argmax(axis=1)
