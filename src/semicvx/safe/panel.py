"""The fitted pool: every learner's class probabilities on all rows, and on labeled rows held out."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..formulations.arguments import Array
from ..jobs import run_jobs
from .calibration import Calibration, calibrate
from .opinions import HeldOut, Lesson, Opinion, Predictor
from .pool import Job, Learner


@dataclass(frozen=True, eq=False)
class Panel:
    """The axes of ``probabilities`` and ``held_out`` are learners, rows (all, or the testable) and classes."""

    names: list[str]
    predictors: list[Predictor]
    calibration: Calibration
    probabilities: Array
    held_out: Array

    def mixture(self, weights: Array) -> "Mixture":
        used = np.flatnonzero(weights)
        calibration = Calibration(self.calibration.slopes[used], self.calibration.offsets[used])
        return Mixture([self.predictors[each] for each in used], calibration, weights[used])


@dataclass(frozen=True, eq=False)
class Mixture:
    """From new rows under each view to their mixed class probabilities."""

    predictors: list[Predictor]
    calibration: Calibration
    weights: Array

    def __call__(self, views: Mapping[str, Any]) -> Array:
        scores = np.stack([predictor(views[predictor.view]) for predictor in self.predictors])
        return np.tensordot(self.weights, self.calibration(scores), 1)


def convene(lesson: Lesson, pool: list[Learner], deadline: float, **how: Any) -> Panel | None:
    """Fit the pool. A learner with a job that had not begun by the ``deadline`` is left out."""
    jobs = [partial(_before, deadline, job) for learner in pool for job in learner.jobs]
    outcomes = iter(run_jobs(jobs, title="learners", **how))
    finished = {}
    for learner in pool:
        parts = [next(outcomes) for _ in learner.jobs]
        if all(parts):
            finished[learner.name] = [each for part in parts for each in part]
    if not finished:
        return None

    labeled = lesson.labels.labeled
    opinions = [each for parts in finished.values() for each in parts if isinstance(each, Opinion)]
    held_out = np.zeros((len(finished), len(labeled), lesson.n_classes))
    for scores, parts in zip(held_out, finished.values(), strict=True):
        for each in parts:
            if isinstance(each, HeldOut):
                scores[np.searchsorted(labeled, each.rows)] = each.scores
    # A class's only row says how common the class is, but no model can score it without having seen it.
    is_testable = np.isin(labeled, lesson.testable)
    held_out[:, ~is_testable] = 0
    calibration = calibrate(held_out, lesson.one_hot(labeled))
    return Panel(
        list(finished),
        [opinion.predictor for opinion in opinions],
        calibration,
        calibration(np.stack([opinion.scores for opinion in opinions])),
        calibration(held_out[:, is_testable]),
    )


def _before(deadline: float, job: Job) -> list[object]:
    return job() if time.time() < deadline else []
