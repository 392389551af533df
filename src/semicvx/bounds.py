"""The relaxations of one S3VM side by side."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from . import formulations
from .formulations import EditError, Program, TooLargeError
from .formulations.arguments import one_of
from .formulations.records import Transductive
from .jobs import with_progress
from .solvers import Result, solve

_MOST_RLT_ROWS = 100  # beyond this, a conic solver does not finish a round in the default time
_MOST_EXACT_ROWS = 6000


def _supervised(program: Program, **settings: Any) -> Result:
    return solve(program, "supervised", **settings)


def _sdp_rlt(program: Program, **settings: Any) -> Result:
    relaxed = formulations.sdp_rlt(program)
    _require_at_most(program, _MOST_RLT_ROWS, "solve(formulations.sdp_rlt(program))")
    return solve(relaxed, **settings)


def _exact(program: Program, **settings: Any) -> Result:
    _require_at_most(program, _MOST_EXACT_ROWS, 'solve(program, "exact")')
    return solve(program, "exact", **settings)


METHODS: dict[str, Callable[..., Result]] = {
    "supervised": _supervised,
    "sdp": lambda program, **settings: solve(formulations.sdp(program), **settings),
    "sdp_rlt": _sdp_rlt,
    "wellsvm": lambda program, **settings: solve(formulations.wellsvm(program), **settings),
    "tsvm": solve,
    "exact": _exact,
}


def compare_relaxations(
    program: Program,
    methods: Sequence[str] = tuple(METHODS),
    *,
    time_limit: float = 10.0,
    verbose: bool = False,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Solve one S3VM in several ways, and tabulate what each proves and what each finds.

    Returns
    -------
    A row per method. ``bound`` is certified to be at most the S3VM's optimum. ``objective`` is the S3VM's
    objective at the method's labeling, so at least the optimum; ``gap`` is their distance relative to it.
    ``status`` is that of the method's own program: "optimal" for ``sdp`` says that the *relaxation* was solved.
    A method that cannot take the input has the status "skipped: " and the reason. ``time_limit`` is for each.
    ``verbose`` shows a progress bar.

    Examples
    --------
    >>> program = formulations.s3vm([[-2.0], [-1.0], [0.5], [2.0]], ["no", None, None, "yes"])
    >>> table = compare_relaxations(program)
    >>> bool(table["bound"].max() <= table["objective"].min() * (1 + 1e-6))
    True
    """
    if not isinstance(program, Program) or not isinstance(program.family, Transductive):
        raise ValueError("compare_relaxations takes a program made by formulations.s3vm.")
    names = list(dict.fromkeys(one_of("methods", name, METHODS) for name in np.atleast_1d(methods).tolist()))
    rows = (_row(METHODS[name], program, time_limit=time_limit, random_state=random_state) for name in names)
    return pd.DataFrame(
        with_progress(rows, len(names), "methods") if verbose else rows,
        pd.Index(names, name="method"),
        ["bound", "objective", "gap", "seconds", "status"],
    )


def _row(method: Callable[..., Result], program: Program, **settings: Any) -> dict[str, Any]:
    try:
        result = method(program, **settings)
    except (EditError, TooLargeError) as refusal:
        return {"status": f"skipped: {refusal}"}
    found = replace(result.rounded or result, bound=result.bound)
    numbers = {"bound": found.bound, "objective": found.value, "gap": found.gap, "seconds": result.seconds}
    return {**{k: np.nan if v is None else v for k, v in numbers.items()}, "status": result.status}


def _require_at_most(program: Program, n_rows: int, alternative: str) -> None:
    if program["y"].size > n_rows:
        raise TooLargeError(f"Too slow beyond {n_rows:,} rows. To run it all the same, call {alternative}.")
