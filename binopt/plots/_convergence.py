"""The best value against the number of evaluations."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from binopt._study import SIGNS, Result
from binopt.plots._studies import LARGEST, as_result, far_off
from binopt.plots._style import (
    BLACK,
    GREY,
    PURPLE,
    RED,
    axes,
    dots,
    integer_ticks,
    legend,
    literal,
    next_series,
)
from binopt.space import Values

STEPS: dict[str, Any] = {"drawstyle": "steps-post"}


def plot_convergence(
    *runs: Any, true_minimum: float | None = None, yscale: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the best feasible value after each evaluation.

    A failure counts as an evaluation. A noisy study is drawn by its last model's estimates. A
    single run also shows every value, and marks failed and infeasible designs.

    Parameters
    ----------
    *runs : result or optimizer, a list of those, or (label, either)
        A list is drawn as its median, in a band from its best run to its worst. Where one of its
        runs has ended or has no value yet, the others are drawn alone.
    true_minimum : float, optional
        The best possible value, if it is known; when maximizing, the maximum.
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
    if len(directions := {result.direction for result in results}) != 1:
        raise ValueError("Pass one run or more, which all minimize or all maximize.")
    sign = SIGNS[directions.pop()]
    ax = axes(ax)
    if yscale is not None:
        ax.set_yscale(yscale)

    for number, (label, group) in enumerate(groups, 1):
        name = label or ("best so far" if len(groups) == 1 else f"run {number}")
        if any(result.is_estimate for result in group):
            name += " (model's estimate)"
        _draw_group(ax, [_least_loss(result) for result in group], sign, name)
    if true_minimum is not None:
        ax.axhline(true_minimum, color=BLACK, linestyle=":", linewidth=1, label="best possible")
    if len(results) == 1:
        _draw_evaluations(ax, results[0], sign, true_minimum)

    better = "lower" if sign > 0 else "higher"
    quantity = "value" if len(results) == 1 else "best value so far"
    ax.set(xlabel="evaluations", ylabel=f"{quantity} ({better} is better)")
    integer_ticks(ax.xaxis)
    corner = "upper right" if sign > 0 else "lower right"
    legend(ax, loc=corner, bbox_to_anchor=(0, 0.04, 1, 0.92))  # clear of the marks on the edge
    return ax


def _read_group(entry: Any) -> tuple[str, list[Result]]:
    label = ""
    if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str):
        label, entry = literal(entry[0]), entry[1]
    if not (group := list(map(as_result, entry if isinstance(entry, list | tuple) else [entry]))):
        raise ValueError("A list of runs is empty.")
    return label, group


def _least_loss(result: Result) -> Values:
    """Return the least signed score after each evaluation: infinite before the first."""
    counts = result.feasible & ~np.isnan(result.scores)
    losses = SIGNS[result.direction] * result.scores.clip(-LARGEST, LARGEST)
    return np.minimum.accumulate(np.where(counts, losses, np.inf))


def _draw_group(ax: Axes, curves: list[Values], sign: int, name: str) -> None:
    def drawn(losses: Values) -> Values:
        return np.where(np.isfinite(losses), sign * losses, np.nan)

    style = next_series(ax)
    shared = np.array([curve[: min(map(len, curves))] for curve in curves])
    counts = np.arange(1, shared.shape[1] + 1)
    label = name if len(curves) == 1 else f"{name}: median and range of {len(curves)}"
    ax.plot(counts, drawn(np.median(shared, axis=0)), label=label, zorder=3, **STEPS, **style)
    if len(curves) == 1:
        return
    colour, best, worst = style["color"], drawn(shared.min(axis=0)), drawn(shared.max(axis=0))
    ax.fill_between(counts, best, worst, step="post", color=colour, alpha=0.2, linewidth=0)
    banded = counts[~np.isnan(worst)]
    for curve in curves:
        alone = drawn(curve)
        alone[banded[1:-1] - 1] = np.nan  # keep the end points, so the line joins the band
        if np.isfinite(curve).sum() > len(banded):
            ax.plot(np.arange(1, len(curve) + 1), alone, color=colour, linewidth=0.6, **STEPS)


def _draw_evaluations(ax: Axes, result: Result, sign: int, optimum: float | None) -> None:
    counts, values = np.arange(1, result.nfev + 1), result.func_vals.clip(-LARGEST, LARGEST)
    failed, feasible = np.isnan(values), result.feasible
    far = far_off(sign * values) & (ax.get_yscale() == "linear")
    near = ~failed & ~far

    def mark(which: NDArray[np.bool_], name: str, heights: Values, **style: Any) -> None:
        dots(ax, counts[which], heights[which], label=f"{name} ({which.sum():,})", **style)

    mark(near & feasible, "evaluated", values, color=GREY, alpha=0.5)
    hollow = {"marker": "s", "markerfacecolor": "none", "markeredgewidth": 0.8}
    mark(near & ~feasible, "infeasible", values, color=PURPLE, **hollow)
    edge = np.full(result.nfev, 0.98 if sign > 0 else 0.02)
    on_edge = {"transform": ax.get_xaxis_transform(), "markersize": 5}
    mark(failed, "failed", edge, marker="x", color=RED, markeredgewidth=1, **on_edge)
    mark(far, "off the scale", edge, marker="^" if sign > 0 else "v", color=BLACK, **on_edge)

    ax.set_ymargin(0.08)
    ax.update_datalim([(0, 0), (max(1, result.nfev), 0)], updatey=False)
    ax.autoscale_view()
    if far.any():
        shown = np.append(values[near], [] if optimum is None else optimum)
        margin = 0.08 * np.ptp(shown)
        ax.set_ylim(shown.min() - margin, shown.max() + margin)
    if failed.all():
        ax.set_yticks([])
