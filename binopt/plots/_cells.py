"""Drawing sites as coloured cells: their colours and their positions."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize, to_rgba
from matplotlib.patches import Patch
from matplotlib.text import Text
from numpy.typing import ArrayLike, NDArray

from binopt._study import Result
from binopt.plots._style import BESIDE, FILLS, GREY, integer_ticks, literal
from binopt.space import Binary, Block, Categorical, Levels, Space

BIT_COLOURS = "#E8E8E8", "#333333"
NUMBER_SHADES = "Purples"
KEYS_IN_COLUMN, MAX_KEYS = 12, 24  # of a legend
MAX_NAMES = 24  # along an axis
MAX_OUTLINED = 128  # cells in a line
MAX_LABELLED = 600  # cells in a picture; more are too small for text
LABEL_POINTS = 8, 5.5  # font sizes
MAX_UNNUMBERED = 8  # categories; with more, a cell too small for a name gets the name's number


class Palette:
    """The colours and labels of the sites of some designs.

    In a space of up to 24 categories, each has the same colour in every block and every picture.
    In a larger one, the colours go to the categories that these designs hold.
    """

    def __init__(self, space: Space, levels: Levels) -> None:
        parts = (levels[:, own] for own in space.site_slices)
        self._parts = list(zip(space.blocks, parts, strict=True))
        named: list[Any] = [(block, part) for block, part in self._parts if _has_names(block)]
        values = {repr(v): v for block, _ in named for v in block.categories[: len(FILLS) + 1]}
        if len(values) > len(FILLS):
            values = {repr(v): v for block, part in named for v in _held(block, part)}
        # Plain names are shown unless two, such as 1 and "1", would look the same.
        looks = Counter(map(str, values.values()))
        are_clear = all(n == 1 and name and name == name.strip() for name, n in looks.items())
        self._name = str if are_clear else repr
        self._colour_of = dict(zip(values, map(to_rgba, cycle(FILLS)), strict=False))
        self._number_of = {key: f"#{n}" for n, key in enumerate(values, 1)}

    def colours(self) -> NDArray[np.float64]:
        """Return red, green, blue and alpha for each site of each design."""
        parts = []
        for block, part in self._parts:
            if isinstance(block, Categorical):
                table = np.array([self._colour(block, value) for value in _held(block, part)])
                parts.append(table[np.unique(part).searchsorted(part)])
            else:
                parts.append(colormaps[NUMBER_SHADES](block.encode(part)))
        return np.concatenate(parts, axis=1)

    def labels(self) -> Iterator[list[str]]:
        """Yield the texts that may label each site of each design, the best text first."""
        for design in range(len(self._parts[0][1])):
            for block, part in self._parts:
                for value in block.values(part[design]).tolist():
                    if block.is_number:
                        yield [format_number(block, value), f"{value:.2g}"]
                    else:
                        yield [self._name(value), *self._number(block, value)]

    def add_legend(self, ax: Axes) -> None:
        """Add a legend of the categories that the designs hold."""
        keys = {
            (
                " ".join([*self._number(block, value), self._name(value)]),
                self._colour(block, value),
            ): None
            for block, part in self._parts
            if isinstance(block, Categorical)
            for value in _held(block, part)
        }
        if keys:
            add_legend(ax, list(keys))

    def add_scale(self, ax: Axes) -> None:
        """Add a colour bar for the numbers, if there are any."""
        blocks: list[Any] = [block for block, _ in self._parts if block.is_number]
        if ranges := {(block.low, block.high, block.log) for block in blocks}:
            norm, label = Normalize(0, 1), "position of a number in its range"
            if len(ranges) == 1:
                low, high, log = ranges.pop()
                norm, label = (LogNorm if log else Normalize)(low, high + (low == high)), "value"
            scale = ScalarMappable(norm, NUMBER_SHADES)
            ax.figure.colorbar(scale, ax=ax, label=label, location="bottom", aspect=40, shrink=0.7)

    def _colour(self, block: Block, value: Any) -> Any:
        return self._colour_of[repr(value)] if _has_names(block) else to_rgba(BIT_COLOURS[value])

    def _number(self, block: Block, value: Any) -> list[str]:
        is_needed = len(self._number_of) > MAX_UNNUMBERED and len(self._name(value)) > 2
        return [self._number_of[repr(value)]] if is_needed and _has_names(block) else []


def _has_names(block: Any) -> bool:
    return not block.is_number and not (type(block) is Binary and block.n_levels == 2)


def _held(block: Any, levels: Levels) -> list[Any]:
    """Return the categories that occur among `levels`, in the block's order."""
    return [block.categories[level] for level in np.unique(levels).astype(int)]


def format_number(block: Block, value: float) -> str:
    """Return an integer or a step with all its digits, and any other number with four."""
    return f"{value:.4g}" if block.n_levels == math.inf else f"{value:.12g}"


class CellLabel(Text):
    """The first of some texts that fits in a cell, level or upright, at the size it is drawn."""

    def __init__(self, box: Sequence[float], texts: Sequence[str], fill: Any) -> None:
        left, top, width, height = box
        self._corners, self._texts = [(left, top), (left + width, top + height)], texts
        ink = "white" if np.dot(fill, [0.3, 0.6, 0.1, 0]) < 0.5 else "black"
        style: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
        super().__init__(left + width / 2, top + height / 2, color=ink, **style)

    def draw(self, renderer: RendererBase) -> None:
        room = np.ptp(self.get_transform().transform(self._corners), axis=0)
        for text, points in product(self._texts, LABEL_POINTS):
            self.set_text(literal(text))
            self.set_fontsize(points)
            self.set_rotation(0)
            size = self.get_window_extent(renderer).size
            if (is_level := all(size < room)) or (len(text) > 1 and all(size[::-1] < room)):
                self.set_rotation(0 if is_level else 90)
                return super().draw(renderer)
        return self.set_text("")


class Tiling:
    """Lays an array out flat: a line, a grid, or grids side by side for any further axes."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        height, width, across, *rest = (1, *shape, 1, 1) if len(shape) < 2 else (*shape, 1)
        self._sides = height, width, across, math.prod(rest)
        row, column, right, down = np.indices(self._sides).reshape(4, -1)
        self.rows, self.columns = down * (height + 1) + row, right * (width + 1) + column
        self.height, self.width = int(self.rows.max()) + 1, int(self.columns.max()) + 1

    def arrange(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return an image of a value or a colour for each site, with nothing between the grids."""
        gap = np.nan if values.ndim == 1 else 0.0
        image = np.full((self.height, self.width, *values.shape[1:]), gap)
        image[self.rows, self.columns] = values
        return image

    def label(self, ax: Axes) -> None:
        """Name the axes of a picture whose cells are centred on whole numbers."""
        height, width, across, down = self._sides
        ax.set(xlabel="column" if len(self._shape) > 1 else "site", ylabel="row")
        integer_ticks(ax.xaxis)
        integer_ticks(ax.yaxis)
        if len(self._shape) < 2:
            ax.set(ylabel="", yticks=[])
        for axis, n, side, name in [
            (ax.xaxis, across, width, "axis 2 (axis 1 within a grid)"),
            (ax.yaxis, down, height, "further axes (axis 0 within a grid)"),
        ]:
            if n > 1:
                panels = np.arange(0, n, math.ceil(n / 16))
                axis.set_ticks(panels * (side + 1) + (side - 1) / 2, map(str, panels))
                axis.set_label_text(name)


def is_grid(space: Space) -> bool:
    """Tell whether a space is one array of several axes, with or without a name."""
    return len(space.blocks) == 1 and len(space.blocks[0].shape) > 1


def has_named_sites(result: Result) -> bool:
    """Tell whether sites are known by their names, and not by their places in one array."""
    space = result.space
    return (space.form is not None and not is_grid(space)) or result.site_names != space.site_names


def draw_cells(
    ax: Axes,
    boxes: Sequence[ArrayLike],
    colours: ArrayLike,
    labels: Iterable[list[str]] = (),
    *,
    outline: bool,
) -> None:
    """Fill rectangles, given as their left edges, top edges, widths and heights; y points down."""
    left, top, width, height = np.broadcast_arrays(*boxes)
    right, bottom = left + width, top + height
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    cells = PolyCollection(
        corners.reshape(4, 2, -1).transpose(2, 0, 1),  # type: ignore[arg-type]
        facecolors=np.reshape(colours, (-1, 4)),
        edgecolors="white",
        linewidths=0.5 if outline else 0,
        antialiased=outline,
        rasterized=left.size > 4 * MAX_OUTLINED,
    )
    ax.add_collection(cells)
    if left.size <= MAX_LABELLED:
        each_box = np.reshape([left, top, width, height], (4, -1)).T
        for box, texts, fill in zip(each_box, labels, np.reshape(colours, (-1, 4)), strict=False):
            ax.add_artist(CellLabel(box, texts, fill))
    ax.set(xlim=(left.min(), right.max() if right.max() > left.min() else left.min() + 1))
    ax.set(ylim=(bottom.max(), top.min()))


def add_legend(ax: Axes, keys: Sequence[tuple[str, Any]]) -> None:
    """Add a legend of these names and colours beside the axes."""
    handles = [
        Patch(facecolor=colour, edgecolor=GREY, linewidth=0.5, label=literal(name))
        for name, colour in keys[:MAX_KEYS]
    ]
    if len(keys) > MAX_KEYS:
        handles.append(Patch(color="none", label=f"and {len(keys) - MAX_KEYS:,} more"))
    n_columns = 1 + (len(keys) > KEYS_IN_COLUMN)
    ax.legend(handles=handles, ncols=n_columns, fontsize="x-small", columnspacing=1, **BESIDE)
