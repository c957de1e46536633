"""The trade-off between objectives, or between an objective and its limits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from binopt._study import Result
from binopt.plots._studies import (
    Mask,
    StudyLike,
    as_result,
    as_table,
    failures,
    far_off,
    indices_of,
    output_values,
)
from binopt.plots._style import (
    BESIDE,
    BLACK,
    BLUE,
    EVALUATED,
    INFEASIBLE,
    MAX_VECTOR_POINTS,
    NEAREST_MISS,
    RED,
    axes,
    better,
    dots,
    legend,
    literal,
)
from binopt.space import Values

MAX_AXES = 10
LIMIT: dict[str, Any] = {"color": RED, "linewidth": 0}


class Dimension(NamedTuple):
    """An objective or an output along one axis."""

    name: str
    values: Values
    sign: int  # 0 for an output that is no objective
    limit: tuple[float | None, float | None]

    @property
    def label(self) -> str:
        return literal(self.name) + (better(self.sign) if self.sign else "")

    @property
    def is_far(self) -> Mask:
        """Which values lie so far on the bad side that they would flatten the others."""
        low, high = self.limit
        signs = [self.sign] if self.sign else [-1] * (low is not None) + [1] * (high is not None)
        return np.any([np.isinf(self.values), *(far_off(s * self.values) for s in signs)], axis=0)

    def span(self, shown: Mask) -> tuple[float, float]:
        """Return a range that holds the shown values and the limits."""
        ends = [*self.values[shown], *(bound for bound in self.limit if bound is not None)] or [0]
        margin = 0 if np.ptp(ends) else abs(ends[0]) / 10 or 1
        return min(ends) - margin, max(ends) + margin


def plot_pareto(
    study: StudyLike, outputs: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the Pareto set among all trials, with the limits.

    Two quantities are drawn against each other. More are drawn in parallel coordinates, a line for
    each trial, with the better end of each objective on top. While no trial keeps the limits, the
    nearest miss is marked. A noisy study is drawn by its model's estimates.

    Parameters
    ----------
    study : result or optimizer
        One with several objectives, or with limits.
    outputs : list of str, optional
        Two to ten names of objectives or outputs. By default the objectives, or a single one and
        its limited outputs. Of a limited array, the entry nearest its limit is drawn.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    result = as_result(study)
    goal = result.goal
    if outputs is None:
        outputs = goal.names if goal.n_objectives > 1 else goal_names(result)
    if isinstance(outputs, str) or not 2 <= len(outputs) <= MAX_AXES:
        raise ValueError(
            f"A trade-off needs 2 to {MAX_AXES} objectives or outputs, not {outputs!r}. Name them "
            "with outputs=, or draw a single objective with plot_convergence."
        )
    dimensions = [_dimension(result, name) for name in outputs]
    has_values = ~np.isnan([each.values for each in dimensions]).any(axis=0) & result.at_target
    leading, miss = (np.zeros(result.nfev, dtype=bool) for _ in range(2))
    leading[indices_of(result, result.best_trial)] = True
    miss[indices_of(result, result.nearest_miss)] = True
    far = np.any([each.is_far for each in dimensions], axis=0) & has_values & ~leading & ~miss
    shown = has_values & ~far
    best = ("Pareto set" if goal.n_objectives > 1 else "best") + ", estimated" * result.is_estimate
    groups = [
        ("infeasible", shown & ~result.feasible, INFEASIBLE),
        ("evaluated", shown & result.feasible & ~leading, EVALUATED),
        (best, shown & leading, {"color": BLUE, "markersize": 6}),
        (f"nearest miss: trial {result.nearest_miss}", shown & miss, NEAREST_MISS),
    ]
    groups = [
        (name + f" ({mask.sum():,})" * (style is not NEAREST_MISS), mask, style)
        for name, mask, style in groups
        if mask.any()
    ]

    ax = axes(ax)
    if len(dimensions) == 2:
        _draw_scatter(ax, dimensions, groups, shown)
        if goal.n_objectives == 2 and set(outputs) == set(goal.names):
            _draw_front(ax, dimensions[0], dimensions[1], leading)
    else:
        _draw_parallel(ax, dimensions, groups, shown)
    cheap = ~result.at_target & ~failures(result)
    for name, mask in ("failed", failures(result)), ("off the scale", far), ("cheaper", cheap):
        if mask.any():
            ax.plot([], [], " ", label=f"{name}, not drawn ({mask.sum():,})")
    legend(ax, **BESIDE)
    return ax


def goal_names(result: Result) -> list[str]:
    """Return the names of the objectives and then of the limited outputs, as many as are drawn."""
    return list(dict.fromkeys([*result.goal.names, *result.goal.limits]))[:MAX_AXES]


def _dimension(result: Result, name: str) -> Dimension:
    goal, limit = result.goal, result.goal.limits.get(name, (None, None))
    if name not in goal.names:
        return Dimension(name, output_values(result, name), 0, limit)
    column = goal.names.index(name)
    if goal.objectives[column] != name:  # it only shares its name with the limited output
        limit = None, None
    return Dimension(name, as_table(result, result.scores)[:, column], goal.signs[column], limit)


def _draw_scatter(ax: Axes, dimensions: list[Dimension], groups: list[Any], shown: Mask) -> None:
    x, y = dimensions
    for name, mask, style in groups:
        dots(ax, x.values[mask], y.values[mask], label=name, **style)
    label: str | None = "outside a limit"
    for each, shade, set_range in (x, ax.axvspan, ax.set_xlim), (y, ax.axhspan, ax.set_ylim):
        low, high = each.span(shown)
        ends = low - 0.06 * (high - low), high + 0.06 * (high - low)
        for end, bound in zip(ends, each.limit, strict=True):
            if bound is not None:
                shade(end, bound, label=label, alpha=0.12, **LIMIT)
                label = None
        set_range(ends)
    ax.set(xlabel=x.label, ylabel=y.label)


def _draw_front(ax: Axes, x: Dimension, y: Dimension, leading: Mask) -> None:
    """Draw the edge of the region that the Pareto set dominates."""
    order = np.flatnonzero(leading)[np.argsort(x.sign * x.values[leading])]
    ax.plot(x.values[order], y.values[order], color=BLUE, linewidth=1, drawstyle="steps-post")


def _draw_parallel(ax: Axes, dimensions: list[Dimension], groups: list[Any], shown: Mask) -> None:
    positions, heights = np.arange(len(dimensions)), []
    label: str | None = "outside a limit"
    for position, each in enumerate(dimensions):
        bottom, top = each.span(shown)[:: -1 if each.sign > 0 else 1]
        heights.append((np.where(shown, each.values, bottom) - bottom) / (top - bottom))
        ax.plot([position, position], [0, 1], color=BLACK, linewidth=0.8)
        for text, height, side in (f"{bottom:.4g}", -0.04, "top"), (f"{top:.4g}", 1.04, "bottom"):
            ax.text(position, height, text, ha="center", va=side, size="small")
        for end, bound in zip(sorted([bottom, top]), each.limit, strict=True):
            if bound is not None:
                edges = (np.array([end, bound]) - bottom) / (top - bottom)
                edges[0] += 0.06 * (edges[0] - 0.5)  # visible also where no trial is outside
                sides = position - 0.06, position + 0.06
                ax.fill_between(sides, *edges, label=label, zorder=3, alpha=0.35, **LIMIT)
                label = None
    for name, mask, style in groups:
        lines = np.stack(np.broadcast_arrays(positions, np.transpose(heights)[mask]), axis=-1)
        is_marked = "markersize" in style
        look = {"linewidth": 1.2, "alpha": 0.8} if is_marked else {"linewidth": 0.5, "alpha": 0.35}
        look["rasterized"] = len(lines) > MAX_VECTOR_POINTS / 5
        dash = "--" if style is INFEASIBLE else "-"
        ax.add_collection(
            LineCollection(list(lines), color=style["color"], linestyle=dash, label=name, **look)
        )
    aims = {1: "\n(minimize)", -1: "\n(maximize)", 0: ""}
    labels = [literal(each.name) + aims[each.sign] for each in dimensions]
    ax.set_xticks(positions, labels, fontsize="small" if len(labels) < 6 else "xx-small")
    ax.set(xlim=(-0.3, positions[-1] + 0.3), ylim=(-0.12, 1.12), yticks=[], frame_on=False)
    ax.tick_params(length=0)
