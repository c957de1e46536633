"""A history whose log is in a file, which other processes may add to."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from binopt._study import Plan, Study, Trial
from binopt._study._file import Damage, StudyFile, Transaction
from binopt._study._runs import DIGITS, RunLock, is_dead, remove_dead_locks
from binopt._study._settings import check_same, check_space, functions_in
from binopt.space import Rows, Space

SETTINGS = ["id", "space", "direction", "seed", "method"]


class StoredStudy(Study):
    """The study in `file`. An entry reaches memory only once it is on the disk.

    A `space` or a `direction` that is given must be the study's. Without a `space`, the study's
    callable constraints and its ``canonical`` are left out.
    """

    def __init__(
        self, file: StudyFile, space: Space | None = None, direction: str | None = None
    ) -> None:
        def read_notes(tables: Transaction) -> dict[str, Any]:
            tables.check_structure()
            notes = {name: tables.note(name) for name in SETTINGS}
            with suppress(Damage):  # the cache is disposable
                notes["cache"] = tables.note("cache")
            return {"cache": {}} | notes

        notes = file.read(read_notes)
        super().__init__(space or _space_of(notes["space"]))
        self.file, self.notes = file, notes
        if space is not None:
            check_space(file.name, notes["space"], space.describe())
        if direction is not None:
            check_same(file.name, "direction", notes["direction"], direction)
        self.refresh()

    @staticmethod
    def create(
        file: StudyFile, space: Space, direction: str, seed: int, method: dict[str, Any]
    ) -> bool:
        """Start a study, and return False if there is a file already."""
        notes = {"space": space.describe(), "direction": direction, "seed": seed, "method": method}
        return file.create({"id": secrets.token_hex(16)} | notes)

    @staticmethod
    def space_in(file: StudyFile) -> Space:
        """Return a study's space, without its callable constraints and its ``canonical``."""
        return _space_of(file.read(lambda tables: tables.note("space")))

    @property
    def functions(self) -> list[str]:
        """The names of the study's callable constraints and its ``canonical``."""
        return functions_in(self.notes["space"])

    def refresh(self) -> None:
        self.file.read(self._catch_up)

    @contextmanager
    def running(self) -> Iterator[int]:
        run = secrets.randbits(4 * DIGITS)
        lock = RunLock(self.file.path, run)

        def start(_: Transaction) -> None:
            lock.release()  # from an earlier attempt at this transaction
            remove_dead_locks(self.file.path)
            lock.acquire()

        try:
            self.file.write(start)
            yield run
        finally:
            lock.release()

    def adopt(self, run: int, n: int) -> None:
        def other_runs() -> set[int]:
            return {trial.run for trial in self.pending if trial.run is not None} - {run}

        def plan() -> list[Trial]:
            dead = {other for other in other_runs() if is_dead(self.file.path, other)}
            return [replace(trial, run=run) for trial in self.pending if trial.run in dead][:n]

        if other_runs():
            self._commit(plan, {})

    def _commit(self, plan: Plan, notes: dict[str, Any]) -> list[Trial]:
        def work(tables: Transaction) -> list[Trial]:
            self._catch_up(tables)
            if entries := plan():
                tables.append(len(self.log), map(_fields, entries))
                tables.set_notes(notes)
            return entries

        entries = self.file.write(work)
        # If Ctrl-C comes just here, the next transaction reads the entries back.
        return super()._commit(lambda: entries, notes)

    def _catch_up(self, tables: Transaction) -> None:
        if tables.note("id") != self.notes["id"]:
            raise ValueError(f"{self.file.name} has been replaced by another study.")
        if records := tables.entries(len(self.log)):
            self.notes["columns"] = tables.note("columns", required=False)
            self.log += self._entries(records)

    def _entries(self, records: list[Sequence[Any]]) -> list[Trial]:
        texts = list(dict.fromkeys(record[1] for record in records))
        rows = np.array([json.loads(text) for text in texts], dtype=float)
        designs = dict(zip(texts, self._designs(rows), strict=True))
        entries = []
        for number, text, state, value, error, info, *times_and_run in records:
            each = designs[text]
            outcome = np.nan if value is None else value, error, info and json.loads(info)
            entries.append(
                Trial(number, each.row, each.key, each.class_key, state, *outcome, *times_and_run)
            )
        return entries


def _space_of(description: dict[str, Any]) -> Space:
    return Space.from_description(description, ignore_functions=True)


def _row_text(row: Rows) -> str:
    """Return a row as compact JSON, in which 1.0 is 1."""
    if np.array_equal(whole := row.astype(int), row):
        return repr(whole.tolist()).replace(" ", "")
    numbers = [int(number) if number.is_integer() else number for number in row.tolist()]
    return json.dumps(numbers, separators=(",", ":"))


def _fields(trial: Trial) -> Sequence[Any]:
    return (
        trial.number,
        _row_text(trial.row),
        trial.state,
        trial.value + 0.0 if trial.state == "complete" else None,  # SQLite has no -0.0
        trial.error and trial.error.encode(errors="backslashreplace").decode(),
        None if trial.info is None else json.dumps(trial.info),
        trial.asked_at,
        trial.told_at,
        trial.run,
    )
