"""UMVP for learners that give class probabilities, with expected counts in the place of counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arguments import Array, one_of
from ..program import Program
from .measures import AUC, Accuracy, BuiltIn, FMeasure, Ranking, named_measure
from .minimax import master_program
from .votes import numbers
from .weights import WorstCase

MEASURES = ("accuracy", "f1", "auc", "top_k")
_SUM_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class ExpectedGain(WorstCase):
    """The record of `expected_umvp`. The axes of ``probabilities`` are learners, rows and classes."""

    probabilities: Array
    baseline: Array
    measure: BuiltIn


def expected_umvp(
    probabilities: Any, baseline: Any, measure: str = "accuracy", *, k: int | None = None, weights: Any = None
) -> Program:
    """`umvp`, where ``g_t(s)`` is the gain if each row's class is drawn with learner t's probabilities.

    For accuracy and top-k precision that is the expected gain. For AUC it is the expected gain in correctly
    ordered pairs, over the product of the classes' expected sizes. For F1 it is the gain in the F1 of the
    expected counts.

    ``result["prediction"]`` is the baseline, unless ``result.value``, the checked least gain over the
    admissible weights, is positive. Then it is read off the mixed probabilities, whose learner weights are
    ``result["mixture"]``: the most probable class or, for the other measures, by how much the probability of
    class 1 exceeds ``result["threshold"]``. So it extends to new rows.

    Parameters
    ----------
    probabilities
        Of shape (rows, classes, learners). More than two classes need ``measure="accuracy"``.
    baseline
        Each row's class, as a position on the second axis, or real scores for "top_k" and "auc".
    measure, k, weights
        See `umvp`.

    Examples
    --------
    >>> from semicvx import solve
    >>> p = np.array([[0.9, 0.7], [0.8, 0.4]])  # of class 1, for two rows and two learners
    >>> result = solve(expected_umvp(np.stack([1 - p, p], axis=1), baseline=[0, 0]))
    >>> result["prediction"].tolist(), round(result.value, 6)
    ([1, 0], 0.2)
    """
    table, base = numbers("probabilities", probabilities), numbers("baseline", baseline)
    if table.ndim != 3 or not table.size or base.shape != table.shape[:1]:
        raise ValueError(
            "probabilities must have the shape (rows, classes, learners), and baseline one entry per row; "
            f"got {table.shape} and {base.shape}."
        )
    table = np.ascontiguousarray(np.moveaxis(table, -1, 0), dtype=np.result_type(table, np.float32))
    if table.min() < 0 or np.abs(table @ np.ones(table.shape[2], table.dtype) - 1).max() > _SUM_TOLERANCE:
        raise ValueError("probabilities must be nonnegative, and sum to 1 over the classes.")
    chosen = named_measure(one_of("measure", measure, MEASURES), len(base), k)
    if not isinstance(chosen, Accuracy) and table.shape[2] != 2:
        raise ValueError(f"{chosen} needs two classes, got {table.shape[2]}.")
    if not isinstance(chosen, Ranking):
        if not np.isin(base, np.arange(table.shape[2])).all():
            raise ValueError(f"baseline must hold classes, as the numbers 0 to {table.shape[2] - 1}.")
        base = base.astype(np.intp)
    needed = {FMeasure: [1], AUC: [0, 1]}.get(type(chosen), [])
    if not all(table[:, :, code].any(axis=1).all() for code in needed):
        raise ValueError(f"A learner gives one class no probability at all, so {chosen} is undefined.")
    return master_program(
        f"expected {chosen} on {len(base):,} rows",
        weights,
        len(table),
        lambda mixtures, parts: ExpectedGain(mixtures, parts, table, base, chosen),
    )
