"""The S3VM's mixed-integer form, solved by a general solver and checked against a local search."""

from dataclasses import replace

import numpy as np

from semicvx.formulations.program import Program

from .direct import solve_as_declared
from .result import NoSolution, Result, relative_gap
from .search import Search
from .settings import Settings
from .switching import switched_labels

# Mixed-integer solvers accept a bit that is about 1e-6 from whole, and big-M multiplies that error.
INTEGRALITY_ERROR = 1e-4


def solve_mixed_integer(program: Program, settings: Settings) -> Result:
    """``solver`` names the mixed-integer solver. Its labels are refitted, so the value is exact."""
    search = Search(program, replace(settings, solver=None))
    y, fit = search.alternate(*switched_labels(search))
    try:
        claimed = solve_as_declared(program, replace(settings, backend="cvxpy"))
    except NoSolution as failure:
        return search.result(y, fit, "time_limit" if failure.status == "time_limit" else "inaccurate")

    # At a time limit, a solver's incumbent can be far worse than the local search's.
    candidates = [(y, fit), search.alternate(np.sign(claimed["y"]), fit)]
    y, fit = min(candidates, key=lambda found: found[1].objective + search.label_terms(found[0]))
    result = search.result(y, fit, "inaccurate" if claimed.status == "optimal" else claimed.status)
    if claimed.bound is None or result.value is None or result.status == "optimal":
        return result
    if relative_gap(result.value, claimed.bound) > max(search.tolerance, INTEGRALITY_ERROR):
        return result
    return replace(result, status="optimal", bound=min(claimed.bound, result.value), certificate="solver")
