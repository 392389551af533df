"""The label step under any linear constraints, as an integer program, and the prices of those constraints."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from semicvx.formulations.arguments import Array
from semicvx.formulations.structure import Structure

from .result import Duals, NoSolution
from .settings import Settings

_LEAST_SECONDS = 1.0  # even past the time limit, a search needs one labeling to return
_FIRST_CORE = 128
_CORE_SLACK = 20  # a core may miss the best labeling anyway, and its rows are nearly tied
_WIDENING = 8
_MOST_NODES = 5000
_INFEASIBLE = 2
_NEAREST_ROWS = 30
_LOOSENING = 1e-4
_GAIN_SCALE = 1e4  # HiGHS perturbs costs, and takes thousands of steps to undo that on small ones


def no_labeling(structure: Structure) -> NoSolution:
    return NoSolution(
        "infeasible", f"No labeling meets {_names(structure)}, the given labels and the balance."
    )


def by_integer_program(structure: Structure, preference: Array, slack: float, settings: Settings) -> Array:
    """Maximize ``preference @ y``. Of many labels, those that the linear relaxation is sure of stay fixed."""
    admissible = structure.admissible
    leaders, shifts = admissible.leaders, admissible.leader_rows @ admissible.signs
    rows, lower, upper = (
        admissible.leader_rows[:, leaders],
        admissible.lower - shifts,
        admissible.upper - shifts,
    )
    unit = max(np.abs(preference).max(), np.finfo(float).tiny)
    gains = np.bincount(admissible.leader, admissible.orientation * preference)[leaders] / unit
    z, doubt, size = np.ones(len(leaders)), np.zeros(len(leaders)), _FIRST_CORE
    if len(leaders) > 2 * size:
        if (relaxed := _relaxed(gains, rows, lower, upper)) is None:
            raise no_labeling(structure)
        z, doubt = np.where(relaxed[0] > 0, 1.0, -1.0), -np.abs(gains - relaxed[1] @ rows)
        doubt[np.abs(relaxed[0]) < 1 - _LOOSENING] = np.inf
        size += 2 * int(np.count_nonzero(doubt == np.inf))
    while True:
        is_whole = 2 * size >= len(leaders)
        core = np.argsort(-doubt, kind="stable")[: None if is_whole else size]
        z[core] = -1
        offsets, allowed = rows @ z, slack / unit * (1 if is_whole else _CORE_SLACK)
        solution = milp(
            -2 * gains[core],
            integrality=1,
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(2 * rows[:, core], lower - offsets, upper - offsets),
            options={
                "time_limit": max(settings.remaining, _LEAST_SECONDS),
                "node_limit": _MOST_NODES,
                "mip_rel_gap": min(allowed / max(2 * np.abs(gains[core]).sum(), 1), 0.01),
                "presolve": False,  # it takes quadratic time on the dense row of a count
            },
        )
        if solution.x is not None:
            break
        if solution.status != _INFEASIBLE:
            raise NoSolution(
                "time_limit" if settings.expired else "iteration_limit",
                f"No labeling that meets {_names(structure)} was found. Write an equality as a narrow interval.",
            )
        if is_whole:
            raise no_labeling(structure)
        size *= _WIDENING
    z[core] = 2 * np.round(solution.x) - 1
    y = admissible.signs.copy()
    y[leaders] = z
    return admissible.orientation * y[admissible.leader]


def label_prices(structure: Structure, preference: Array, y: Array) -> Duals:
    """The least multipliers of the label step's linear relaxation, whose solution is at or near ``y``.

    ``preference`` is what each row saves by being positive. Signs and shapes are cvxpy's.
    """
    edits, unlabeled, balance = structure.label_edits, structure.labels.unlabeled, structure.balance
    if edits is None:
        values, is_positive = preference[unlabeled], y[unlabeled] > 0
        count = np.count_nonzero(is_positive)
        of_most = np.where(is_positive, 0, values).max(initial=0) * (count == balance.most)
        of_least = np.where(is_positive, values, 0).min(initial=0) * (count == balance.least)
        return _balance_price(structure, float(of_most + of_least))

    is_unlabeled = structure.labels.codes < 0
    rows = sp.vstack([sp.csr_array(0.5 * is_unlabeled[None]), edits.rows], format="csr")
    lower = np.append(balance.least - len(unlabeled) / 2, edits.lower) - _LOOSENING
    upper = np.append(balance.most - len(unlabeled) / 2, edits.upper) + _LOOSENING
    # Among rows that enter all constraints alike, only those nearest to changing their label matter.
    kinds = y + np.random.default_rng(0).random(len(lower)) @ rows
    order = np.flatnonzero(is_unlabeled | (not structure.keeps_given_labels))
    order = order[np.argsort((y * preference)[order])]
    order = order[np.argsort(kinds[order], kind="stable")]
    nearest = order[np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order]) < _NEAREST_ROWS]
    shifts = rows @ y - rows[:, nearest] @ y[nearest]
    unit = max(np.abs(preference).max(), np.finfo(float).tiny)
    relaxed = len(nearest) and _relaxed(
        preference[nearest] / unit, rows[:, nearest], lower - shifts, upper - shifts
    )
    multipliers = unit / 2 * relaxed[1] if relaxed else np.zeros(len(lower))
    return {**_balance_price(structure, float(multipliers[0])), **edits.named(multipliers[1:])}


def _balance_price(structure: Structure, price: float) -> Duals:
    if not structure.has_balance or len(structure.labels.unlabeled) == 0:
        return {}
    is_exact = structure.balance.least == structure.balance.most
    return {"balance": tuple(map(np.array, [price] if is_exact else [max(-price, 0.0), max(price, 0.0)]))}


def _relaxed(gains: Array, rows: Any, lower: Array, upper: Array) -> tuple[Array, Array] | None:
    """The z in [-1, 1] that maximizes ``gains @ z`` within the limits, and their multipliers."""
    m, k = len(gains), len(lower)
    solution = linprog(
        np.append(-_GAIN_SCALE * gains, np.zeros(k)),
        A_eq=sp.hstack([rows, -sp.eye_array(k)]),
        b_eq=np.zeros(k),
        bounds=np.column_stack([np.append(-np.ones(m), lower), np.append(np.ones(m), upper)]),
        method="highs-ds",
        options={"presolve": False},
    )
    if solution.status == _INFEASIBLE:
        return None
    return solution.x[:m], 0.0 - solution.eqlin.marginals / _GAIN_SCALE


def _names(structure: Structure) -> str:
    return ", ".join(map(repr, structure.label_edits.names if structure.label_edits else ()))
