"""Tables of numbers by wavelength, as spreadsheets, instruments and databases write them."""

import math
import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from binopt import _tables
from binopt._tables import Row, decimal_mark, read_number, split_text
from binopt.objectives._curve import Curve
from binopt.objectives._types import FilePath, Reals

_NM_PER_UNIT = {
    "nm|nanomet(er|re)s?": 1.0,
    "[uµμ]m|microns?|micromet(er|re)s?": 1e3,
    "å|angstroms?": 0.1,
    "mm": 1e6,
    "m": 1e9,
}
_WAVELENGTH = "wavelengths?|lambda|λ|wl|wvl"
_NOT_NM = r"wavenumbers?|cm|ev|thz|å|angstroms?|[uµμ]m|microns?|e1e2|permittivity"
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #DIV/0!
_SPACES = re.compile(r"(?<!\bin)(?<![#,\s])[^\S\r\n]+(?![\s(\[]|in\b)")  # "λ (nm)" is one cell
_LIKE_A_NAME = re.compile(r"(?<=[\d\s(\[])K(?=[)\]])|a\.u\.")  # units, not the columns k and A
SCALED = re.compile(r"[\^²×*⁻]|x ?10|\b10[-−]\d|\b1e[-−+]?\d|\b1/|\bn ?[-−] ?1\b")  # in a heading


class Table:
    """Columns of numbers by wavelength. Titles, comments and notes around them are skipped.

    Parameters
    ----------
    text : str
        Cells separated by commas, semicolons, tabs, bars or spaces. Each header starts a new block.
    source : str
        What to call the table in messages.
    headings : list of str
        Those of the columns after the wavelength, for a table that has no header.
    unit : str, optional
        That of the wavelengths, for a table whose header has none.

    Attributes
    ----------
    headings : list of str
        Those of the columns that hold numbers, other than the wavelength's.
    """

    def __init__(self, text: str, source: str, headings: list[str], unit: str | None = None):
        if unit is not None and _nm_per_unit(unit) is None:
            raise ValueError(f'unit must be "nm", "um", "mm", "m" or "angstrom", not {unit!r}.')
        self._source = source
        self._columns: dict[str, list[tuple[int, float, str]]] = {}  # row, wavelength and cell
        try:
            blocks = _blocks(_rows(text))
            self._decimal = _decimal_mark([row for _, rows in blocks for row in rows])
            for header, rows in blocks:
                if not (header or unit) and has_word(text, _NOT_NM):
                    raise ValueError(
                        "It has no header, and its title or notes name other units. Put a line "
                        f'like "wavelength (nm),{",".join(headings)}" above its numbers.'
                    )
                self._add(header or ["wavelength", *headings][: len(rows[0][1])], rows, unit)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
        self.headings = [
            name for name, column in self._columns.items() if any(_is_number(c) for *_, c in column)
        ]
        if not self.headings:
            raise ValueError(f"{source} has no rows of a wavelength and a value. It must be text.")

    def find(self, words: str, *, but: str | None = None) -> str | None:
        """Return the heading that has a word which matches the regular expression `words`."""
        found = [name for name in self._columns if name != but and has_word(name, words)]
        if len(found) > 1:
            raise ValueError(f"{self._source} has the columns {found}; keep only one of them.")
        return found[0] if found else None

    def curve(self, heading: str) -> Curve:
        """Return a column. A % in its heading or in a cell means hundredths."""
        rows, wavelengths_nm, cells = zip(*self._columns[heading], strict=True)
        is_percent = "%" in heading or has_word(heading, r"percent\w*|pct")
        values = self._numbers(rows, [cell.rstrip("%") for cell in cells], f"{self._source}: ")
        values[[is_percent or "%" in cell for cell in cells]] /= 100
        return Curve.through(self._source, wavelengths_nm, values)

    def _add(self, header: list[str], rows: list[Row], unit: str | None) -> None:
        if (position := _wavelength_position(header)) is None:
            raise ValueError(f'Its columns are {header}; call one of them "wavelength (nm)".')
        if any(has_word(heading, _WAVELENGTH) for heading in header[position + 2 :]):
            raise ValueError(f"It has tables side by side, in {header}; put one under the other.")
        if len(named := list(filter(None, header))) > len(set(named)):
            raise ValueError(f"It repeats a heading in {header}.")
        for row, cells in rows:
            if any(cells[len(header) :]):
                raise ValueError(f"Row {row}: {cells} has more cells than the columns {header}.")
        numbers = [row for row, _ in rows]
        columns = [[c[i] if i < len(c) else "" for _, c in rows] for i in range(len(header))]
        wavelengths = self._numbers(numbers, columns[position])
        scale = _scale(header[position], unit, wavelengths.min())
        for row, cell, value in zip(numbers, columns[position], wavelengths, strict=True):
            if scale == 1 and value < 10 and re.fullmatch(r"[1-9][.,]\d{3}", cell):
                raise ValueError(f"Row {row}: {cell!r} nm is ambiguous; drop the separator.")
        # Rounded, so that a table which starts at 0.43 µm covers 430 nm.
        nm = (wavelengths * scale).round(9).tolist()
        for index, (heading, cells) in enumerate(zip(header, columns, strict=True)):
            if index > position or (index < position and heading):  # but not pandas' index
                column = self._columns.setdefault(heading or f"column {index + 1}", [])
                old = [wavelength for _, wavelength, _ in column]
                if old and min(nm) < max(old) and min(old) < max(nm):
                    raise ValueError(f"Row {numbers[0]}: a second table of {heading!r} starts.")
                column += zip(numbers, nm, cells, strict=True)

    def _numbers(self, rows: Sequence[int], cells: list[str], prefix: str = "") -> Reals:
        values = [read_number(cell, self._decimal) for cell in cells]
        for row, cell, value in zip(rows, cells, values, strict=True):
            if value is None or not math.isfinite(value):
                problem = f"{cell!r} is not a number with the decimal mark {self._decimal!r}"
                raise ValueError(f"{prefix}Row {row}: {problem if cell else 'a cell is empty'}.")
        return np.array(values, dtype=float)


def read_text(path: FilePath) -> str:
    """Return the text of a file. A stray byte is harmless in a title, and refused in a number."""
    return _tables.read_text(path, errors="replace")


def has_word(heading: str, words: str) -> bool:
    """Return whether a word of `heading`, in any case, matches the regular expression `words`."""
    plain = re.sub(r"([µμ]|\bmu)\W*m\b", "µm", _LIKE_A_NAME.sub("", heading))  # as in TeX
    spaced = re.sub(r"(?<=[a-z])(?<!\b[de])(?=[A-Z])", " ", plain)  # camelCase, but not dB or eV
    found = set(re.findall(r"(?:[^\W_]|\ufffd)+", spaced))
    return any(re.fullmatch(words, word, re.I) for word in found)


def _rows(text: str) -> list[list[str]]:
    """Split the lines at the delimiter that gives the most rows of numbers."""
    lines = [line.strip(" \xa0") for line in text.splitlines()]
    text = "\n".join(line.replace('"', "") if line.count('"') % 2 else line for line in lines)
    # The comma is last, since it may also be a decimal mark.
    ways = [(text, "\t"), (text, ";"), (text, "|"), (_SPACES.sub("\t", text), "\t"), (text, ",")]
    counts = [sum(map(_is_data, islice(split_text(*way, False).rows, 500))) for way in ways]
    best = ways[counts.index(max(counts))]
    return [list(map(str.strip, cells)) for cells in split_text(*best, False).rows]


def _blocks(rows: list[list[str]]) -> list[tuple[list[str], list[Row]]]:
    """Return each header with its rows. Without any header, there is one block with none."""
    blocks: list[tuple[list[str], list[Row]]] = [([], [])]
    above: list[str] = []
    for number, cells in enumerate(rows, 1):
        header, body = blocks[-1]
        if not any(cells):
            continue
        if _COMMENT.match(cells[0]):
            cells[0] = cells[0].lstrip("# ")
            if not body and _is_header(cells):  # numpy.savetxt writes the header as a comment
                blocks.append((cells, []))
        elif _is_data(cells) or _is_damaged_row(cells, header or (body[0][1] if body else [])):
            if not header and not body and len(above) == len(cells) and all(above[1:]):
                # A header that names no wavelength; pandas leaves the title of its index empty.
                blocks.append(([above[0] or "wavelength", *above[1:]], []))
            blocks[-1][1].append((number, cells))
        elif not body and len(cells) == len(header) and not has_word(" ".join(cells), _WAVELENGTH):
            header[:] = (
                " ".join(pair).strip() for pair in zip(header, cells, strict=True)
            )  # units
        elif _is_header(cells):
            blocks.append((cells, []))
        else:
            above = cells
    # Whatever comes before the first header is a title, even if it has numbers.
    headed = [block for block in blocks[1:] if any(_is_data(cells) for _, cells in block[1])]
    return headed or [block for block in blocks if block[1]]


def _decimal_mark(rows: list[Row]) -> str:
    text = "".join(cell for _, cells in rows for cell in cells if _is_number(cell))
    rows = [(row, [cell.rstrip("%") for cell in cells]) for row, cells in rows]
    usual = "," if text.count(",") > text.count(".") else "."
    return decimal_mark(rows, usual, "Drop the thousands separators.")


def _is_number(cell: str) -> bool:
    return any(read_number(cell.rstrip("% "), mark) is not None for mark in ".,")


def _is_data(cells: Sequence[str]) -> bool:
    return len(list(islice(filter(_is_number, cells), 2))) == 2


def _is_damaged_row(cells: list[str], pattern: Sequence[str]) -> bool:
    """Return whether a line is a row with a bad cell, which must not be skipped as a note."""
    has_number = len(cells) == len(pattern) and any(map(_is_number, cells))
    pieces = re.split("[\t;|, ]+", " ".join(cells).strip())  # it may have another delimiter
    return bool(pattern) and (has_number or _is_number(cells[0]) or all(map(_is_number, pieces)))


def _is_header(cells: list[str]) -> bool:
    is_text = not any(map(_is_number, cells))
    return is_text and sum(map(bool, cells)) >= 2 and _wavelength_position(cells) is not None


def _wavelength_position(header: list[str]) -> int | None:
    named = [i for i, heading in enumerate(header) if has_word(heading, _WAVELENGTH)]
    return next(iter(named or [i for i, each in enumerate(header) if _nm_per_unit(each)]), None)


def _nm_per_unit(text: str) -> float | None:
    found = [nm for words, nm in _NM_PER_UNIT.items() if has_word(text, words)]
    return found[0] if len(found) == 1 else None


def _scale(heading: str, unit: str | None, shortest: float) -> float:
    """Return how many nm the unit of the wavelengths is."""
    stated, given = _nm_per_unit(heading), _nm_per_unit(unit or "")
    if stated and given and stated != given:
        raise ValueError(f"It has the column {heading!r}, but unit is {unit!r}.")
    if (scale := stated or given) and not SCALED.search(heading):
        return scale
    if re.fullmatch(_WAVELENGTH, heading, re.I) and shortest >= 100:
        return 1.0
    if heading == "wl":  # as in the CSV files of refractiveindex.info
        return 1e3
    raise ValueError(
        f"It gives no known unit for its wavelengths, which start at {shortest:g}. Head their "
        'column "wavelength (nm)" or "wavelength (um)".'
    )
