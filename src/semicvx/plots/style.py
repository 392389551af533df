"""What the plots share: colours that colour-blind readers can tell apart, and markers that differ too."""

from collections.abc import Iterator
from itertools import cycle

from matplotlib import pyplot as plt
from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#999999"
_COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's palette
_MARKERS = "o^sDvP*<>p"


def looks() -> Iterator[dict[str, str]]:
    """A colour and a marker for one series after another. The first 70 pairs all differ."""
    for colour, marker in zip(cycle(_COLOURS), cycle(_MARKERS)):
        yield {"color": colour, "marker": marker}


def new_axes(width: float = 6, height: float = 3.5) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def plain_legend(ax: Axes, names: list[str], handles: list, **placement: object) -> None:
    """Names from users' data stay text, even with dollar signs or a leading underscore."""
    for text in ax.legend(handles, names, frameon=False, **placement).get_texts():
        text.set_parse_math(False)
