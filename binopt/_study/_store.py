"""A history whose log is kept in a file, which other processes may add to."""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from binopt._study._file import FORMAT, Damaged, StudyFile, Transaction
from binopt._study._goal import Goal
from binopt._study._history import History
from binopt._study._records import designs_in, from_format_1, from_records, to_records
from binopt._study._settings import check_same, check_space, functions_in, how_to_change
from binopt._study._trial import Trial
from binopt.space import Space

Plan = Callable[[], list[Trial]]  # reads the history, and returns the entries to add to its log
N_RESCORED = 16  # trials on which an objective function must give the stored values


class Store(History):
    """A history with its notes, and its `file` if it has one.

    An entry reaches memory only once it is on the disk.
    """

    def __init__(self, space: Space, goal: Goal) -> None:
        super().__init__(space, goal)
        self.file: StudyFile | None = None
        self.notes: dict[str, Any] = {}  # as in the file's table of that name
        self._unsaved: dict[str, Any] = {}  # notes that are written with the next entry

    @staticmethod
    def create(
        path: str | os.PathLike[str],
        space: Space,
        goal: Goal,
        seed: int,
        method: dict[str, Any],
        related: list[dict[str, Any]] | None = None,
    ) -> bool:
        """Start a stored study, and return False if there is a file already."""
        notes = {"id": secrets.token_hex(16), "seed": seed, "method": method}
        notes |= {"related": related} if related else {}
        return StudyFile(path).create(notes | {"space": space.describe()} | goal.describe())

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Open a stored study, without its Python functions, of which it has only the names."""

        def read_notes(tables: Transaction) -> dict[str, Any]:
            tables.check_structure()
            return _read_notes(tables)

        file = StudyFile(path)
        notes = file.read(read_notes)
        study = cls(*_stored_settings(notes))
        study.file, study.notes = file, notes
        study.refresh()
        return study

    @property
    def path(self) -> Path | None:
        return None if self.file is None else self.file.path

    @property
    def functions(self) -> list[str]:
        stored = functions_in(self.notes.get("space", {}))
        space = self.space
        are_here = space.canonical or space.repair_function or any(map(callable, space.constraints))
        return ([] if are_here else stored) + self.goal.absent_functions

    def refresh(self) -> None:
        """Read what other processes have added."""
        if self.file is not None:
            self.file.read(self._catch_up)

    def check_space(self, space: Space) -> None:
        """Raise unless `space` is the stored one, with its Python functions."""
        assert self.file is not None
        check_space(self.file.name, self.notes["space"], space.describe())

    def check_goal(self, goal: Goal) -> None:
        """Raise unless `goal` is the stored one. A function is known by its values."""
        assert self.file is not None
        name = self.file.name
        check_same(name, "objective", *map(_objective_names, (self.goal, goal)))
        check_same(name, "direction", self.goal.direction, goal.direction)
        check_same(name, "limits", self.goal.describe()["limits"], goal.describe()["limits"])
        if goal.absent_functions or not any(map(callable, goal.objectives)):
            return
        complete = [trial for trial in self.told if trial.state == "complete"]
        for trial in complete[:: len(complete) // N_RESCORED + 1]:
            if not np.allclose(value := goal.score(trial.outputs), trial.value, 1e-9, 1e-300):
                raise ValueError(
                    f"{name} has another objective: trial {trial.number} has {trial.value} there, "
                    f"and {value} here. {how_to_change('objective')}"
                )

    def _commit(self, plan: Plan, **notes: Any) -> list[Trial]:
        """Carry out a plan, and if it changes anything, keep the notes that are not None."""
        notes = self._unsaved | {name: note for name, note in notes.items() if note is not None}

        def work(tables: Transaction) -> list[Trial]:
            self._catch_up(tables)
            if entries := plan():
                self._write(tables, entries, self.space, notes)
            return entries

        # If Ctrl-C comes just after the write, the next transaction reads the entries back.
        if entries := plan() if self.file is None else self.file.write(work):
            self.log += entries
            self.notes |= notes
            self._unsaved = {}
        return entries

    def _write(
        self, tables: Transaction, entries: list[Trial], space: Space, notes: dict[str, Any]
    ) -> None:
        if tables.version < FORMAT:  # in this same transaction, so a crash leaves the old file
            tables.rewrite_log(from_format_1(tables.entries(0), _stored_space(self.notes)))
        if entries:
            tables.append(len(self.log), to_records(entries, self.trials, space))
        tables.set_notes(notes)

    def _catch_up(self, tables: Transaction) -> None:
        assert self.file is not None
        if tables.note("id") != self.notes["id"]:
            raise ValueError(f"{self.file.name} has been replaced by another study.")
        own = self.space, self.goal
        if is_edited := tables.note("edits", required=False) != self.notes["edits"]:
            space, goal = _stored_settings(notes := _read_notes(tables))
            self._recode(space, goal=goal, notes=notes)
        if records := tables.entries(len(self.log)):
            if tables.version < FORMAT:
                records = from_format_1(records, _stored_space(self.notes))
            designs = designs_in(records)
            self._widen(list(designs.values()))
            self.notes["columns"] = tables.note("columns", required=False)
            self.log += from_records(records, designs, self.trials, self.space)
        if is_edited:
            self._keep_functions(*own)

    def _keep_functions(self, space: Space, goal: Goal) -> None:
        """After another process's edit, go on with those of our functions that still apply."""
        with suppress(ValueError):
            functions = [each for each in space.constraints if callable(each)]
            others = {"canonical": space.canonical, "repair": space.repair_function}
            self.check_space(merged := Space(self.space, constraints=functions, **others))
            self._recode(merged)
        with suppress(ValueError):
            self.check_goal(kept := Goal(goal.objective, self.goal.direction, self.goal.limits))
            self.goal = kept


def _read_notes(tables: Transaction) -> dict[str, Any]:
    notes = {name: tables.note(name) for name in ("id", "space", "direction", "seed", "method")}
    for name in ("objective", "limits", "edits", "columns", "related"):
        notes[name] = tables.note(name, required=False)
    with suppress(Damaged):  # the cache is disposable
        notes["cache"] = tables.note("cache")
    return notes


def _stored_space(notes: dict[str, Any]) -> Space:
    return Space.from_description(notes["space"], ignore_functions=True)


def _stored_settings(notes: dict[str, Any]) -> tuple[Space, Goal]:
    return _stored_space(notes), Goal.from_description(notes)


def _objective_names(goal: Goal) -> Any:
    names = ["a function" if callable(each) else each for each in goal.objectives]
    return names if len(names) > 1 else names[0]
