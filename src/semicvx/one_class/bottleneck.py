"""The one-class information bottleneck as an outlier detector."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, logsumexp

from ..base import apply_edit, draw_seed, keep_parameters, require_solved, solver_settings
from ..formulations import Program
from ..formulations.arguments import Array, positive
from ..formulations.one_class import Divergence, one_class_ib
from ..formulations.one_class.blocks import read_edits
from ..formulations.one_class.points import points_of, read_points
from ..solvers import solve
from ..solvers.one_class import cost_path
from ..solvers.one_class.assignment import boundary
from .detector import Detector

DEFAULT_FRACTION = 0.1


class OneClassIB(Detector):
    """Find a small coherent subset among irrelevant rows: `formulations.one_class_ib`.

    A row outside pays a flat cost, so far rows do not pull the centre. The search is local.

    Parameters
    ----------
    K, fraction
        The cost of a row outside, or the share of rows inside. With neither, ``fraction`` is 0.1.
    n_balls, divergence, smoothing
        As in `formulations.one_class_ib`.
    sharpness
        For soft memberships: ``beta`` times K, or with ``fraction``, times the hard ball's radius. It has no
        unit; 5 is soft and 50 nearly hard.
    n_init
        How many searches to take the best of. Each already tries over a hundred starts.
    edit
        A function from program to program, applied before solving.
    method, backend, solver, tolerance, time_limit, random_state
        As in `solve`.
    verbose
        Whether to show a progress bar.

    Attributes
    ----------
    centres_
        One row for each ball that is not empty.
    radius_, offset_
        The largest divergence inside, which for hard memberships and a given K is K; and its negative.
    labels_, memberships_
        Each training row's ball, or -1 outside; and its membership of each ball.
    result_
        The `Result`.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [3.0], [6.0], [9.0]]
    >>> OneClassIB(fraction=0.5).fit_predict(X).tolist()
    [1, 1, 1, -1, -1, -1]
    """

    def __init__(
        self,
        K: float | None = None,
        *,
        fraction: float | None = None,
        n_balls: int = 1,
        divergence: str | Divergence = "l2",
        smoothing: float | None = None,
        sharpness: float | None = None,
        n_init: int = 1,
        edit: Callable[[Program], Program] | None = None,
        method: str = "auto",
        backend: str = "auto",
        solver: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        keep_parameters(self, locals())

    def path(self, X: Any, costs: int | Iterable[float] = 20, side_info: Any = None) -> pd.DataFrame:
        """The hard balls along the cost K, for `plots.plot_path`. The estimator itself is left as it is.

        ``costs`` lists the values of K, or says how many to choose between a small ball and all rows. Each gives
        a row of ``K``, ``size``, ``objective``, ``status``, the mask ``inside`` and the ``centres``.

        Examples
        --------
        >>> OneClassIB().path([[0.0], [0.1], [1.0], [9.0]], [0.1, 1.0, 100.0])["size"].tolist()
        [2, 3, 4]
        """
        if self.sharpness is not None:
            raise ValueError(
                "path takes hard memberships. For a fixed beta, use solvers.one_class.cost_path."
            )
        points = read_points(X, self.divergence, self.smoothing)
        program = apply_edit(self.edit, one_class_ib(points, K=1, n_balls=self.n_balls), side_info, points.n)
        results = cost_path(program, costs, **self._solver_settings())
        require_solved(results)
        masks = [result["q"].reshape(points.n, -1).any(axis=1) for result in results]
        return pd.DataFrame(
            {
                "K": [float(result["K"]) for result in results],
                "size": np.count_nonzero(masks, axis=1),
                "objective": [result.value for result in results],
                "status": [result.status for result in results],
                "inside": masks,
                "centres": [np.atleast_2d(result["w"]) for result in results],
            }
        )

    def _fit(self, X: Any, side_info: Any) -> None:
        points, settings = points_of(X, self.divergence, self.smoothing), self._solver_settings()
        fraction = DEFAULT_FRACTION if self.K is None and self.fraction is None else self.fraction
        given: dict[str, Any] = {"K": self.K, "fraction": fraction, "n_balls": self.n_balls}
        program, beta = one_class_ib(points, **given), None
        if self.sharpness is not None:
            beta = positive("sharpness", self.sharpness) / (self.K or _hard_radius(program, settings))
            program = one_class_ib(points, beta=beta, **given)
        program = apply_edit(self.edit, program, side_info, points.n)
        result, names_rows = solve(program, **settings), bool(read_edits(program).on_memberships)
        require_solved([result])
        q, D = result["q"].reshape(points.n, -1), result["D"].reshape(points.n, -1)
        sizes = q.sum(axis=0)
        if not (is_used := sizes >= 0.5).any():
            raise ValueError(result.message or "Every ball is empty. Raise K or fraction.")
        if result.message:
            warnings.warn(result.message, UserWarning, stacklevel=3)

        self.result_, self.memberships_, D = result, q[:, is_used], D[:, is_used].T
        self.centres_, self._space = np.atleast_2d(result["w"])[is_used], points.take(np.arange(0))
        self._beta, self._shares = beta, sizes[is_used] / sizes[is_used].sum()
        distance, is_inside = self._combined(D), q.sum(axis=1) > 0.5
        if self.K is None or names_rows:
            self.radius_ = boundary(distance, is_inside.sum() if names_rows else round(sizes.sum()))
        else:
            odds = logit(np.clip(sizes.sum() / points.n, 0, 1 - np.finfo(float).eps))
            self.radius_ = float(self.K + (odds / beta if beta else 0))
        if not names_rows:  # rows that tie at the boundary are all inside, as they are for `predict`
            is_inside = distance <= self.radius_
        balls = np.where(self.memberships_.any(axis=1), self.memberships_.argmax(axis=1), D.argmin(axis=0))
        self.labels_ = np.where(is_inside, balls, -1)

    def _distance(self, X: Any) -> Array:
        return self._combined(self._space.like(X).distances(self.centres_ - self._space.origin))

    def _combined(self, D: Array) -> Array:
        """The distance from the nearest ball, or its soft counterpart."""
        if self._beta is None or len(D) == 1:
            return D.min(axis=0)
        return -logsumexp(-self._beta * D, axis=0, b=self._shares[:, None]) / self._beta

    def _solver_settings(self) -> dict[str, Any]:
        seed = draw_seed(self.random_state)
        options = {} if self.n_init == 1 else {"n_init": self.n_init}
        return solver_settings(self) | {"method": self.method, "random_state": seed} | options


def _hard_radius(program: Program, settings: dict[str, Any]) -> float:
    """The unit of a soft ball's ``sharpness``, when no K is given."""
    hard = solve(program, random_state=settings["random_state"])
    nearest = hard["D"].reshape(len(hard["D"]), -1).min(axis=1)
    return boundary(nearest, int(hard["q"].sum())) or float(nearest.mean()) or 1.0
