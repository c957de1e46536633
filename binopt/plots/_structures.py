"""Designs in their physical shape: a stack of layers, a grating, a lattice."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle

from binopt.objectives import AlloyLattice, GratingDiode, MultilayerFilter
from binopt.plots._cells import BIT_COLOURS, MAX_OUTLINED, Palette, add_legend, draw_cells
from binopt.plots._style import GREY, ORANGE, SKY
from binopt.space import Categorical, Design, Levels, Space

MEDIUM_COLOURS = {
    "metal": BIT_COLOURS[1],
    "dielectric": SKY,
    "cover": BIT_COLOURS[0],
    "spacer": ORANGE,
}


def thicknesses(space: Space, problem: object, levels: Levels) -> Levels | None:
    """Return the thickness of each design's layers in nm, or None if the designs are no stacks.

    A space with free thicknesses is known by its keys, so it needs no problem.
    """
    if space.names == ("material", "thickness_nm"):
        names, sizes = space.blocks
        are_layers = isinstance(names, Categorical) and not isinstance(sizes, Categorical)
        if are_layers and names.shape == sizes.shape == (names.n_sites,):
            return levels[:, names.n_sites :] if sizes.level_range[0] >= 0 else None
    if isinstance(problem, MultilayerFilter):
        return np.broadcast_to(np.asarray(problem.layer_nm), levels.shape)
    return None


def draw_stacks(ax: Axes, space: Space, levels: Levels, layers_nm: Levels) -> None:
    """Draw each design as a bar, with the layers to scale."""
    palette, n_layers = Palette(space), layers_nm.shape[1]
    tops = np.arange(len(levels))[:, None] - 0.4
    boxes = layers_nm.cumsum(axis=1) - layers_nm, tops, layers_nm, 0.8
    draw_cells(ax, boxes, palette.colours(levels)[:, :n_layers], n_layers <= MAX_OUTLINED)
    ax.set(xlabel="depth from the lit side (nm)", yticks=[])
    palette.add_key(ax, levels, numbers=False)


def draw_grating(ax: Axes, diode: GratingDiode, x: Design) -> None:
    """Draw one period in cross-section, as it is simulated: with its necks."""
    widths, heights, media = diode.cross_section(x)
    heights = heights[:, None]
    boxes = widths.cumsum() - widths, heights.cumsum(axis=0) - heights, widths, heights
    draw_cells(
        ax, boxes, to_rgba_array([MEDIUM_COLOURS[name] for name in media.flat]), outline=False
    )
    ax.set(xlabel="position in the period (nm)", ylabel="depth below the cover (nm)")
    keys = [(f"{m}: {getattr(diode, m).name}", colour) for m, colour in MEDIUM_COLOURS.items()]
    add_legend(ax, keys)


def draw_lattice(ax: Axes, alloy: AlloyLattice, levels: Levels) -> None:
    """Draw each plane of atoms across the third axis."""
    x, y, z = alloy.positions.T
    heights, plane = np.unique(z, return_inverse=True)
    width, depth = alloy.n_cells[:2]
    across = min(len(heights), math.ceil(math.sqrt(2 * len(heights) * depth / width)))
    down, right = np.divmod(np.arange(len(heights)), across)
    origins = np.column_stack([right * (width + 0.6), -down * (depth + 1.2)])

    palette = Palette(alloy.space)
    size = 0.6 if alloy.lattice == "fcc" else 0.8
    atoms = EllipseCollection(
        size,
        size,
        0,
        units="xy",
        offsets=origins[plane] + np.column_stack([x, y]),
        offset_transform=ax.transData,
        facecolors=palette.colours(levels[None])[0],
        rasterized=len(z) > 4 * MAX_OUTLINED,
    )
    ax.add_collection(atoms)
    for height, (left, bottom) in zip(heights, origins - 0.4, strict=True):
        frame = Rectangle((left, bottom), width + 0.3, depth + 0.3, fill=False, color=GREY, lw=0.5)
        ax.add_patch(frame)
        ax.text(left, bottom + depth + 0.45, f"z = {height:g}", fontsize="small")
    ax.set(xlim=(-0.6, origins[:, 0].max() + width), ylim=(origins[-1, 1] - 0.6, depth + 0.8))
    ax.set(xticks=[0, width - 1], yticks=[0, depth - 1], aspect="equal", frame_on=False)
    ax.set(xlabel="x (cells)", ylabel="y (cells)")
    palette.add_key(ax, levels[None])
