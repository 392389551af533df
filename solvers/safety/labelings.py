"""Exact oracles and roundings for measures of labels. A point counts the rows of each proposed change."""

from abc import ABC, abstractmethod

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.safety.measures import FMeasure
from semicvx.formulations.safety.votes import Changes

from .f_measure import best_count
from .minimax import TIE

_DRAWS = 200
_PAIRED_CHANGES = 12  # those nearest to a tie are also moved two at a time
_MOST_MOVES = 200
_DIGITS = 12


class Counts(ABC):
    """Gains are a function of the totals ``x @ effects``."""

    def __init__(self, changes: Changes, effects: Array, rng: np.random.Generator) -> None:
        self.changes, self.effects, self.rng = changes, effects, rng
        self.baseline, self.room = np.zeros(len(effects), dtype=int), changes.sizes[changes.group]

    @abstractmethod
    def gains_of(self, totals: Array) -> Array: ...

    def worst(self, totals: Array, mixtures: Array) -> Array:
        return (self.gains_of(totals) @ mixtures.T).min(axis=-1).round(_DIGITS)

    def gains(self, point: Array) -> Array:
        return self.gains_of(point @ self.effects)

    def rounded(self, points: Array, shares: Array, mixtures: Array, alpha: Array) -> Array:
        mean = (shares @ points).round(9)
        whole = np.floor(mean).astype(int)
        split = np.flatnonzero(mean > whole)
        draws = self.draws(split, (mean - whole)[split])
        totals = np.vstack([points @ self.effects, whole @ self.effects + draws @ self.effects[split]])
        sizes = np.r_[points.sum(axis=1), whole.sum() + draws.sum(axis=1)]
        chosen = np.lexsort((sizes, -self.worst(totals, mixtures)))[0]
        if chosen < len(points):
            return self.improved(points[chosen], mixtures, alpha)
        whole[split] += draws[chosen - len(points)]
        return self.improved(whole, mixtures, alpha)

    def draws(self, split: Array, fractions: Array) -> Array:
        """Bits with these means. A group's changes share one random offset, so that it never overflows."""
        groups, ends = self.changes.group[split], np.cumsum(fractions)
        offsets = self.rng.random((_DRAWS, len(split)))[:, np.searchsorted(groups, groups)]
        return (np.floor(ends + offsets) - np.floor(ends - fractions + offsets)).astype(int)

    def improved(self, x: Array, mixtures: Array, alpha: Array) -> Array:
        """Move one or two counts while the worst case rises, or stays with fewer changed rows."""
        x, totals, groups = x.copy(), x @ self.effects, self.changes.group
        closeness = np.abs((self.gains_of(totals + self.effects) - self.gains_of(totals)) @ alpha)
        near = np.argsort(closeness, kind="stable")[:_PAIRED_CHANGES]
        first, second = (near[side] for side in np.triu_indices(len(near), 1))
        alone = np.arange(len(x))
        ways = [(alone, alone, way, 0) for way in (1, -1)]
        ways += [(first, second, one, other) for one in (1, -1) for other in (1, -1)]
        i, j, di, dj = np.hstack([np.broadcast_arrays(*way) for way in ways])
        rises = di + dj * (groups[i] == groups[j]), dj + di * (groups[i] == groups[j])

        stride, value = 1, self.worst(totals, mixtures)
        for _ in range(_MOST_MOVES):
            free = self.room - np.bincount(groups, x)[groups]
            fits = (x[i] + stride * di >= 0) & (x[j] + stride * dj >= 0)
            moves = np.flatnonzero(fits & (stride * rises[0] <= free[i]) & (stride * rises[1] <= free[j]))
            reached = totals + stride * (
                di[moves, None] * self.effects[i[moves]] + dj[moves, None] * self.effects[j[moves]]
            )
            values, growth = np.r_[value, self.worst(reached, mixtures)], np.r_[0, (di + dj)[moves]]
            chosen = np.lexsort((growth, -values))[0]
            if chosen:
                move = moves[chosen - 1]
                np.add.at(x, [i[move], j[move]], [stride * di[move], stride * dj[move]])
                totals, value, stride = reached[chosen - 1], values[chosen], 2 * stride
            elif stride == 1:
                break
            else:
                stride = max(stride // 4, 1)
        return x


class Votes(Counts):
    """Accuracy, with a spoilt row counted ``risk`` times. The oracle is a weighted vote in each group."""

    def __init__(self, changes: Changes, risk: float, rng: np.random.Generator) -> None:
        super().__init__(changes, changes.payoffs(risk), rng)
        self.n_rows, self.has_rivals = len(changes.baseline), (np.diff(changes.group) == 0).any()

    def gains_of(self, totals: Array) -> Array:
        return totals / self.n_rows

    def best(self, alpha: Array) -> Array:
        payoffs = self.effects @ alpha
        x = self.room * (payoffs > TIE)
        if self.has_rivals:
            order = np.lexsort((-payoffs, self.changes.group))
            x[order[1:][np.diff(self.changes.group) == 0]] = 0
        return x


class Sets(Counts):
    """Measures of the set of positive rows. The totals are its hits for each learner, and its size."""

    def __init__(self, changes: Changes, rng: np.random.Generator) -> None:
        is_positive = changes.classes > 0
        self.votes, self.sizes = is_positive[changes.votes].astype(float), changes.sizes
        self.held, self.adds = self.sizes * is_positive[changes.base], is_positive[changes.target]
        counted = np.column_stack([self.votes, np.ones(len(self.sizes))])
        self.start = self.held @ counted
        super().__init__(changes, np.where(self.adds, 1, -1)[:, None] * counted[changes.group], rng)

    def top(self, worth: Array, count: int) -> Array:
        """The point whose positives are the ``count`` rows of most worth, the baseline's first among equals."""
        order = np.argsort(-(worth + TIE * worth.max() * (self.held > 0)), kind="stable")
        sizes, taken = self.sizes[order], np.empty_like(self.sizes)
        taken[order] = np.minimum(np.maximum(count - np.cumsum(sizes) + sizes, 0), sizes)
        return np.abs(taken - self.held)[self.changes.group]


class TopSets(Sets):
    """Top-k precision. ``lead`` is the gain of the changes' own baseline, which has no tied rows."""

    def __init__(self, changes: Changes, lead: Array, rng: np.random.Generator) -> None:
        super().__init__(changes, rng)
        self.k, self.lead = int(self.start[-1]), lead

    def gains_of(self, totals: Array) -> Array:
        return totals[..., :-1] / self.k + self.lead

    def worst(self, totals: Array, mixtures: Array) -> Array:
        return np.where(totals[..., -1] == 0, super().worst(totals, mixtures), -np.inf)

    def best(self, alpha: Array) -> Array:
        return self.top(self.votes @ alpha, self.k)

    def draws(self, split: Array, fractions: Array) -> Array:
        """Systematic sampling in a random order, which adds as many rows as it removes."""
        orders = self.rng.permuted(np.tile(np.arange(len(split)), (_DRAWS, 1)), axis=1)
        steps = np.where(self.adds[split], fractions, -fractions)[orders]
        ends, bits = np.cumsum(steps, axis=1) + self.rng.random((_DRAWS, 1)), np.empty_like(orders)
        np.put_along_axis(bits, orders, np.abs(np.floor(ends) - np.floor(ends - steps)), axis=1)
        return bits


class FSets(Sets):
    def __init__(self, changes: Changes, measure: FMeasure, rng: np.random.Generator) -> None:
        super().__init__(changes, rng)
        self.measure, self.positives = measure, self.sizes @ self.votes
        self.before = measure.of_counts(self.start[:-1], self.start[-1], self.positives)

    def gains_of(self, totals: Array) -> Array:
        counts = self.start + totals
        return self.measure.of_counts(counts[..., :-1], counts[..., -1:], self.positives) - self.before

    def best(self, alpha: Array) -> Array:
        offsets = self.measure.beta**2 * self.positives
        count = best_count(self.votes, self.sizes, alpha, offsets)
        return self.top(self.votes @ (alpha / (count + offsets)), count)
