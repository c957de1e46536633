"""What all pictures share: axes, colours, and the user's text."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from binopt._study import as_line

# Okabe and Ito's colours, which stay apart for the colour-blind.
BLUE, ORANGE, GREEN, PURPLE = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW, BLACK = "#56B4E9", "#D55E00", "#F0E442", "#000000"
LINES = [BLUE, ORANGE, GREEN, PURPLE, SKY, RED, BLACK]
# Each fill after Okabe and Ito's eight is the colour farthest from those before it in CIELAB, under
# normal vision and the three kinds of colour blindness (Machado et al. 2009).
FILLS = [
    *(BLUE, YELLOW, RED, SKY, GREEN, ORANGE, BLACK, PURPLE),
    *("#663300", "#AAFF88", "#440055", "#88BB66", "#223399", "#9988FF", "#00FFAA", "#774477"),
    *("#AA5544", "#BBBBAA", "#002200", "#BBCCEE", "#666666", "#6655CC", "#EEBB55", "#000066"),
]
GREY = "#777777"
SHADES, SIGNED_SHADES = "cividis", "RdBu_r"
DASHES = ["-", "--", "-.", ":"]
MAX_LABEL = 32  # characters
MAX_VECTOR_POINTS = 1000  # more are kept as pixels, also in an SVG or PDF file
SERIES = "binopt.series"  # the gid prefix by which `next_series` counts the lines drawn

EVALUATED: dict[str, Any] = {"color": GREY, "alpha": 0.5}
INFEASIBLE: dict[str, Any] = {"color": PURPLE, "marker": "s", "mfc": "none", "markeredgewidth": 0.8}
NEAREST_MISS: dict[str, Any] = {"color": RED, "marker": "*", "markersize": 12}
BESIDE: dict[str, Any] = {  # the place of a legend outside the axes
    "loc": "upper left",
    "bbox_to_anchor": (1.01, 1),
    "borderaxespad": 0,
    "frameon": False,
}


def axes(ax: Axes | None, height: float = 4.0) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # an application that brings its own axes needs no backend

    return plt.subplots(figsize=(7.0, height), layout="constrained")[1]


def literal(text: Any) -> str:
    """Return a label that shows `text` as it is, not as mathtext nor hidden from a legend."""
    label = as_line(text, MAX_LABEL).replace("$", r"\$")
    return " " * label.startswith("_") + label


def better(sign: int) -> str:
    return " (lower is better)" if sign > 0 else " (higher is better)"


def next_series(ax: Axes) -> dict[str, Any]:
    """Return the style of a line that differs from those drawn on `ax` before."""
    n = sum((line.get_gid() or "").startswith(SERIES) for line in ax.lines)
    return {"color": LINES[n % len(LINES)], "linestyle": DASHES[n % 4], "gid": f"{SERIES}{n}"}


def dots(ax: Axes, x: Any, y: Any, marker: str = "o", **style: Any) -> None:
    """Draw points, if there are any; many are drawn smaller."""
    if len(x):
        many = len(x) > MAX_VECTOR_POINTS
        style = {"markersize": 1.5 if many else 4, "markeredgewidth": 0, "rasterized": many} | style
        ax.plot(x, y, marker=marker, linestyle="none", **style)


def integer_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def legend(ax: Axes, **place: Any) -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", **place)
