"""Finding a table among titles, blank rows, units and totals."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from binopt._tables._cells import as_name, as_text, decimal_mark, read_number
from binopt._tables._reading import Grid

MAX_TITLE_ROWS = 30
MAX_TITLES = 30  # in a message
_SUMMARY = re.compile(
    "(grand_|sub)?totals?|sum|mean|average|avg|median|min|max|sd|std|stdev"
    "|summe|gesamt|mittelwert|durchschnitt|somme|moyenne|suma|promedio|totale|合计|合計|平均"
)

Row = tuple[int, Sequence[Any]]  # its number, as a spreadsheet shows it, and its cells


@dataclass
class Table:
    """A header, and the rows below it that are not blank. Each has a cell for every title."""

    titles: list[str]
    rows: list[Row]
    delimiter: str | None = None

    def decimal_mark(self, columns: Collection[int] = ()) -> str:
        """Return the decimal mark of some or all columns, or raise ValueError if it is unclear."""
        usual = "," if self.delimiter == ";" else "."
        rows = [(n, [c[i] for i in set(columns)]) for n, c in self.rows] if columns else self.rows
        if usual == "." and not any("," in "".join(map(str, cells)) for _, cells in rows):
            return usual
        return decimal_mark(rows, usual, "Say which with --decimal . or --decimal ,")

    def drop_units_and_totals(self, values: Collection[str]) -> list[str]:
        """Remove a first row of units and last rows of totals, and return a note on each.

        A row is data if it holds one of the names `values`, or a word that recurs in its column.
        """
        notes = []
        if len(self.rows) > 1 and self._is_units(values):
            notes.append(f"Row {self.rows.pop(0)[0]} is skipped, as a row of units.")
        while len(self.rows) > 2 and self._is_totals(values):
            notes.append(f"Row {self.rows.pop()[0]} is skipped, as a row of totals.")
        return notes

    def _is_units(self, values: Collection[str]) -> bool:
        (_, first), *others = self.rows
        if any(_any_number(cell) is not None or as_name(cell) in values for cell in first):
            return False
        below = {i: {c[i] for _, c in others} for i, cell in enumerate(first) if as_text(cell)}
        is_above_numbers = any(_any_number(c) is not None for each in below.values() for c in each)
        return is_above_numbers and not any(first[i] in cells for i, cells in below.items())

    def _is_totals(self, values: Collection[str]) -> bool:
        *others, (_, last) = self.rows
        words = [i for i, cell in enumerate(last) if as_text(cell) and _any_number(cell) is None]
        if any(as_name(last[i]) in values or last[i] in (c[i] for _, c in others) for i in words):
            return False
        if _SUMMARY.fullmatch(next(filter(None, map(as_name, last)), "").rstrip(":")):
            return True
        # With another label or none, it is known by its sums, if those are no accident.
        is_short, n_sums = len(others) < 4, 0  # a sum of few terms is no evidence
        for i, cell in enumerate(last):
            if (total := _any_number(cell)) is not None:
                terms = [number for _, c in others if (number := _any_number(c[i]))]
                if not math.isclose(total, sum(terms), rel_tol=1e-4):
                    return False
                n_sums += len(terms) > (2 if is_short else 1)
        is_alone = sum(bool(as_text(cell)) for cell in last) == 1 < len(last)
        return n_sums >= (1 if is_alone else 3 if is_short else 2)


def find_table(grids: list[Grid], rank: Callable[[set[str]], int], missing: str) -> Table:
    """Return the table whose header has the highest `rank` above 0, as a set of names.

    `missing` is the message if there is none; ``{}`` in it stands for the titles that there are.
    """
    found, errors = [], []
    widest: list[str] = []
    for grid in grids:
        rows = enumerate(grid.rows, 1)
        try:
            for _, cells in islice(rows, MAX_TITLE_ROWS):
                titles = list(filter(None, map(as_text, cells)))
                widest = max(widest, titles, key=len)
                if score := rank(set(map(as_name, titles))):
                    found.append((score, len(titles), grid, cells, rows))
                    break
        except ValueError as error:  # perhaps only because this is the wrong delimiter
            errors.append(error)
    if not found:
        if len(errors) == len(grids):
            raise errors[0]
        listed = "…, " * (len(widest) > MAX_TITLES) + ", ".join(map(repr, widest[-MAX_TITLES:]))
        raise ValueError(missing.replace("{}", listed) if widest else "It is empty.")
    best, _, grid, header, rows = max(found, key=lambda each: each[:2])
    sheets = [each[2].sheet for each in found if each[0] == best]
    if grid.sheet is not None and len(sheets) > 1:
        raise ValueError(f"The worksheets {sheets} all have such a table; choose one with --sheet.")
    width = 1 + max(index for index, cell in enumerate(header) if as_text(cell))
    table = Table(list(map(as_text, header[:width])), [], grid.delimiter)
    for row, cells in rows:
        if len(cells) > width and any(map(as_text, cells[width:])):
            raise ValueError(
                f"Row {row}: it has more cells than the header's {width}. Is a title missing, or "
                "a decimal comma not in quotes?"
            )
        if cells != header and any(map(as_text, cells)):
            table.rows.append((row, [*cells[:width], *[None] * (width - len(cells))]))
    return table


def _any_number(cell: Any) -> float | None:
    number = read_number(cell, ".")
    return read_number(cell, ",") if number is None else number
