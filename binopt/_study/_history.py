"""The trials of a study, as lists and arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._inputs import Shapes
from binopt._study._goal import Goal
from binopt._study._index import Index
from binopt._study._levels import FidelityLevels
from binopt._study._noise import group_indices, repeat_means
from binopt._study._trial import Trial, new_trials
from binopt.space import Rows, Space, Values


class History:
    """Read-only views of a log of trials, with values in the user's own sign and units.

    The `log` has an entry for each state that a trial has been in. It only grows, in one step for
    each change, so a change is made in full or not at all, even on Ctrl-C.
    """

    def __init__(self, space: Space, goal: Goal) -> None:
        self.space, self.goal = space, goal
        self.log: list[Trial] = []
        self._index: Index | None = None

    @property
    def _state(self) -> Index:
        # An index that an interrupt left half updated is not put back, and so is made anew.
        index, self._index = self._index or Index(), None
        for entry in self.log[index.n_entries :]:
            index.add(entry)
        self._index = index
        return index

    @property
    def functions(self) -> list[str]:
        """The Python functions that the study needs, and that this process lacks."""
        return []

    @property
    def trials(self) -> list[Trial]:
        """All trials, by number."""
        return self._state.trials

    @property
    def told(self) -> list[Trial]:
        """The complete and the failed trials, in the order told."""
        return self._state.told

    @property
    def rows(self) -> Rows:
        """The told designs."""
        return self._state.column("rows", self._rows_of)

    @property
    def values(self) -> Values:
        """The told values, with NaN for a failure; a column for each, with several objectives."""
        return self.value_table[:, 0] if self.goal.n_objectives == 1 else self.value_table

    @property
    def value_table(self) -> Values:
        """The told values as (trials, objectives)."""

        def compute(told: list[Trial]) -> Values:
            table = np.empty((len(told), self.goal.n_objectives))
            for values, trial in zip(table, told, strict=True):
                values[:] = trial.value
            return table

        return self._state.column("values", compute)

    @property
    def output_shapes(self) -> Shapes:
        """The shape of each output, and whether it is complex, at the dearest level that has it."""
        levels = FidelityLevels(self.space)
        known = self._state.shapes(levels.of_trial)
        return {n: shape for each in levels.by_cost for n, shape in known.get(each, {}).items()}

    def _shapes_by_level(self, space: Space) -> Callable[[Trial], Shapes]:
        """Return a function from a trial in `space` to a working copy of its level's shapes."""
        own, levels = FidelityLevels(self.space), FidelityLevels(space)
        known = {own.names[n]: dict(each) for n, each in self._state.shapes(own.of_trial).items()}
        return lambda trial: known.setdefault(levels.names[levels.of_trial(trial)], {})

    @property
    def extremes(self) -> Values:
        """The least and the greatest entry of each limited output, as (trials, limits, 2)."""

        def compute(told: list[Trial]) -> Values:
            table = np.full((len(told), len(self.goal.limits), 2), np.nan)
            for index, trial in enumerate(told if self.goal.limits else ()):
                if trial.state == "complete":
                    table[index] = self.goal.extremes(trial.outputs or {})
            return table

        return self._state.column("extremes", compute)

    @property
    def excess(self) -> Values:
        """By how much each told trial, or the mean of its repeats, breaks each limit."""
        means = repeat_means(self.extremes, self.repeats)
        return np.maximum(self.goal.excess(self.extremes), self.goal.excess(means))

    @property
    def violation(self) -> Values:
        """The sum of a trial's `excess`, with each limit in units of its output's range."""
        finite = np.where(np.isfinite(self.extremes), self.extremes / 2, np.nan)
        spans = np.fmax.reduce(finite, (0, 2), initial=-np.inf)
        spans -= np.fmin.reduce(finite, (0, 2), initial=np.inf)
        return (self.excess / np.where(spans > 0, spans, 1)).sum(axis=1)

    @property
    def broken_rules(self) -> NDArray[np.object_]:
        """For each told design, a rule of the space that it breaks, or None."""

        def compute(told: list[Trial]) -> NDArray[np.object_]:
            rules = self.space.broken_rules(self._rows_of(told))
            if self.functions:
                rules = [rule or trial.broken_rule for rule, trial in zip(rules, told, strict=True)]
            return np.array(rules, object)

        return self._state.column("rules", compute)

    @property
    def feasible(self) -> NDArray[np.bool_]:
        """Whether each told trial keeps the space's rules and the goal's limits."""
        return ~(self.broken_rules.astype(bool) | self.excess.any(axis=1))

    @property
    def levels(self) -> NDArray[np.int64]:
        """The level of the space's `Fidelity` at which each told trial was evaluated."""
        return self._state.column(
            "levels", lambda t: FidelityLevels(self.space).of(self._rows_of(t))
        )

    @property
    def at_target(self) -> NDArray[np.bool_]:
        """Whether each told trial is at the dearest level, the only one that can win."""
        return self.levels == FidelityLevels(self.space).target

    @property
    def costs(self) -> Values:
        """The cost of each told trial."""
        return FidelityLevels(self.space).costs[self.levels]

    def cost_of(self, trials: Sequence[Trial]) -> float:
        """Return what any trials cost together."""
        levels = FidelityLevels(self.space)
        return math.fsum(levels.costs[levels.of(self._rows_of(trials))])

    @property
    def repeats(self) -> list[list[int]]:
        """For each design with several values, their indices among the told."""
        if len(self.taken) == len(self.told) + len(self._state.pending) + self._state.n_unusable:
            return []
        groups = group_indices((trial.class_key for trial in self.told), self.value_table[:, 0])
        return [group for group in groups if len(group) > 1]

    @property
    def has_value(self) -> bool:
        return self._state.n_complete > 0

    @property
    def n_corrections(self) -> int:
        """How often a told trial has been changed or taken back."""
        return self._state.n_corrections

    @property
    def revision(self) -> int:
        """A count that rises whenever the told data changes."""
        return self._state.n_additions + self.n_corrections

    @property
    def n_calls(self) -> int:
        """How many trials `minimize` has evaluated or has pending, over all its runs."""
        return self._state.n_calls

    @property
    def pending(self) -> list[Trial]:
        return list(self._state.pending.values())

    @property
    def pending_rows(self) -> Rows:
        return self._rows_of(self.pending)

    @property
    def taken(self) -> set[bytes]:
        """The class keys of the designs that are known or pending."""
        return self._state.taken

    def is_call(self, trial: Trial) -> bool:
        """Tell whether a trial counts in `n_calls`. One that a run has only retried does not."""
        return self._state.is_call(trial)

    def n_starts(self, number: int) -> int:
        """Return how many runs have held a trial as pending."""
        held = (entry for entry in self.log if entry.number == number and entry.state == "pending")
        return len({entry.run for entry in held} - {None})

    def _rows_of(self, trials: Sequence[Trial]) -> Rows:
        return np.array([trial.row for trial in trials]).reshape(-1, self.space.n_columns)

    def rows_of(self, site_values: Sequence[Sequence[Any]]) -> Rows:
        """Return the rows of designs that may lie outside the space, widening its code for them."""
        self._widen(site_values)
        return self.space.rows_of(site_values)

    def _widen(self, site_values: Sequence[Sequence[Any]]) -> None:
        if (wider := self.space.including(site_values)) is not self.space:
            self._recode(wider)

    def _recoded(self, space: Space) -> tuple[Space, list[Trial]]:
        """Return `space`, widened to code every design of the log, and the log in that code."""
        if not self.log:
            return space, []
        site_values = self.space.values_of(self._rows_of(self.log))
        space = space.including(site_values)
        pairs = zip(self.log, new_trials(space.rows_of(site_values), space), strict=True)
        return space, [
            replace(entry, row=new.row, key=new.key, class_key=new.class_key)
            for entry, new in pairs
        ]

    def _recode(self, space: Space, **attributes: Any) -> None:
        space, log = self._recoded(space)
        vars(self).update(attributes, space=space, log=log, _index=None)  # in one step
