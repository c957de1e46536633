"""Reading the designs in the rows of a table."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from binopt._tables import as_text, normalize, read_number
from binopt.cli._cells import Cells
from binopt.cli._columns import Columns
from binopt.cli._header import Header
from binopt.space import Space

EXACT_DIGITS = 15  # of a number in a spreadsheet


class DesignReader:
    """Turns a row into the value of each site, and notes in `faults` each cell that is wrong."""

    def __init__(self, columns: Columns, header: Header, decimal: str) -> None:
        self.faults: list[str] = []
        self._titles = header.titles
        # Most cells of a column recur, so each block's reader remembers its answers.
        cached = lru_cache(maxsize=2**14, typed=True)
        readers = {each: cached(partial(_site, each, decimal)) for each in set(columns.cells)}
        self._readers: dict[int, Callable[[Any], list[Any]]] = {}
        for column, cells in zip(header.sites, columns.cells, strict=False):
            is_string = column in header.strings
            self._readers[column] = partial(_sequence, cells) if is_string else readers[cells]
        if header.bit_string is not None:
            self._readers[header.bit_string] = partial(_bit_string, columns.space)

    def __call__(self, row: int, cells: Sequence[Any]) -> list[Any]:
        values = []
        for column, read in self._readers.items():
            try:
                values += read(cells[column])
            except ValueError as error:
                self.add_fault(row, column, error)
        return values

    def add_fault(self, row: int, column: int, cause: object) -> None:
        self.faults.append(f"Row {row}: {self._titles[column]} {cause}.")


def _site(cells: Cells, decimal: str, cell: Any) -> list[Any]:
    return [cells.read(cell, decimal)]


def _sequence(cells: Cells, cell: Any) -> list[Any]:
    text, length = normalize(as_text(cell)), cells.block.n_sites
    letters = text if len(text) == length else text.replace(" ", "")
    if len(letters) != length:
        raise ValueError(f"has {text!r}, which is not a sequence of {length} letters")
    return [cells.read(letter, ".") for letter in letters]


def _bit_string(space: Space, cell: Any) -> list[Any]:
    text = as_text(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    digits, n_bits = re.sub(r'[\s_,\[\]="]', "", text), space.n_columns
    is_rounded = isinstance(cell, int | float) and n_bits > EXACT_DIGITS
    if re.fullmatch(f"[01]{{{n_bits}}}", digits) and not is_rounded:
        try:
            return space.values_of(space.check_rows([list(map(int, digits))]))[0]
        except ValueError:
            raise ValueError("holds a code that no category has") from None
    cause = f"has {text!r}, which is not a string of {n_bits} bits"
    if read_number(text) is not None and re.fullmatch(r"0|1[01]*|.*[eE].*", text):
        cause += ". A spreadsheet may have cut it as a number; format the column as text"
    raise ValueError(cause)
