"""What a fit of `SafeClassifier` has to say for itself."""

import textwrap
from dataclasses import dataclass, field

_LEAST_WEIGHT_SHOWN = 0.02
_WIDTH = 100


@dataclass(frozen=True)
class Report:
    """It prints as text, and ``dataclasses.asdict`` gives plain values.

    Attributes
    ----------
    baseline, baseline_held_out
        The supervised model, and its score on held-out labeled rows. A score that they do not define is None.
    held_out, weights
        By learner: that score, and its weight in the prediction. If the baseline was kept, the weights are the
        mean of the admissible ones.
    n_changed, changes
        How many unlabeled rows got another label than the baseline's, and a sentence on that.
    worst_case_gain, premise
        The least expected gain over the baseline in the metric, on the unlabeled rows, and what it assumes.
    semi_supervised
        The learners that use the unlabeled rows for more than scaling X.
    left_out
        The learners that the time limit cut off.
    """

    metric: str
    n_labeled: int
    n_unlabeled: int
    baseline: str
    baseline_held_out: float | None
    n_changed: int
    changes: str
    worst_case_gain: float = 0.0
    premise: str = ""
    held_out: dict[str, float | None] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    semi_supervised: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        opening = f"{self.n_labeled:,} rows are labeled. The baseline is the {self.baseline}."
        paragraphs = [f"{opening} {self.changes}"]
        if self.worst_case_gain > 0:
            gain = (
                f"Expected gain in {self.metric}, in the worst case: {100 * self.worst_case_gain:.1f} points."
            )
            paragraphs.append(f"{gain} {self.premise}")
        elif self.premise:
            paragraphs.append(
                f"The result is the baseline's, so it neither gains nor loses in {self.metric}."
            )
        if self.weights and self.baseline_held_out is None:
            paragraphs.append(
                f"No learner is trusted over another, so a change must gain under all {len(self.weights)}. "
                "To tell them apart, label at least two rows in each of two classes."
            )
        if self.left_out:
            paragraphs.append(f"The time limit cut off {len(self.left_out)} learners.")
        return "\n\n".join([*(textwrap.fill(each, _WIDTH) for each in paragraphs), *self._table()])

    __repr__ = __str__

    def _table(self) -> list[str]:
        if not self.weights or self.baseline_held_out is None:
            return []
        by_weight = sorted(self.weights, key=self.weights.__getitem__, reverse=True)
        shown = [name for name in by_weight if self.weights[name] >= _LEAST_WEIGHT_SHOWN]
        rows = [("Trusted learners", "weight", "held out")]
        rows += [
            (
                name + " *" * (name in self.semi_supervised),
                f"{self.weights[name]:.0%}",
                _percent(self.held_out[name]),
            )
            for name in shown
        ]
        if others := by_weight[len(shown) :]:
            rows.append((f"{len(others)} others", f"{sum(self.weights[name] for name in others):.0%}", ""))
        rows.append(("the baseline", "", _percent(self.baseline_held_out)))
        width = max(len(name) for name, _, _ in rows)
        lines = [
            f"{name:<{width}}  {weight:>6}  {score:>{len(rows[0][2])}}".rstrip()
            for name, weight, score in rows
        ]
        caution = "Held-out scores on few labels are rough, and the best of many tends to be too high."
        share = sum(self.weights[name] for name in self.semi_supervised)
        key = f"* Uses the unlabeled rows. Such learners have {share:.0%} of the weight."
        return ["\n".join(lines), f"{key}\n{caution}"]


def _percent(score: float | None) -> str:
    return "-" if score is None else f"{score:.1%}"
