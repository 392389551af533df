"""What the plots share: colours that colour-blind readers can tell apart, and markers that differ too."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

from matplotlib import pyplot as plt
from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#999999"
_COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's palette
_MARKERS = "o^sDvP*<>p"


def looks() -> Iterator[dict[str, Any]]:
    """A colour and a marker for one series after another. The first 70 pairs all differ."""
    for colour, marker in zip(cycle(_COLOURS), cycle(_MARKERS)):
        yield {"color": colour, "marker": marker}


def new_axes(width: float = 6, height: float = 3.5) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def as_text(name: object) -> str:
    """A name from users' data is no formula, even with dollar signs."""
    return str(name).replace("$", r"\$")
