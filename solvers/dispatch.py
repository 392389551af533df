"""`solve`: from a program and a method's name to a result."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from semicvx.formulations.arguments import one_of, positive
from semicvx.formulations.program import Program
from semicvx.formulations.records import Supervised, SupervisedDual, Transductive
from semicvx.formulations.relaxations.lifted_labels import LiftedLabels
from semicvx.formulations.relaxations.lifted_scores import LiftedScores
from semicvx.formulations.relaxations.minimax import Minimax

from . import entropy, one_class, safety
from .annealing import deterministic_annealing
from .cccp import cccp
from .conic import SOLVERS
from .declared_cuts import solve_with_cuts
from .direct import solve_supervised, solve_supervised_dual
from .exact import branch_and_bound
from .mixed_integer import solve_mixed_integer
from .relaxations.rlt import solve_rlt
from .relaxations.sdp import solve_sdp
from .relaxations.wellsvm import solve_wellsvm
from .result import NoSolution, Result
from .safety.separators import anneal_separators, sample_separators
from .search import supervised_labeling
from .settings import BACKENDS, Settings
from .switching import label_switching

Method = Callable[..., Result]

# The methods of each family of programs. The first is its default.
METHODS: dict[type, dict[str, Method]] = {
    Transductive: {
        "switch": label_switching,
        "cccp": cccp,
        "annealing": deterministic_annealing,
        "supervised": supervised_labeling,
        "exact": branch_and_bound,
        "mip": solve_mixed_integer,
        "sampled_pool": sample_separators,
        "annealed_pool": anneal_separators,
    },
    Supervised: {"direct": solve_supervised},
    SupervisedDual: {"direct": solve_supervised_dual},
    LiftedLabels: {"direct": solve_sdp},
    LiftedScores: {"cuts": solve_rlt},
    Minimax: {"cuts": solve_wellsvm},
    **entropy.METHODS,
    **safety.METHODS,
    **one_class.METHODS,
    type(None): {"direct": solve_with_cuts},
}


def solve(
    program: Program,
    method: str | None = None,
    *,
    backend: str = "auto",
    solver: str | None = None,
    tolerance: float | None = None,
    time_limit: float | None = None,
    warm_start: bool = True,
    random_state: Any = 0,
    **options: Any,
) -> Result:
    """Solve a program. Every edit is carried, or refused by name with an `EditError`.

    Parameters
    ----------
    program
        It is left as it is, and its variables' ``.value`` too.
    method
        For an S3VM: "switch" (the default), "cccp", "annealing", "supervised", "exact", "mip", or S4VM's
        "sampled_pool" and "annealed_pool". For maximum entropy, see `formulations.maxent`.
        For a one-class IB: "auto", "sequential", "alternate" or "exact".
    backend
        "native", "cvxpy", or "auto": the fastest that carries the edits, which may be a hybrid of the two.
    solver
        The cvxpy solver. The default is Clarabel for convex programs.
    tolerance
        The relative duality gap of the returned model. The default is 1e-6, and 1e-3 for a label search on
        more than 300 rows.
    time_limit
        Seconds, after which the best point so far is returned.
    warm_start
        Whether each convex solve starts from the one before.
    random_state
        Seeds the order in which the native back end visits rows.
    **options
        The method's own, such as ``switches="one"``, ``round_tolerance`` and ``max_rounds``.

    Examples
    --------
    >>> from semicvx import formulations
    >>> program = formulations.s3vm([[-2.0], [-1.0], [1.0], [2.0]], ["no", None, None, "yes"])
    >>> solve(program)["y"].tolist()
    [-1.0, -1.0, 1.0, 1.0]
    """
    if not isinstance(program, Program):
        raise TypeError(f"solve takes a program from semicvx.formulations, got {type(program).__name__}.")
    methods = METHODS[type(program.family)]
    method = next(iter(methods)) if method is None else one_of("method", method, methods)
    if options:
        _require_known(options, method, methods[method])
    settings = read_settings(backend, solver, tolerance, time_limit, warm_start, random_state)
    try:
        result = methods[method](program, settings, **options)
    except NoSolution as failure:
        result = Result(failure.status, message=str(failure))
    return replace(result, method=method, seconds=settings.elapsed)


def read_settings(
    backend: str = "auto",
    solver: str | None = None,
    tolerance: float | None = None,
    time_limit: float | None = None,
    warm_start: bool = True,
    random_state: Any = 0,
) -> Settings:
    """Check the arguments of `solve` that every method takes, and start the clock."""
    if backend == "native" and solver is not None:
        raise ValueError(f'solver={solver!r} belongs to backend="cvxpy", and backend="native" was asked for.')
    return Settings(
        backend=one_of("backend", backend, BACKENDS),
        solver=None if solver is None else one_of("solver", str(solver).upper(), SOLVERS),
        tolerance=None if tolerance is None else positive("tolerance", tolerance),
        time_limit=math.inf if time_limit is None else positive("time_limit", time_limit, or_zero=True),
        warm_start=warm_start,
        rng=np.random.default_rng(random_state),
    )


def _require_known(options: dict[str, Any], name: str, method: Method) -> None:
    known = [p.name for p in inspect.signature(method).parameters.values() if p.kind is p.KEYWORD_ONLY]
    for option in options:
        if option not in known:
            raise TypeError(f"method={name!r} has no option {option!r}. Its options are {known}.")
