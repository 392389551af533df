"""Which native algorithm can solve a task, and which is the fastest."""

from collections.abc import Callable

import scipy.sparse as sp

from .accelerated import accelerated_gradients
from .ascent import row_ascent, row_stiffness
from .conjugate import conjugate_gradients
from .coordinate import coordinate_descent
from .progress import Progress
from .quasi_newton import quasi_newton
from .smoothing import primal_gradients
from .task import Point, Task

Algorithm = Callable[[Task, Progress, Point], None]

# Below this many entries, compiling a further loop costs more than it can save.
_FEW_ENTRIES = 20_000
_STIFFEST_ROWS = 50.0
_LONG_ROW = 50  # entries. In a shorter row, the steps on its probabilities cost more than ascent saves.
_STRONG_GRAPH = 100.0
_MANY_WEIGHTS = 2**20


def choose_algorithm(task: Task) -> Algorithm:
    is_text_like = task.is_likelihood and sp.issparse(task.X) and task.X.nnz > _FEW_ENTRIES
    is_stiff = task.smoothness is not None and task.smoothness.gamma >= _STRONG_GRAPH and not task.has_cut
    if is_stiff and task.prior.name != "none":
        return primal_gradients
    if not task.prior.is_smooth or task.has_cut:
        return coordinate_descent if is_text_like else accelerated_gradients
    if not (task.is_likelihood and task.prior.alpha and task.X.shape[1]):
        return conjugate_gradients
    has_long_rows = is_text_like and task.X.nnz >= _LONG_ROW * task.X.shape[0]
    if has_long_rows and len(task.sample.q) > 2 and row_stiffness(task).mean() <= _STIFFEST_ROWS:
        return row_ascent
    # Quasi-Newton steps keep twenty copies of the weights, which can dwarf a sparse X.
    n_weights = (len(task.sample.q) - 1) * task.X.shape[1]
    is_wide = n_weights > (task.X.size / 4 if len(task.sample.q) > 2 else max(_MANY_WEIGHTS, task.X.size))
    return conjugate_gradients if is_wide else quasi_newton


def unmet_need(method: str, task: Task) -> str | None:
    """What the method needs and the task lacks."""
    prior = task.prior
    is_supervised = method in ("newton", "ascent", "coordinate")
    if (is_supervised or method in ("gis", "iis", "sequential", "lbfgs")) and task.has_side_information:
        return "a program without 'graph', 'similar classes' and 'given labels'"
    if is_supervised and not task.is_likelihood:
        return "a supervised program: labeled_share=1 and no class_prior"
    if method in ("newton", "ascent") and prior.name != "gaussian":
        return "the Gaussian prior"
    if method in ("cg", "gis", "iis") and (not prior.is_smooth or task.has_cut):
        return "the Gaussian prior or none, and no absolute graph penalty"
    if method == "sequential" and prior.alpha:
        return 'a prior without a squared term: "laplacian", "exponential", "box_l1" or None'
    if method == "generation" and prior.is_smooth:
        return 'a built-in prior with a box, such as "laplacian"'
    if method in ("gis", "iis", "sequential") and task.X.size and task.X.min() < 0:
        return "nonnegative features"
    if method == "sequential" and task.X.size and task.X.max() > 1:
        return "features between 0 and 1"
    return None
