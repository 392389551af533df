"""Typed records of the SVM family's formulations and of their built-in parts."""

from dataclasses import dataclass

from .arguments import Array
from .labels import Labels
from .losses import Loss
from .model import Model


@dataclass(frozen=True, eq=False)
class SVMFamily:
    """What a formulation was built from."""

    model: Model
    labels: Labels
    loss: Loss


class Supervised(SVMFamily):
    """The SVM on the labeled rows."""


@dataclass(frozen=True, eq=False)
class SupervisedDual(SVMFamily):
    """Its dual. ``built_in`` names the parts that it has when unedited."""

    C: float
    built_in: frozenset[str]


class Transductive(SVMFamily):
    """The S3VM, in which the labels ``y`` are variables."""


@dataclass(frozen=True)
class Margin:
    """Half the squared norm of the model, bias included."""


@dataclass(frozen=True, eq=False)
class RowLosses:
    """The loss of every row's margin, at one cost for labeled rows and one for the others, times ``weights``."""

    C: float
    C_unlabeled: float
    weights: Array | None = None


@dataclass(frozen=True)
class GivenLabels:
    """The labeled rows keep their labels."""


@dataclass(frozen=True)
class Balance:
    """Between ``least`` and ``most`` of the unlabeled rows are positive."""

    least: int
    most: int


@dataclass(frozen=True)
class DualPart:
    """A term or constraint of the supervised dual."""
