"""Plots of results. Each draws on ``ax``, or on a new figure, and returns the axes."""

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .solvers import Result

# From Okabe and Ito's palette, which colour-blind readers can tell apart. Markers differ too.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#999999"


def plot_bounds(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A table of `compare_relaxations`: each method's bound and labeling, and where the optimum must lie."""
    ax = ax or plt.subplots(figsize=(7, 1.6 + 0.4 * len(table)), layout="constrained")[1]
    rows, low, high = np.arange(len(table)), table["bound"].max(), table["objective"].min()
    ax.axvspan(low, high, color=GREY, alpha=0.35, linewidth=2, label="the optimum lies here")
    ax.hlines(rows, table["bound"], table["objective"], color=GREY, linewidth=1)
    ax.plot(table["bound"], rows, ">", color=BLUE, markersize=8, label="certified lower bound")
    ax.plot(table["objective"], rows, "o", color=ORANGE, label="labeling found")
    skipped = table["status"].str.startswith("skipped")
    ax.set_yticks(rows, [f"{name} (skipped)" if is_skipped else name for name, is_skipped in skipped.items()])
    ax.set(xlabel="S3VM objective", ylim=(len(table) - 0.5, -0.5))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
    return ax


def plot_trace(result: Result, ax: Axes | None = None) -> Axes:
    """The objective or the master's value, and the certified bound if there is one, round by round."""
    if not result.trace:
        raise ValueError(f"This result of method={result.method!r} has no trace: it took a single solve.")
    ax = ax or plt.subplots(figsize=(6, 3.5), layout="constrained")[1]
    trace = pd.DataFrame(result.trace)
    styles = {
        "objective": ("objective", ORANGE, "o"),
        "master": ("master's value", ORANGE, "s"),
        "bound": ("certified bound", BLUE, "^"),
    }
    for column, (label, colour, marker) in styles.items():
        if column in trace:
            ax.plot(trace["round"], trace[column], color=colour, marker=marker, markersize=4, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="round", ylabel="value")
    ax.legend(frameon=False)
    return ax
