"""Designs in their physical shape: a stack of layers, a grating, a lattice."""

import math
from itertools import cycle, groupby
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.patches import Rectangle

from binopt.objectives import AlloyLattice, Grating, GratingDiode, MultilayerFilter
from binopt.plots._cells import BIT_COLOURS, MAX_OUTLINED, Palette, add_legend, draw_cells
from binopt.plots._style import FILLS, GREY, ORANGE, SKY
from binopt.space import Categorical, Design, Levels, Space

DIODE_COLOURS = {
    "metal": BIT_COLOURS[1],
    "dielectric": SKY,
    "cover": BIT_COLOURS[0],
    "spacer": ORANGE,
}
PANE_SHARE = 0.15  # the width that a pane is drawn with, relative to the thickest stack


class Stacks(NamedTuple):
    """Coatings on one substrate."""

    materials: list[str]
    layers: list[list[tuple[str, float]]]  # for each coating, the material and nm of each layer
    pane_nm: float | None


def stacks_of(space: Space, problem: object, designs: list[Design]) -> Stacks | None:
    """Return the designs as coatings, or None if they are none.

    A space with free thicknesses is known by its keys, so it needs no problem.
    """
    if isinstance(problem, MultilayerFilter):
        materials = [material.name for material in problem.materials]
        return Stacks(materials, list(map(problem.layers, designs)), problem.substrate_nm)
    if space.names == ("material", "thickness_nm"):
        names, sizes = space.blocks
        is_stack = sizes.is_number and names.shape == sizes.shape == (names.n_sites,)
        if isinstance(names, Categorical) and is_stack:
            layers = [list(zip(x["material"], x["thickness_nm"], strict=True)) for x in designs]
            if min(nm for stack in layers for _, nm in stack) >= 0:
                return Stacks(list(names.categories), layers, None)
    return None


def draw_stacks(ax: Axes, stacks: Stacks) -> None:
    """Draw each coating as a bar, to scale. Neighbouring layers of one material are merged."""
    films, boxes, depths = [], [], np.zeros(len(stacks.layers))
    for row, layers in enumerate(stacks.layers):
        for name, group in groupby(layers, key=lambda layer: layer[0]):
            films.append(name)
            boxes.append((depths[row], row - 0.4, nm := sum(nm for _, nm in group), 0.8))
            depths[row] += nm
    level_of = {name: level for level, name in enumerate(stacks.materials)}
    levels = np.array([[level_of[name]] for name in films])
    palette = Palette(Space(Categorical(stacks.materials)), levels)
    colours, labels = list(palette.colours()[:, 0]), list(palette.labels())
    if stacks.pane_nm is not None:
        for row, depth in enumerate(depths):
            boxes.append((depth, row - 0.4, PANE_SHARE * (depths.max() or 1), 0.8))
            colours.append(to_rgba(BIT_COLOURS[0]))
            labels.append([f"pane of {stacks.pane_nm / 1e6:g} mm", "pane"])
    draw_cells(ax, list(np.transpose(boxes)), colours, labels, outline=False)
    note = "" if stacks.pane_nm is None else "; the pane is not to scale"
    ax.set(xlabel=f"depth from the lit side (nm){note}", yticks=[])
    palette.add_legend(ax)


def draw_grating(ax: Axes, grating: Grating | GratingDiode, x: Design) -> None:
    """Draw one period in cross-section, as it is simulated: with its necks."""
    widths, heights, media = grating.cross_section(x)
    if isinstance(grating, GratingDiode):
        colours = DIODE_COLOURS
        keys = [(f"{m}: {getattr(grating, m).name}", colour) for m, colour in colours.items()]
    else:
        names = dict.fromkeys(
            [material.name for material in grating.materials] + media[:, 0].tolist()
        )
        fills = [*BIT_COLOURS, *FILLS] if len(grating.materials) == 2 else FILLS
        colours = dict(zip(names, cycle(fills)))
        keys = list(colours.items())
    heights = heights[:, None]
    boxes = widths.cumsum() - widths, heights.cumsum(axis=0) - heights, widths, heights
    draw_cells(ax, boxes, to_rgba_array([colours[name] for name in media.flat]), outline=False)
    ax.set(xlabel="position in the period (nm)", ylabel="depth from the lit side (nm)")
    add_legend(ax, keys)


def draw_lattice(ax: Axes, alloy: AlloyLattice, levels: Levels) -> None:
    """Draw each plane of atoms across the third axis."""
    x, y, z = alloy.positions.T
    heights, plane = np.unique(z, return_inverse=True)
    width, depth = alloy.n_cells[:2]
    across = min(len(heights), math.ceil(math.sqrt(2 * len(heights) * depth / width)))
    down, right = np.divmod(np.arange(len(heights)), across)
    origins = np.column_stack([right * (width + 0.6), -down * (depth + 1.2)])

    palette = Palette(Space(alloy.space), levels[None])
    size = 0.6 if alloy.lattice == "fcc" else 0.8
    atoms = EllipseCollection(
        size,
        size,
        0,
        units="xy",
        offsets=origins[plane] + np.column_stack([x, y]),
        offset_transform=ax.transData,
        facecolors=palette.colours()[0],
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
    palette.add_legend(ax)
