"""Solutions along the prior's strength, each starting from the one before."""

from collections.abc import Iterable
from typing import Any

from semicvx.formulations.entropy import with_prior
from semicvx.formulations.entropy.priors import Prior
from semicvx.formulations.program import Program

from ..dispatch import solve
from ..result import Result


def prior_path(program: Program, strengths: Iterable[Any], **settings: Any) -> list[Result]:
    """Solve a `maxent` or `maxent_dual` program for each strength of its prior, keeping its edits.

    Parameters
    ----------
    strengths
        Values of ``alpha`` for the Gaussian prior, and of ``width`` for the others. Start with the largest.
    **settings
        Those of `solve`, for each point of the path. Native solves start from the previous solution.

    Examples
    --------
    >>> from semicvx.formulations import maxent
    >>> program = maxent([[-1.0], [1.0]], ["no", "yes"], prior="laplacian")
    >>> [bool(result["W"].any()) for result in prior_path(program, [1.0, 0.1])]
    [False, True]
    """
    prior = next((part.record for part in program.parts.values() if isinstance(part.record, Prior)), None)
    if prior is None or prior.name == "none":
        raise ValueError(
            f"A path needs a maximum-entropy program with a built-in prior, got {program.title!r}."
        )
    varied, results, start = "alpha" if prior.name == "gaussian" else "width", [], None
    for strength in strengths:
        numbers = {"alpha": prior.alpha, "slack_cost": prior.high, varied: strength}
        results.append(solve(with_prior(program, prior.name, **numbers), start=start, **settings))
        start = results[-1] if "W" in results[-1].variables else start
    return results
