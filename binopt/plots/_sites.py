"""A number for each site: how much it matters to the model, or what changing it would cost."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize

from binopt._study import Result
from binopt.fabrication import change_costs, predicted_change_costs
from binopt.plots._cells import Tiling, has_named_sites
from binopt.plots._quantity import MAX_SAMPLES, Quantity
from binopt.plots._studies import LARGEST, StudyLike, design_sites, winner, without_fidelity
from binopt.plots._style import BLUE, GREY, SHADES, SIGNED_SHADES, axes, integer_ticks, literal
from binopt.space import Design, Levels, Values

N_PREDICTIONS = 8192  # shared among the changes that are tried
MIN_DESIGNS, MAX_DESIGNS = 4, 256
CHUNK_NUMBERS = 2**20  # in the rows of one prediction
MAX_NAMED = 20
COST = "cost of changing the site"


def plot_importance(
    study: StudyLike,
    *,
    output: str | None = None,
    surrogate: Any = None,
    max_samples: int = MAX_SAMPLES,
    ax: Axes | None = None,
) -> Axes:
    """Draw how far the prediction moves when one site of a told design is changed.

    A category becomes any other, and a number is drawn anew from its range, whatever the
    constraints say. The size of the change is averaged over told designs, so it counts a site that
    acts only together with others too. An array is drawn in its own shape; of named sites, the 20
    that matter most are listed.

    Parameters
    ----------
    study : optimizer or result
        Its model needs only ``predict``.
    output : str, optional
        The name of an objective, or of an output that is one number or has a limit. By default
        the study's only objective.
    surrogate : str or regressor, optional
        A model to fit anew. By default the optimizer's own is used, or "auto" for a result.
    max_samples : int, default=500
        Of a larger study, a random selection of this size is used for any new fit.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    quantity = Quantity(study, output, surrogate, max_samples)
    return draw_importance(quantity, importances(quantity), ax)


def draw_importance(quantity: Quantity, values: Values, ax: Axes | None) -> Axes:
    label = f"mean change of the predicted {literal(quantity.label)}"
    return _draw_sites(quantity.result, values, label, Normalize(0), axes(ax))


def importances(quantity: Quantity) -> Values:
    """Return the mean absolute change of the prediction when each site is changed at random."""
    space, rng = quantity.result.space, np.random.default_rng(0)
    levels = base_levels(quantity, space.n_sites)
    others = levels.copy()
    for block, own in zip(space.blocks, space.site_slices, strict=True):
        if block.is_number:
            others[:, own] = block.draw((len(levels), block.n_sites), rng)
        else:
            others[:, own] = block.shift(levels[:, own].ravel(), rng).reshape(len(levels), -1)
    after = predict_changes(quantity, levels, np.arange(space.n_sites), others.T)
    return np.abs(after - quantity.predict(space.encode(levels))).mean(axis=1)


def base_levels(quantity: Quantity, n_changes: int) -> Levels:
    """Return a random choice of told designs, fewer the more changes are to be tried on each."""
    n = int(np.clip(N_PREDICTIONS // n_changes, MIN_DESIGNS, MAX_DESIGNS))
    chosen = np.random.default_rng(0).permutation(quantity.valued)
    n -= n % len(chosen) if n > len(chosen) else 0  # each design equally often
    return quantity.result.space.decode(quantity.result.rows[np.resize(chosen, n)])


def predict_changes(quantity: Quantity, levels: Levels, sites: Any, new_levels: Levels) -> Values:
    """Return predictions as (changes, designs). Change i sets ``sites[i]`` to ``new_levels[i]``."""
    space, predictions = quantity.result.space, []
    step = max(1, CHUNK_NUMBERS // (len(levels) * space.n_columns))
    for start in range(0, len(sites), step):
        own = sites[start : start + step]
        changed = np.tile(levels, (len(own), 1, 1))
        changed[np.arange(len(own)), :, own] = new_levels[start : start + step]
        predictions.append(quantity.predict(space.encode(changed.reshape(-1, space.n_sites))))
    return np.concatenate(predictions).reshape(len(sites), len(levels))


def plot_change_costs(
    study: Any,
    func: Callable[[Design], Any] | None = None,
    *,
    key: str | int | None = None,
    surrogate: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how much worse the best design gets when each site alone is changed.

    The changes are those of `binopt.fabrication.change_costs`. A negative cost is an improvement.

    Parameters
    ----------
    study : optimizer, result or array
        A study with one objective, or the array that `change_costs` returned for any design.
    func : callable, optional
        Returns the value of a design, and is called once for each change. Without it the model
        predicts the costs, and nothing is simulated.
    key : str or int, optional
        One entry of a dict or list space, which is then drawn in its own shape.
    surrogate : str or regressor, optional
        As for `plot_importance`.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(study, StudyLike):
        return _draw_array(np.array(study, dtype=float, ndmin=1), COST, CenteredNorm(), axes(ax))
    winner(study)  # refuses a study without a single best design
    return draw_change_costs(Quantity(study, surrogate=surrogate), func, key, ax)


def draw_change_costs(
    quantity: Quantity, func: Any = None, key: str | int | None = None, ax: Axes | None = None
) -> Axes:
    result, space = quantity.result, quantity.result.space
    if func is None:
        compute, label = (
            partial(predicted_change_costs, quantity.model, result.x),
            f"predicted {COST}",
        )
    else:
        compute, label = (
            partial(change_costs, func, result.x, space, direction=result.direction),
            COST,
        )
    if key is not None:
        costs = np.atleast_1d(compute(key=key))
        return _draw_array(costs, label, CenteredNorm(), axes(ax))
    costs = np.concatenate([compute(key=name) for name in space.names], axis=None)
    return _draw_sites(result, costs, label, CenteredNorm(), axes(ax))


def _draw_sites(result: Result, values: Values, label: str, norm: Normalize, ax: Axes) -> Axes:
    """Draw a value for each site: as bars if the sites have names, and else in their array."""
    values, result = values[design_sites(result.space)], without_fidelity(result)
    if not has_named_sites(result):
        return _draw_array(values.reshape(result.space.blocks[0].shape or 1), label, norm, ax)
    order = np.argsort(-abs(values), kind="stable")[:MAX_NAMED]
    ax.barh(range(len(order)), values[order].clip(-LARGEST, LARGEST), color=BLUE)
    ax.set_yticks(range(len(order)), [literal(result.site_names[site]) for site in order])
    which = "site" if len(order) == len(values) else f"top {len(order)} of {len(values):,} sites"
    ax.set(xlabel=label, ylabel=which, ylim=(len(order) - 0.4, -0.6))
    return ax


def _draw_array(values: Values, label: str, norm: Normalize, ax: Axes) -> Axes:
    values = values.clip(-LARGEST, LARGEST)
    if values.ndim == 1:
        ax.stairs(values, np.arange(len(values) + 1) - 0.5, fill=True, color=BLUE)
        ax.set(xlabel="site", ylabel=label)
        integer_ticks(ax.xaxis)
        return ax
    tiling, shades = (
        Tiling(values.shape),
        SIGNED_SHADES if isinstance(norm, CenteredNorm) else SHADES,
    )
    image = ax.imshow(tiling.arrange(values.ravel()), shades, norm, interpolation="nearest")
    if np.isnan(values).any():
        ax.set_facecolor(GREY)  # white would read as no cost
    tiling.label(ax)
    ax.figure.colorbar(image, ax=ax, label=label)
    return ax
