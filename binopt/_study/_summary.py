"""From the trials of a study to its result."""

import copy
import math
from typing import Any

import numpy as np

from binopt._study._goal import limit_text
from binopt._study._history import History
from binopt._study._ranking import leading_indices
from binopt._study._result import Result
from binopt.space import Values


def summarize(
    history: History, scores: Values, columns: list[Any] | None, related: list[dict[str, Any]]
) -> Result:
    """Return the result in which `scores`, of shape (trials, objectives), decide who wins."""
    goal, told, feasible = history.goal, history.told, history.feasible & history.at_target
    designs = history.space.inverse_transform(history.rows)
    leaders = leading_indices(goal.signs * scores, feasible)
    leaders = list({told[index].class_key: index for index in leaders[::-1]}.values())[::-1]
    x: Any = [copy.deepcopy(designs[index]) for index in leaders]
    best_trial: Any = [told[index].number for index in leaders]
    fun: Any = scores[leaders]
    if goal.n_objectives == 1:
        x, best_trial, fun = (x[0], best_trial[0], fun.item(0)) if leaders else (None, None, np.nan)
    broken = zip(told, history.broken_rules, strict=True)
    result = Result(
        x=x,
        fun=fun,
        best_trial=best_trial,
        x_iters=designs,
        rows=history.rows,
        func_vals=history.values.copy(),
        outputs=[dict(trial.outputs or {}) for trial in told],
        scores=scores.reshape(history.values.shape),
        feasible=feasible,
        at_target=history.at_target,
        costs=history.costs,
        cost=math.fsum(history.costs),
        related=related,
        violation=history.violation,
        excluded={trial.number: rule for trial, rule in broken if rule},
        nearest_miss=None,
        trials=[trial.number for trial in told],
        infos=[None if trial.info is None else copy.deepcopy(trial.info) for trial in told],
        errors=[trial.error for trial in told],
        asked_at=np.array([trial.asked_at for trial in told], dtype=float),
        told_at=np.array([trial.told_at for trial in told], dtype=float),
        nfev=len(told),
        n_initial=0,
        success=bool(leaders),
        goal=goal,
        direction=goal.direction,
        space=history.space,
        site_names=list(columns or history.space.site_names),
    )
    is_miss = (result.violation > 0) & result.at_target & ~history.broken_rules.astype(bool)
    if not leaders and is_miss.any():
        nearest = int(np.flatnonzero(is_miss)[result.violation[is_miss].argmin()])
        result.nearest_miss = told[nearest].number
        result.message = result.limits_message = (
            f"No design keeps the limits yet. The nearest miss is trial {result.nearest_miss}, "
            f"which misses {_misses(history, nearest)}."
        )
    return result


def _misses(history: History, index: int) -> str:
    limits = zip(history.goal.limits.items(), history.excess[index], strict=True)
    return " and ".join(
        f"{limit_text(name, *limit)} by {excess:.3g}" for (name, limit), excess in limits if excess
    )
