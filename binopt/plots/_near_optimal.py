"""The good designs of a study, side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from binopt._study import Result, near_optimal_places
from binopt.objectives import Problem
from binopt.plots._cells import (
    MAX_NAMES,
    MAX_OUTLINED,
    Palette,
    Tiling,
    draw_cells,
    has_named_sites,
    is_grid,
)
from binopt.plots._structures import draw_stacks, stacks_of
from binopt.plots._studies import (
    Indices,
    StudyLike,
    as_result,
    as_table,
    check_success,
    indices_of,
    without_fidelity,
)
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

    Of a Pareto set that is larger than `max_designs`, members from end to end are drawn.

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
    check_success(result := as_result(study))
    if max_designs < 1:
        raise ValueError(f"max_designs must be 1 or more, not {max_designs!r}.")
    indices = near_optimal_places(result, rtol, atol, min_distance, max_designs)
    if result.goal.n_objectives > 1:
        front = spread_over_front(result, max_designs)
        indices = front.tolist() if len(front) == max_designs else indices
    return draw_designs(result, problem, indices, ax)


def spread_over_front(result: Result, n: int) -> Indices:
    """Return the indices of up to `n` members of the Pareto set, evenly from end to end."""
    front = indices_of(result, result.best_trial)
    return front[np.linspace(0, len(front) - 1, min(n, len(front))).round().astype(int)]


def draw_designs(result: Result, problem: Problem | None, indices: Any, ax: Axes | None) -> Axes:
    """Draw these told designs side by side, each with its trial number and its values."""
    result = without_fidelity(result)
    space, levels = result.space, result.space.decode(result.rows[indices])
    columns = map(_format_distinct, as_table(result, result.scores)[indices].T)
    scores = map(", ".join, zip(*columns, strict=True))
    labels = [f"trial {result.trials[i]}: {text}" for i, text in zip(indices, scores, strict=True)]

    ax = axes(ax)
    if is_grid(space):
        _draw_tiles(ax, space, levels, labels)
        return ax
    if stacks := stacks_of(space, problem, space.designs(levels)):
        draw_stacks(ax, stacks)
    else:
        _draw_lines(ax, result, levels)
    ax.set_yticks(range(len(labels)), labels, fontsize="small")
    names = "value" if result.goal.names == ["y"] else ", ".join(map(literal, result.goal.names))
    ax.set(ylabel=names + ", estimated" * result.is_estimate)
    return ax


def _format_distinct(values: Any) -> list[str]:
    """Return values with as many digits as it takes to tell them apart."""
    texts = ([f"{value:.{digits}g}" for value in values] for digits in range(4, 18))
    return next(each for each in texts if len(set(each)) >= len(set(values)))


def _draw_lines(ax: Axes, result: Result, levels: Levels) -> None:
    """Draw each design as one line of all its sites."""
    space, palette = result.space, Palette(result.space, levels)
    by_site = has_named_sites(result) and space.n_sites <= MAX_NAMES
    by_entry = not by_site and space.form is not None and len(space.blocks) <= MAX_NAMES
    least = space.n_sites / MAX_NAMES if by_entry else 0  # the room that an entry's name needs
    widths = space.per_site(lambda block: max(1, least / block.n_sites))
    edges = np.append(0, widths.cumsum()) - 0.5
    boxes = edges[:-1], np.arange(len(levels))[:, None] - 0.4, widths, 0.8
    are_bits = space.n_sites > MAX_NAMES and all(block.n_levels == 2 for block in space.blocks)
    labels = () if are_bits else palette.labels()
    draw_cells(ax, boxes, palette.colours(), labels, outline=space.n_sites <= MAX_OUTLINED)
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
    palette.add_legend(ax)
    palette.add_scale(ax)


def _draw_tiles(ax: Axes, space: Space, levels: Levels, labels: list[str]) -> None:
    """Draw each design as a small grid under its label."""
    palette, tiling = Palette(space, levels), Tiling(space.blocks[0].shape)
    height = float(np.clip(tiling.height / tiling.width, 0.2, 1.5))  # of a tile that is 1 wide
    across = min(len(levels), 4 if height > 0.7 else 3)
    for number, (colours, label) in enumerate(zip(palette.colours(), labels, strict=True)):
        left, top = 1.1 * (number % across), (height + 0.25) * (number // across)
        extent = left, left + 1, top + height, top
        ax.imshow(tiling.arrange(colours), extent=extent, interpolation="none")
        ax.text(
            left,
            top - 0.02,
            label.replace(": ", ":\n" if "," in label else ": "),
            fontsize="x-small",
            va="bottom",
        )
    ax.set(xlim=(0, 1.1 * across - 0.1), ylim=(top + height, -0.2), xticks=[], yticks=[])
    ax.set(xlabel="designs, in order along each row", frame_on=False)
    palette.add_legend(ax)
    palette.add_scale(ax)
