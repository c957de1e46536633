"""A study, and every way to change it."""

import logging
import math
import os
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from binopt._inputs import read_value
from binopt._study._file import Damaged, StudyFile, Transaction
from binopt._study._goal import Goal
from binopt._study._history import History
from binopt._study._matching import by_numbers, check_designs, undo_rounding
from binopt._study._noise import repeat_means, shows_noise
from binopt._study._records import from_records, to_record
from binopt._study._runs import DIGITS, RunLock, is_dead, remove_dead_locks
from binopt._study._settings import check_same, check_space, functions_in
from binopt._study._telling import IfTold, Telling
from binopt._study._trial import Report, Trial, new_trials
from binopt.space import Rows, Space, Values

if TYPE_CHECKING:
    from binopt._study._result import Result

Plan = Callable[[], list[Trial]]  # reads the history, and returns the entries to add to its log
MAX_NAMED = 10  # trials in one message
logger = logging.getLogger("binopt")


class Study(History):
    """The trials of one problem with its goal, in memory or in a file that processes may share.

    With a file, an entry reaches memory only once it is on the disk.
    """

    def __init__(self, space: Space, goal: Goal) -> None:
        super().__init__(space)
        self.goal = goal
        self.file: StudyFile | None = None
        self._notes: dict[str, Any] = {}  # as in the file's table of that name
        self._unsaved: dict[str, Any] = {}  # notes that are written with the next entry
        self._matched: set[int] = set()  # the trials that `without_known` must not match again

    @staticmethod
    def create(
        path: str | os.PathLike[str], space: Space, goal: Goal, seed: int, method: dict[str, Any]
    ) -> bool:
        """Start a stored study, and return False if there is a file already."""
        notes = {"space": space.describe(), "direction": goal.direction}
        notes |= {"id": secrets.token_hex(16), "seed": seed, "method": method}
        return StudyFile(path).create(notes)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        complete: Callable[[Space, Goal], tuple[Space, Goal]] | None = None,
    ) -> Self:
        """Open a stored study.

        The file keeps only the names of Python functions. `complete` gets the space and the goal
        without them, and returns both as the user means them, which must agree with the file.
        """

        def read_notes(tables: Transaction) -> dict[str, Any]:
            tables.check_structure()
            names = "id", "space", "direction", "seed", "method"
            notes = {name: tables.note(name) for name in names}
            with suppress(Damaged):  # the cache is disposable
                notes["cache"] = tables.note("cache")
            return notes

        file = StudyFile(path)
        notes = file.read(read_notes)
        space = Space.from_description(notes["space"], ignore_functions=True)
        goal = Goal(notes["direction"])
        if complete is not None:
            space, goal = complete(space, goal)
            check_space(file.name, notes["space"], space.describe())
            check_same(file.name, "direction", notes["direction"], goal.direction)
        study = cls(space, goal)
        study.file, study._notes = file, notes
        study.refresh()
        return study

    @property
    def path(self) -> Path | None:
        return self.file and self.file.path

    @property
    def description(self) -> dict[str, Any]:
        """A stored study's space as JSON data, with the names of its Python functions."""
        return self._notes.get("space", {})

    @property
    def seed(self) -> int | None:
        """The seed that a stored study was started with."""
        return self._notes.get("seed")

    @property
    def method(self) -> dict[str, Any]:
        """The optimizer's parameters, as JSON data. A change is stored with the next trial."""
        return self._notes.get("method", {})

    @method.setter
    def method(self, method: dict[str, Any]) -> None:
        if method != self.method:
            self._notes["method"] = self._unsaved["method"] = method

    @property
    def model_cache(self) -> Any:
        """What the model stored at the last ask, for a warm start."""
        return self._notes.get("cache")

    @property
    def columns(self) -> list[Any] | None:
        """What the user's tables call the sites."""
        return self._notes.get("columns")

    @property
    def functions(self) -> list[str]:
        """The names of the stored study's Python functions, if it was opened without them."""
        stored = functions_in(self.description)
        return [] if not stored or functions_in(self.space.describe()) else stored

    @property
    def is_noisy(self) -> bool:
        """Whether the study was declared noisy, or repeats of a design show that it is."""
        return bool(self.method.get("noisy")) or shows_noise(self.values, self.repeats)

    @property
    def needs_model(self) -> bool:
        """Whether designs are ranked by a model's estimates, rather than the means of repeats."""
        all_repeated = sum(map(len, self.repeats)) == self._now.n_complete
        return (
            self.has_value and self.is_noisy and bool(self.method.get("noisy") or not all_repeated)
        )

    def result(self, estimates: Values | None = None) -> "Result":
        """Return the result so far, ranked by `estimates` or else by the means of repeats."""
        from binopt._study._result import summarize

        scores = repeat_means(self.values, self.repeats) if estimates is None else estimates
        return summarize(self, self.goal, scores, self.columns)

    def refresh(self) -> None:
        """Read what other processes have added."""
        if self.file is not None:
            self.file.read(self._catch_up)

    def edit(self, space: Space, goal: Goal) -> None:
        """Go on with other constraints or another goal."""
        if (space.blocks, space.names) != (self.space.blocks, self.space.names):
            raise ValueError(
                f"The history belongs to {self.space}, not to {space}; make a new optimizer."
            )
        self._recode(space, goal=goal)

    def hand_out(
        self,
        rows: Rows,
        n: int,
        run: int | None = None,
        max_calls: float = math.inf,
        model_cache: Any = None,
    ) -> list[Trial]:
        """Start trials of `n` of the rows, or fewer if `n_calls` would pass `max_calls`.

        Rows that another process has taken since the last `refresh` are passed over. If that
        leaves too few, none is started.
        """
        designs, n_seen = new_trials(rows, self.space), len(self.log)

        def plan() -> list[Trial]:
            taken = {entry.class_key for entry in self.log[n_seen:]}
            free = [design for design in designs if design.class_key not in taken]
            wanted = int(max(0, min(n, max_calls - self.n_calls)))
            return self._started(free[:wanted], run) if len(free) >= wanted else []

        return self._commit(plan, cache=model_cache)

    def enqueue(self, rows: Rows, run: int) -> None:
        """Start a trial for each of the user's own rows, unless it has one from an earlier run."""
        designs = new_trials(rows, self.space)

        def plan() -> list[Trial]:
            earlier = Counter(trial.key for trial in self.trials if trial.state != "cancelled")
            new = []
            for design in designs:
                earlier[design.key] -= 1
                if earlier[design.key] < 0:
                    new.append(design)
            return self._started(new, run)

        self._commit(plan)

    def cancel(self, rows: Rows | None, numbers: Sequence[int] | None) -> None:
        """Withdraw the pending trials with these designs or these numbers."""

        def plan() -> list[Trial]:
            designs = [] if rows is None else self._as_asked(rows, self.pending)
            if numbers is None:
                found = [self._now.pending_by_key.get(design.key) for design in designs]
                if None in found:
                    raise ValueError(f"Design {found.index(None)} is not pending.")
                trials = [self.trials[each[0]] for each in found if each]
            else:
                trials = by_numbers(self.trials, numbers)
                check_designs(trials, designs or [None] * len(trials))
            for trial in trials:
                if trial.state != "pending":
                    raise ValueError(f"Trial {trial.number} is {trial.state}, not pending.")
            return [replace(trial, state="cancelled") for trial in trials]

        self._commit(plan)

    def record(
        self,
        reports: Sequence[Report],
        if_told: IfTold = "refuse",
        skip_known: bool = False,
        columns: list[Any] | None = None,
    ) -> list[Trial]:
        """Record results, and return the trials that changed.

        With `skip_known`, reporting the same results a second time adds nothing.
        """
        reports = [replace(report, y=read_value(report.y)) for report in reports]
        excluded: dict[int, str] = {}

        def plan() -> list[Trial]:
            numbers = [report.number for report in reports if report.number is not None]
            numbered = by_numbers(self.trials, numbers)
            may_be_told = skip_known or if_told == "replace"
            designs = self._reported(reports, numbered + (self.told if may_be_told else []))
            pairs = zip(reports, designs, strict=True)
            check_designs(numbered, [design for each, design in pairs if each.number is not None])
            entries = Telling(self.log, self._now, if_told, skip_known).entries(reports, designs)
            rules = zip(entries, self.space.broken_rules(self._rows_of(entries)), strict=True)
            excluded.update((entry.number, rule) for entry, rule in rules if rule)
            return entries

        entries = self._commit(plan, columns=columns)
        self._matched.update(entry.number for entry in entries)
        for number, rule in list(excluded.items())[:MAX_NAMED]:
            logger.warning("Trial %d is learnt from, but cannot win: it breaks %s.", number, rule)
        if len(excluded) > MAX_NAMED:
            logger.warning("Nor can %d more trials.", len(excluded) - MAX_NAMED)
        return entries

    def without_known(self, reports: Sequence[Report]) -> list[Report]:
        """Leave out the rows of a table that another process, or an earlier one, has recorded.

        One design with a known value may well be a real repeat, so it takes two to show that a
        table has been told before.
        """
        self.refresh()
        reports = [replace(report, y=read_value(report.y)) for report in reports]
        designs = [design for design in self._reported(reports, self.told) if design]
        known = Telling(self.log, self._now, "add", True).known(reports, designs, self._matched)
        if len({trial.key for trial in known.values()} - self._now.pending_by_key.keys()) < 2:
            return reports
        self._matched.update(trial.number for trial in known.values())
        logger.warning("The study already has %d of these %d results.", len(known), len(reports))
        return [report for index, report in enumerate(reports) if index not in known]

    @contextmanager
    def running(self) -> Iterator[int]:
        """Give the number of a new run of `minimize`, which is alive until the block ends."""
        if self.file is None:
            yield 0
            return
        run, path = secrets.randbits(4 * DIGITS), self.file.path
        lock = RunLock(path, run)

        def start(_: Transaction) -> None:
            lock.release()  # from an earlier attempt at this transaction
            remove_dead_locks(path)
            lock.acquire()

        try:
            self.file.write(start)
            yield run
        finally:
            lock.release()

    def is_running(self, run: int) -> bool:
        """Tell whether a run of a stored study is alive, in any process."""
        return self.file is not None and not is_dead(self.file.path, run)

    def adopt(self, run: int, n: int) -> None:
        """Give up to `n` pending trials of dead runs to `run`."""

        def other_runs() -> set[int]:
            return {trial.run for trial in self.pending if trial.run is not None} - {run}

        def plan() -> list[Trial]:
            dead = {other for other in other_runs() if not self.is_running(other)}
            return [replace(trial, run=run) for trial in self.pending if trial.run in dead][:n]

        if other_runs():
            self._commit(plan)

    def restart(self, numbers: Sequence[int], run: int) -> list[Trial]:
        """Make those of these trials that are still failures pending trials of `run`."""

        def plan() -> list[Trial]:
            failed = [each for each in by_numbers(self.trials, numbers) if each.state == "failed"]
            return [trial.restarted(run) for trial in failed]

        return self._commit(plan)

    def _commit(self, plan: Plan, **notes: Any) -> list[Trial]:
        """Carry out a plan, and if it changes anything, keep the notes that are not None."""
        notes = self._unsaved | {name: note for name, note in notes.items() if note is not None}

        def work(tables: Transaction) -> list[Trial]:
            self._catch_up(tables)
            if entries := plan():
                tables.append(len(self.log), map(to_record, entries))
                tables.set_notes(notes)
            return entries

        # If Ctrl-C comes just after the write, the next transaction reads the entries back.
        if entries := plan() if self.file is None else self.file.write(work):
            self.log += entries
            self._notes |= notes
            self._unsaved = {}
        return entries

    def _catch_up(self, tables: Transaction) -> None:
        assert self.file is not None
        if tables.note("id") != self._notes["id"]:
            raise ValueError(f"{self.file.name} has been replaced by another study.")
        if records := tables.entries(len(self.log)):
            self._notes["columns"] = tables.note("columns", required=False)
            self.log += from_records(records, self.space)

    def _as_asked(self, rows: Rows, known: Sequence[Trial]) -> list[Trial]:
        return new_trials(undo_rounding(rows, known, self.space), self.space)

    def _reported(self, reports: Sequence[Report], known: list[Trial]) -> list[Trial | None]:
        """Return the design of each report that has one, as it was asked for or is `known`."""
        rows = np.array([report.row for report in reports if report.row is not None])
        given = iter(self._as_asked(rows, known + self.pending) if len(rows) else [])
        return [None if report.row is None else next(given) for report in reports]

    def _started(self, designs: list[Trial], run: int | None) -> list[Trial]:
        numbered = enumerate(designs, start=len(self.trials))
        return [replace(each, number=n, asked_at=time.time(), run=run) for n, each in numbered]
