"""The fitted pool: every learner's class probabilities on all rows, and on labeled rows held out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..formulations.arguments import Array
from ..jobs import Deadline, run_jobs
from .calibration import Calibration, calibrate
from .opinions import HeldOut, Linear, Opinion, Predictor
from .pool import Job, Learner
from .reading import Task


@dataclass(frozen=True, eq=False)
class Panel:
    """The axes of ``probabilities`` and ``held_out`` are learners, rows (all, or the testable) and classes."""

    names: list[str]
    semi_supervised: list[str]
    predictors: list[Predictor]
    calibration: Calibration
    probabilities: Array
    held_out: Array

    def mixture(self, weights: Array, ratios: Array | None) -> "Mixture":
        """``weights`` are for the learners of `with_shifted`."""
        weights = weights.reshape(-1, len(self.names))
        used = np.flatnonzero(weights.any(axis=0))
        calibration = Calibration(self.calibration.slopes[used], self.calibration.offsets[used])
        return Mixture(
            [self.predictors[each] for each in used], calibration, weights[:, used].ravel(), ratios
        )


@dataclass(frozen=True, eq=False)
class Mixture:
    """From new rows under each view to their mixed class probabilities."""

    predictors: list[Predictor]
    calibration: Calibration
    weights: Array
    ratios: Array | None

    def __call__(self, views: Mapping[str, Any]) -> Array:
        scores = np.stack([predictor(views[predictor.view]) for predictor in self.predictors])
        return np.tensordot(self.weights, with_shifted(self.calibration(scores), self.ratios), 1)


def with_shifted(probabilities: Array, ratios: Array | None) -> Array:
    """Each learner a second time, with the class shares changed by these ``ratios``, if there are any."""
    if ratios is None:
        return probabilities
    shifted = probabilities * ratios.astype(probabilities.dtype)
    return np.concatenate([probabilities, shifted / shifted.sum(axis=2, keepdims=True)])


def convene(task: Task, pool: list[Learner], deadline: Deadline, **how: Any) -> Panel | None:
    """Fit the pool. A learner with a job that had not begun by the ``deadline`` is left out."""
    jobs = [partial(_before, deadline, job) for learner in pool for job in learner.jobs]
    outcomes = iter(run_jobs(jobs, title="learners", native_rows=len(task.lesson.labels.codes), **how))
    finished = {}
    for learner in pool:
        parts = [next(outcomes) for _ in learner.jobs]
        if all(parts):
            finished[learner.name] = [each for part in parts for each in part]
    if not finished:
        return None

    lesson, labeled = task.lesson, task.lesson.labels.labeled
    opinions = [each for parts in finished.values() for each in parts if isinstance(each, Opinion)]
    held_out = np.zeros((len(finished), len(labeled), lesson.n_classes))
    for scores, outputs in zip(held_out, finished.values(), strict=True):
        for each in outputs:
            if isinstance(each, HeldOut):
                scores[np.searchsorted(labeled, each.rows)] = each.scores
    # A class's only row says how common the class is, but no model can score it without having seen it.
    is_testable = np.isin(labeled, lesson.testable)
    held_out[:, ~is_testable] = 0
    calibration = calibrate(held_out, lesson.one_hot(labeled))
    panel = Panel(
        list(finished),
        [each.name for each in pool if each.name in finished and not each.is_supervised],
        [opinion.predictor for opinion in opinions],
        calibration,
        calibration(np.stack([opinion.scores for opinion in opinions])),
        calibration(held_out[:, is_testable]),
    )
    return panel if task.goal.is_ranking or np.ptp(lesson.counts) == 0 else _with_class_shares(panel, task)


def _with_class_shares(panel: Panel, task: Task) -> Panel:
    """One more learner, which gives every row the labeled shares. Blends with it are slow to call a row rare."""
    shares, main = task.lesson.counts / task.lesson.counts.sum(), task.views[0]
    blind = Predictor(
        main.view.name, None, Linear(np.zeros((main.rows.shape[1], len(shares)))), 0 * shares, 1.0
    )

    def extended(table: Array) -> Array:
        return np.concatenate([table, np.broadcast_to(shares.astype(table.dtype), (1, *table.shape[1:]))])

    return Panel(
        [*panel.names, "class shares"],
        panel.semi_supervised,
        [*panel.predictors, blind],
        Calibration(
            np.append(panel.calibration.slopes, 0), np.vstack([panel.calibration.offsets, np.log(shares)])
        ),
        extended(panel.probabilities),
        extended(panel.held_out),
    )


def _before(deadline: Deadline, job: Job) -> list[object]:
    return [] if deadline.share() == 0 else job()
