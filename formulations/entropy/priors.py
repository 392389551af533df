"""The priors: a price U on the residual moments R, and its conjugate U* on the weights W."""

import math
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..arguments import Array, one_of, positive
from ..program import Part, constraint, term

PRIORS = ("gaussian", "laplacian", "exponential", "box_l2", "box_l1", "none")
BOXED = ("laplacian", "exponential", "box_l2", "box_l1")
DATA_NAMES = ("alpha", "A", "B", "c")


@dataclass(frozen=True, eq=False)
class Prior:
    """``U*(W) = sum(A pos(W) + B neg(W)) + alpha ||W||^2 / 2`` on ``low <= W <= high``.

    Every prior is a case of this one form, which is all that native solvers know. The widths are 0-d, or have
    the shape of W.
    """

    name: str
    A: Array
    B: Array
    alpha: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    @property
    def is_smooth(self) -> bool:
        return self.name in ("gaussian", "none")

    @property
    def is_hard(self) -> bool:
        """Whether it constrains R, where the others only price it."""
        return self.name in ("none", "laplacian", "exponential")

    @property
    def data(self) -> dict[str, Any]:
        """The numbers that its printed form mentions."""
        numbers = {"alpha": self.alpha, "A": self.A[()], "B": self.B[()], "c": self.high}
        mentioned = {
            "gaussian": ["alpha"],
            "laplacian": ["A", "B"],
            "exponential": ["A"],
            "box_l2": ["A", "B", "alpha"],
            "box_l1": ["A", "B", "c"],
        }
        return {name: numbers[name] for name in mentioned.get(self.name, [])}

    def at(self, index: Any) -> "Prior":
        """The prior of ``W[index]``."""
        A, B = (width[index] if width.ndim else width for width in (self.A, self.B))
        return replace(self, A=A, B=B)

    def on_moments(self, R: cp.Expression) -> Part:
        """The primal's part: the term ``-U(R)``, or a constraint."""
        A, B, alpha, c = self._constants()
        match self.name:
            case "none":
                return constraint(lambda: R == 0, self)
            case "gaussian":
                return term(lambda: -(cp.sum_squares(R) / (2 * alpha)), self)
            case "laplacian":
                return constraint(lambda: [R >= -B, R <= A], self)
            case "exponential":
                return constraint(lambda: R <= A, self)
            case "box_l2":
                return term(lambda: -(cp.sum_squares(cp.pos(cp.maximum(R - A, -B - R))) / (2 * alpha)), self)
        return term(lambda: -(c * cp.sum(cp.pos(R - A) + cp.pos(-B - R))), self)

    def on_weights(self, W: cp.Expression) -> dict[str, Part]:
        """The dual's parts: the term ``U*(W)``, and the limits on W if there are any."""
        A, B, alpha, c = self._constants()

        def ridge() -> cp.Expression:
            return alpha / 2 * cp.sum_squares(W)

        def box() -> cp.Expression:
            return cp.sum(cp.multiply(A, cp.pos(W)) + cp.multiply(B, cp.pos(-W)))

        match self.name:
            case "none":
                return {}
            case "gaussian":
                return {"prior": term(ridge, self)}
            case "laplacian":
                return {"prior": term(box, self)}
            case "exponential":
                linear = term(lambda: cp.sum(cp.multiply(A, W)), self)
                return {"prior": linear, "weight limits": constraint(lambda: W >= 0, self)}
            case "box_l2":
                return {"prior": term(lambda: box() + ridge(), self)}
        return {"prior": term(box, self), "weight limits": constraint(lambda: cp.abs(W) <= c, self)}

    def weight_cost(self, W: Array) -> float:
        """U*(W), for a W within the limits."""
        cost = self.alpha / 2 * np.vdot(W, W)
        if not self.is_smooth:
            used = np.nonzero(W != 0)
            cost += np.maximum(self.at(used).A * W[used], -self.at(used).B * W[used]).sum()
        return float(cost)

    def excess(self, R: Array) -> Array:
        """How far each residual lies outside its box."""
        return np.maximum(R - self.A if self.low == 0 else np.maximum(R - self.A, -self.B - R), 0)

    def moment_cost(self, R: Array) -> float:
        """U(R), leaving a hard prior's constraint aside."""
        if self.is_hard:
            return 0.0
        excess = R if self.is_smooth else self.excess(R)
        return float(np.vdot(excess, excess) / (2 * self.alpha) if self.alpha else self.high * excess.sum())

    def shrink(self, W: Array, step: Array) -> Array:
        """The proximal map of ``step U*``."""
        shrunk = (W - np.clip(W, -step * self.B, step * self.A)) / (1 + step * self.alpha)
        return np.clip(shrunk, self.low, self.high)

    def _constants(self) -> tuple[cp.Constant, ...]:
        values = self.A, self.B, self.alpha, self.high if self.high < math.inf else 0.0
        return tuple(map(cp.Constant, values, ("A", "B", "alpha", "c")))


def read_prior(name: Any, alpha: Any, width: Any, slack_cost: Any, shape: tuple[int, int]) -> Prior:
    """The prior of weights of this ``shape``. See `maxent` for the parameters."""
    name = one_of("prior", "none" if name is None else name, PRIORS)
    if name not in BOXED:
        return Prior(
            name, np.zeros(()), np.zeros(()), positive("alpha", alpha) if name == "gaussian" else 0.0
        )
    sides = width if isinstance(width, tuple) and len(width) == 2 else (width, width)
    A, B = (_read_width(side, shape) for side in sides)
    match name:
        case "exponential":
            return Prior(name, A, np.zeros(()), low=0.0)
        case "box_l2":
            return Prior(name, A, B, positive("alpha", alpha))
        case "box_l1":
            cost = positive("slack_cost", slack_cost)
            return Prior(name, A, B, low=-cost, high=cost)
    return Prior(name, A, B)


def _read_width(width: Any, shape: tuple[int, int]) -> Array:
    if np.ndim(width) == 0:
        return np.array(positive("width", width, or_zero=True))
    widths = np.asarray(width, dtype=float)
    if widths.shape not in (shape[:1], shape) or not (np.isfinite(widths) & (widths >= 0)).all():
        raise ValueError(
            f"width must be a nonnegative number, or an array of them of shape {shape[:1]} (one per feature) "
            f"or {shape} (one per feature and class); got shape {widths.shape}."
        )
    return np.broadcast_to(widths.reshape(shape[0], -1), shape).copy()
