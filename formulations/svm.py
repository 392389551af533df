"""The supervised SVM, primal and dual: the baseline of every other method."""

from typing import Any

import cvxpy as cp

from .arguments import positive
from .expressions import deferred
from .features import Features, read_features
from .labels import read_labels
from .losses import Hinge, Loss, read_loss
from .model import Model
from .program import Program, constraint, term
from .records import DualPart, Margin, RowLosses, Supervised, SupervisedDual


def svm(
    X: Any,
    y: Any,
    *,
    C: float = 1.0,
    loss: Any = "squared_hinge",
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 1.0,
    unlabeled: Any = None,
) -> Program:
    """The SVM on the labeled rows L: minimize ``||w||^2 / 2 + C sum_L loss(y_i f_i)``.

    The bias counts as a weight. The scores ``f`` cover all rows. The parts are ``margin`` and ``loss``, and
    the parameters are those of `s3vm`.

    Examples
    --------
    >>> print(svm([[-2.0], [0.5], [2.0]], ["no", None, "yes"], loss="hinge"))
    SVM: 2 labeled rows, linear kernel, hinge loss
    minimize    0.5 * (||w||^2 + b^2)         [margin]
              + C * sum(pos(1 - y_L * f[L]))  [loss]
    where       f = X @ w + b
    over        w in R^1, b in R
    with        X = array(3x1), L = array(2), y_L = array(2), C = 1
    """
    features = read_features(X, kernel, gamma, degree, coef0)
    labels, loss = read_labels(y, unlabeled), read_loss(loss)
    labels.require_trainable(features.n_rows)
    C, L = positive("C", C), labels.labeled
    model, y_L = Model(features), labels.signs[L]

    def row_losses() -> cp.Expression:
        return cp.Constant(C, "C") * cp.sum(loss.expression(cp.multiply(cp.Constant(y_L, "y_L"), model.f[L])))

    return Program(
        describe("SVM", f"{len(L):,} labeled rows", features, loss),
        variables=model.variables,
        parts={"margin": term(model.margin, Margin()), "loss": term(row_losses, RowLosses(C, 0.0))},
        definitions={"f": model.scores},
        data={"X": features.X, "L": L, "y_L": y_L, "C": C},
        family=Supervised(model, labels, loss),
    )


def svm_dual(
    X: Any,
    y: Any,
    *,
    C: float = 1.0,
    loss: str = "squared_hinge",
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 1.0,
    unlabeled: Any = None,
) -> Program:
    """The dual of `svm`: maximize ``sum(alpha) - ||Phi_L' (alpha * y_L)||^2 / 2`` over ``alpha >= 0``.

    The hinge adds ``alpha <= C``, the squared hinge the term ``-||alpha||^2 / (4 C)``. There is no constraint
    ``alpha' y = 0``, because the bias is regularized. ``Phi_L`` holds the labeled rows' features.
    """
    features = read_features(X, kernel, gamma, degree, coef0)
    labels, hinge = read_labels(y, unlabeled), read_loss(loss)
    if not isinstance(hinge, Hinge):
        raise ValueError(
            'The dual is written for loss="hinge" and "squared_hinge". Use svm for another loss.'
        )
    labels.require_trainable(features.n_rows)
    C, L = positive("C", C), labels.labeled
    alpha, y_L, cost = cp.Variable(len(L), name="alpha"), labels.signs[L], cp.Constant(C, "C")

    def margin() -> cp.Expression:
        Phi_L = deferred("Phi_L", (len(L), features.factor_width), lambda: features.factor(L))
        return -(0.5 * cp.sum_squares(Phi_L.T @ cp.multiply(alpha, cp.Constant(y_L, "y_L"))))

    parts = {
        "support": term(lambda: cp.sum(alpha), DualPart()),
        "margin": term(margin, DualPart()),
        "nonnegative": constraint(lambda: alpha >= 0, DualPart()),
        "loss": constraint(lambda: alpha <= cost, DualPart())
        if hinge.power == 1
        else term(lambda: -(cp.sum_squares(alpha) / (4 * cost)), DualPart()),
    }
    return Program(
        describe("SVM dual", f"{len(L):,} labeled rows", features, hinge),
        variables={"alpha": alpha},
        parts=parts,
        data={"X": features.X, "L": L, "y_L": y_L, "C": C},
        maximize=True,
        family=SupervisedDual(Model(features), labels, hinge, C, frozenset(parts)),
    )


def describe(name: str, rows: str, features: Features, loss: Loss) -> str:
    """The title of an SVM-family program."""
    return f"{name}: {rows}, {features.kernel.name} kernel, {loss.name} loss"
