"""A maximum-entropy program as native solvers read it: arrays, and the maps between primal and dual."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from semicvx.formulations.arguments import Array
from semicvx.formulations.entropy.priors import Prior, read_prior
from semicvx.formulations.entropy.records import (
    ClassShares,
    MaxEntDual,
    MaxEntFamily,
    Sample,
    SimilarClasses,
    Smoothness,
)
from semicvx.formulations.features import require_finite_norms
from semicvx.formulations.program import Program

from .compiled import Operator, softmax_rows


class Point(NamedTuple):
    """A dual point. Q and Z have no rows where the program has no use for them.

    The flows of all squared penalties are those that some matrix Q would cause in place of P, so Q stands for
    them with one row per row of X, not per edge. Z holds the flows of the absolute penalty.
    """

    W: Array
    b: Array
    Q: Array
    Z: Array


@dataclass(frozen=True, eq=False)
class Task:
    """The built-in parts that a program has left. ``offsets`` are scores of weights that are held fixed."""

    sample: Sample
    prior: Prior
    has_intercept: bool
    is_clamped: bool
    smoothness: Smoothness | None
    similar_classes: SimilarClasses | None
    offsets: Array | None = None

    @property
    def has_side_information(self) -> bool:
        return bool(self.is_clamped or self.smoothness or self.similar_classes)

    @property
    def is_likelihood(self) -> bool:
        """Whether the dual is the penalized log loss of the labels."""
        return self.sample.is_supervised and not self.has_side_information

    @property
    def has_cut(self) -> bool:
        return self.smoothness is not None and self.smoothness.power == 1

    @property
    def has_coupling(self) -> bool:
        return bool(self.similar_classes or (self.smoothness and not self.has_cut))

    @cached_property
    def X(self) -> Any:
        return self.sample.X.astype(np.float64, copy=False)

    @cached_property
    def features(self) -> Operator:
        return Operator(self.X)

    @cached_property
    def row_weights(self) -> Array:
        """pi in the shape of P, since NumPy broadcasts slowly along short rows."""
        return np.repeat(self.sample.pi[:, None], len(self.sample.q), axis=1)

    @cached_property
    def clamped(self) -> Array:
        codes = self.sample.labels.codes.astype(np.int64)
        return codes if self.is_clamped else np.full_like(codes, -1)

    @cached_property
    def targets(self) -> Array:
        """The labels as rows of the identity, for a likelihood."""
        return np.eye(len(self.sample.q)).take(self.sample.labels.codes, axis=0)

    @cached_property
    def means(self) -> Array:
        return self.features.transposed_times(self.sample.pi[:, None])[:, 0]

    @cached_property
    def mean_squares(self) -> Array:
        pi, squares = self.sample.pi[:, None], np.zeros(self.X.shape[1])
        with np.errstate(over="ignore"):
            for rows, block in self.features.squares():
                squares += block.transposed_times(pi[rows])[:, 0]
        require_finite_norms(squares)
        return squares

    @cached_property
    def variances(self) -> Array:
        """About the means if there is an intercept, else about zero. Zero only for an empty feature."""
        # An entry that SciPy stores in pieces has too small a square. These only scale the steps.
        differences = np.abs(self.mean_squares - self.has_intercept * self.means**2)
        return np.maximum(differences, 1e-12 * self.mean_squares)

    @cached_property
    def stiffness(self) -> float:
        """A typical eigenvalue of the coupling, divided by the row weights."""
        by_graph = 2 * self.smoothness.gamma if self.smoothness and not self.has_cut else 0.0
        return by_graph + (np.linalg.norm(self.similar_classes.E, 2) ** 2 if self.similar_classes else 0.0)

    @cached_property
    def _laplacian(self) -> Operator:
        assert self.smoothness is not None
        return Operator(self.smoothness.gamma * self.smoothness.graph.laplacian)

    def origin(self) -> Point:
        (n, d), q = self.X.shape, self.sample.q
        n_flows = self.smoothness.D.shape[0] if self.smoothness and self.has_cut else 0
        b = np.log(q) if self.has_intercept else np.zeros_like(q)
        return Point(
            np.zeros((d, len(q))), b, np.tile(q, (n * self.has_coupling, 1)), np.zeros((n_flows, len(q)))
        )

    def couple(self, P: Array) -> Array:
        """K P, where ``<P, K P> / 2`` is the sum of the squared penalties."""
        coupled = self._laplacian.times(P) if self.smoothness and not self.has_cut else np.zeros_like(P)
        if self.similar_classes and len(P):
            coupled += self.row_weights * (P @ (self.similar_classes.E.T @ self.similar_classes.E))
        return coupled

    def scores(self, point: Point, KQ: Array | None = None) -> Array:
        return self.with_offsets(self.score_changes(point, KQ))

    def with_offsets(self, S: Array) -> Array:
        return S if self.offsets is None else S + self.offsets

    def offset_gain(self, P: Array) -> float:
        """The offsets' term in the primal."""
        return 0.0 if self.offsets is None else float(np.vdot(self.row_weights * P, self.offsets))

    def score_changes(self, point: Point, KQ: Array | None = None) -> Array:
        """The part of the scores that is linear in the point."""
        is_opposed = len(point.b) == 2 and not (point.W[:, 0] + point.W[:, 1]).any()
        S = self.features.contrasts(point.W) if is_opposed else self.features.times(point.W)
        if self.has_intercept:
            S += point.b
        if self.has_coupling:
            S -= (self.couple(point.Q) if KQ is None else KQ) / self.row_weights
        if self.smoothness and self.has_cut:
            S -= self.smoothness.D.T @ point.Z / self.row_weights
        return S

    def softmax(self, S: Array) -> tuple[Array, float]:
        """P, and the weighted sum of the rows' log partitions."""
        P = np.empty_like(S)
        return P, softmax_rows(S, self.sample.pi, self.clamped, P)

    def residual(self, P: Array) -> Array:
        if self.is_likelihood:
            return self.features.transposed_contrasts(self.row_weights * (self.targets - P))
        return self.sample.M - self.features.transposed_times(self.row_weights * P)

    def share_residual(self, P: Array) -> Array:
        return self.sample.q - self.sample.pi @ P if self.has_intercept else np.zeros_like(self.sample.q)

    def dual_value(self, point: Point, S: Array, log_partition: float, KQ: Array | None = None) -> float:
        if self.is_likelihood:
            value = log_partition - np.vdot(self.targets, S) / len(S)
        else:
            value = log_partition - np.vdot(self.sample.M, point.W) - self.sample.q @ point.b
        if self.has_coupling:
            value += np.vdot(point.Q, self.couple(point.Q) if KQ is None else KQ) / 2
        return float(value + self.prior.weight_cost(point.W))

    def on_features(self, kept: Array) -> "Task":
        """The task without the other features' moments, whose weights are zero."""
        return replace(self, sample=replace(self.sample, X=self.sample.X[:, kept]), prior=self.prior.at(kept))

    def without_features(self) -> "Task":
        return replace(self, prior=read_prior("gaussian", 1.0, None, None, (0, 0))).on_features(np.arange(0))

    def flows(self, point: Point) -> dict[str, Array]:
        """The declared dual's variables Z and V."""
        flows = {}
        if self.smoothness:
            flows["Z"] = point.Z if self.has_cut else self.smoothness.gamma * (self.smoothness.D @ point.Q)
        if self.similar_classes:
            flows["V"] = np.sqrt(self.row_weights) * point.Q @ self.similar_classes.E.T
        return flows


def read_task(program: Program) -> tuple[Task, list[str]]:
    """The task, and the edits that it leaves out, in words fit for a refusal."""
    family = program.family
    assert isinstance(family, MaxEntFamily)
    records: dict[type, Any] = {type(part.record): part.record for part in program.parts.values()}
    prior = records.get(Prior) or read_prior(None, None, None, None, (0, 0))
    if isinstance(family, MaxEntDual):
        needed, has_intercept = family.built_in, family.has_intercept
    else:
        needed = frozenset(["entropy", "distributions"] + ["given labels"] * family.is_clamped)
        has_intercept = ClassShares in records
    side = records.get(Smoothness), records.get(SimilarClasses)
    task = Task(family.sample, prior, has_intercept, family.is_clamped, *side)
    if program.maximize and Prior not in records:  # nothing then depends on the features
        task = task.without_features()
    return task, edits_of(program, needed)


def edits_of(program: Program, needed: frozenset[str]) -> list[str]:
    added = [f"the {part.kind} {name!r}" for name, part in program.parts.items() if part.record is None]
    return added + [f"a program without {name!r}" for name in sorted(needed - program.parts.keys())]
