"""Rows with two features: their labels, a model's boundary among them, and a graph between them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.transforms import ScaledTranslation
from sklearn.utils import check_array

from ..formulations import Graph, read_labels
from ..formulations.arguments import Array
from .style import BLUE, GREY, ORANGE, as_text, looks, new_axes

_GRID_STEPS = 120
_PADDING = 0.1  # of the rows' extent
_LEGEND_DROP = 0.42  # inches


def plot_labels(
    X: Any, y: Any, predicted: Any = None, truth: Any = None, *, unlabeled: Any = None, ax: Axes | None = None
) -> Axes:
    """The labeled rows large and outlined, and the others small: grey, or in their ``predicted`` class.

    ``predicted`` and ``truth`` have one of y's classes for every row. Where they differ, the row is ringed.
    """
    points, labels = _read_points(X), read_labels(y, unlabeled)
    for name, entries in {"y": labels.codes, "predicted": predicted, "truth": truth}.items():
        if entries is not None and np.shape(entries) != (len(points),):
            raise ValueError(f"{name} must have one entry for each of the {len(points):,} rows of X.")
    if truth is not None and predicted is None:
        raise ValueError("truth marks the mistakes in predicted, so pass that too.")
    for name, entries in {"predicted": predicted, "truth": truth}.items():
        if entries is not None and not set(np.asarray(entries).tolist()) <= set(labels.classes.tolist()):
            raise ValueError(f"{name} must hold the classes of y, which are {labels.classes.tolist()}.")
    ax, is_open = _plane(ax), labels.codes < 0

    names, handles = [], []
    for code, (label, look) in enumerate(zip(labels.classes.tolist(), looks(), strict=False)):
        if predicted is not None:
            _scatter(ax, points[is_open & (np.asarray(predicted) == label)], s=14, linewidths=0, **look)
        names.append(str(label).removesuffix(".0") if isinstance(label, float) else as_text(label))
        handles.append(_scatter(ax, points[labels.codes == code], s=80, edgecolors="k", zorder=3, **look))
    if predicted is None and is_open.any():
        names.append("unlabeled")
        handles.append(_scatter(ax, points[is_open], s=12, color=GREY, linewidths=0))
    if truth is not None:
        wrong = points[is_open & (np.asarray(predicted) != np.asarray(truth))]
        names.append(f"{len(wrong):,} wrong")
        handles.append(_scatter(ax, wrong, s=55, facecolors="none", edgecolors="k", linewidths=0.6))
    _legend_below(ax, handles, names)
    return ax


def plot_subset(X: Any, inside: Any, centres: Any = None, *, ax: Axes | None = None) -> Axes:
    """The rows that a one-class model holds among the others, and its centre or centres."""
    points, inside = _read_points(X), np.asarray(inside)
    if inside.dtype != bool or inside.shape != (len(points),):
        raise ValueError("inside must be True or False for each row of X, as model.predict(X) == 1 is.")
    ax = _plane(ax)
    _scatter(ax, points[~inside], s=8, color=GREY, linewidths=0)
    handles = [_scatter(ax, points[inside], s=12, color=BLUE, marker="s", linewidths=0)]
    names = [f"{inside.sum():,} inside"]
    if centres is not None:
        handles.append(
            _scatter(ax, np.reshape(centres, (-1, 2)), s=90, color=ORANGE, marker="X", edgecolors="w")
        )
        names.append("centre")
    _legend_below(ax, handles, names)
    return ax


def plot_boundary(
    model: Any, X: Any, *, margin: bool = True, colour: str = "black", ax: Axes | None = None
) -> Axes:
    """The curve around the rows X on which the score is 0 and, dashed, those on which it is -1 and +1.

    ``model`` is a fitted classifier of two classes, or a function from rows to scores.
    """
    points = _read_points(X)
    padding = _PADDING * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    sides = np.linspace(points.min(axis=0) - padding, points.max(axis=0) + padding, _GRID_STEPS).T
    grid = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)
    if hasattr(X, "iloc"):  # a model that was fitted on a DataFrame checks the columns' names
        grid = type(X)(grid, columns=X.columns)
    scores = np.asarray(getattr(model, "decision_function", model)(grid))
    if scores.shape != (len(grid),):
        raise ValueError("A boundary needs one score for each row, so a model of two classes.")
    ax, heights = _plane(ax), scores.reshape(_GRID_STEPS, _GRID_STEPS)
    ax.contour(*sides, heights, [0], colors=colour, linewidths=1.5)
    if margin:
        ax.contour(*sides, heights, [-1, 1], colors=colour, linewidths=0.6, linestyles="dashed")
    return ax


def plot_graph(X: Any, graph: Graph, *, ax: Axes | None = None) -> Axes:
    """The edges of a `formulations.Graph`, the heavier the thicker. `plot_labels` adds the rows."""
    points = _read_points(X)
    if graph.n_rows != len(points):
        raise ValueError(f"The graph joins {graph.n_rows:,} rows, and X has {len(points):,}.")
    ax, widths = _plane(ax), 0.3 + 0.9 * graph.weights / graph.weights.max()
    ax.add_collection(LineCollection(list(points[graph.pairs]), colors=GREY, linewidths=widths, zorder=0))
    ax.autoscale_view()
    return ax


def _read_points(X: Any) -> Array:
    points = check_array(X, input_name="X")
    if points.shape[1] != 2:
        raise ValueError(f"X must have two columns, not {points.shape[1]}. Project it first, as with PCA(2).")
    return points


def _scatter(ax: Axes, points: Array, **style: Any) -> PathCollection:
    return ax.scatter(points[:, 0], points[:, 1], **style)


def _legend_below(ax: Axes, handles: list[Any], names: list[str]) -> None:
    legend = ax.legend(
        handles, names, loc="upper center", ncols=4, frameon=False, handletextpad=0.1, columnspacing=0.8
    )
    below_the_label = ScaledTranslation(0, -_LEGEND_DROP, ax.figure.dpi_scale_trans)
    legend.set_bbox_to_anchor((0.5, 0), ax.transAxes + below_the_label)


def _plane(ax: Axes | None) -> Axes:
    ax = ax or new_axes(4.5, 3.5)
    ax.set(xlabel=ax.get_xlabel() or "$x_1$", ylabel=ax.get_ylabel() or "$x_2$")
    return ax
