"""A picture of one design."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from binopt.objectives import AlloyLattice, Grating, GratingDiode, Problem
from binopt.plots._cells import (
    KEYS_IN_COLUMN,
    MAX_NAMES,
    MAX_OUTLINED,
    Palette,
    Tiling,
    draw_cells,
    is_grid,
)
from binopt.plots._structures import draw_grating, draw_lattice, draw_stacks, stacks_of
from binopt.plots._studies import StudyLike, as_result, winner, without_fidelity
from binopt.plots._style import axes, literal
from binopt.space import Levels, Space, as_space

MAX_WRITTEN = 8  # numbers in a block; more may be too many to label, and get a colour bar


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
        result = without_fidelity(as_result(x))
        x, space = winner(result), result.space if space is None else space
    elif space is None:
        raise TypeError("A design needs its space or its problem: plot_design(x, space).")
    problem, space = space, as_space(space.space if isinstance(space, Problem) else space)
    levels = space.levels([x])

    ax = axes(ax, design_height(space))
    if stacks := stacks_of(space, problem, [x]):
        draw_stacks(ax, stacks)
    elif isinstance(problem, Grating | GratingDiode):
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
    n_keys = sum(block.n_levels for block in space.blocks if block.shape and not block.is_number)
    return max(1.8 + 0.25 * min(len(space.blocks), MAX_NAMES), 0.22 * min(n_keys, KEYS_IN_COLUMN))


def _draw_blocks(ax: Axes, space: Space, levels: Levels) -> None:
    """Draw a single array on its own axes, and several each across a line of its own."""
    palette, tilings = Palette(space, levels), [Tiling(block.shape) for block in space.blocks]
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

    outline = max(len(tilings), *(max(each.width, each.height) for each in tilings)) <= MAX_OUTLINED
    is_mask = is_grid(space) and space.blocks[0].n_levels == 2  # clearer without labels
    draw_cells(
        ax, list(boxes), palette.colours(), () if is_mask else palette.labels(), outline=outline
    )
    is_crowded = len(space.blocks) > MAX_NAMES
    if is_crowded or any(block.shape and not block.is_number for block in space.blocks):
        palette.add_legend(ax)
    if is_crowded or any(block.n_sites > MAX_WRITTEN for block in space.blocks if block.is_number):
        palette.add_scale(ax)


def _boxes_in_line(tiling: Tiling, middle: float, height: float) -> Any:
    tops = middle + height * (tiling.rows / tiling.height - 0.5)
    sides = 1 / tiling.width, height / tiling.height
    return np.array(np.broadcast_arrays(tiling.columns / tiling.width, tops, *sides))
