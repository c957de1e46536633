"""The state, the value and the broken rule that a trial has under a goal and a space."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from binopt._inputs import OutputError, Shapes, add_shapes
from binopt._study._goal import Goal
from binopt._study._trial import Trial
from binopt.space import Space

ShapesOf = Callable[[Trial], Shapes]  # those that a trial's outputs must have, and are added to


def scored(trial: Trial, goal: Goal, shapes: ShapesOf) -> Trial:
    """Return a trial with the state and the value that its outputs have under `goal`."""
    try:
        value = goal.score(trial.outputs)
        if isinstance(value, float) and math.isnan(value):
            error = None if trial.state == "unusable" else trial.error
            return replace(trial, state="failed", value=np.nan, error=error)
        add_shapes(shapes(trial), trial.outputs or {})
    except OutputError as error:
        return unusable(trial, error)
    return replace(trial, state="complete", value=value, error=None)


def unusable(trial: Trial, error: OutputError) -> Trial:
    return replace(trial, state="unusable", value=np.nan, error=str(error))


def rescored(trials: list[Trial], goal: Goal, shapes: ShapesOf) -> list[Trial]:
    """Return the trials under `goal`. Those that it does not change are the same objects."""

    def under_goal(old: Trial) -> Trial:
        if not (old.is_told or old.state == "unusable"):
            return old
        new = scored(old, goal, shapes)
        is_same = new.state == old.state and np.array_equal(new.value, old.value, equal_nan=True)
        return old if is_same else new

    return list(map(under_goal, trials))


def under_new_goal(trials: list[Trial], old: Goal, goal: Goal, shapes: ShapesOf) -> list[Trial]:
    """Do as `rescored`, but refuse a goal that would leave no trial with a value."""
    if goal.absent_functions:
        if (goal.objectives, goal.needs) == (old.objectives, old.needs):
            return trials  # directions and bounds do not change a value
        raise ValueError(
            f"The objective is the Python function {goal.absent_functions[0]}. To score the "
            "trials anew, pass it again, or another objective."
        )
    after = rescored(trials, goal, shapes)
    reasons = [trial.error for trial in after if trial.state == "unusable"]
    had_value, has_value = (any(t.state == "complete" for t in each) for each in (trials, after))
    if reasons and had_value and not has_value:
        raise OutputError(f"No trial serves this goal, so nothing changes. {reasons[0]}")
    return after


def with_broken_rules(trials: list[Trial], space: Space) -> list[Trial]:
    """Return the trials, with the rule of `space` that each one with a result breaks."""
    rules = space.broken_rules(np.array([trial.row for trial in trials])) if trials else []
    return [
        replace(trial, broken_rule=rule)
        if trial.has_result and rule != trial.broken_rule
        else trial
        for trial, rule in zip(trials, rules, strict=True)
    ]


def changed(before: list[Trial], after: list[Trial]) -> list[Trial]:
    return [new for old, new in zip(before, after, strict=True) if new is not old]
