"""Reading the rows of a sheet of results."""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from binopt._study import STATES, Study
from binopt._tables import Table, as_name, as_text, read_number, rounding
from binopt.cli._columns import BIT_WORDS, Cells, read_value, site_cells
from binopt.cli._header import RESULT_NAMES, Header
from binopt.cli._study import MAX_FAULTS, refuse, say
from binopt.space import Space

EXACT_DIGITS = 15  # of a number in a spreadsheet


@dataclass(eq=False)
class Entry:
    """A row that has a result. NaN is a failure."""

    row: int
    number: int | None
    values: list[Any] | None  # one for each site
    y: float
    info: Any
    error: str | None
    cells: Sequence[Any]


class Sheet:
    """The rows of a table as entries. Raises ValueError with a list of the cells that are wrong."""

    def __init__(self, study: Study, table: Table, header: Header, decimal: str | None) -> None:
        self.header, self._space, self._sites = header, study.space, site_cells(study)
        self._read_cell = lru_cache(maxsize=2**16, typed=True)(Cells.read)
        blocks = study.space.blocks
        words = {as_name(each) for block in blocks for each in getattr(block, "categories", ())}
        for note in table.drop_units_and_totals({*words, *BIT_WORDS, "failed"}):
            say(note)
        columns = [column for column in [header.own["y"], *header.sites] if column is not None]
        self.decimal = decimal or table.decimal_mark(columns)

        self.entries: list[Entry] = []
        self._faults: list[str] = []
        for row, cells in table.rows:
            self._add(row, cells)
            if len(self._faults) > MAX_FAULTS:
                break
        refuse(self._faults)
        self.n_blank = len(table.rows) - len(self.entries)
        self._refuse_misplaced_results(table)

    def rounding(self, entry: Entry, column: int | None, min_digits: int) -> float:
        """Return by how much a spreadsheet may have rounded the number in a cell."""
        return 0 if column is None else rounding(entry.cells[column], self.decimal, min_digits)

    def _add(self, row: int, cells: Sequence[Any]) -> None:
        header, n_faults = self.header, len(self._faults)
        own = {key: None if at is None else cells[at] for key, at in header.own.items()}
        if not as_text(own["y"]) and as_name(own["state"]) != "failed":
            return

        def read(reader: Callable[..., Any], column: int | None, *first: Any) -> Any:
            if column is not None:
                try:
                    return reader(*first, cells[column], self.decimal)
                except ValueError as error:
                    self._faults.append(f"Row {row}: {header.titles[column]} {error}.")
            return None

        number = read(_trial_number, header.own["trial"])
        sites = zip(header.sites, self._sites, strict=False)
        values = [read(self._read_cell, column, site) for column, site in sites]
        values = values or read(_bit_string, header.bit_string, self._space)
        y = read(_result, header.own["y"])
        if len(self._faults) > n_faults:
            return
        if values is None and number is None:
            self._faults.append(f"Row {row}: it has a result, but no trial number or design.")
        notes = {header.titles[column]: cells[column] for column in header.notes}
        # These may be the laboratory's own columns: an error bar, or a state of matter.
        if math.isfinite(y):
            notes["error"] = own["error"]
        if as_name(own["state"]) not in STATES:
            notes["state"] = own["state"]
        info, error = _info(own["info"], notes), as_text(own["error"]) or None
        self.entries.append(Entry(row, number, values, y, info, error, cells))

    def _refuse_misplaced_results(self, table: Table) -> None:
        """Raise if rows without a result have numbers in a column that may be the results."""
        titles, measured = self.header.titles, {entry.row for entry in self.entries}
        blank = [cells for row, cells in table.rows if row not in measured]
        filled = [
            titles[column]
            for column in self.header.notes
            if (not measured or as_name(titles[column]) in RESULT_NAMES)
            and any(read_number(cells[column], self.decimal) is not None for cells in blank)
        ]
        if filled:
            raise ValueError(
                f"The column {titles[self.header.own['y'] or 0]!r} is blank where {filled} has "
                "numbers. If those are the results, name their column with --result."
            )


def _result(cell: Any, decimal: str) -> float:
    try:
        return math.nan if as_name(cell) in ("", "failed") else read_value(cell, decimal)
    except ValueError as error:
        advice = ". Leave it blank if it is not measured yet, or write failed"
        raise ValueError(f"{error}{advice * ('%' not in str(cell))}") from None


def _trial_number(cell: Any, decimal: str) -> int | None:
    if not as_text(cell):
        return None
    number = read_number(as_text(cell) if isinstance(cell, str) else cell, decimal)
    if number is None or not (number >= 0 and number % 1 == 0):
        raise ValueError(f"has {as_text(cell)!r}, which is no trial number")
    return int(number)


def _bit_string(space: Space, cell: Any, _: str) -> list[Any]:
    """Return the value of each site, from the bits of a row as text."""
    text = as_text(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    digits, n_bits = re.sub(r'[\s_,\[\]="]', "", text), space.n_columns
    is_rounded = isinstance(cell, int | float) and n_bits > EXACT_DIGITS
    if re.fullmatch(f"[01]{{{n_bits}}}", digits) and not is_rounded:
        try:
            return space.flatten(space.inverse_transform([list(map(int, digits))]))[0]
        except ValueError:
            raise ValueError("holds a code that no category has") from None
    cause = f"has {text!r}, which is not a string of {n_bits} bits"
    if read_number(text) is not None and re.fullmatch(r"0|1[01]*|.*[eE].*", text):
        cause += ". A spreadsheet may have cut it as a number; format the column as text"
    raise ValueError(cause)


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
