"""Plots of rows and of results. Each draws on ``ax``, or on a new figure, and returns the axes."""

from .results import (
    plot_bounds,
    plot_comparison,
    plot_convergence,
    plot_curves,
    plot_mixture,
    plot_path,
    plot_trace,
)
from .rows import plot_boundary, plot_graph, plot_labels, plot_subset
from .style import BLUE, GREY, ORANGE

__all__ = [
    "BLUE",
    "GREY",
    "ORANGE",
    "plot_boundary",
    "plot_bounds",
    "plot_comparison",
    "plot_convergence",
    "plot_curves",
    "plot_graph",
    "plot_labels",
    "plot_mixture",
    "plot_path",
    "plot_subset",
    "plot_trace",
]
