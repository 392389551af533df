"""From a relaxation's solution back to a labeling of the S3VM."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.relaxations.source import Relaxation

from ..labelings import ROUGH, preferred_labeling
from ..result import Result
from ..search import Search
from ..settings import Settings
from ..subproblem import Fit
from .certificates import OpenLabels


def primal_search(relaxation: Relaxation, settings: Settings) -> Search:
    """A native search on the S3VM itself, on the same clock, whatever solves the relaxation."""
    return Search(relaxation.primal, replace(settings, backend="native", solver=None, tolerance=None))


def candidates(node: OpenLabels, V: Array, n_draws: int, settings: Settings) -> Iterator[Array]:
    """Admissible labelings from the leaders' vector labels: their first coordinates, then random projections."""
    directions = np.vstack([np.eye(1, V.shape[1]), settings.rng.normal(size=(n_draws, V.shape[1]))])
    for direction in directions:
        preference = 2 * np.linalg.norm(direction) * node.signs  # more than any projection
        preference[node.free] = node.spread(np.sign(direction[0]) * V @ direction)
        yield preferred_labeling(node.structure, preference, settings, ROUGH)


def polish(search: Search, labelings: Iterable[Array], start: Fit) -> tuple[Array, Fit]:
    """The best outcome of alternating from each labeling. At the time limit, of those tried so far."""
    outcomes: dict[bytes, tuple[Array, Fit]] = {}
    for y in labelings:
        if outcomes and search.settings.expired:
            break
        if y.tobytes() not in outcomes:
            outcomes[y.tobytes()] = search.alternate(y, start, traced=False, roughly=True)
    return search.alternate(*min(outcomes.values(), key=lambda outcome: outcome[1].objective), traced=False)


def with_labeling(relaxed: Result, search: Search, y: Array, fit: Fit) -> Result:
    """Add a labeling to a relaxation's result, and the supervised bound, which every relaxation implies."""
    rounded = search.result(y, fit, search.limit_reached)
    if relaxed.bound is not None and rounded.bound is not None and relaxed.bound < rounded.bound:
        relaxed = replace(relaxed, bound=rounded.bound, certificate="verified")
    variables = {**rounded.variables, **relaxed.variables}
    return replace(relaxed, variables=variables, rounded=rounded, supervised=rounded.supervised)


def forced_labeling(search: Search) -> Result | None:
    """With one admissible labeling, every relaxation is the SVM for it."""
    structure = search.structure
    y = search.relabel(search.supervised, structure.row_costs)  # which raises if there is none
    if not structure.admissible.signs.all():
        return None
    y, fit = search.alternate(y, search.supervised)
    return with_labeling(
        Result(fit.status, fit.objective, fit.bound, "verified", backend="native"), search, y, fit
    )
