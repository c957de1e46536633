"""A picture of one design."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from binopt._study import as_line
from binopt.objectives import AlloyLattice, GratingDiode, Problem
from binopt.plots._cells import MAX_NAMES, MAX_OUTLINED, Palette, Tiling, draw_cells, is_grid
from binopt.plots._structures import draw_grating, draw_lattice, draw_stacks, thicknesses
from binopt.plots._studies import StudyLike, as_result, winner
from binopt.plots._style import axes, literal
from binopt.space import Categorical, Levels, Space, as_space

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
    if isinstance(x, StudyLike):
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
    palette, tilings = Palette(space), [Tiling(block.shape) for block in space.blocks]
    if space.form is None or is_grid(space):
        [tiling] = tilings
        ones = np.ones(space.n_sites)
        boxes = np.array([tiling.columns - 0.5, tiling.rows - 0.5, ones, ones])
        tiling.label(ax)
        if is_grid(space) and 1 / 8 < tiling.height / tiling.width < 8:
            ax.set_aspect("equal")
    else:
        heights = np.sqrt([tiling.height for tiling in tilings])
        middles = heights.cumsum() - heights / 2
        boxes = np.hstack(list(map(_boxes_in_line, tilings, middles, 0.9 * heights)))
        step = math.ceil(len(tilings) / MAX_NAMES)
        ax.set_yticks(middles[::step], map(literal, space.names[::step]))
        ax.set(xticks=[], xlabel="sites, in order", ylabel="entry")

    colours = palette.colours(levels)[0]
    longest = max(max(tiling.width, tiling.height) for tiling in tilings)
    draw_cells(ax, list(boxes), colours, max(longest, len(tilings)) <= MAX_OUTLINED)
    n_lines, names = sum(tiling.height for tiling in tilings), palette.names(levels[0])
    is_written = np.zeros(space.n_sites, dtype=bool)
    for tiling, own in zip(tilings, space.site_slices, strict=True) if n_lines <= MAX_NAMES else ():
        length = max(len(as_line(name, LINE_LENGTH)) for name in names[own]) + 1
        is_written[own] = length * tiling.width <= LINE_LENGTH / (1 + (tiling.height > 8))
    for site in np.flatnonzero(is_written):
        left, top, width, height = boxes[:, site]
        ink = "white" if colours[site] @ [0.3, 0.6, 0.1, 0] < 0.5 else "black"
        middle = left + width / 2, top + height / 2
        ax.text(*middle, literal(names[site]), color=ink, ha="center", va="center", size="small")
    is_number = space.per_site(lambda block: not isinstance(block, Categorical))
    palette.add_key(ax, levels, numbers=not is_written[is_number].all())


def _boxes_in_line(tiling: Tiling, middle: float, height: float) -> Any:
    tops = middle + height * (tiling.rows / tiling.height - 0.5)
    sides = 1 / tiling.width, height / tiling.height
    return np.array(np.broadcast_arrays(tiling.columns / tiling.width, tops, *sides))
