"""The best value, or the hypervolume, against the number of evaluations."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from moocore import hypervolume
from numpy.typing import ArrayLike

from binopt._study import Result
from binopt.plots._studies import Mask, as_result, as_table, failures, far_off, indices_of
from binopt.plots._style import (
    BLACK,
    EVALUATED,
    GREEN,
    INFEASIBLE,
    MAX_VECTOR_POINTS,
    NEAREST_MISS,
    RED,
    axes,
    better,
    dots,
    integer_ticks,
    legend,
    literal,
    next_series,
)
from binopt.space import Values

STEPS: dict[str, Any] = {"drawstyle": "steps-post"}
MAX_VOLUMES = 100  # hypervolumes that are computed for one run


def plot_convergence(
    *runs: Any,
    true_minimum: float | None = None,
    reference: ArrayLike | None = None,
    yscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the best feasible value, or the hypervolume of several objectives, as a run goes on.

    A failure counts as an evaluation. A noisy study is drawn by its last model's estimates. A
    single run also marks failed and infeasible designs, and with one objective shows every value.
    With a `Fidelity`, the axis counts cost.

    Parameters
    ----------
    *runs : result or optimizer, a list of those, or (label, either)
        A list is drawn as its median, in a band from its best run to its worst. Where one of its
        runs has ended or has no value yet, the others are drawn alone.
    true_minimum : float, optional
        The best possible value or hypervolume, if it is known; when maximizing, the maximum.
    reference : array-like, optional
        As for `Result.hypervolume`. By default, a tenth of each objective's range beyond its worst
        feasible value in any run.
    yscale : str, optional
        Such as ``"log"``.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    groups = [_read_group(entry) for entry in runs]
    results = [result for _, group in groups for result in group]
    if len({tuple(result.goal.signs) for result in results}) != 1:
        raise ValueError("Pass one run or more, which all minimize or all maximize each objective.")
    goal, is_single = results[0].goal, len(results) == 1
    if goal.n_objectives == 1:
        if reference is not None:
            raise ValueError("reference is for the hypervolume of several objectives.")
        sign, curve, line = goal.sign, _least_loss, "best so far"
        ylabel = "value" if goal.names == ["y"] else literal(goal.names[0])
        ylabel = (ylabel if is_single else f"best {ylabel} so far") + better(sign)
    else:
        corner = _reference_losses(results, reference)
        sign, curve, line = -1, partial(_negative_volumes, corner=corner), "hypervolume"
        point = ", ".join(f"{value:z.4g}" for value in goal.signs * corner)
        ylabel = f"hypervolume{better(sign)}\nfrom ({point})"
    ax = axes(ax)
    if yscale is not None:
        ax.set_yscale(yscale)

    for number, (label, group) in enumerate(groups, 1):
        name = label or (line if len(groups) == 1 else f"run {number}")
        if any(result.is_estimate for result in group):
            name += " (model's estimate)"
        _draw_group(ax, [(each.costs.cumsum(), curve(each)) for each in group], sign, name)
    if true_minimum is not None:
        ax.axhline(true_minimum, color=BLACK, linestyle=":", linewidth=1, label="best possible")
    if is_single:
        _draw_evaluations(ax, results[0], sign, true_minimum)

    has_costs = any(result.space.fidelity is not None for result in results)
    ax.set(xlabel="cost" if has_costs else "evaluations", ylabel=ylabel)
    if not has_costs:
        integer_ticks(ax.xaxis)
    place = "upper right" if sign > 0 else "lower right"
    if is_single and results[0].nfev <= MAX_VECTOR_POINTS:  # finding a free place takes time
        place = "best"
    legend(ax, loc=place, bbox_to_anchor=(0, 0.04, 1, 0.92))  # clear of the marks on the edge
    return ax


def _read_group(entry: Any) -> tuple[str, list[Result]]:
    label = ""
    if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str):
        label, entry = literal(entry[0]), entry[1]
    if not (group := list(map(as_result, entry if isinstance(entry, list | tuple) else [entry]))):
        raise ValueError("A list of runs is empty.")
    return label, group


def _feasible_losses(result: Result) -> Values:
    """Return the signed scores as (trials, objectives), infinite for a trial that cannot win."""
    can_win = result.feasible & ~failures(result)
    return np.where(can_win[:, None], result.goal.signs * as_table(result, result.scores), np.inf)


def _least_loss(result: Result) -> Values:
    return np.minimum.accumulate(_feasible_losses(result)[:, 0])


def _reference_losses(results: list[Result], reference: ArrayLike | None) -> Values:
    signs = results[0].goal.signs
    if reference is not None:
        results[0].hypervolume(reference)  # which checks it
        return signs * np.ravel(reference)
    corner = np.zeros(len(signs))
    for index, losses in enumerate(np.vstack(list(map(_feasible_losses, results))).T):
        if len(near := losses[np.isfinite(losses) & ~far_off(losses)]):
            corner[index] = near.max() + (np.ptp(near) or abs(near[0]) or 1) / 10
    return corner


def _negative_volumes(result: Result, corner: Values) -> Values:
    """Return minus the hypervolume after each evaluation: infinite until one is feasible."""
    losses = _feasible_losses(result)
    front, gains = losses[:0], []  # the trials that were not dominated when they were told
    for index in np.flatnonzero(np.isfinite(losses[:, 0])):
        if not (front <= losses[index]).all(axis=1).any():
            front = np.vstack([front[~(losses[index] <= front).all(axis=1)], losses[index]])
            gains.append(index)
    curve = np.full(result.nfev, np.inf)
    for n in np.linspace(0, len(gains) - 1, min(len(gains), MAX_VOLUMES)).round().astype(int):
        curve[gains[n] :] = -hypervolume(losses[gains[: n + 1]], corner)
    return curve


def _draw_group(ax: Axes, runs: list[tuple[Values, Values]], sign: int, name: str) -> None:
    """Draw runs, each given as the cost and the least loss after each of its evaluations."""

    def drawn(losses: Values) -> Values:
        return np.where(np.isfinite(losses), sign * losses, np.nan)

    grid = np.unique(np.concatenate([spent for spent, _ in runs]))
    grid = grid[grid <= min(spent.max(initial=0) for spent, _ in runs)]
    shared = np.array([np.append(np.inf, y)[x.searchsorted(grid, "right")] for x, y in runs])
    style = next_series(ax)
    label = name if len(runs) == 1 else f"{name}: median and range of {len(runs)}"
    ax.plot(grid, drawn(np.median(shared, axis=0)), label=label, zorder=3, **STEPS, **style)
    if len(runs) == 1:
        return
    colour, best, worst = style["color"], drawn(shared.min(axis=0)), drawn(shared.max(axis=0))
    ax.fill_between(grid, best, worst, step="post", color=colour, alpha=0.2, linewidth=0)
    banded = grid[~np.isnan(worst)]
    for spent, losses in runs:
        if (np.isfinite(losses) & ~np.isin(spent, banded)).any():
            # The band's end points stay, so that the line joins it.
            alone = np.where(np.isin(spent, banded[1:-1]), np.nan, drawn(losses))
            ax.plot(spent, alone, color=colour, linewidth=0.6, **STEPS)


def _draw_evaluations(ax: Axes, result: Result, sign: int, optimum: float | None) -> None:
    spent, failed = result.costs.cumsum(), failures(result)
    counted = ~failed & result.at_target
    edge = np.full(result.nfev, 0.98 if sign > 0 else 0.02)  # the worse one, in axes coordinates
    on_edge = {"transform": ax.get_xaxis_transform(), "markersize": 5}

    def mark(which: Mask, name: str, heights: Values, **style: Any) -> None:
        dots(ax, spent[which], heights[which], label=f"{name} ({which.sum():,})", **style)

    ax.set_ymargin(0.08)
    ax.update_datalim([(0, 0), (result.cost or 1, 0)], updatey=False)
    ax.autoscale_view()
    if result.goal.n_objectives > 1:
        mark(counted & ~result.feasible, "infeasible", edge, **INFEASIBLE, **on_edge)
    else:
        values = np.where(counted, as_table(result, result.func_vals)[:, 0], np.nan)
        far = far_off(sign * values) & (ax.get_yscale() == "linear")
        near, miss = counted & ~far, indices_of(result, result.nearest_miss)
        mark(near & result.feasible, "evaluated", values, **EVALUATED)
        mark(near & ~result.feasible, "infeasible", values, **INFEASIBLE)
        mark(far, "off the scale", edge, marker="^" if sign > 0 else "v", color=BLACK, **on_edge)
        label = f"nearest miss: trial {result.nearest_miss}"
        dots(ax, spent[miss], values[miss], label=label, **NEAREST_MISS)
        if far.any():
            shown = np.append(values[near], [] if optimum is None else optimum)
            margin = 0.08 * np.ptp(shown)
            ax.set_ylim(shown.min() - margin, shown.max() + margin)
    # A cheaper fidelity may be on another scale, so only the time of its trials is drawn.
    mark(
        ~failed & ~counted, "cheaper", edge, marker="|", color=GREEN, markeredgewidth=0.6, **on_edge
    )
    mark(failed, "failed", edge, marker="x", color=RED, markeredgewidth=1, **on_edge)
    if not counted.any() or (result.goal.n_objectives > 1 and not result.success):
        ax.set_yticks([])
