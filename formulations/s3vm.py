"""The semi-supervised SVM, in which the missing labels are variables."""

from typing import Any

import cvxpy as cp

from .arguments import Array, positive
from .balance import positive_counts
from .features import read_features
from .labels import read_labels
from .losses import read_loss
from .mixed_integer import mixed_integer_form
from .model import Model
from .program import Program, constraint, term
from .records import Balance, GivenLabels, Margin, RowLosses, Transductive
from .svm import describe

UNLABELED_WEIGHT = 3


def s3vm(
    X: Any,
    y: Any,
    *,
    C: float = 1.0,
    C_unlabeled: float | None = None,
    loss: Any = "squared_hinge",
    positive_fraction: Any = None,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 1.0,
    unlabeled: Any = None,
) -> Program:
    """Choose the labels of the unlabeled rows U so that an SVM on all rows is as good as can be.

    ::

        minimize    ||w||^2 / 2 + C sum_L loss(y_i f_i) + C_unlabeled sum_U loss(y_i f_i)
        subject to  y_L as given,  k of y_U are +1

    This is the transductive SVM of Vapnik and of Joachims (ICML 1999), except that the bias is regularized
    like a weight. The parts are ``margin``, ``loss``, ``given labels`` and ``balance``. The variables are the
    labels ``y``, the scores ``f`` and, for the linear kernel, ``w`` and ``b``. ``program.problem`` is the
    equivalent mixed-integer program.

    Parameters
    ----------
    X
        Dense or sparse rows, taken as given. The program keeps X itself, not a copy.
    y
        Labels of two classes, missing for unlabeled rows. +1 is the later class in sorted order.
    C, C_unlabeled
        The cost of a labeled and of an unlabeled row's loss. By default the unlabeled rows together weigh
        three times the labeled ones, but none more than a labeled row: ``C_unlabeled = C min(1, 3 l / u)``.
    loss
        "hinge", "squared_hinge", or a convex and nonnegative cvxpy function of the margins.
    positive_fraction
        The share of +1 among the unlabeled rows: a number, an interval, or None for the labeled rows' share.
    kernel, gamma, degree, coef0
        "linear", "rbf", "poly" or "precomputed", with parameters as in scikit-learn's ``SVC``.
    unlabeled
        A marker of unlabeled rows other than a missing value.

    Examples
    --------
    >>> program = s3vm([[-2.0], [-1.0], [1.0], [2.0]], ["no", None, None, "yes"])
    >>> list(program.parts)
    ['margin', 'loss', 'given labels', 'balance']
    """
    features = read_features(X, kernel, gamma, degree, coef0)
    labels, loss = read_labels(y, unlabeled), read_loss(loss)
    labels.require_trainable(features.n_rows)
    if labels is not y:  # whoever read the labels has already warned
        labels.warn_if_all_labeled()
    L, U, y_L = labels.labeled, labels.unlabeled, labels.signs[labels.labeled]
    C = positive("C", C)
    if C_unlabeled is None:
        C_unlabeled = C * min(1, UNLABELED_WEIGHT * len(L) / max(len(U), 1))
    C_unlabeled = positive("C_unlabeled", C_unlabeled, or_zero=True)
    least, most = positive_counts(positive_fraction, labels)
    model = Model(features)
    f, y = model.f, cp.Variable(features.n_rows, name="y")

    def losses(rows: Array) -> cp.Expression:
        return cp.sum(loss.expression(cp.multiply(y[rows], f[rows])))

    def row_losses() -> cp.Expression:
        labeled = cp.Constant(C, "C") * losses(L)
        return labeled + cp.Constant(C_unlabeled, "C_unlabeled") * losses(U) if len(U) else labeled

    def balance() -> list[cp.Constraint]:
        positives = cp.sum(y[U] + 1) / 2
        if least == most:
            return [positives == cp.Constant(least, "k")]
        return [positives >= cp.Constant(least, "k_min"), positives <= cp.Constant(most, "k_max")]

    counts = {"k": least} if least == most else {"k_min": least, "k_max": most}
    return Program(
        describe("S3VM", f"{len(L):,} labeled and {len(U):,} unlabeled rows", features, loss),
        variables={**model.variables, "y": y},
        parts={
            "margin": term(model.margin, Margin()),
            "loss": term(row_losses, RowLosses(C, C_unlabeled)),
            "given labels": constraint(lambda: y[L] == cp.Constant(y_L, "y_L"), GivenLabels()),
            "balance": constraint(balance if len(U) else list, Balance(least, most)),
        },
        definitions={"f": model.scores},
        signs=("y",),
        data={"X": features.X, "L": L, "U": U, "y_L": y_L, "C": C, "C_unlabeled": C_unlabeled, **counts},
        family=Transductive(model, labels, loss),
        derive=mixed_integer_form,
    )
