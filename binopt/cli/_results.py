"""Reading the rows of a sheet of results."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._study import STATES
from binopt._tables import Table, as_name, as_text, read_complex, read_number, rounding
from binopt.cli._cells import TRUTH_VALUES, read_value
from binopt.cli._columns import Columns
from binopt.cli._designs import DesignReader
from binopt.cli._header import RESULT_NAMES, ROW_LABELS, Header
from binopt.cli._study import MAX_FAULTS, refuse, say

NOT_MEASURED = ("n/a", "na", "n.d.", "nd", "-", "–")


@dataclass(eq=False)
class Entry:
    """A row that has a result."""

    row: int
    cells: Sequence[Any]
    is_failure: bool
    number: int | None = None
    values: list[Any] = field(default_factory=list)  # one for each site, if it has a design
    outputs: dict[str, Any] = field(default_factory=dict)
    info: Any = None
    error: str | None = None


class Sheet:
    """The rows of a table as entries. Raises ValueError with a list of the cells that are wrong.

    A row is measured once it has all the outputs that the goal `needs`, or says that it failed.
    """

    def __init__(
        self, columns: Columns, table: Table, header: Header, needs: list[str], decimal: str | None
    ) -> None:
        self.header, self._needs = header, needs
        for note in table.drop_units_and_totals({*columns.words, "failed"}):
            say(note)
        self.decimal = decimal or table.decimal_mark()
        self._designs = DesignReader(columns, header, self.decimal)
        self.outputs = dict(header.outputs)  # the columns of each
        self.entries: list[Entry] = []
        for row, cells in table.rows:
            self._add(row, cells)
            if len(self._designs.faults) > MAX_FAULTS:
                break
        refuse(self._designs.faults)
        self.n_blank = len(table.rows) - len(self.entries)
        self._refuse_misplaced_results(table)
        for title, at in header.others.items():
            self._keep_if_numbers(title, at)
        notes = self._note_columns()
        for entry in self.entries:
            self._add_info(entry, notes)

    def rounding(self, entry: Entry, columns: Any, min_digits: int) -> NDArray[np.float64]:
        """Return by how much a spreadsheet may have rounded the numbers in some cells."""
        each = [
            rounding(entry.cells[at], self.decimal, min_digits) for at in np.ravel(columns).tolist()
        ]
        return np.reshape(each, np.shape(columns))

    def _own(self, cells: Sequence[Any], key: str) -> Any:
        return None if (column := self.header.own[key]) is None else cells[column]

    def _add(self, row: int, cells: Sequence[Any]) -> None:
        filled = {name: at for name, at in self.header.outputs.items() if _is_filled(cells, at)}
        failed = [name for name, at in filled.items() if as_name(cells[at.item(0)]) == "failed"]
        state = as_name(self._own(cells, "state"))
        entry = Entry(row, cells, bool(failed) or state == "failed")
        if not entry.is_failure and (missing := [n for n in self._needs if n not in filled]):
            if len(missing) < len(self._needs):
                say(f"Row {row} is not recorded yet, since it lacks {missing}.")
            return
        if state == "discarded" or not (filled or entry.is_failure):
            return
        n_faults = len(self._designs.faults)
        if as_text(cell := self._own(cells, "trial")):
            number = read_number(as_text(cell), self.decimal if isinstance(cell, str) else ".")
            if number is not None and number >= 0 and number % 1 == 0:
                entry.number = int(number)
            else:
                cause = f"has {as_text(cell)!r}, which is no trial number"
                self._designs.add_fault(row, self.header.own["trial"] or 0, cause)
        entry.values = self._designs(row, cells)
        for name, at in filled.items():
            try:
                entry.outputs |= {} if name in failed else {name: self._output(cells, at)}
            except _NoNumber as error:
                if name in self._needs or at.ndim:  # in any other column it may be a note
                    self._designs.add_fault(row, *error.args)
        if len(self._designs.faults) == n_faults and not entry.values and entry.number is None:
            self._designs.faults.append(f"Row {row}: it has a result, but no trial or design.")
        needed = (entry.outputs.get(name, 0) for name in self._needs)
        entry.is_failure |= not all(np.isfinite(value).all() for value in needed)
        self.entries.append(entry)

    def _output(self, cells: Sequence[Any], columns: NDArray[np.int64]) -> Any:
        numbers: list[Any] = []
        for column in columns.ravel().tolist():
            try:
                number = read_complex(cells[column], self.decimal)
                number = TRUTH_VALUES.get(as_text(cells[column]).lower(), number)
                numbers.append(
                    read_value(cells[column], self.decimal) if number is None else number
                )
            except ValueError as error:
                advice = ". Leave it blank if it is not measured yet, or write failed"
                cause = f"{error}{advice * ('%' not in str(cells[column]))}"
                raise _NoNumber(column, cause if as_text(cells[column]) else "is blank") from None
        return np.reshape(numbers, columns.shape) if columns.ndim else numbers[0]

    def _keep_if_numbers(self, title: str, at: NDArray[np.int64]) -> None:
        """Keep a further column of numbers, or an array of them, as an output for a later goal."""
        if ROW_LABELS.fullmatch(name := as_name(title)) or name == "date" or title in self.outputs:
            return
        filled = [entry for entry in self.entries if _is_filled(entry.cells, at)]
        if not at.ndim:  # n/a means that this one was not measured
            filled = [e for e in filled if as_name(e.cells[at.item()]) not in NOT_MEASURED]
        with suppress(_NoNumber):
            for entry, value in [(each, self._output(each.cells, at)) for each in filled]:
                entry.outputs[title] = value
            self.outputs[title] = at

    def _note_columns(self) -> list[int]:
        """Return the columns that go into `info`: the user's own, but for arrays of numbers."""
        is_export = None not in self.header.own.values()
        further = self.header.others | {
            name: at for name, at in self.header.outputs.items() if name not in self._needs
        }
        notes = [
            at for n, at in further.items() if n not in self.outputs or not (is_export or at.ndim)
        ]
        return sorted(column for at in notes for column in at.ravel().tolist())

    def _add_info(self, entry: Entry, columns: list[int]) -> None:
        notes = {self.header.titles[column]: entry.cells[column] for column in columns}
        state, error = self._own(entry.cells, "state"), self._own(entry.cells, "error")
        # These may be the laboratory's own columns: an error bar, or a state of matter.
        notes |= {} if entry.is_failure or error is None else {"error": error}
        notes |= {} if as_name(state) in (*STATES, "") else {"state": state}
        entry.info, entry.error = (
            _info(self._own(entry.cells, "info"), notes),
            as_text(error) or None,
        )

    def _refuse_misplaced_results(self, table: Table) -> None:
        """Raise if rows without a result have numbers in a column that may be the results."""
        measured = {entry.row for entry in self.entries}
        blank = [cells for row, cells in table.rows if row not in measured]
        filled = [
            title
            for title, at in self.header.others.items()
            if (not measured or as_name(title) in RESULT_NAMES)
            and any(read_number(cells[at.item(0)], self.decimal) is not None for cells in blank)
        ]
        if filled:
            raise ValueError(
                f"The results are blank where {filled} has numbers. If those are the results, "
                "name their column with --result."
            )


class _NoNumber(ValueError):
    """Its arguments are the column of a cell, and what is wrong with it."""


def _is_filled(cells: Sequence[Any], columns: NDArray[np.int64]) -> bool:
    return any(as_text(cells[column]) for column in columns.ravel().tolist())


def _info(cell: Any, others: dict[str, Any]) -> Any:
    """Return the JSON or the text of `cell`, together with those `others` that are not blank."""
    info: Any = as_text(cell) or None
    with suppress(ValueError):
        info = json.loads(as_text(cell))
    notes = {
        title: each if isinstance(each, int | float) else as_text(each)
        for title, each in others.items()
        if as_text(each)
    }
    if not notes or info is None:
        return notes or info
    return (info if isinstance(info, dict) else {"info": info}) | notes
