"""The told trials as models and strategies see them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from binopt._inputs import Outputs
from binopt._study import Goal, Study, Trial
from binopt.space import Rows, Space, Values


class Quantity(NamedTuple):
    """A number that a model learns, signed so that lower is better, with NaN for a failure.

    Quantities with the same `key` have the same losses, and so share one model.
    """

    key: str
    losses: Values
    low: float = -np.inf  # the limits on the losses
    high: float = np.inf
    function: Callable[[Outputs], Any] | None = None  # of the outputs, if that gives the losses
    sign: int = 1  # by which its value is multiplied


@dataclass(frozen=True)
class Data:
    """One state of a study."""

    space: Space  # where to search
    goal: Goal
    told: list[Trial]
    rows: Rows
    losses: Values  # (trials, objectives): lower is better, and NaN is a failure
    limits: list[Quantity]
    violation: Values  # of the limits; 0 inside them
    feasible: NDArray[np.bool_]  # whether each row keeps the rules and the limits
    repeats: list[list[int]]  # the indices of each design with several values
    taken: set[bytes]  # the class keys of the designs that are known or pending
    revision: int  # rises whenever the told data changes
    n_corrections: int
    levels: NDArray[np.int64]  # of the space's `Fidelity`
    hints: Rows  # new designs that a search should consider, best first

    @classmethod
    def of(cls, study: Study, space: Space | None = None) -> Self:
        """Return the data of a study, for a search in its own space or in a part of that."""
        return cls(
            space or study.space,
            study.goal,
            study.told,
            study.rows,
            study.goal.signs * study.value_table,
            list(_limits(study)),
            study.violation,
            study.feasible,
            study.repeats,
            study.taken,
            study.revision,
            study.n_corrections,
            study.levels,
            study.rows[:0],
        )

    @classmethod
    def of_numbers(
        cls, space: Space, rows: Rows, losses: Values, revision: int, n_corrections: int
    ) -> Self:
        """Return data with a single loss for each row, and no trials behind it."""
        zeros = np.zeros(len(rows), dtype=int)
        return cls(
            space=space,
            goal=Goal(),
            told=[],
            rows=rows,
            losses=losses[:, None],
            limits=[],
            violation=zeros * 0.0,
            feasible=zeros == 0,
            repeats=[],
            taken=set(),
            revision=revision,
            n_corrections=n_corrections,
            levels=zeros,
            hints=rows[:0],
        )

    def at_level(self, level: int) -> Self:
        """Return the trials at one level. Their revision does not change with those of others."""
        own = np.flatnonzero(self.levels == level)
        groups = [group for group in self.repeats if self.levels[group[0]] == level]
        return replace(
            self,
            told=[self.told[index] for index in own.tolist()],
            rows=self.rows[own],
            losses=self.losses[own],
            limits=[each._replace(losses=each.losses[own]) for each in self.limits],
            violation=self.violation[own],
            feasible=self.feasible[own],
            repeats=[np.searchsorted(own, group).tolist() for group in groups],
            revision=(self.n_corrections << 32) + len(own),
            levels=self.levels[own],
        )

    def with_losses(self, losses: dict[str, Values]) -> Self:
        """Return the same designs with other losses for each quantity, by key."""
        limits = [each._replace(losses=losses[each.key]) for each in self.limits]
        violation = np.zeros(len(self.rows))
        for each in limits:
            excess = np.fmax(np.fmax(each.low - each.losses, each.losses - each.high), 0)
            violation += excess / (excess.max(initial=0) or 1)
        return replace(
            self,
            losses=np.column_stack([losses[each.key] for each in self.objectives]),
            limits=limits,
            violation=violation,
            feasible=(self.feasible | (self.violation > 0)) & (violation == 0),
            repeats=[],
        )

    @property
    def n_until_two_outcomes(self) -> int:
        """How many results it takes until two differ; one more than there are, if none do."""
        outcomes = np.column_stack([self.losses, *(limit.losses for limit in self.limits)])
        outcomes = np.nan_to_num(outcomes, nan=np.inf)
        return int(np.append((outcomes != outcomes[:1]).any(axis=1), True).argmax()) + 1

    @property
    def objectives(self) -> list[Quantity]:
        goal = self.goal
        functions = [each if callable(each) else None for each in goal.objectives]
        columns = zip(goal.names, goal.signs, self.losses.T, functions, strict=True)
        return [
            Quantity(quantity_key(name, sign), losses, function=function, sign=sign)
            for name, sign, losses, function in columns
        ]

    @property
    def failed(self) -> NDArray[np.bool_]:
        return np.isnan(self.losses[:, 0])


def quantity_key(name: str, sign: int) -> str:
    return f"{'+' if sign > 0 else '-'}{name}"


def _limits(study: Study) -> Iterator[Quantity]:
    """Yield a quantity for each limited number, and for each limited end of an array."""
    for index, (name, (low, high)) in enumerate(study.goal.limits.items()):
        least, greatest = study.extremes[:, index].T.clip(-1e300, 1e300)
        shape, _ = study.output_shapes.get(name, ((), False))
        # An objective that is a function is called y, but is not the output y.
        label = f"{name} (limit)" if shape or name == "y" else name
        if low is not None and high is not None and not shape:
            yield Quantity(quantity_key(label, 1), greatest, low, high)
            continue
        if high is not None:
            yield Quantity(quantity_key(label, 1), greatest, high=high)
        if low is not None:
            yield Quantity(quantity_key(label, -1), -least, high=-low)
