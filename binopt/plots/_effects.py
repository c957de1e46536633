"""Main effects: the predicted value at each level of a site (partial dependence, Friedman 2001)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from binopt.plots._cells import MAX_NAMES, format_number, has_named_sites
from binopt.plots._quantity import MAX_SAMPLES, Quantity
from binopt.plots._sites import base_levels, importances, predict_changes
from binopt.plots._studies import StudyLike, design_sites, far_off, without_fidelity
from binopt.plots._style import (
    BLUE,
    GREY,
    SIGNED_SHADES,
    axes,
    better,
    dots,
    integer_ticks,
    literal,
)
from binopt.space import Levels, Values

MAX_SITES = 6  # that are drawn by default
NEGLIGIBLE = 0.01  # of the largest importance
N_POINTS = 7  # along the range of a number
MAX_CATEGORIES = 16  # that are drawn for one site: the best half and the worst half
MAX_TRIED = 2000  # categories of one site; of more, only the told ones are predicted
MAX_MAP_CELLS = 5000


class Effect(NamedTuple):
    """The levels of one site in the order drawn, and the mean prediction at each."""

    site: int
    block: Any
    levels: Levels
    means: Values


def plot_effects(
    study: StudyLike,
    sites: Sequence[Any] | None = None,
    *,
    output: str | None = None,
    surrogate: Any = None,
    max_samples: int = MAX_SAMPLES,
    ax: Axes | None = None,
) -> Axes:
    """Draw which level of each category is good, and how the value follows each number.

    A level's effect is the mean prediction for the told designs with the site set to that level,
    whatever the constraints say. Categories are sorted best first, and grey dots are the told
    values. A sequence of categories is drawn as a map of category against site.

    Parameters
    ----------
    study : optimizer or result
        Its model needs only ``predict``.
    sites : list, optional
        Names from ``result.site_names``. By default up to six that matter most.
    output, surrogate, max_samples
        As for `plot_importance`.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    quantity = Quantity(study, output, surrogate, max_samples)
    names = quantity.result.site_names
    if sites is None:
        if is_sequence(quantity):
            return draw_sequence_effects(quantity, ax)
        return draw_effects(quantity, leading_effects(quantity, importances(quantity)), ax)
    sites = [sites] if isinstance(sites, str) else list(sites)
    if not sites or any(name not in names for name in sites):
        raise ValueError(f"sites must list some of {names[:MAX_NAMES]}, not {sites!r}.")
    return draw_effects(quantity, [_effect(quantity, names.index(name)) for name in sites], ax)


def leading_effects(quantity: Quantity, importance: Values) -> list[Effect]:
    """Return the effects of the sites that matter most."""
    sites = design_sites(quantity.result.space)
    sites = sites[np.argsort(-importance[sites], kind="stable")[:MAX_SITES]]
    sites = sites[importance[sites] >= NEGLIGIBLE * importance[sites[0]]]
    return [_effect(quantity, site) for site in sites]


def effects_height(effects: list[Effect]) -> float:
    """Return the height in inches that gives each level a line of text."""
    return 0.9 + 0.17 * sum(len(effect.levels) + 1.5 for effect in effects)


def _effect(quantity: Quantity, site: int) -> Effect:
    space = quantity.result.space
    block: Any = next(
        b for b, own in zip(space.blocks, space.site_slices, strict=True) if site < own.stop
    )
    if not block.is_number:
        told = space.decode(quantity.result.rows[quantity.valued])[:, site].astype(int)
        levels = np.arange(block.n_allowed) if block.n_allowed <= MAX_TRIED else np.unique(told)
    elif block.n_levels <= N_POINTS + 2:
        levels = block.level_range[0] + np.arange(block.n_levels)
    else:
        levels = block.decode(np.linspace(0, 1, N_POINTS)[:, None]).ravel()
        if block.step:
            levels = levels.round().clip(*block.level_range)
        levels = np.unique(levels)
    designs, sites = base_levels(quantity, MAX_SITES * len(levels)), np.full(len(levels), site)
    means = predict_changes(quantity, designs, sites, levels[:, None]).mean(axis=1)
    order = (
        np.arange(len(levels))
        if block.is_number
        else np.argsort(quantity.sign * means, kind="stable")
    )
    if len(order) > MAX_CATEGORIES:
        order = np.delete(order, slice(MAX_CATEGORIES // 2, -MAX_CATEGORIES // 2))
    return Effect(site, block, levels[order], means[order])


def draw_effects(quantity: Quantity, effects: list[Effect], ax: Axes | None) -> Axes:
    ax, result = axes(ax, effects_height(effects)), quantity.result
    shown = quantity.valued[~far_off(quantity.sign * quantity.values[quantity.valued])]
    tried, values = result.space.decode(result.rows), quantity.values[shown]
    told = tried[shown]
    label_at: dict[float, str] = {}
    top, headings = 0.0, []
    for site, block, levels, means in effects:
        heights, heading = top + 1 + np.arange(len(levels)), literal(result.site_names[site])
        if block.is_number:
            names = [format_number(block, value) for value in block.values(levels).tolist()]
            codes = block.encode(levels[:, None]).ravel(), block.encode(told[:, [site]]).ravel()
            heights = np.interp(codes[0], codes[0][[0, -1]], heights[[0, -1]])
            told_heights = np.interp(codes[1], codes[0], heights)
            told_heights[block.is_outside(told[:, site])] = np.nan
        else:
            notes = np.where(np.isin(levels, tried[:, site]), "", " (untried)")
            pairs = zip(block.values(levels), notes, strict=True)
            names = [literal(value) + note for value, note in pairs]
            height_of = dict(zip(levels.tolist(), heights, strict=True))
            told_heights = np.array(
                [height_of.get(level, np.nan) for level in told[:, site].tolist()]
            )
            heading += f" ({len(levels)} of {block.n_allowed:,})" * (len(levels) < block.n_allowed)
        dots(ax, values, told_heights, color=GREY, alpha=0.35, markersize=3)
        ax.plot(means, heights, "o-" if block.is_number else "o", color=BLUE, label=heading)
        if top:
            ax.axhline(top - 0.75, color=GREY, linewidth=0.5)
        headings.append(len(label_at))
        label_at |= zip([top, *heights], [heading, *names], strict=True)
        top = heights[-1] + 1.5
    ax.set_yticks(list(label_at), label_at.values(), fontsize="small")
    texts = ax.get_yticklabels()
    for index in headings:
        texts[index].set_fontweight("bold")
    ax.tick_params(axis="y", length=0)
    xlabel = f"{literal(quantity.label)}{_better(quantity)}: mean prediction in blue, told in grey"
    ax.set(xlabel=xlabel, ylim=(top - 0.75, -0.75))
    return ax


def is_sequence(quantity: Quantity) -> bool:
    """Tell whether the space is one line of categories that fits in a map."""
    block = (result := without_fidelity(quantity.result)).space.blocks[0]
    is_line = not (has_named_sites(result) or block.is_number) and len(block.shape) == 1
    return (
        is_line
        and block.n_allowed <= MAX_NAMES
        and block.n_allowed * block.n_sites <= MAX_MAP_CELLS
    )


def draw_sequence_effects(quantity: Quantity, ax: Axes | None) -> Axes:
    """Draw the effect of each category at each site, relative to the mean of that site."""
    block = without_fidelity(quantity.result).space.blocks[0]
    levels, positions = np.indices((block.n_allowed, block.n_sites)).reshape(2, -1)
    sites = design_sites(quantity.result.space)[positions]
    predictions = predict_changes(
        quantity, base_levels(quantity, len(sites)), sites, levels[:, None]
    )
    means = predictions.mean(axis=1).reshape(block.n_allowed, -1)

    ax = axes(ax, sequence_height(quantity))
    shades = (
        SIGNED_SHADES if quantity.sign > 0 else SIGNED_SHADES.removesuffix("_r")
    )  # blue is good
    image = ax.imshow(
        means - means.mean(axis=0), shades, CenteredNorm(), aspect="auto", interpolation="nearest"
    )
    categories = np.arange(block.n_allowed)
    ax.set_yticks(categories, map(literal, block.values(categories)))
    ax.set(xlabel="site")
    integer_ticks(ax.xaxis)
    label = f"effect on {literal(quantity.label)}\n{_better(quantity)}"
    ax.figure.colorbar(image, ax=ax, label=label.strip())
    return ax


def sequence_height(quantity: Quantity) -> float:
    return 2 + 0.15 * max(block.n_allowed for block in quantity.result.space.blocks)


def _better(quantity: Quantity) -> str:
    return better(quantity.sign) if quantity.is_objective else ""
