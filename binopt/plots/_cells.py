"""Drawing sites as coloured cells: their colours and their positions."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize, to_rgba_array
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from binopt.plots._style import FILLS, GREY, integer_ticks, literal
from binopt.space import Binary, Block, Categorical, Levels, Space

BIT_COLOURS = "#E8E8E8", "#333333"
NUMBER_SHADES = "Purples"  # unlike the colour of any category
MAX_KEYS = 12  # in a legend
MAX_NAMES = 24  # along an axis
MAX_OUTLINED = 128  # cells in a line


class Palette:
    """The colours of a space. A category has the same one in every block and every picture."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._numbers: list[Any] = [b for b in space.blocks if not isinstance(b, Categorical)]
        named = [b for b in space.blocks if isinstance(b, Categorical) and type(b) is not Binary]
        values = {repr(value): value for block in named for value in block.categories}
        # Plain names are shown unless two, such as 1 and "1", would look the same.
        looks = Counter(map(str, values.values()))
        are_clear = all(n == 1 and name and name == name.strip() for name, n in looks.items())
        self._name = str if are_clear else repr
        many = colormaps["viridis"](np.linspace(0, 1, len(values)))
        colours = to_rgba_array(FILLS) if len(values) <= len(FILLS) else many
        self._colour_of = dict(zip(values, colours, strict=False))

    def colours(self, levels: Levels) -> NDArray[np.float64]:
        """Return red, green, blue and alpha for each site of each design."""
        parts = []
        for block, part in self._by_block(levels):
            if isinstance(block, Categorical):
                parts.append(self._table(block)[part.astype(int)])
            else:
                parts.append(colormaps[NUMBER_SHADES](block.encode(part)))
        return np.concatenate(parts, axis=1)

    def names(self, levels: Levels) -> list[str]:
        """Return the value at each site of one design, as text."""
        return [
            self._name(value) if isinstance(block, Categorical) else f"{value:.4g}"
            for block, part in self._by_block(levels[None])
            for value in block.values(part)[0].tolist()
        ]

    def add_key(self, ax: Axes, levels: Levels, *, numbers: bool = True) -> None:
        """Add a legend of the categories that these designs hold, and a scale for their numbers."""
        keys: dict[tuple[str, Any], None] = {}
        for block, part in self._by_block(levels):
            if isinstance(block, Categorical):
                table = self._table(block)
                for level in np.unique(part).astype(int):
                    keys[self._name(block.categories[level]), tuple(table[level])] = None
        if keys:
            add_legend(ax, list(keys))
        if numbers and self._numbers:
            first, norm, label = self._numbers[0], Normalize(0, 1), "place of a number in its range"
            if len({(block.level_range, block.log) for block in self._numbers}) == 1:
                ends = first.level_range if first.n_levels > 1 else (first.low, first.low + 1)
                norm, label = (LogNorm if first.log else Normalize)(*ends), "value"
            scale = ScalarMappable(norm, NUMBER_SHADES)
            ax.figure.colorbar(scale, ax=ax, label=label, location="bottom", aspect=40, shrink=0.7)

    def _by_block(self, levels: Levels) -> Iterator[tuple[Block, Levels]]:
        parts = (levels[:, own] for own in self._space.site_slices)
        return zip(self._space.blocks, parts, strict=True)

    def _table(self, block: Categorical) -> NDArray[np.float64]:
        if type(block) is Binary:
            return to_rgba_array(BIT_COLOURS)
        return np.array([self._colour_of[repr(value)] for value in block.categories])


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


def draw_cells(ax: Axes, boxes: Sequence[ArrayLike], colours: ArrayLike, outline: bool) -> None:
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
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    ax.legend(handles=handles, fontsize="small", frameon=False, **place)
