"""Which sites matter, as any model sees it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from binopt._optimizer import BinaryActiveOptimizer
from binopt._study import Result
from binopt.plots._cells import Tiling, is_grid
from binopt.plots._studies import (
    LARGEST,
    MAX_SAMPLES,
    Indices,
    StudyLike,
    as_result,
    model_of,
    sample_trials,
)
from binopt.plots._style import BLUE, SHADES, axes, integer_ticks, literal
from binopt.space import Categorical, Rows, Space, Values

N_PREDICTIONS = 8192  # shared among the sites
MIN_DESIGNS, MAX_DESIGNS = 4, 256
CHUNK_NUMBERS = 2**20  # in the rows of one prediction
MAX_NAMED = 20
LABEL = "mean change of the predicted value"


def plot_importance(
    study: StudyLike,
    *,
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
    result = as_result(study)
    told = sample_trials(result, max_samples)
    return draw_importance(model_of(study, result, surrogate, max_samples), result, told, ax)


def draw_importance(
    fit: BinaryActiveOptimizer, result: Result, told: Indices, ax: Axes | None
) -> Axes:
    space = result.space
    effects = _effects(fit, space, result.rows[told[~np.isnan(result.func_vals[told])]])

    ax = axes(ax)
    if (space.form is not None and not is_grid(space)) or result.site_names != space.site_names:
        order = np.argsort(-effects, kind="stable")[:MAX_NAMED]
        ax.barh(range(len(order)), effects[order], color=BLUE)
        ax.set_yticks(range(len(order)), [literal(result.site_names[site]) for site in order])
        which = (
            "site" if len(order) == len(effects) else f"top {len(order)} of {len(effects):,} sites"
        )
        ax.set(xlabel=LABEL, ylabel=which, ylim=(len(order) - 0.4, -0.6))
    elif is_grid(space):
        tiling = Tiling(space.blocks[0].shape)
        image = ax.imshow(tiling.arrange(effects), cmap=SHADES, vmin=0, interpolation="nearest")
        tiling.label(ax)
        ax.figure.colorbar(image, ax=ax, label=LABEL)
    else:
        ax.stairs(effects, np.arange(len(effects) + 1) - 0.5, fill=True, color=BLUE)
        ax.set(xlabel="site", ylabel=LABEL)
        integer_ticks(ax.xaxis)
    return ax


def _effects(fit: BinaryActiveOptimizer, space: Space, rows: Rows) -> Values:
    rng = np.random.default_rng(0)
    n = int(np.clip(N_PREDICTIONS // space.n_sites, MIN_DESIGNS, MAX_DESIGNS))
    rows = np.resize(rng.permutation(rows)[:n], (n, space.n_columns))
    levels = space.decode(rows)
    others = levels.copy()
    for block, own in zip(space.blocks, space.site_slices, strict=True):
        if isinstance(block, Categorical):
            others[:, own] = block.shift(levels[:, own].ravel(), rng).reshape(n, -1)
        else:
            others[:, own] = block.draw((n, block.n_sites), rng)

    def predict(rows: Rows) -> Values:
        return np.clip(fit.predict_rows(rows), -LARGEST, LARGEST).reshape(-1, n)

    before, sites, effects = predict(rows), np.arange(space.n_sites), []
    step = max(1, CHUNK_NUMBERS // rows.size)
    for start in sites[::step]:
        is_changed = sites[start : start + step, None, None] == sites
        changed = space.encode(np.where(is_changed, others, levels).reshape(-1, space.n_sites))
        effects.append(np.abs(predict(changed) - before).mean(axis=1))
    return np.concatenate(effects)
