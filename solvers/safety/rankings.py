"""Oracles and roundings whose points have an entry for each row: ranks, or a user's own predictions."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from semicvx.formulations.arguments import Array
from semicvx.formulations.safety.measures import AUC, Breakeven, BuiltIn, Measure
from semicvx.formulations.safety.votes import group_rows

from .minimax import TIE

_DRAWS = 50


def strict_ranks(*keys: Array) -> Array:
    """1 to u by the first key, with ties decided by the next, and at last in favour of the earlier row."""
    ranks = np.empty(len(keys[0]))
    ranks[np.lexsort((-np.arange(len(ranks)), *keys[::-1]))] = np.arange(1, len(ranks) + 1)
    return ranks


class Rows:
    def __init__(self, measure: BuiltIn | Measure, labelings: Array, baseline: Array) -> None:
        self.measure, self.labelings, self.baseline = measure, labelings, baseline
        self.before = self.score(baseline)

    def score(self, point: Array) -> Array:
        scores = np.asarray(self.measure.score(point, self.labelings), dtype=float)
        if scores.shape != self.labelings.shape[1:] or not np.isfinite(scores).all():
            raise ValueError("The measure's score must return one finite number for each learner.")
        return scores

    def gains(self, point: Array) -> Array:
        return self.score(point) - self.before

    def blends(self, points: Array, shares: Array) -> list[Array]:
        """Points whose gains may be near those of the mixture."""
        return []

    def rounded(self, points: Array, shares: Array, mixtures: Array, alpha: Array) -> Array:
        def merit(point: Array) -> tuple[float, int]:
            return round((mixtures @ self.gains(point)).min() / TIE), (point == self.baseline).sum()

        return max([*points, *self.blends(points, shares)], key=merit)


class OwnMeasure(Rows):
    measure: Measure

    def best(self, alpha: Array) -> Array:
        point = np.array(self.measure.oracle(alpha, self.labelings, self.baseline))
        if point.shape != self.baseline.shape:
            raise ValueError(
                f"The measure's oracle must return the shape {self.baseline.shape}, got {point.shape}."
            )
        if alpha @ self.gains(point) < -np.sqrt(TIE):
            raise ValueError("The measure's oracle returned a prediction that scores below the baseline.")
        return point


class BreakevenRanks(Rows):
    """The oracle assigns rows to ranks, since each learner has its own number of positives."""

    def __init__(self, labelings: Array, scores: Array, rng: np.random.Generator) -> None:
        super().__init__(Breakeven(), labelings > 0, rankdata(scores))
        self.rng, self.positives, ranks = rng, self.labelings.sum(axis=0), np.arange(1, len(scores) + 1)
        self.credits = (ranks > len(ranks) - self.positives[:, None]) / self.positives[:, None]
        self.borders = np.sort(len(ranks) - self.positives)

    def best(self, alpha: Array) -> Array:
        nudge = np.outer(self.baseline, np.arange(len(self.baseline))) * (TIE / len(self.baseline) ** 2)
        _, places = linear_sum_assignment((self.labelings * alpha) @ self.credits + nudge, maximize=True)
        return strict_ranks(np.searchsorted(self.borders, places, side="right"), self.baseline)

    def blends(self, points: Array, shares: Array) -> list[Array]:
        picks = self.rng.choice(len(points), (_DRAWS, points.shape[1]), p=shares)
        keys = [shares @ points, *np.take_along_axis(points, picks, axis=0)]
        return [strict_ranks(key, self.baseline) for key in keys]


class AUCRanks(Rows):
    """AUC is linear in the ranks, and sees only their sum over each group of rows with the same votes."""

    def __init__(self, labelings: Array, scores: Array) -> None:
        truth = labelings > 0
        self.group, examples = group_rows(*truth.T)
        self.votes, self.sizes = truth[examples].astype(float), np.bincount(self.group)
        self.positives, self.order = self.sizes @ self.votes, np.argsort(strict_ranks(scores))
        self.ordered_groups = self.group[self.order]
        super().__init__(AUC(), truth, rankdata(scores))

    def score(self, point: Array) -> Array:
        return AUC().of_rank_sums(np.bincount(self.group, point) @ self.votes, self.positives, len(point))

    def best(self, alpha: Array) -> Array:
        worth = self.votes @ (alpha / (self.positives * (len(self.group) - self.positives)))
        levels = np.unique(np.round(worth / (worth.max() * TIE)), return_inverse=True)[1]
        # On small integers a stable sort takes linear time. It leaves tied rows in the baseline's order.
        keys = levels.astype(np.min_scalar_type(len(levels)))[self.ordered_groups]
        ranks = np.empty(len(keys))
        ranks[self.order[np.argsort(keys, kind="stable")]] = np.arange(1, len(keys) + 1)
        return ranks

    def blends(self, points: Array, shares: Array) -> list[Array]:
        mean = shares @ points
        return [strict_ranks(mean, self.baseline), self._with_rank_sums(np.bincount(self.group, mean))]

    def _with_rank_sums(self, sums: Array) -> Array:
        """Each group in turn takes the run of free ranks that is nearest to its sum, the highest first."""
        free, taken = np.arange(1.0, len(self.group) + 1), [np.zeros(0)] * len(sums)
        for group in np.argsort(-sums / self.sizes):
            size = self.sizes[group]
            middle = np.searchsorted(free, sums[group] / size)
            low = max(middle - size, 0)
            totals = np.concatenate([[0], np.cumsum(free[low : middle + size])])
            start = low + np.abs(totals[size:] - totals[:-size] - sums[group]).argmin()
            taken[group] = free[start : start + size].copy()
            free[start:-size] = free[start + size :]
            free = free[:-size]
        ranks = np.empty(len(self.group))
        ranks[self.order[np.argsort(self.ordered_groups, kind="stable")]] = np.concatenate(taken)
        return ranks
