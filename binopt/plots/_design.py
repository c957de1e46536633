"""One design."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from binopt._study import as_line
from binopt.objectives import AlloyLattice, GratingDiode, Problem
from binopt.plots._cells import MAX_NAMES, MAX_OUTLINED, Mosaic, Palette, draw_cells, is_grid
from binopt.plots._structures import draw_grating, draw_lattice, draw_stacks, thicknesses
from binopt.plots._studies import Study, as_result, winner
from binopt.plots._style import axes, literal
from binopt.space import Levels, Space, as_space

LINE_LENGTH = 56  # characters that fit across the axes


def plot_design(x: Any, space: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a design.

    A coating is drawn as its layers, a grating in cross-section, and an alloy plane by plane. Any
    other array is a grid of cells, and a list or dict of several has a line for each.

    Parameters
    ----------
    x : design, result or optimizer
        A study stands for its best design.
    space : space or Problem, optional
        What the design belongs to; by default the study's space. A problem adds its geometry.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    if isinstance(x, Study):
        result = as_result(x)
        x, space = winner(result), result.space if space is None else space
    elif space is None:
        raise TypeError("A design needs its space or its problem: plot_design(x, space).")
    problem, space = space, as_space(space.space if isinstance(space, Problem) else space)
    levels = space.levels([x])

    ax = axes(ax, design_height(space))
    if (layers_nm := thicknesses(space, problem, levels)) is not None:
        draw_stacks(ax, space, levels, layers_nm)
    elif isinstance(problem, GratingDiode):
        draw_grating(ax, problem, x)
    elif isinstance(problem, AlloyLattice):
        draw_lattice(ax, problem, levels[0])
    else:
        _draw_blocks(ax, space, levels)
    return ax


def design_height(space: Space) -> float:
    """Return the height in inches that suits a design."""
    if any(len(block.shape) > 1 for block in space.blocks):
        return 4.0
    return 1.8 + 0.25 * min(len(space.blocks), MAX_NAMES)


def _draw_blocks(ax: Axes, space: Space, levels: Levels) -> None:
    """Draw a single array on its own axes, and several each across a line of its own."""
    palette, mosaics = Palette(space), [Mosaic(block.shape) for block in space.blocks]
    if space.form is None or is_grid(space):
        [mosaic] = mosaics
        ones = np.ones(space.n_sites)
        boxes = np.array([mosaic.columns - 0.5, mosaic.rows - 0.5, ones, ones])
        mosaic.label(ax)
        if is_grid(space) and 1 / 8 < mosaic.height / mosaic.width < 8:
            ax.set_aspect("equal")
    else:
        heights = np.sqrt([mosaic.height for mosaic in mosaics])
        middles = heights.cumsum() - heights / 2
        boxes = np.hstack(list(map(_boxes_in_line, mosaics, middles, 0.9 * heights)))
        step = math.ceil(len(mosaics) / MAX_NAMES)
        ax.set_yticks(middles[::step], map(literal, space.names[::step]))
        ax.set(xticks=[], xlabel="sites, in order", ylabel="entry")

    colours = palette.colours(levels)[0]
    longest = max(max(mosaic.width, mosaic.height) for mosaic in mosaics)
    draw_cells(ax, list(boxes), colours, max(longest, len(mosaics)) <= MAX_OUTLINED)
    n_lines, names = sum(mosaic.height for mosaic in mosaics), palette.names(levels[0])
    is_written = np.zeros(space.n_sites, dtype=bool)
    for mosaic, own in zip(mosaics, space.site_slices, strict=True) if n_lines <= MAX_NAMES else ():
        length = max(len(as_line(name, LINE_LENGTH)) for name in names[own]) + 1
        is_written[own] = length * mosaic.width <= LINE_LENGTH / (1 + (mosaic.height > 8))
    for site in np.flatnonzero(is_written):
        left, top, width, height = boxes[:, site]
        ink = "white" if colours[site] @ [0.3, 0.6, 0.1, 0] < 0.5 else "black"
        middle = left + width / 2, top + height / 2
        ax.text(*middle, literal(names[site]), color=ink, ha="center", va="center", size="small")
    is_number = space.per_site(lambda block: not hasattr(block, "categories"))
    palette.explain(ax, levels, numbers=not is_written[is_number].all())


def _boxes_in_line(mosaic: Mosaic, middle: float, height: float) -> Any:
    tops = middle + height * (mosaic.rows / mosaic.height - 0.5)
    sides = 1 / mosaic.width, height / mosaic.height
    return np.array(np.broadcast_arrays(mosaic.columns / mosaic.width, tops, *sides))
