"""Another prior for a program that is already built, and perhaps edited."""

from dataclasses import replace
from typing import Any

from ..program import Program
from .primal import describe
from .priors import DATA_NAMES, read_prior
from .records import MaxEntDual, MaxEntFamily

_PRIOR_PARTS = frozenset({"prior", "weight limits"})


def with_prior(
    program: Program, prior: str | None, *, alpha: float = 0.03, width: Any = 0.01, slack_cost: float = 1.0
) -> Program:
    """A `maxent` or `maxent_dual` program with this prior in place of its own. Other edits are kept.

    Examples
    --------
    >>> from semicvx.formulations import maxent
    >>> with_prior(maxent([[-2.0], [2.0]], ["no", "yes"]), "laplacian", width=0.1).title
    'MaxEnt: 2 labeled and 0 unlabeled rows, laplacian prior'
    """
    family = program.family
    if not isinstance(family, MaxEntFamily):
        raise ValueError(f"Expected a program made by maxent or maxent_dual, got {program.title!r}.")
    sample = family.sample
    new = read_prior(prior, alpha, width, slack_cost, (sample.X.shape[1], len(sample.q)))
    parts = dict(program.parts)
    if isinstance(family, MaxEntDual):
        swapped = new.on_weights(program["W"])
        parts = {name: part for name, part in parts.items() if name not in _PRIOR_PARTS}
        family = replace(family, built_in=family.built_in - _PRIOR_PARTS | frozenset(swapped))
    else:
        swapped = {"prior": new.on_moments(program["R"])}
    data = {name: value for name, value in program.data.items() if name not in DATA_NAMES}
    title = describe("MaxEnt" if program.maximize else "MaxEnt dual", sample.labels, new)
    return replace(program, title=title, parts=parts | swapped, data=data | new.data, family=family)
