"""UMVP on class probabilities. A point is a rule: the learners' weights in a mixture, then a count."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from semicvx.formulations.arguments import Array
from semicvx.formulations.program import Program
from semicvx.formulations.safety.expected import ExpectedGain
from semicvx.formulations.safety.measures import AUC, Accuracy, FMeasure, TopK, border, top_labels, top_shares

from ..result import Result
from ..settings import Settings
from .f_measure import best_count
from .minimax import MAX_ROUNDS
from .umvp import game_result, play_program

_EVEN = 0.5


def solve_expected(program: Program, settings: Settings, *, max_rounds: int = MAX_ROUNDS) -> Result:
    """The tolerance is the absolute gap of the min-max LP, in the measure's units."""
    family = program.family
    assert isinstance(family, ExpectedGain)
    space = _RULES[type(family.measure)](family)
    found = play_program(program, space, settings, max_rounds)
    point = {
        "prediction": space.prediction(found.point) if found.value else family.baseline,
        "gains": space.gains(found.point),
        "mixture": found.point[:-1],
        "threshold": np.array(space.threshold(found.point)),
    }
    return game_result(found, point, settings)


class _Rules(ABC):
    """The count is that of the rows in class 1, where it matters. The baseline is the rule of zeros."""

    def __init__(self, family: ExpectedGain) -> None:
        self.family, self.baseline = family, np.zeros(len(family.probabilities) + 1)

    @abstractmethod
    def best(self, alpha: Array) -> Array: ...

    @abstractmethod
    def prediction(self, rule: Array) -> Array: ...

    @abstractmethod
    def gains_of(self, prediction: Array) -> Array: ...

    def threshold(self, rule: Array) -> float:
        return _EVEN

    def gains(self, point: Array) -> Array:
        return self.gains_of(self.prediction(point)) if point.any() else point[:-1]

    def rounded(self, points: Array, shares: Array, mixtures: Array, alpha: Array) -> Array:
        mean = shares @ points[:, :-1]
        rules = [*points, *(self.best(each / each.sum()) for each in (alpha, mean) if each.any())]
        return max(rules, key=lambda rule: (mixtures @ self.gains(rule)).min())


class _AccuracyRules(_Rules):
    """Only the rows on which some learner prefers another class to the baseline's can change."""

    def __init__(self, family: ExpectedGain) -> None:
        super().__init__(family)
        table, base = family.probabilities, family.baseline
        self.disputed = np.flatnonzero(np.any([each.argmax(axis=1) != base for each in table], axis=0))
        self.table = table[:, self.disputed].astype(np.float64, order="C")

    def best(self, alpha: Array) -> Array:
        return np.append(alpha, 0)

    def prediction(self, rule: Array) -> Array:
        labels = self.family.baseline.copy()
        labels[self.disputed] = np.tensordot(rule[:-1], self.table, 1).argmax(axis=1)
        return labels

    def gains_of(self, prediction: Array) -> Array:
        after, before = prediction[self.disputed], self.family.baseline[self.disputed]
        rows = np.flatnonzero(after != before)
        return (self.table[:, rows, after[rows]] - self.table[:, rows, before[rows]]).sum(axis=1) / len(
            prediction
        )


class _PositiveRules(_Rules):
    """For measures that look at class 1 alone. ``chances`` holds its probabilities, by row and learner."""

    def __init__(self, family: ExpectedGain) -> None:
        super().__init__(family)
        self.chances = family.probabilities[:, :, 1].T.astype(np.float64, order="C")
        self.positives = self.chances.sum(axis=0)
        self.before = self.score(family.baseline)

    @abstractmethod
    def score(self, prediction: Array) -> Array: ...

    def prediction(self, rule: Array) -> Array:
        return self.chances @ rule[:-1] - self.threshold(rule)

    def gains_of(self, prediction: Array) -> Array:
        return self.score(prediction) - self.before

    def threshold(self, rule: Array) -> float:
        return border(self.chances @ rule[:-1], int(rule[-1])) if rule[-1] else _EVEN


class _TopRules(_PositiveRules):
    @property
    def k(self) -> int:
        assert isinstance(self.family.measure, TopK)
        return self.family.measure.k

    def best(self, alpha: Array) -> Array:
        return np.append(alpha, self.k)

    def score(self, prediction: Array) -> Array:
        return top_shares(prediction, self.k) @ self.chances / self.k


class _RankRules(_PositiveRules):
    def best(self, alpha: Array) -> Array:
        worth = alpha / self.pairs
        return np.append(worth / worth.sum(), 0)

    @property
    def pairs(self) -> Array:
        return np.maximum(self.positives * (len(self.chances) - self.positives), np.finfo(float).eps)

    def score(self, prediction: Array) -> Array:
        """Up to a constant, which cancels in a gain."""
        return (rankdata(prediction) - (len(prediction) + 1) / 2) @ self.chances / self.pairs


class _FRules(_PositiveRules):
    def best(self, alpha: Array) -> Array:
        count = best_count(self.chances, np.ones(len(self.chances), dtype=int), alpha, self.positives)
        worth = alpha / (count + self.positives)
        return np.append(worth / worth.sum(), count)

    def prediction(self, rule: Array) -> Array:
        return top_labels(self.chances @ rule[:-1], int(rule[-1]))

    def score(self, prediction: Array) -> Array:
        return FMeasure().of_counts(prediction @ self.chances, prediction.sum(), self.positives)


_RULES: dict[type, Callable[[ExpectedGain], _Rules]] = {
    Accuracy: _AccuracyRules,
    FMeasure: _FRules,
    TopK: _TopRules,
    AUC: _RankRules,
}
