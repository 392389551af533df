"""The figures of ``--plot``. Matplotlib is imported only if one is drawn."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..files.output import replacing, require_writable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".pdf", ".svg")
_MOST_BARS = 12
_LONGEST_NAME = 36


def require_figure_path(path: Path, protected: Sequence[Path]) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"--plot {path} must end in {', '.join(_SUFFIXES)}.")
    require_writable(path, protected)


def save_figure(figure: "Figure", path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)


def bounds_figure(table: pd.DataFrame) -> "Figure":
    from ..plots import plot_bounds

    figure = _new_figure(7)
    plot_bounds(table, figure.subplots())
    return figure


def labeling_figure(account: dict[str, Any], filled_scores: pd.Series) -> "Figure":
    """The classes filled in beside the baseline's, the scores, and the learners that the result rests on."""
    from ..plots import BLUE, GREY, ORANGE

    weights = pd.Series(account["report"].get("weights", {}), dtype=float).nlargest(_MOST_BARS)
    n_panels = 2 + (not weights.empty)
    figure = _new_figure(4.5 * n_panels)
    classes, scores, *learners = figure.subplots(1, n_panels)

    counts = pd.DataFrame(account["classes"]).nlargest(_MOST_BARS, "filled")
    rows = np.arange(len(counts))
    classes.barh(rows - 0.2, counts["filled"], 0.4, color=BLUE, label=account["method"])
    if "baseline" in counts:
        classes.barh(rows + 0.2, counts["baseline"], 0.4, color=GREY, label="supervised baseline")
    _name_rows(classes, counts["class"])
    classes.set(title="Labels filled in", xlabel="rows")
    classes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False)

    scores.hist(filled_scores, bins=30, color=BLUE)
    scores.set(title="Scores of those rows", xlabel=filled_scores.name, ylabel="rows")
    for ax in learners:
        weights = weights[weights > 0]
        ax.barh(np.arange(len(weights)), weights, color=ORANGE)
        _name_rows(ax, weights.index)
        ax.set(title="Trusted learners", xlabel="weight")
    return figure


def _name_rows(ax: Any, names: Any) -> None:
    """A class named with dollar signs is no formula."""
    ax.set_yticks(np.arange(len(names)), [str(name)[:_LONGEST_NAME] for name in names], parse_math=False)
    ax.invert_yaxis()


def _new_figure(width: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, 4), layout="constrained")
