"""The trials of a study, and every way to change them."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._study._index import Index
from binopt._study._telling import IfTold, Telling
from binopt._study._trial import Report, Trial
from binopt.space import Rows, Space, Values

Plan = Callable[[], list[Trial]]  # reads the history, and returns the entries to add to its log


class Study:
    """The trials of one study, with values in the user's own sign and units.

    All that is known is in `log`, which only ever grows, in one step for each change. So a method
    changes all that it is given or nothing, even on Ctrl-C. What the properties return is the
    history's own, to be read and not changed.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.log: list[Trial] = []  # each state that a trial has been in
        self.notes: dict[str, Any] = {}  # whatever else is kept with the study
        self._index: Index | None = None

    @property
    def _now(self) -> Index:
        # An index that an interrupt left half updated is not put back, and so is made anew.
        index, self._index = self._index or Index(self.space.n_columns), None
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
        """The told designs, as a read-only matrix."""
        return self._now.rows

    @property
    def values(self) -> Values:
        """The told values, read-only, with NaN for a failure."""
        return self._now.values

    @property
    def feasible(self) -> NDArray[np.bool_]:
        """Whether each told design keeps the constraints, which are asked about it only once."""
        index = self._now
        if len(new := index.rows[len(index.feasible) :]):
            index.feasible = np.append(index.feasible, self.space.feasible(new))
        return index.feasible

    @property
    def has_value(self) -> bool:
        return self._now.n_complete > 0

    @property
    def n_corrections(self) -> int:
        return self._now.n_corrections

    @property
    def revision(self) -> int:
        """A count that rises whenever the told data changes."""
        return len(self.told) + self.n_corrections

    @property
    def n_calls(self) -> int:
        """How many trials `minimize` has evaluated or has pending, over all its runs."""
        return self._now.n_calls

    @property
    def pending(self) -> list[Trial]:
        return list(self._now.pending.values())

    @property
    def pending_rows(self) -> Rows:
        return np.array([trial.row for trial in self.pending]).reshape(-1, self.space.n_columns)

    @property
    def taken(self) -> set[bytes]:
        """The class keys of the designs that must not be proposed."""
        return self._now.taken

    @property
    def columns(self) -> list[Any] | None:
        """What the user's tables call the sites."""
        return self.notes.get("columns")

    def hand_out(
        self, rows: Rows, n: int, run: int | None = None, max_calls: float = math.inf, **notes: Any
    ) -> list[Trial]:
        """Start trials of the first `n` rows that are not taken, or of none if there are fewer.

        Fewer are started if `n_calls` would pass `max_calls`.
        """
        designs = self._designs(rows)

        def plan() -> list[Trial]:
            free = [design for design in designs if design.class_key not in self.taken]
            wanted = int(max(0, min(n, max_calls - self.n_calls)))
            return self._started(free[:wanted], run) if len(free) >= wanted else []

        return self._commit(plan, notes)

    def enqueue(self, rows: Rows, run: int) -> None:
        """Start a trial for each of the user's own rows, unless it has one from an earlier run."""
        designs = self._designs(rows)

        def plan() -> list[Trial]:
            earlier = Counter(trial.key for trial in self.trials if trial.state != "cancelled")
            new = []
            for design in designs:
                earlier[design.key] -= 1
                if earlier[design.key] < 0:
                    new.append(design)
            return self._started(new, run)

        self._commit(plan, {})

    def cancel(self, rows: Rows | None, numbers: Sequence[int] | None) -> None:
        """Withdraw the pending trials with these designs or these numbers."""

        def plan() -> list[Trial]:
            if numbers is None:
                assert rows is not None
                found = [self._now.pending_by_key.get(key) for key in self.space.keys(rows)]
                if None in found:
                    raise ValueError(f"Design {found.index(None)} is not pending.")
                trials = [self.trials[each[0]] for each in found if each]
            else:
                trials = self._numbered(numbers, rows)
            for trial in trials:
                if trial.state != "pending":
                    raise ValueError(f"Trial {trial.number} is {trial.state}, not pending.")
            return [replace(trial, state="cancelled") for trial in trials]

        self._commit(plan, {})

    def record(
        self,
        reports: Sequence[Report],
        if_told: IfTold = "refuse",
        skip_known: bool = False,
        **notes: Any,
    ) -> list[Trial]:
        """Record values, and return the trials that changed.

        With `skip_known`, reporting the same values a second time adds nothing.
        """
        rows = np.array([report.row for report in reports if report.row is not None])
        given = iter(self._designs(rows) if len(rows) else [])
        designs = [None if report.row is None else next(given) for report in reports]
        numbered = [report for report in reports if report.number is not None]
        their_rows = [report.row for report in numbered if report.row is not None]

        def plan() -> list[Trial]:
            numbers = [report.number for report in numbered]
            self._numbered(numbers, np.array(their_rows) if their_rows else None)
            return Telling(self.log, self._now, if_told, skip_known).entries(reports, designs)

        return self._commit(plan, notes)

    def rebind(self, space: Space) -> None:
        """Go on in a space of the same designs, with other constraints or equivalences."""
        rows = np.array([entry.row for entry in self.log]).reshape(-1, space.n_columns)
        keyed = zip(self.log, space.class_keys(rows), strict=True)
        log = [replace(entry, class_key=class_key) for entry, class_key in keyed]
        vars(self).update(space=space, log=log, _index=None)

    # A history in memory has one user. A stored one fills in the next four methods.

    def refresh(self) -> None:
        """Learn what other processes have done."""

    @contextmanager
    def running(self) -> Iterator[int]:
        """Give the number of a new run, which is alive until the block ends."""
        yield 0

    def adopt(self, run: int, n: int) -> None:
        """Make up to `n` pending trials of dead runs those of `run`."""

    def _commit(self, plan: Plan, notes: dict[str, Any]) -> list[Trial]:
        """Carry out a plan, and keep the notes if it changes anything."""
        if entries := plan():
            self.log += entries
            self.notes |= notes
        return entries

    def _designs(self, rows: Rows) -> list[Trial]:
        """Return a trial for each row, yet without a number."""
        keyed = zip(rows, self.space.keys(rows), self.space.class_keys(rows), strict=True)
        return [Trial(-1, row.copy(), key, class_key) for row, key, class_key in keyed]

    def _started(self, designs: list[Trial], run: int | None) -> list[Trial]:
        numbered = enumerate(designs, start=len(self.trials))
        return [replace(each, number=n, asked_at=time.time(), run=run) for n, each in numbered]

    def _numbered(self, numbers: Sequence[Any], rows: Rows | None) -> list[Trial]:
        """Look trials up by number, and check that they are `rows` if those are given too."""
        for number in numbers:
            if type(number) is not int or not 0 <= number < len(self.trials):
                raise ValueError(
                    f"There is no trial {number!r}; there are {len(self.trials)}, numbered from 0."
                )
        if twice := [number for number, count in Counter(numbers).items() if count > 1]:
            raise ValueError(f"Trial {twice[0]} is named twice.")
        trials = [self.trials[number] for number in numbers]
        if rows is not None:
            for trial, key in zip(trials, self.space.keys(rows), strict=True):
                if trial.key != key:
                    raise ValueError(f"Trial {trial.number} is not the design that was passed.")
        return trials
