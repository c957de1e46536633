"""Reading a study, which is an optimizer or a result, without changing it."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from binopt._optimizer import BinaryActiveOptimizer
from binopt._study import OUTLIER_GAP, Result, relative_gaps
from binopt.space import Design, Fidelity, Space, Values

StudyLike: TypeAlias = BinaryActiveOptimizer | Result
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

LARGEST = 1e300  # values are clipped to this, so that sums and axis margins cannot overflow


def as_result(study: Any) -> Result:
    """Return what a study has found so far, which may be nothing."""
    if isinstance(study, BinaryActiveOptimizer):
        study.study_.refresh()
        return study.summarize()
    if not isinstance(study, Result):
        raise TypeError(f"Expected an optimizer or its result, not {type(study).__name__}.")
    return study


def as_table(result: Result, values: Values) -> Values:
    """Return `func_vals` or `scores` with a column for each objective, clipped for drawing."""
    return values.reshape(-1, result.goal.n_objectives).clip(-LARGEST, LARGEST)


def failures(result: Result) -> Mask:
    return np.isnan(as_table(result, result.func_vals)[:, 0])


def indices_of(result: Result, trials: Any) -> Indices:
    """Return the positions among the told of a trial number, a list of them, or None."""
    index_of = {number: index for index, number in enumerate(result.trials)}
    return np.array([index_of[n] for n in np.ravel(trials) if n is not None], dtype=np.intp)


def design_sites(space: Space) -> Indices:
    """Return all sites but that of a `Fidelity`, which is no part of the design."""
    return np.flatnonzero(space.per_site(lambda block: not isinstance(block, Fidelity)))


def without_fidelity(result: Result) -> Result:
    """Return a result for drawing its designs. A single array that is left loses its name."""
    space, sites = result.space, design_sites(result.space)
    if not 0 < len(sites) < space.n_sites:
        return result
    blocks = {n: b for n, b in zip(space.names, space.blocks, strict=True) if n != space.fidelity}
    first, *others = blocks.values()
    rest = Space(blocks if others or not first.shape else first)
    rows = rest.rows_of([[each[site] for site in sites] for each in space.values_of(result.rows)])
    designs, best = rest.inverse_transform(rows), indices_of(result, result.best_trial)
    x = [designs[index] for index in best]
    changes = {"space": rest, "site_names": rest.site_names, "rows": rows}
    changes |= {"x_iters": designs, "x": x[0] if x and result.goal.n_objectives == 1 else x}
    return Result({**result, **changes})


def output_values(result: Result, name: str) -> Values:
    """Return an output of each trial. Of a limited array, that is the entry nearest its limit."""
    low, high = np.array(result.goal.limits.get(name, (None, None)), dtype=float)  # None is NaN
    values = np.full(result.nfev, np.nan)
    for index in np.flatnonzero(~failures(result)):
        if name not in result.outputs[index]:
            continue
        entries = np.ravel(result.outputs[index][name])
        if np.iscomplexobj(entries) or (len(entries) > 1 and name not in result.goal.limits):
            raise ValueError(f"The output {name!r} is not one real number, so it cannot be drawn.")
        values[index] = entries[np.fmax(low - entries, entries - high).argmax()]
    if (
        result.nfev
        and not any(name in outputs for outputs in result.outputs)
        and not failures(result).all()
    ):
        known = dict.fromkeys(
            [*result.goal.names, *(key for each in result.outputs for key in each)]
        )
        raise ValueError(f"There is no output {name!r}; choose from {list(known)[:20]}.")
    return values.clip(-LARGEST, LARGEST)


def far_off(losses: Values) -> Mask:
    """Return which losses, such as a penalty of 1e30, would flatten all others on an axis."""
    distinct = np.unique(losses[np.isfinite(losses)])
    if len(distinct) > 2:
        gaps = relative_gaps(distinct.clip(-LARGEST, LARGEST)).clip(max=LARGEST)
        # A converged search has a tiny median deviation, so the gap must also dwarf the range of
        # the better values. At least half of the distinct values stay on the axis.
        is_wide = gaps[1:] / OUTLIER_GAP > gaps[:-1].cumsum().clip(min=1)
        is_wide[: len(distinct) // 2 - 1] = False
        if is_wide.any():
            return losses > distinct[1 + is_wide.argmax()]
    return np.zeros(losses.shape, dtype=bool)


def check_success(result: Result) -> None:
    if result.nearest_miss is not None:
        raise ValueError(
            "There is no design to draw: none keeps the limits. The nearest miss is trial "
            f"{result.nearest_miss}."
        )
    if not result.success:
        raise ValueError("There is no design to draw: none is feasible and has a value.")


def winner(x: Any) -> Design:
    """Return the best design of a study, or `x` itself if it is a design."""
    if not isinstance(x, StudyLike):
        return x
    check_success(result := as_result(x))
    if result.goal.n_objectives > 1:
        raise ValueError(
            "A study with several objectives has no single best design. Pass one of result.x, or "
            "draw them side by side with plot_near_optimal."
        )
    return without_fidelity(result).x
