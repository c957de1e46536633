"""The good designs of a study, side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from binopt._study import Result, near_optimal_places
from binopt.objectives import Problem
from binopt.plots._cells import MAX_NAMES, MAX_OUTLINED, Palette, Tiling, draw_cells, is_grid
from binopt.plots._structures import draw_stacks, thicknesses
from binopt.plots._studies import StudyLike, as_result, winner
from binopt.plots._style import axes, integer_ticks, literal
from binopt.space import Levels, Space


def plot_near_optimal(
    study: StudyLike,
    problem: Problem | None = None,
    *,
    rtol: float = 0.1,
    atol: float = 0,
    min_distance: float = 1,
    max_designs: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw the designs of `Result.near_optimal` side by side, best first.

    Parameters
    ----------
    study : result or optimizer
        What to choose from.
    problem : Problem, optional
        With a `MultilayerFilter`, the layers are drawn to scale.
    rtol, atol, min_distance : float
        As for `Result.near_optimal`.
    max_designs : int, default=12
        The most to draw.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    result = as_result(study)
    winner(result)
    if max_designs < 1:
        raise ValueError(f"max_designs must be 1 or more, not {max_designs!r}.")
    places = near_optimal_places(result, rtol, atol, min_distance, max_designs)
    space, levels = result.space, result.space.decode(result.rows[places])
    scores = _format_distinct(result.scores[places])
    labels = [f"trial {result.trials[i]}: {score}" for i, score in zip(places, scores, strict=True)]

    ax = axes(ax)
    if is_grid(space):
        _draw_tiles(ax, space, levels, labels)
        return ax
    if (layers_nm := thicknesses(space, problem, levels)) is not None:
        draw_stacks(ax, space, levels, layers_nm)
    else:
        _draw_lines(ax, result, levels)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(ylabel="model's estimate" if result.is_estimate else "value")
    return ax


def _format_distinct(values: Any) -> list[str]:
    """Return values with as many digits as it takes to tell them apart."""
    texts = ([f"{value:.{digits}g}" for value in values] for digits in range(4, 18))
    return next(each for each in texts if len(set(each)) >= len(set(values)))


def _draw_lines(ax: Axes, result: Result, levels: Levels) -> None:
    """Draw each design as one line of all its sites."""
    space, palette = result.space, Palette(result.space)
    is_named = space.form is not None or result.site_names != space.site_names
    by_site = is_named and space.n_sites <= MAX_NAMES
    by_entry = not by_site and space.form is not None and len(space.blocks) <= MAX_NAMES
    least = space.n_sites / MAX_NAMES if by_entry else 0  # the room that an entry's name needs
    widths = space.per_site(lambda block: max(1, least / block.n_sites))
    edges = np.append(0, widths.cumsum()) - 0.5
    boxes = edges[:-1], np.arange(len(levels))[:, None] - 0.4, widths, 0.8
    draw_cells(ax, boxes, palette.colours(levels), space.n_sites <= MAX_OUTLINED)
    ax.set(xlabel="site")
    integer_ticks(ax.xaxis)
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if by_site:
        ax.set_xticks(range(space.n_sites), map(literal, result.site_names), **slanted)
    elif by_entry:
        middles = [(edges[own.start] + edges[own.stop]) / 2 for own in space.site_slices]
        ax.set_xticks(middles, map(literal, space.names), **slanted)
        for own in space.site_slices[1:]:
            ax.axvline(edges[own.start], color="black", linewidth=0.8)
    palette.add_key(ax, levels)


def _draw_tiles(ax: Axes, space: Space, levels: Levels, labels: list[str]) -> None:
    """Draw each design as a small grid under its label."""
    palette, tiling = Palette(space), Tiling(space.blocks[0].shape)
    height = float(np.clip(tiling.height / tiling.width, 0.2, 1.5))  # of a tile that is 1 wide
    across = min(len(levels), 4 if height > 0.7 else 3)
    for number, (colours, label) in enumerate(zip(palette.colours(levels), labels, strict=True)):
        left, top = 1.1 * (number % across), (height + 0.25) * (number // across)
        extent = left, left + 1, top + height, top
        ax.imshow(tiling.arrange(colours), extent=extent, interpolation="none")
        ax.text(left, top - 0.02, label, fontsize="x-small", va="bottom")
    ax.set(xlim=(0, 1.1 * across - 0.1), ylim=(top + height, -0.2), xticks=[], yticks=[])
    ax.set(xlabel="designs, best first along each row", frame_on=False)
    palette.add_key(ax, levels)
