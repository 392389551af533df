"""Typed records of the maximum-entropy formulations and of their built-in parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..arguments import Array
from ..expressions import deferred
from ..graphs import Graph
from ..labels import Labels


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a program covers, their weights ``pi``, and the class shares ``q`` to reproduce."""

    X: Any
    labels: Labels
    pi: Array
    q: Array
    has_known_shares: bool

    @cached_property
    def M(self) -> Array:
        """The labeled rows' moments, with each class weighing its share."""
        rows, codes = self.labels.labeled, self.labels.codes[self.labels.labeled]
        shares = np.diag(self.q / np.bincount(codes)).take(codes, axis=0)
        return np.ascontiguousarray((self.X if len(rows) == len(self.pi) else self.X[rows]).T @ shares)

    @property
    def is_supervised(self) -> bool:
        return len(self.labels.unlabeled) == 0 and not self.has_known_shares

    def symbols(self) -> tuple[cp.Expression, ...]:
        """X, M, pi and q, as they are printed."""
        X = deferred("X", self.X.shape, lambda: self.X.astype(np.float64))
        M = deferred("M", (self.X.shape[1], len(self.q)), lambda: self.M)
        return X, M, cp.Constant(self.pi, "pi"), cp.Constant(self.q, "q")

    def row_scaling(self, name: str, power: float) -> cp.Expression:
        """The diagonal matrix of ``pi ** power``."""
        return deferred(name, (len(self.pi),) * 2, lambda: sp.diags_array(self.pi**power, format="csr"))


@dataclass(frozen=True)
class Essential:
    """A part without which native solvers would solve another program."""


@dataclass(frozen=True)
class ClassShares:
    """The weighted mean of P is q. Its multiplier is the intercept."""


@dataclass(frozen=True, eq=False)
class Smoothness:
    """``gamma / power * sum_e w_e sum_k |P_ik - P_jk| ** power``."""

    graph: Graph
    gamma: float
    power: int

    @cached_property
    def D(self) -> sp.csr_array:
        return self.graph.differences(self.power)

    def symbols(self) -> tuple[cp.Expression, cp.Expression]:
        """D and gamma, as they are printed."""
        shape = len(self.graph.pairs), self.graph.n_rows
        return deferred("D", shape, lambda: self.D), cp.Constant(self.gamma, "gamma")


@dataclass(frozen=True, eq=False)
class SimilarClasses:
    """``sum_i pi_i ||E P_i||^2 / 2``, where E has a row for each pair of similar classes."""

    E: Array


@dataclass(frozen=True, eq=False)
class MaxEntFamily:
    """What a formulation was built from."""

    sample: Sample
    has_intercept: bool
    is_clamped: bool
    smoothness: Smoothness | None
    similar_classes: SimilarClasses | None


@dataclass(frozen=True, eq=False)
class MaxEntPrimal(MaxEntFamily):
    """The program over the probabilities."""


@dataclass(frozen=True, eq=False)
class MaxEntDual(MaxEntFamily):
    """The program over the weights. ``built_in`` names the parts that it has when unedited."""

    built_in: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class GraphLimit:
    """The harmonic function (power 2) or the minimum cut (power 1)."""

    labels: Labels
    smoothness: Smoothness
    built_in: frozenset[str]
