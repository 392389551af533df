"""Results and tables of results: bounds, gains, rounds and curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..solvers import Result
from .style import BLUE, GREY, ORANGE, as_text, looks, new_axes

_MOST_MARKERS = 25  # on one curve
_MARKER_SPACING = 0.08  # of the axes' diagonal, on a curve with more points
_LEAST_WEIGHT_SHOWN = 0.005


def plot_bounds(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A table of `compare_relaxations`: each method's bound and labeling, and where the optimum must lie."""
    ax = ax or new_axes(7, 1.6 + 0.4 * len(table))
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


def plot_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A table of `compare`, or some of its rows: each method's gain in every draw, and on average."""
    if not set(table.index) <= table.attrs.get("gains", {}).keys():
        raise ValueError("Pass a table of compare. Select its rows with a list, as in table.loc[['f1']].")
    ax = ax or new_axes(7, 1.6 + 0.4 * len(table))
    gains, rows = np.array([table.attrs["gains"][name] for name in table.index]), np.arange(len(table))
    heights = rows[:, None] + np.linspace(-0.2, 0.2, gains.shape[1] + 2)[1:-1]
    ax.axvline(0, color=GREY, linewidth=1)
    ax.plot(gains[gains >= 0], heights[gains >= 0], "o", color=BLUE, alpha=0.6, label="a draw")
    ax.plot(gains[gains < 0], heights[gains < 0], "X", color=ORANGE, alpha=0.8, label="a draw that loses")
    ax.plot(gains.mean(axis=1), rows, "|", color="black", markersize=18, markeredgewidth=2, label="mean")
    names = [": ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in table.index]
    ax.set_yticks(rows, names, parse_math=False)
    ax.set_xlabel(f"gain over {table.attrs['baseline']}, in points", parse_math=False)
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
    return ax


def plot_convergence(results: Mapping[str, Result], ax: Axes | None = None) -> Axes:
    """Solves of one maximum-entropy program: how far each one's dual value is above the best primal value."""
    duals, primal = {}, -np.inf
    for name, result in results.items():
        trace = pd.DataFrame(result.trace)
        if "dual" not in trace or result.value is None or result.bound is None:
            raise ValueError(
                f"{name!r} has no trace of dual values. Solve it with a native method of MaxEnt."
            )
        duals[name] = trace.set_index("iteration")["dual"].rename(lambda done: done + 1)
        primal = max(primal, min(result.value, result.bound))
    excess = pd.DataFrame(duals).sort_index() - primal
    ax = plot_curves(excess.where(excess > 0), ax)
    ax.set(xscale="log", yscale="log", xlabel="iteration", ylabel="dual value above the optimum")
    return ax


def plot_curves(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each column against the index. The axes take the names of the index and of the columns."""
    ax, lines = ax or new_axes(), []
    for (_, column), look in zip(table.items(), looks(), strict=False):
        curve = column.dropna()
        spacing = _MARKER_SPACING if len(curve) > _MOST_MARKERS else None
        lines += ax.plot(curve.index, curve.to_numpy(), markersize=5, markevery=spacing, **look)
    ax.set(xlabel=as_text(table.index.name or ""), ylabel=as_text(table.columns.name or ""))
    ax.legend(lines, [as_text(name) for name in table.columns], frameon=False)
    return ax


def plot_mixture(result: Result, ax: Axes | None = None) -> Axes:
    """The labelings that have weight in a WellSVM result, the heaviest on top, row by row."""
    weights, labelings = result["mu"], result["labelings"]
    shown = np.argsort(-weights)[: max(1, np.count_nonzero(weights >= _LEAST_WEIGHT_SHOWN))]
    signs = labelings[shown][:, np.lexsort((result["f"], weights @ labelings))]
    ax = ax or new_axes(6, 1.4 + 0.25 * len(shown))
    for sign, look in zip((-1, 1), looks(), strict=False):
        ax.scatter(*np.nonzero(signs == sign)[::-1], label=f"{sign:+}", **look)
    ax.set_yticks(np.arange(len(shown)), [f"{weight:.2f}" for weight in weights[shown]])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="rows, by their mean label", ylabel="labeling's weight", ylim=(len(shown) - 0.5, -0.5))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small")
    return ax


def plot_trace(result: Result, ax: Axes | None = None) -> Axes:
    """The objective or the master's value, and the certified bound if there is one, round by round."""
    if not result.trace:
        raise ValueError(f"This result of method={result.method!r} has no trace: it took a single solve.")
    ax = ax or new_axes()
    trace = pd.DataFrame(result.trace)
    step = "round" if "round" in trace else "iteration"
    styles = {
        "objective": ("objective", ORANGE, "o"),
        "master": ("master's value", ORANGE, "s"),
        "dual": ("dual value", BLUE, "^"),
        "bound": ("certified bound", BLUE, "^"),
    }
    for column, (label, colour, marker) in styles.items():
        if column in trace:
            ax.plot(trace[step], trace[column], color=colour, marker=marker, markersize=4, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=step, ylabel="value")
    ax.legend(frameon=False)
    return ax


def plot_path(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A table of `OneClassIB.path`: the share of rows inside along K, and the share that left at each step.

    A plateau is a cluster. Where many rows leave, the ball has jumped.
    """
    ax = ax or new_axes()
    table = table.sort_values("K")
    inside, costs = np.stack(list(table["inside"])), table["K"].to_numpy()
    shares = 100 * inside.mean(axis=1)
    lost = 100 * (inside[:-1] & ~inside[1:]).mean(axis=1)
    ax.plot(costs, shares, "o-", color=BLUE, markersize=4, label="inside")
    ax.plot(costs[1:], lost, "x--", color=ORANGE, markersize=4, label="left since the K before")
    ax.set(xlabel="K, the cost of a row outside", ylabel="% of the rows")
    ax.set_xscale("log" if costs[-1] > 10 * costs[0] else "linear")
    ax.legend(frameon=False)
    return ax
