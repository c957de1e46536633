"""Reading results from a sheet as people fill it in."""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from binopt._study import STATES, Report, Study
from binopt.cli._columns import Cells, site_cells
from binopt.cli._header import Header, Line, Table, as_name, as_text, cell_at
from binopt.cli._numbers import decimal_mark, read_number
from binopt.cli._study import MAX_FAULTS, refuse
from binopt.space import Rows

EXACT_DIGITS = 15  # of a number in a spreadsheet


def read_results(
    table: Table, header: Header, history: Study, decimal: str | None
) -> dict[int, Report]:
    """Return a report for each row that has a result, by the row's number."""
    reader = _RowReader(history, header)
    decimal = decimal or decimal_mark(reader.numeric_cells(table.lines), table.grid.delimiter)
    reports, faults = {}, []
    for row, cells in table.lines:
        try:
            if report := reader.report(cells, decimal):
                reports[row] = report
        except ValueError as error:
            causes = reader.faults(cells, decimal) or [str(error)]
            faults += [f"Row {row}: {cause}" for cause in causes]
            if len(faults) > MAX_FAULTS:
                break
    refuse(faults)
    return reports


class _RowReader:
    """Turns the rows under a header into reports."""

    def __init__(self, history: Study, header: Header) -> None:
        self._space, self._header = history.space, header
        self._cells = site_cells(history)
        self._read_cell = cache(Cells.read)

    def numeric_cells(self, lines: list[Line]) -> list[tuple[int, str]]:
        """Return the text that should be numbers, with the number of its row."""
        sites = zip(self._header.sites, self._cells, strict=False)
        columns = [self._header.own["y"], *(index for index, cells in sites if cells.has_fractions)]
        pairs = ((row, cell_at(cells, column)) for row, cells in lines for column in columns)
        return [(row, cell) for row, cell in pairs if isinstance(cell, str)]

    def report(self, cells: Sequence[Any], decimal: str) -> Report | None:
        """Return what a row says, or None if it is not measured yet."""
        header = self._header
        if self._is_too_long(cells):
            raise ValueError(
                f"it has more cells than the header's {header.width}; is a decimal comma unquoted?"
            )
        own = {key: cell_at(cells, column) for key, column in header.own.items()}
        if not as_name(own["y"]) and as_name(own["state"]) != "failed":
            return None
        value, number = _value(own["y"], decimal), _trial_number(own["trial"], decimal)
        row = self._row(cells, decimal)
        if row is None and number is None:
            raise ValueError("it has a result, but no trial number or design.")
        notes = {header.titles[column]: cell_at(cells, column) for column in header.notes}
        # These may be the laboratory's own columns: an error bar, or a state of matter.
        if math.isfinite(value):
            notes["error"] = own["error"]
        if as_name(own["state"]) not in STATES:
            notes["state"] = own["state"]
        return Report(value, number, row, _info(own["info"], notes), as_text(own["error"]) or None)

    def faults(self, cells: Sequence[Any], decimal: str) -> list[str]:
        """Say what is wrong with each cell of a refused row, unless its cells are out of place."""
        header = self._header
        sites = zip(header.sites, self._cells, strict=False)
        checks: list[tuple[int | None, Callable[[Any, str], Any], str]] = [
            (header.own["trial"], _trial_number, ""),
            *((column, site.check, header.titles[column]) for column, site in sites),
            (header.own["y"], _value, ""),
        ]
        faults = []
        for column, check, title in [] if self._is_too_long(cells) else checks:
            try:
                check(cell_at(cells, column), decimal)
            except ValueError as error:
                faults.append(f"{title} {error}." if title else str(error))
        return faults

    def _is_too_long(self, cells: Sequence[Any]) -> bool:
        return any(map(as_name, cells[self._header.width :]))

    def _row(self, cells: Sequence[Any], decimal: str) -> Rows | None:
        header = self._header
        if header.bit_string is not None:
            bits = _bits(cell_at(cells, header.bit_string), self._space.n_columns)
            try:
                return self._space.check_rows([bits])[0]
            except ValueError:
                raise ValueError("its bits hold a code that no category has.") from None
        if not header.sites:
            return None
        sites = zip(header.sites, self._cells, strict=True)
        values = [self._read_cell(site, cell_at(cells, column), decimal) for column, site in sites]
        return self._space.transform(self._space.unflatten([values]))[0]


def _value(cell: Any, decimal: str) -> float:
    if as_name(cell) in ("", "failed"):
        return math.nan
    value = cell if type(cell) in (int, float) else read_number(as_text(cell), decimal)
    if value is None:
        raise ValueError(
            f"the result {as_text(cell)!r} is no number with the decimal mark {decimal!r}. Leave "
            "it blank if it is not measured yet, or write failed."
        )
    return value


def _trial_number(cell: Any, decimal: str) -> int | None:
    if not as_name(cell):
        return None
    number = cell if type(cell) in (int, float) else read_number(as_text(cell), decimal)
    if number is None or not (number >= 0 and number % 1 == 0):
        raise ValueError(f"{as_text(cell)!r} is no trial number.")
    return int(number)


def _bits(cell: Any, n_bits: int) -> list[int]:
    text = as_text(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    digits = re.sub(r'[\s_,\[\]="]', "", text)
    is_rounded = isinstance(cell, int | float) and n_bits > EXACT_DIGITS
    if re.fullmatch(f"[01]{{{n_bits}}}", digits) and not is_rounded:
        return list(map(int, digits))
    cause = f"{text!r} is not a string of {n_bits} bits."
    if is_rounded or re.fullmatch(r"[0-9.,]+[eE]\+?[0-9]+", text):
        cause += " A spreadsheet has rounded it as a number."
    elif re.fullmatch(r"0|1[01]*", text) and len(text) < n_bits:
        cause += " A spreadsheet may have read it as a number, and cut its leading zeros."
    else:
        raise ValueError(cause)
    raise ValueError(f"{cause} Enter the bits again, in a column that is formatted as text.")


def _info(cell: Any, others: dict[str, Any]) -> Any:
    """Return the JSON or the text of `cell`, together with those `others` that are not blank."""
    info: Any = as_text(cell) or None
    with suppress(ValueError):
        info = json.loads(as_text(cell))
    notes = {
        title: each if isinstance(each, int | float) else as_text(each)
        for title, each in others.items()
        if as_name(each)
    }
    if not notes or info is None:
        return notes or info
    return (info if isinstance(info, dict) else {"info": info}) | notes
