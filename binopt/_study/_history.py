"""The trials of a study, as lists and arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._study._index import Index
from binopt._study._noise import group_indices
from binopt._study._trial import Trial
from binopt.space import Rows, Space, Values


class History:
    """Read-only views of a log of trials, with values in the user's own sign and units.

    The `log` has an entry for each state that a trial has been in. It only grows, in one step for
    each change, so a change is made in full or not at all, even on Ctrl-C.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.log: list[Trial] = []
        self._index: Index | None = None

    @property
    def _now(self) -> Index:
        # An index that an interrupt left half updated is not put back, and so is made anew.
        index, self._index = self._index or Index(), None
        for entry in self.log[index.n_entries :]:
            index.add(entry)
        self._index = index
        return index

    @property
    def trials(self) -> list[Trial]:
        """All trials, by number."""
        return self._now.trials

    @property
    def told(self) -> list[Trial]:
        """The complete and the failed trials, in the order told."""
        return self._now.told

    @property
    def rows(self) -> Rows:
        """The told designs."""
        return self._now.column("rows", self._rows_of)

    @property
    def values(self) -> Values:
        """The told values, with NaN for a failure."""
        return self._now.column("values", lambda told: np.array([trial.value for trial in told]))

    @property
    def broken_rules(self) -> NDArray[np.object_]:
        """For each told design, a rule of the space that it breaks, or None."""
        return self._now.column(
            "rules", lambda told: np.array(self.space.broken_rules(self._rows_of(told)), object)
        )

    @property
    def feasible(self) -> NDArray[np.bool_]:
        """Whether each told design may win."""
        return ~self.broken_rules.astype(bool)

    @property
    def repeats(self) -> list[list[int]]:
        """For each design with several values, their indices among the told."""
        if len(self.taken) == len(self.told) + len(self._now.pending):
            return []
        groups = group_indices((trial.class_key for trial in self.told), self.values)
        return [group for group in groups if len(group) > 1]

    @property
    def has_value(self) -> bool:
        return self._now.n_complete > 0

    @property
    def n_corrections(self) -> int:
        """How often a told trial has been changed or taken back."""
        return self._now.n_corrections

    @property
    def revision(self) -> int:
        """A count that rises whenever the told data changes."""
        return self._now.n_additions + self.n_corrections

    @property
    def n_calls(self) -> int:
        """How many trials `minimize` has evaluated or has pending, over all its runs."""
        return self._now.n_calls

    @property
    def pending(self) -> list[Trial]:
        return list(self._now.pending.values())

    @property
    def pending_rows(self) -> Rows:
        return self._rows_of(self.pending)

    @property
    def taken(self) -> set[bytes]:
        """The class keys of the designs that are known or pending."""
        return self._now.taken

    def n_starts(self, number: int) -> int:
        """Return how many runs have held a trial as pending."""
        held = (entry for entry in self.log if entry.number == number and entry.state == "pending")
        return len({entry.run for entry in held} - {None})

    def _rows_of(self, trials: Sequence[Trial]) -> Rows:
        return np.array([trial.row for trial in trials]).reshape(-1, self.space.n_columns)

    def _recode(self, space: Space, **attributes: Any) -> None:
        """Go on in another space, and set `attributes` in the same step."""
        keyed = zip(self.log, space.class_keys(self._rows_of(self.log)), strict=True)
        log = [replace(entry, class_key=class_key) for entry, class_key in keyed]
        vars(self).update(attributes, space=space, log=log, _index=None)
