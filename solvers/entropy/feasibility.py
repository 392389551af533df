"""Why a maximum-entropy program has no solution, in words that say what to change."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog

from semicvx.formulations.arguments import Array
from semicvx.formulations.entropy import least_width
from semicvx.formulations.entropy.records import MaxEntFamily
from semicvx.formulations.program import Program

from ..direct import solve_as_declared
from ..result import NoSolution
from ..settings import Settings
from .task import Task

# Nonzeros of a linear program that is solved only to explain a failure.
MOST_LP_ENTRIES = 300_000

_ROUNDING = 1e-9
_ALWAYS_FEASIBLE = 'The priors "gaussian", "box_l2" and "box_l1" are always feasible.'
_SEPARABLE = (
    "No finite optimum exists: the features separate labeled classes, so without a prior the weights grow "
    'for ever. Use a prior, such as prior="gaussian".'
)


class BoxTooNarrow(NoSolution):
    """No P has its residual moments within the hard prior's box."""

    def __init__(
        self, reason: str = "No probabilities match the labeled moments within the prior's widths."
    ) -> None:
        super().__init__("infeasible", reason)


def require_solvable(task: Task, settings: Settings) -> None:
    """The tests that need no solve."""
    sample, prior = task.sample, task.prior
    if task.is_clamped and task.has_intercept:
        rows = sample.labels.labeled
        taken = np.bincount(sample.labels.codes[rows], sample.pi[rows])
        if (taken > sample.q + _ROUNDING).any():
            k = int((taken - sample.q).argmax())
            raise NoSolution(
                "infeasible",
                f"The labeled rows of class {sample.labels.classes.tolist()[k]!r} weigh {taken[k]:.3g}, more "
                f"than its share {sample.q[k]:.3g}. Change class_prior, or lower labeled_share.",
            )
    if prior.name == "none" and task.is_likelihood and _is_small(task) and _is_separable(task, settings):
        raise NoSolution("unbounded", _SEPARABLE)
    if prior.is_hard and not sample.is_supervised:
        shift = np.broadcast_to((sample.M.sum(axis=1) - task.means)[:, None] / len(sample.q), sample.M.shape)
        over = (shift - prior.A).sum(axis=1)
        if prior.low < 0:
            over = np.maximum(over, (-prior.B - shift).sum(axis=1))
        if (over > _ROUNDING * np.sqrt(task.mean_squares)).any():
            j = int(over.argmax())
            raise BoxTooNarrow(
                f"The mean of feature {j} differs by {abs(shift[j].sum()):.3g} between the labeled and "
                f"all rows, which no probabilities can mend: it needs a width of {abs(shift[j, 0]):.3g}."
            )


def refute(task: Task, S: Array, dual: float) -> None:
    """Raise if a dual point proves that there is no solution."""
    if not task.prior.is_hard:
        return
    if task.prior.name == "none" and task.is_likelihood:
        own = S[np.arange(len(S)), task.sample.labels.codes]
        if (np.count_nonzero(own[:, None] <= S, axis=1) == 1).all():
            raise NoSolution("unbounded", _SEPARABLE)
    if dual < least_value(task) - _ROUNDING:
        raise BoxTooNarrow


def least_value(task: Task) -> float:
    """Entropy is nonnegative and the penalties are limited, so any feasible P is worth at least this."""
    least = -2 * task.smoothness.gamma if task.smoothness else 0.0
    return least - (np.square(task.similar_classes.E).sum() if task.similar_classes else 0.0)


def narrowest_box(primal: Program, task: Task, settings: Settings) -> float | None:
    """The least single width that is feasible, if a small linear program finds it in the time left."""
    assert isinstance(primal.family, MaxEntFamily)
    if not _is_small(task) or settings.expired:
        return None
    try:
        program = least_width(primal, one_sided=task.prior.low == 0)
        return solve_as_declared(program, Settings(time_limit=settings.remaining)).bound
    except NoSolution:
        return None


def with_advice(failure: NoSolution, width: float | None) -> NoSolution:
    remedy = "formulations.least_width gives the least width that works."
    if width is not None:
        remedy = f"The least width that works is {width:.4g}."
    return NoSolution("infeasible", f"{failure} {remedy} {_ALWAYS_FEASIBLE}")


def _is_small(task: Task) -> bool:
    return task.X.size * len(task.sample.q) <= MOST_LP_ENTRIES


def _is_separable(task: Task, settings: Settings) -> bool:
    """Whether some direction of the weights raises a margin and lowers none."""
    X = sp.csr_array(task.X) @ sp.diags_array(1 / np.sqrt(np.where(task.mean_squares, task.mean_squares, 1)))
    X = sp.hstack([X, np.ones((X.shape[0], int(task.has_intercept)))], format="csr")
    codes, identity = task.sample.labels.codes, np.eye(len(task.sample.q))
    margins = sp.vstack(
        [sp.kron(np.delete(own - identity, k, axis=0), X[codes == k]) for k, own in enumerate(identity)]
    )
    limit = {"time_limit": max(settings.remaining, 0.0)}
    found = linprog(-margins.sum(axis=0), -margins, np.zeros(margins.shape[0]), bounds=(-1, 1), options=limit)
    return bool(found.success and found.fun < -1e-6)
