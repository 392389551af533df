"""The rows' losses, and the sweeps over them, as compiled loops.

Row i pays ``phi(f) = plus loss(f) + minus loss(-f) + tilt f``. Its dual variable ``beta`` is ``-phi'(f)`` at
the optimum, where the model is ``sum_i beta_i row_i``.
"""

from typing import NamedTuple

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.compiling import compiler

from .rows import OPTIONS, Rows, Shrinkage, add_row, clipped, group_scale, row_score

compile_loop = compiler(nogil=True, **OPTIONS)

_LONGEST_RUN = 64
_RUN_STIFFNESS = 1.5
_MOST_VISITS = 4
_HARD_COST = 3.0  # times the objective. A row that costs more is as good as a constraint.
_REVISITED_GAP = 0.1  # of the last sweep's
_TYPICAL_STEP = 0.9  # of the root mean square


class RowCosts(NamedTuple):
    plus: Array
    minus: Array
    tilt: Array
    squared: bool


class MeanLimits(NamedTuple):
    """``low <= mean unlabeled score <= high``. Its multiplier moves the scores along ``coupling``."""

    coupling: Array  # each row's kernel value with the mean unlabeled row; empty if there are no limits
    squared_norm: float  # of that mean row
    low: float
    high: float


@compile_loop
def row_loss(plus: float, minus: float, squared: bool, f: float) -> float:
    below, above = max(1 - f, 0.0), max(1 + f, 0.0)
    return plus * below * below + minus * above * above if squared else plus * below + minus * above


@compile_loop
def best_pull(plus: float, minus: float, squared: bool, z: float, q: float) -> tuple[float, float]:
    """The ``pull = -row_loss'(f)`` that holds at ``f = z + q pull``, and its derivative in ``-z``."""
    if squared:
        # On either side of [-1, 1], one of the two losses is flat.
        below = 0.0 if z - 4 * q * minus > 1 else 2 * plus
        above = 0.0 if z + 4 * q * plus < -1 else 2 * minus
        damping = 1 / (1 + q * (below + above))
        return (below * (1 - z) - above * (1 + z)) * damping, (below + above) * damping
    f = z + q * (plus - minus)
    if f > 1 and 1 - z > -q * minus:
        return (1 - z) / q, 1 / q
    if f < -1 and -1 - z < q * plus:
        return (-1 - z) / q, 1 / q
    return (-minus if f > 1 else plus if f < -1 else plus - minus), 0.0


@compile_loop
def pulls(costs: RowCosts, z: Array, q: Array) -> tuple[Array, Array]:
    """`best_pull` for every row, as dual variables and curvatures."""
    beta, curvature = np.empty(len(z)), np.empty(len(z))
    for i in range(len(z)):
        tilt = costs.tilt[i]
        pull, curvature[i] = best_pull(costs.plus[i], costs.minus[i], costs.squared, z[i] - q[i] * tilt, q[i])
        beta[i] = pull - tilt
    return beta, curvature


@compile_loop
def pull_along(costs: RowCosts, z: Array, q: Array, change: Array, length: float) -> float:
    """The dual variables of `pulls` at ``z + length * change``, times ``change``."""
    total = 0.0
    for i in range(len(z)):
        tilt = costs.tilt[i]
        at = z[i] + length * change[i] - q[i] * tilt
        total += (best_pull(costs.plus[i], costs.minus[i], costs.squared, at, q[i])[0] - tilt) * change[i]
    return total


@compile_loop
def primal_sum(costs: RowCosts, scores: Array) -> float:
    total = 0.0
    for i in range(len(scores)):
        total += row_loss(costs.plus[i], costs.minus[i], costs.squared, scores[i]) + costs.tilt[i] * scores[i]
    return total


@compile_loop
def dual_sum(costs: RowCosts, beta: Array) -> float:
    """The sum of ``min_f phi(f) + beta f`` over the rows, for a feasible ``beta``."""
    total = 0.0
    for i in range(len(beta)):
        plus, minus, pull = costs.plus[i], costs.minus[i], beta[i] + costs.tilt[i]
        if not costs.squared:
            total += min(2 * minus + pull, 2 * plus - pull)
        elif plus + minus > 0:
            below = 0.0 if pull < -4 * minus else plus
            above = 0.0 if pull > 4 * plus else minus
            total += (4 * below * above + pull * (below - above - pull / 4)) / (below + above)
    return total


@compile_loop
def plan_runs(costs: RowCosts, diagonal: Array, beta: Array) -> Array:
    """Cut the rows that matter into runs ``(start, stop, visits)``, one for each visit in a sweep.

    Consecutive rows are read two or three times faster than scattered ones, but a fixed order converges only
    while the rows of a run barely move each other's scores. So a run ends at a total stiffness (cost times
    squared norm), and a row far stiffer than most, such as a labeled one, is visited alone and repeatedly.
    """
    n = len(beta)
    mean_stiffness = 0.0
    for i in range(n):
        mean_stiffness += (costs.plus[i] + costs.minus[i]) * diagonal[i] / n
    # At most n / v rows can be v times stiffer than the mean, so 2 n runs suffice.
    runs = np.empty((2 * n, 3), np.uint32)
    count, load = 0, np.inf
    for i in range(n):
        stiffness = (costs.plus[i] + costs.minus[i]) * diagonal[i]
        load += stiffness
        if stiffness == 0 and beta[i] == 0 and costs.tilt[i] == 0:
            load = np.inf
        elif load <= _RUN_STIFFNESS and i - runs[count - 1, 0] < _LONGEST_RUN:
            runs[count - 1, 1] = i + 1
        else:
            is_stiff = stiffness > _RUN_STIFFNESS / 2
            visits = max(int(min(stiffness / mean_stiffness, _MOST_VISITS)), 1) if is_stiff else 1
            for _ in range(visits):
                runs[count, 0], runs[count, 1], runs[count, 2] = i, i + 1, visits
                count += 1
            load = np.inf if is_stiff else stiffness
    return runs[:count]


@compile_loop
def _support_runs(beta: Array) -> Array:
    runs, count = np.empty((len(beta), 3), np.uint32), 0
    for i in range(len(beta)):
        if beta[i] != 0:
            runs[count, 0], runs[count, 1], runs[count, 2] = i, i + 1, 1
            count += 1
    return runs[:count]


@compile_loop
def ascend(
    rows: Rows,
    diagonal: Array,
    costs: RowCosts,
    limits: MeanLimits,
    runs: Array,
    beta: Array,
    total: Array,
    scores: Array,
    constant: float,
    tolerance: float,
    most_sweeps: int,
    seed: int,
    last_objective: float,
    most_revisits: int,
    least_step: Array,
) -> tuple[int, float, float]:
    """Sweeps of dual coordinate ascent, which update ``beta`` and ``total`` in place.

    Returns the sweeps made, and estimates of the objective and of the duality gap that cost no extra pass.
    ``scores`` receives the scores that the rows had when they were last visited. Where few rows
    have a dual variable, up to ``most_revisits`` passes over those alone come between two sweeps. If
    ``least_step`` has an entry, shorter steps are left out, and each sweep sets it to its own typical step.

    The estimates cap the cost of a row's unsettled margin by the objective, at first ``last_objective``. A
    hard margin would otherwise look far from solved, though a slightly longer model meets it.
    """
    has_limits = len(limits.coupling) > 0
    free_mean = 0.0
    for i in range(len(limits.coupling)):
        free_mean += limits.coupling[i] * beta[i]
    bias, state = total[-1], np.uint64(seed)
    sweeps, objective, gap = 0, 0.0, np.inf
    all_runs, revisits, enough = runs, 0, 0.0
    while True:
        objective, gap, hard_cost = constant, 0.0, _HARD_COST * last_objective
        n_steps, squared_steps, shortest = 0, 0.0, least_step[0] if len(least_step) else 0.0
        for last in range(len(runs) - 1, 0, -1):
            # Knuth's congruential generator: NumPy's would cost more than a short row does.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = np.int64(((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32))
            for column in range(3):
                runs[last, column], runs[other, column] = runs[other, column], runs[last, column]
        for run in range(len(runs)):
            weight = 1 / runs[run, 2]
            for i in range(runs[run, 0], runs[run, 1]):
                score = row_score(rows, i, total)
                if has_limits:
                    shortfall = min(max(free_mean, limits.low), limits.high) - free_mean
                    score += shortfall / limits.squared_norm * limits.coupling[i]
                scores[i] = score  # the bias jitters from row to row, so its last value is added below
                f, q = score + bias, diagonal[i]
                plus, minus, tilt = costs.plus[i], costs.minus[i], costs.tilt[i]
                pull, _ = best_pull(plus, minus, costs.squared, f - q * (beta[i] + tilt), q)
                step = pull - tilt - beta[i]
                loss = row_loss(plus, minus, costs.squared, f)
                objective += weight * (loss + (tilt + (pull - tilt) / 2) * f)
                if step != 0:
                    fall = loss - row_loss(plus, minus, costs.squared, f + q * step)
                    if 0 < hard_cost < plus + minus and fall > 0:
                        excused = (1 - hard_cost / (plus + minus)) * max(fall - pull * q * step, 0.0)
                        objective, fall = objective - weight * excused, fall - excused
                    gap += weight * (fall - pull * q * step)
                    n_steps, squared_steps = n_steps + 1, squared_steps + step * step
                    if abs(step) < shortest:
                        continue
                    beta[i] = pull - tilt
                    bias += step
                    add_row(rows, i, step, total)
                    if has_limits:
                        free_mean += step * limits.coupling[i]
        if len(least_step):
            least_step[0] = _TYPICAL_STEP * np.sqrt(squared_steps / max(n_steps, 1))
        if revisits:
            revisits = 0 if gap <= enough else revisits - 1
        else:
            sweeps, last_objective = sweeps + 1, objective
            if sweeps >= most_sweeps or gap <= tolerance * objective:
                break
            if most_revisits:
                runs, enough = _support_runs(beta), max(_REVISITED_GAP * gap, tolerance * objective / 2)
                revisits = (
                    min(len(beta) // (len(runs) + 1) - 1, most_revisits) if len(runs) < len(beta) else 0
                )
        runs = runs if revisits else all_runs
    total[-1] = bias
    for i in range(len(scores)):
        scores[i] += bias
    return sweeps, objective, gap


@compile_loop
def shrunk(shrinkage: Shrinkage, total: Array) -> tuple[Array, Array]:
    """The model of a total, and about each weight's derivative in its own entry. It also renews ``squares``."""
    thresholds, scales, low, high, groups, group_prices, squares = shrinkage
    model, slopes = np.empty(len(total)), np.empty(len(total))
    squares[:] = 0
    for j in range(len(total)):
        model[j] = clipped(total[j], thresholds[j], scales[j], low[j], high[j])
        is_free = (abs(total[j]) >= thresholds[j]) & (low[j] < model[j]) & (model[j] < high[j])
        slopes[j] = scales[j] * is_free
    for j in range(len(total) if len(squares) > 1 else 0):
        squares[groups[j]] += model[j] ** 2
    for j in range(len(total) if len(squares) > 1 else 0):
        if groups[j]:
            scale = group_scale(group_prices[groups[j]], squares[groups[j]])
            slopes[j] *= scale + (1 - scale) * model[j] ** 2 / squares[groups[j]] if scale else 0.0
            model[j] *= scale
    return model, slopes
