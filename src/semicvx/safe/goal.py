"""The metric that a fit aims at, and the class that it counts as positive."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..formulations import Labels
from ..formulations.arguments import Array, one_of, whole
from ..formulations.safety.expected import MEASURES
from ..formulations.safety.measures import named_measure
from ..learners import positive_classes

_TITLES = {"accuracy": "accuracy", "f1": "F1", "auc": "AUC"}


@dataclass(frozen=True)
class Goal:
    """``positive`` is a position in the classes. ``k`` counts among the ``n_unlabeled`` rows."""

    metric: str
    positive: int
    k: int | None
    n_unlabeled: int

    @classmethod
    def of(cls, metric: Any, pos_label: Any, k: Any, labels: Labels) -> Self:
        classes, u = labels.classes.tolist(), len(labels.unlabeled)
        if one_of("metric", metric, MEASURES) != "accuracy" and len(classes) > 2:
            raise ValueError(
                f'Only binary classification is supported with metric="{metric}", and y has {len(classes)} '
                'classes. Use metric="accuracy", or label one class against the rest.'
            )
        named = positive_classes(labels, pos_label)[0]
        if k is not None and metric != "top_k":
            raise ValueError(f'k belongs to metric="top_k", and the metric is {metric!r}.')
        if k is not None and whole("k", k) > u > 0:
            raise ValueError(f"k={k} is more than the {u:,} unlabeled rows.")
        positive = 1 if metric == "accuracy" else named
        if metric == "top_k" and k is None:
            k = max(1, round(u * float(np.mean(labels.codes[labels.labeled] == positive))))
        return cls(metric, positive, None if k is None else int(k), u)

    def __str__(self) -> str:
        return _TITLES.get(self.metric) or f"top-{self.k} precision"

    @property
    def is_ranking(self) -> bool:
        return self.metric in ("auc", "top_k")

    @property
    def sign(self) -> int:
        """Turns a score for the later class into one for the positive class, and back."""
        return 1 if self.positive else -1

    def turned(self, codes: Array) -> Array:
        """From positions in the classes to codes in which the positive class is 1, and back."""
        return codes if self.positive else 1 - codes

    def score(self, class_scores: Array, codes: Array) -> float | None:
        """The metric on labeled rows, or None if they do not define it. They get their share of k."""
        truth = codes == self.positive
        if len(np.unique(codes)) < 2:
            return None
        if self.metric == "accuracy":
            return float(np.mean(class_scores.argmax(axis=1) == codes))
        margins, k = self.sign * (class_scores[:, 1] - class_scores[:, 0]), None
        if self.k is not None:
            k = (
                max(1, round(len(codes) * self.k / self.n_unlabeled))
                if self.n_unlabeled
                else int(truth.sum())
            )
        return float(named_measure(self.metric, len(codes), k).score(margins, truth[:, None])[0])
