"""The convex ball as an outlier detector."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import Tags

from ..base import apply_edit, keep_parameters, require_solved, solver_settings
from ..formulations import EditError, Program
from ..formulations.arguments import Array
from ..formulations.features import features_of
from ..formulations.one_class import Divergence, bregman_ball
from ..formulations.one_class.points import Points, points_of
from ..formulations.one_class.records import Ball
from ..solvers import solve
from .detector import Detector

_PASSED_ON = ("nu", "fraction", "divergence", "smoothing", "kernel", "gamma", "degree", "coef0")
_BOUNDARY_SLACK = 1e-6  # an optimum has rows on the boundary, which a solver places only to its tolerance
_BELOW_CAP = 0.99  # at the optimum, only rows whose weight is at the cap are outside


class BregmanBall(Detector):
    """The smallest ball around most rows: `formulations.bregman_ball`, which for "l2" is SVDD.

    It is convex, and solved with a certificate. Every row outside pulls on the centre, so a small ball sits near
    the mean of all rows, wherever the clusters are: use `OneClassIB` for those.

    Parameters
    ----------
    nu, fraction
        The largest share of rows outside, or the least share inside. With neither, ``nu`` is 0.1.
    divergence, smoothing, kernel, gamma, degree, coef0
        As in `formulations.bregman_ball`. A precomputed kernel needs the same ``k(x, x)`` for all rows, new ones too.
    edit
        A function from program to program, applied to the primal before solving.
    backend, solver, tolerance, time_limit
        As in `solve`.
    verbose
        Whether to show a progress bar.

    Attributes
    ----------
    centres_
        The centre, as one row. With a kernel, ``dual_coef_`` weights the training rows ``support_`` instead.
    radius_, offset_
        The largest divergence inside, and its negative.
    labels_
        0 for each training row inside, and -1 outside.
    result_
        The `Result`.

    Examples
    --------
    >>> BregmanBall(nu=0.3).fit([[0.0], [0.5], [1.0], [1.5], [2.0]]).predict([[1.2], [9.0]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        nu: float | None = None,
        *,
        fraction: float | None = None,
        divergence: str | Divergence = "l2",
        smoothing: float | None = None,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        edit: Callable[[Program], Program] | None = None,
        backend: str = "auto",
        solver: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        verbose: bool = False,
    ) -> None:
        keep_parameters(self, locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _fit(self, X: Any, side_info: Any) -> None:
        rows = (
            points_of(X, self.divergence, self.smoothing)
            if self.kernel == "linear"
            else features_of(X, self.kernel, self.gamma, self.degree, self.coef0)
        )
        program = bregman_ball(rows, **{name: getattr(self, name) for name in _PASSED_ON})
        assert isinstance(program.family, Ball)
        space = program.family.space
        if self.kernel == "precomputed" and np.ptp(own := space.X.diagonal()) > 1e-6 * own.max():
            raise ValueError(
                'With kernel="precomputed", a new row\'s k(x, x) is unknown, so it must be the same for all rows. '
                "Normalize the kernel, or solve formulations.bregman_ball for the training rows alone."
            )
        result = solve(apply_edit(self.edit, program, side_info, space.X.shape[0]), **solver_settings(self))
        require_solved([result])
        if "radius" not in result.variables:
            raise EditError("The edit leaves the ball without a centre or a radius.")
        for name in ("centres_", "support_", "dual_coef_"):  # of a fit with another kernel
            self.__dict__.pop(name, None)
        self.result_, D, radius = result, result["D"], float(result["radius"])
        if self.edit is None and result.status == "optimal":
            radius = D[result["a"] * program.family.n_outside < _BELOW_CAP].max(initial=radius)
        self.radius_ = float(radius + _BOUNDARY_SLACK * (abs(radius) or D.mean()))
        self.labels_ = np.where(self.radius_ >= D, 0, -1)
        if (size := np.count_nonzero(self.labels_ == 0)) < 2:
            fault = "holds a single row" if size else "is empty"
            warnings.warn(f"The ball {fault}. Lower nu, or raise fraction.", UserWarning, stacklevel=3)
        if isinstance(space, Points):
            self.centres_, self._space = result["w"][None], space.take(np.arange(0))
            return
        a = result["a"]
        self.support_, self._kernel = np.flatnonzero(a), space.kernel
        self.dual_coef_, self._vectors = (
            a[self.support_],
            None if self.kernel == "precomputed" else X[self.support_],
        )
        self._constant = float(D[0] - self._varying_part(X[:1])[0])

    def _distance(self, X: Any) -> Array:
        if hasattr(self, "centres_"):
            return self._space.like(X).distances(self.centres_ - self._space.origin)[0]
        return np.maximum(self._varying_part(X) + self._constant, 0)

    def _varying_part(self, X: Any) -> Array:
        """A kernel distance, less what is the same for all rows."""
        if self._vectors is None:
            return -(X[:, self.support_] @ self.dual_coef_)
        similarity = self._kernel.times(X, self._vectors, self.dual_coef_[:, None])[:, 0]
        return self._kernel.diagonal(X) / 2 - similarity
