"""From the parameters of a `MaxEnt` to its program, with a value for each "auto"."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .. import formulations
from ..formulations import Labels, Program
from ..formulations.arguments import Array, positive
from ..formulations.entropy.reading import labeled_shares, read_switch
from ..formulations.features import LINEAR, Features
from ..formulations.graphs import Graph, read_graph
from ..solvers import solve
from .defaults import UNCLAMPED_SHARE, automatic_alpha, automatic_gamma, automatic_widths, is_text
from .shares import mean_probabilities, shrunken_shares

_PILOT_TOLERANCE = 1e-3


class Declaration:
    """What the ``model``'s parameters mean for these rows. ``share`` is the program's ``labeled_share``."""

    def __init__(self, model: BaseEstimator, X: Any, labels: Labels) -> None:
        self.model, self.X, self.labels = model, X, labels
        self.graph = self._graph() if wants_graph(model) and len(labels.unlabeled) else None
        self.share = model.labeled_share
        if self.share is None:
            self.share = 1.0 if self.graph is None else None if self._clamps else UNCLAMPED_SHARE
        self.is_semi_supervised = len(labels.unlabeled) > 0 and self.share != 1

    def program(self) -> Program:
        model = self.model
        build = partial(
            formulations.maxent,
            Features(self.X, LINEAR),
            self.labels,
            graph=self.graph,
            labeled_share=self.share,
            gamma=automatic_gamma(model.graph_penalty, self._clamps) if is_auto(model.gamma) else model.gamma,
            clamp=model.clamp if self.is_semi_supervised else False,
            slack_cost=model.slack_cost,
            graph_penalty=model.graph_penalty,
            class_similarity=model.class_similarity,
            intercept=self._intercept(),
            class_prior=self._class_prior() if is_auto(model.class_prior) else model.class_prior,
        )
        alpha, width = model.alpha, model.width
        if model.prior in ("gaussian", "box_l2") and is_auto(alpha):
            alpha = self._alpha()
        if model.prior not in ("gaussian", "none", None) and is_auto(width):
            width = self._widths(build)
        return build(prior=model.prior, alpha=alpha, width=width)

    @property
    def _clamps(self) -> bool:
        return self.model.clamp is None or read_switch("clamp", self.model.clamp)

    def _graph(self) -> Graph:
        model = self.model
        wanted = ("topics" if is_text(self.X) else "knn") if is_auto(model.graph) else model.graph
        graph = read_graph(wanted, self.X, model.n_neighbors)
        is_of_neighbors = isinstance(wanted, str) and wanted != "mst"
        equalize = is_of_neighbors if model.equalize is None else read_switch("equalize", model.equalize)
        return graph.equalized(self.labels.labeled) if equalize else graph

    def _alpha(self) -> float:
        n_labeled, has_graph = len(self.labels.labeled), self.graph is not None
        return automatic_alpha(self.X, n_labeled, self.is_semi_supervised, has_graph, self._clamps)

    def _widths(self, build: Callable[..., Program]) -> Array:
        widths = automatic_widths(self.X, self.labels)
        if not (self.is_semi_supervised and self.model.prior in ("laplacian", "exponential")):
            return widths
        # A hard box may hold no solution. One around another fit's residuals holds that fit.
        pilot = solve(
            build(alpha=self._alpha()), tolerance=_PILOT_TOLERANCE, time_limit=self.model.time_limit
        )
        return widths + np.abs(pilot["R"]).max(axis=1) if pilot.variables else widths

    def _intercept(self) -> bool:
        wanted, labels = self.model.intercept, self.labels
        if isinstance(wanted, bool | np.bool_):
            return bool(wanted)
        if not is_auto(wanted):
            raise ValueError(f'intercept must be True, False or "auto", got {wanted!r}.')
        # A few unlabeled rows need not have the labeled rows' shares, and clamping would force them to.
        is_forced = self.is_semi_supervised and len(labels.unlabeled) < len(labels.labeled)
        return not (is_forced and self.graph is not None)

    def _class_prior(self) -> Array | None:
        if not self.is_semi_supervised:
            return None
        labels = self.labels
        weight = len(labels.labeled) / len(labels.codes)
        if self.share is not None:
            weight = min(positive("labeled_share", self.share), 1)
        guess = shrunken_shares(labels)
        if self.graph is not None:
            guess = mean_probabilities(guess, self.X, labels, self.graph, self.model.time_limit)
        return weight * labeled_shares(labels) + (1 - weight) * guess


def wants_graph(model: BaseEstimator) -> bool:
    return model.graph is not None and model.gamma != 0


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
