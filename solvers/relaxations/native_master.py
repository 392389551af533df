"""WellSVM's master without a cone solver: on the rows near the margin, by sweeps or by Newton's method."""

import numpy as np

from semicvx.formulations.arguments import Array

from ..cutting_planes import WarmStart
from ..search import SMALL
from ..settings import Settings
from . import newton_master
from .mixture import Mixture, Sample
from .swept_master import Sweeps

_LEAST_PATIENCE, _MOST_PATIENCE = 30, 2000  # sweeps, before Newton's method takes over
_GROWTH, _SPARE_ROWS = 0.5, 60  # what a working set adds to the last support
_LARGEST_SHARE = 0.5  # of the rows. A larger working set saves too little.


class NativeMaster:
    """It starts from the ``supervised`` SVM's multipliers."""

    name = "native"

    def __init__(self, sample: Sample, supervised: Array, settings: Settings) -> None:
        self._sample, self._supervised, self._settings = sample, supervised, settings
        self._sweeps, self._newton_steps, self._has_stalled = Sweeps(settings), 0, False

    @property
    def iterations(self) -> int:
        return self._sweeps.count + self._newton_steps

    def solve(self, labelings: Array, warm: WarmStart | None, tolerance: float, certified: bool) -> Mixture:
        """Solve to a relative gap, or only to an estimate of it and with estimated scores."""
        sample, mu = self._sample, np.zeros(len(labelings))
        if warm is None:
            mu += 1 / len(mu)
            point = Mixture.of(sample, labelings, self._supervised, mu)
        else:
            point = warm.solution.point
            mu[: len(warm.kept)] = point.mu[warm.kept] / point.mu[warm.kept].sum()
        rows, most_rows = np.flatnonzero(point.alpha), _LARGEST_SHARE * sample.space.n
        n_more = int(_GROWTH * len(rows)) + _SPARE_ROWS
        while sample.space.n > SMALL and len(rows) + n_more <= most_rows:
            margins = point.mixed_margins.copy()
            margins[rows] = np.inf
            rows = np.append(rows, np.argpartition(margins, n_more)[:n_more])
            start = Mixture.of(sample.take(rows), labelings.take(rows, axis=1), point.alpha[rows], mu)
            part, alpha = self._solve_from(start, tolerance, certified), np.zeros(sample.space.n)
            alpha[rows], mu = part.alpha, part.mu
            point = Mixture.of(sample, labelings, alpha, mu)
            is_missed = point.mixed_margins < 1
            is_missed[rows] = False
            losses = sample.costs[is_missed] * (1 - point.mixed_margins[is_missed]) ** (1 + sample.is_squared)
            n_missed = len(losses)
            is_solved = point.gap <= tolerance if certified else losses.sum() <= tolerance * point.value
            if is_solved or n_missed == 0 or self._settings.expired:
                return point
            if warm is None and n_missed > most_rows:
                break
            n_more = min(2 * n_missed + _SPARE_ROWS, len(rows))
        if warm and point is warm.solution.point:
            point = _with_labelings(point, labelings, warm.kept, mu)
        return self._solve_from(point, tolerance, certified)

    def _solve_from(self, point: Mixture, tolerance: float, certified: bool) -> Mixture:
        cost = newton_master.sweeps_per_solve(point)
        prefers_newton = (certified or self._has_stalled) and cost <= _LEAST_PATIENCE
        if point.sample.space.n > SMALL and not prefers_newton:
            patience = int(np.clip(2 * cost, _LEAST_PATIENCE, _MOST_PATIENCE))
            point, is_solved = self._sweeps.solve(point, tolerance, certified, patience)
            if is_solved or self._settings.expired or cost == np.inf:
                return point
            self._has_stalled = True
        point, steps = newton_master.solve(point, tolerance, self._settings)
        self._newton_steps += steps
        return point


def _with_labelings(old: Mixture, labelings: Array, kept: Array, mu: Array) -> Mixture:
    """Only the new labelings' models are computed."""
    new = old.sample.models(old.alpha, labelings[len(kept) :])
    totals, scores, norms = (
        np.concatenate([known if len(kept) == len(known) else known[kept], more])
        for known, more in zip((old.totals, old.scores, old.norms), new, strict=True)
    )
    return Mixture(old.sample, labelings, old.alpha, mu, totals, scores, norms, old.is_exact)
