"""A study, and every way to change it."""

import logging
import math
import secrets
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from binopt._inputs import OutputError, read_outputs, readable_outputs
from binopt._study._file import Transaction
from binopt._study._goal import Goal
from binopt._study._matching import by_numbers, check_designs, undo_rounding
from binopt._study._noise import repeat_means, shows_noise
from binopt._study._runs import DIGITS, RunLock, is_dead, remove_dead_locks
from binopt._study._scoring import (
    changed,
    rescored,
    scored,
    under_new_goal,
    unusable,
    with_broken_rules,
)
from binopt._study._settings import check_same_entries, functions_in
from binopt._study._store import Store
from binopt._study._telling import IfTold, ReportMatcher
from binopt._study._trial import Report, Trial, new_trials
from binopt.space import Rows, Space, Values

if TYPE_CHECKING:
    from binopt._study._result import Result

MAX_NAMED = 10  # trials in one message
logger = logging.getLogger("binopt")


class Study(Store):
    """The trials of one problem with its goal, in memory or in a file that processes may share."""

    def __init__(self, space: Space, goal: Goal) -> None:
        super().__init__(space, goal)
        self._matched: set[int] = set()  # the trials that this process has told, or told again

    @property
    def description(self) -> dict[str, Any]:
        """A stored study's space as JSON data, with the names of its Python functions."""
        return self.notes.get("space", {})

    @property
    def seed(self) -> int | None:
        """The seed that a stored study was started with."""
        return self.notes.get("seed")

    @property
    def method(self) -> dict[str, Any]:
        """The optimizer's parameters, as JSON data. A change is stored with the next trial."""
        return self.notes.get("method", {})

    @method.setter
    def method(self, method: dict[str, Any]) -> None:
        if method != self.method:
            self.notes["method"] = self._unsaved["method"] = method

    @property
    def related(self) -> list[dict[str, Any]]:
        """The records of `read_related`. A change is stored with the next trial."""
        return self.notes.get("related") or []

    @related.setter
    def related(self, records: list[dict[str, Any]]) -> None:
        if records != self.related:
            self.notes["related"] = self._unsaved["related"] = records

    @property
    def model_cache(self) -> Any:
        """What the model stored at the last ask, for a warm start."""
        return self.notes.get("cache")

    @property
    def columns(self) -> list[Any] | None:
        """What the user's tables call the sites."""
        return self.notes.get("columns")

    @property
    def is_noisy(self) -> bool:
        """Whether the study was declared noisy, or repeats of a design show that it is."""
        if self.method.get("noisy"):
            return True
        repeats = self.repeats
        return bool(repeats) and any(shows_noise(each, repeats) for each in self.value_table.T)

    @property
    def needs_model(self) -> bool:
        """Whether designs are ranked by a model's estimates, rather than the means of repeats."""
        all_repeated = sum(map(len, self.repeats)) == self._state.n_complete
        is_declared = bool(self.method.get("noisy"))
        return self.has_value and self.is_noisy and (is_declared or not all_repeated)

    def result(self, estimates: Values | None = None) -> "Result":
        """Return the result so far, ranked by `estimates` or else by the means of repeats."""
        from binopt._study._summary import summarize

        scores = repeat_means(self.values, self.repeats) if estimates is None else estimates
        return summarize(self, scores.reshape(self.value_table.shape), self.columns, self.related)

    def resume(self, space: Space, goal: Goal) -> None:
        """Give a stored study its Python functions, in a space and a goal that must be its own."""

        def plan() -> list[Trial]:
            return changed(self.trials, with_broken_rules(self.trials, self.space))

        self.check_space(space)
        self.check_goal(goal)
        self._recode(space, goal=goal)
        self._score_waiting(0)
        if functions_in(self.description) and plan():  # so that readers without them agree
            self._commit(plan)

    def refresh(self) -> None:
        n_seen = len(self.log)
        super().refresh()
        self._score_waiting(n_seen)

    def edit(
        self,
        space: Space | None = None,
        goal: Goal | None = None,
        method: Any = None,
        related: Any = None,
    ) -> None:
        """Change the space, goal, method or related studies on purpose. Every trial is kept."""

        def change(tables: Transaction | None) -> dict[str, Any]:
            if tables is not None:
                self._catch_up(tables)
            changes, entries = self._edited(space or self.space, goal or self.goal)
            notes = self._unsaved | ({} if method is None else {"method": method})
            notes |= {} if related in (None, self.related) else {"related": related}
            if tables is not None:
                notes |= changes["goal"].describe() | ({"space": space.describe()} if space else {})
                notes |= {"edits": (self.notes["edits"] or 0) + 1, "cache": None}
                self._write(tables, entries, changes["space"], notes)
            return changes | {"notes": self.notes | notes}

        old_functions = functions_in(self.description)
        changes = change(None) if self.file is None else self.file.write(change)
        vars(self).update(changes, _index=None, _unsaved={})  # in one step
        for name in set(old_functions) - set(functions_in(self.description)):
            logger.warning("The study no longer has the Python function %s.", name)
        _log_excluded([trial for trial in self.told if trial.broken_rule] if space else [])
        if n_unusable := self._state.n_unusable:
            logger.warning("%d trial(s) lack what this goal needs, and are set aside.", n_unusable)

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
        leaves too few, or if it has changed the space, none is started.
        """
        space, designs, n_seen = self.space, new_trials(rows, self.space), len(self.log)

        def plan() -> list[Trial]:
            taken = {entry.class_key for entry in self.log[n_seen:]}
            free = [design for design in designs if design.class_key not in taken]
            wanted = int(max(0, min(n, max_calls - self.n_calls)))
            is_possible = len(free) >= wanted and self.space is space
            return self._started(free[:wanted], run) if is_possible else []

        return self._commit(plan, cache=model_cache)

    def enqueue(self, rows: Rows, run: int) -> None:
        """Start a trial for each of the user's own rows, unless it has one from an earlier run."""
        space = self.space

        def plan() -> list[Trial]:
            designs, new = self._designs_of(rows, space), []
            earlier = Counter(trial.key for trial in self.trials if trial.state != "cancelled")
            for design in designs:
                earlier[design.key] -= 1
                if earlier[design.key] < 0:
                    new.append(design)
            return self._started(new, run)

        self._commit(plan)

    def cancel(self, rows: Rows | None, numbers: Sequence[int] | None) -> None:
        """Withdraw the pending trials with these designs or these numbers."""
        space = self.space

        def plan() -> list[Trial]:
            designs = [] if rows is None else self._designs_of(rows, space)
            if numbers is None:
                found = [self._state.pending_by_key.get(design.key) for design in designs]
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

    def discard(self, numbers: Sequence[int]) -> None:
        """Set spoilt trials aside. They stay in the log, and are neither values nor failures."""

        def plan() -> list[Trial]:
            trials = by_numbers(self.trials, numbers)
            if cancelled := [trial.number for trial in trials if trial.state == "cancelled"]:
                raise ValueError(f"Trial {cancelled[0]} is cancelled, so has nothing to discard.")
            kept = [trial for trial in trials if trial.state != "discarded"]
            return [replace(trial, state="discarded", value=np.nan) for trial in kept]

        self._commit(plan)

    def record(
        self,
        reports: Sequence[Report],
        if_told: IfTold = "refuse",
        skip_known: bool = False,
        columns: list[Any] | None = None,
        keep_unusable: bool = False,
        may_be_known: bool = False,
    ) -> list[Trial]:
        """Record all the results or none, and return the trials that changed.

        With `skip_known`, reporting the same results a second time adds nothing. With
        `may_be_known`, that holds only for a table that an earlier process has told.

        Raises
        ------
        OutputError
            If a result does not serve the goal. With `keep_unusable`, all are recorded first.
        """
        space = self.space
        reports, unreadable = _with_outputs(reports)
        known: dict[int, Trial] = {}

        def plan() -> list[Trial]:
            numbers = [report.number for report in reports if report.number is not None]
            by_numbers(self.trials, numbers)
            designs = self._reported(reports, space)
            pairs = zip(reports, designs, strict=True)
            numbered = [design for each, design in pairs if each.number is not None]
            check_designs([self.trials[number] for number in numbers], numbered)
            matcher = ReportMatcher(self.log, self._state, if_told)
            known.clear()
            known.update(
                matcher.known_table(reports, designs, self._matched) if may_be_known else {}
            )
            told = matcher.entries(reports, designs, skip_known, known)
            shapes = self._shapes_by_level(self.space)
            for index, trial in told.items():
                error = unreadable.get(index)
                told[index] = unusable(trial, error) if error else scored(trial, self.goal, shapes)
                is_kept = keep_unusable or (self.goal.absent_functions and not error)
                if told[index].state == "unusable" and not is_kept:
                    where = f"Value {index}: " if len(reports) > 1 else ""
                    raise OutputError(f"{where}{told[index].error}")
            return with_broken_rules(list(told.values()), self.space)

        entries = self._commit(plan, columns=columns)
        self._matched.update(trial.number for trial in [*entries, *known.values()])
        if known and not skip_known:
            logger.warning(
                "The study already has %d of these %d results.", len(known), len(reports)
            )
        _log_excluded([entry for entry in entries if entry.broken_rule])
        for entry in entries if keep_unusable and not self.goal.absent_functions else ():
            if entry.state == "unusable":
                raise OutputError(f"{entry.error} The result is kept as trial {entry.number}.")
        return entries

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

    def _score_waiting(self, start: int) -> None:
        """Score what was told without the objective's function, from log entry `start` on."""
        numbers = sorted({entry.number for entry in self.log[start:] if entry.state == "unusable"})

        def plan() -> list[Trial]:
            trials = by_numbers(self.trials, numbers)
            return changed(trials, rescored(trials, self.goal, self._shapes_by_level(self.space)))

        if numbers and not self.goal.absent_functions and plan():
            self._commit(plan)

    def _edited(self, space: Space, goal: Goal) -> tuple[dict[str, Any], list[Trial]]:
        """Return the attributes of the changed study, and the entries that the change adds."""
        check_same_entries(self.space, space)
        is_new_space = space is not self.space
        space, log = self._recoded(space) if is_new_space else (space, self.log)
        before = after = list({entry.number: entry for entry in log}.values())
        if goal is not self.goal:
            after = under_new_goal(after, self.goal, goal, self._shapes_by_level(space))
        if is_new_space:
            after = with_broken_rules(after, space)
        entries = changed(before, after)
        return {"space": space, "goal": goal, "log": log + entries}, entries

    def _designs_of(self, rows: Rows, space: Space) -> list[Trial]:
        """Return rows of `space` as designs. One that is a trial's in single precision is that."""
        if space is not self.space:  # another process has changed it
            rows = self.rows_of(space.values_of(rows))
        return new_trials(undo_rounding(rows, self.trials, self.space), self.space)

    def _reported(self, reports: Sequence[Report], space: Space) -> list[Trial | None]:
        """Return the design of each report that has one."""
        rows = np.array([report.row for report in reports if report.row is not None])
        given = iter(self._designs_of(rows, space) if len(rows) else [])
        return [None if report.row is None else next(given) for report in reports]

    def _started(self, designs: list[Trial], run: int | None) -> list[Trial]:
        numbered = enumerate(designs, start=len(self.trials))
        return [replace(each, number=n, asked_at=time.time(), run=run) for n, each in numbered]


def _with_outputs(reports: Sequence[Report]) -> tuple[list[Report], dict[int, OutputError]]:
    """Return the reports with each `y` read as outputs, and what was wrong with any, by index."""
    read, errors = [], {}
    for index, report in enumerate(reports):
        try:
            outputs = read_outputs(report.y)
        except OutputError as error:
            outputs, errors[index] = readable_outputs(report.y), error
        read.append(replace(report, y=outputs))
    return read, errors


def _log_excluded(trials: list[Trial]) -> None:
    for trial in trials[:MAX_NAMED]:
        logger.warning(
            "Trial %d is learnt from, but cannot win: %s.", trial.number, trial.broken_rule
        )
    if len(trials) > MAX_NAMED:
        logger.warning("Nor can %d more trials.", len(trials) - MAX_NAMED)
