"""The scoring function that all SVM-family programs share, and its margin term."""

import cvxpy as cp

from .expressions import deferred
from .features import Features, for_cvxpy


class Model:
    """The scores ``f = X w + b`` or, with a kernel, ``f = Phi v`` where ``Phi Phi' = K + 1``.

    The bias is a regularized constant feature. With a free one, the dual's feasible set would depend on the
    labels, and the relaxations would not bound this objective.
    """

    def __init__(self, features: Features) -> None:
        self.features = features
        n, d = features.X.shape
        self.f = cp.Variable(n, name="f")
        if features.is_linear:
            self.w, self.b = cp.Variable(d, name="w"), cp.Variable(name="b")
            self.variables = {"w": self.w, "b": self.b, "f": self.f}
        else:
            # v depends on the factorization, so it is not offered to edits.
            self.v = cp.Variable(n, name="v")
            self.variables = {"f": self.f}

    def scores(self) -> cp.Expression:
        features = self.features
        if features.is_linear:
            return deferred("X", features.X.shape, lambda: for_cvxpy(features.X)) @ self.w + self.b
        return deferred("Phi", (features.n_rows,) * 2, features.factor) @ self.v

    def margin(self) -> cp.Expression:
        if self.features.is_linear:
            return 0.5 * (cp.sum_squares(self.w) + cp.square(self.b))
        return 0.5 * cp.sum_squares(self.v)
