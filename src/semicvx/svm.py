"""The supervised SVM as an estimator."""

from collections.abc import Callable
from typing import Any, Self

from . import formulations
from .base import SVMEstimator, binary_problems, require_solved
from .formulations import Program
from .solvers import solve


class SVM(SVMEstimator):
    """The SVM on the labeled rows alone: the baseline of the semi-supervised estimators.

    It has their objective, so unlike ``SVC`` it regularizes the bias. Its parameters and attributes are those
    of `TSVM` that do not concern unlabeled rows.

    Examples
    --------
    >>> SVM().fit([[-2.0], [1.0], [2.0]], ["no", None, "yes"]).transduction_.tolist()
    ['no', 'yes', 'yes']
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        loss: Any = "squared_hinge",
        unlabeled: Any = None,
        edit: Callable[[Program], Program] | None = None,
        backend: str = "auto",
        solver: str | None = None,
        tolerance: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, side_info: Any = None) -> Self:
        """Fit to the labeled rows, and score all of them."""
        features, labels = self._read(X, y)
        results = [
            solve(
                self._edited(
                    formulations.svm(features, problem, C=self.C, loss=self.loss), labels, side_info
                ),
                **self._solver_settings(),
            )
            for problem in binary_problems(labels)
        ]
        require_solved(results)
        self._adopt(features, labels, results)
        return self
