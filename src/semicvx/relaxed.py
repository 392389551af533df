"""Estimators that solve a convex relaxation of the S3VM, round it to a labeling and polish that."""

from collections.abc import Callable
from typing import Any

from . import formulations
from .base import keep_parameters
from .formulations import Program
from .solvers import Result, solve
from .transductive import TransductiveEstimator


class WellSVM(TransductiveEstimator):
    """Multiple kernel learning over labelings that are generated one by one: `formulations.wellsvm`.

    The model is the SVM for the labeling that the mixture suggests, after alternation. ``result_["mu"]`` and
    ``result_["labelings"]`` hold the mixture. Other parameters and attributes are those of `TSVM`.

    Parameters
    ----------
    max_rounds
        The most labelings to generate. The default is the published 20, and as many as the optimum needs for
        up to 20 unlabeled rows.
    restarts
        Random starts in the search for each labeling. The default is 20 for up to 300 rows, else none.

    Examples
    --------
    >>> X = [[-2.0], [-1.5], [-1.0], [1.0], [1.5], [2.0]]
    >>> WellSVM().fit(X, ["no", None, None, None, None, "yes"]).transduction_.tolist()
    ['no', 'no', 'no', 'yes', 'yes', 'yes']
    """

    max_rounds: int | None
    restarts: int | None

    def __init__(
        self,
        C: float = 1.0,
        *,
        C_unlabeled: float | None = None,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        kernel_rank: int | None = None,
        loss: str = "squared_hinge",
        positive_fraction: Any = "auto",
        max_rounds: int | None = None,
        restarts: int | None = None,
        unlabeled: Any = None,
        edit: Callable[[Program], Program] | None = None,
        backend: str = "auto",
        solver: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        keep_parameters(self, locals())

    def _solve(self, program: Program) -> Result:
        relaxed = formulations.wellsvm(program)
        return solve(relaxed, max_rounds=self.max_rounds, restarts=self.restarts, **self._solver_settings())


class SDPSVM(TransductiveEstimator):
    """The lifted-label SDP, `formulations.sdp`, with randomized rounding. For up to 6,000 rows.

    ``result_.bound`` is a certified lower bound on the S3VM's optimum, and ``result_.rounded.value`` the
    objective of the labeling returned. Other parameters and attributes are those of `TSVM`.

    Parameters
    ----------
    n_draws
        How many random roundings are polished.

    Examples
    --------
    >>> X = [[-2.0], [-1.5], [-1.0], [1.0], [1.5], [2.0]]
    >>> result = SDPSVM().fit(X, ["no", None, None, None, None, "yes"]).result_
    >>> result.bound <= result.rounded.value
    True
    """

    n_draws: int

    def __init__(
        self,
        C: float = 1.0,
        *,
        C_unlabeled: float | None = None,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        kernel_rank: int | None = None,
        loss: str = "squared_hinge",
        positive_fraction: Any = "auto",
        n_draws: int = 20,
        unlabeled: Any = None,
        edit: Callable[[Program], Program] | None = None,
        backend: str = "auto",
        solver: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        keep_parameters(self, locals())

    def _solve(self, program: Program) -> Result:
        return solve(formulations.sdp(program), n_draws=self.n_draws, **self._solver_settings())
