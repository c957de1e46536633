"""Tables of numbers by wavelength, as spreadsheets, instruments and databases write them."""

import csv
import operator
import re
from itertools import dropwhile, filterfalse
from pathlib import Path
from typing import NamedTuple

import numpy as np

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
_NUMBER = re.compile(r"[-+−]?(?:\d+(?:\.\d*|,\d+|)|\.\d+)(?:[eEdD][-+−]?\d+|)\s?%?")
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
_AS_PYTHON = str.maketrans(",−dD", ".-ee", "%")
_SPACED_CELL = re.compile(r"\S+(?:\s+[(\[][^)\]]{0,20}[)\]]|\s+in\s+\S+)?")  # "λ (nm)", "λ in nm"
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but a spreadsheet's #DIV/0! is a bad cell
_DELIMITERS = "\t;| ,"  # the comma is last, since it may also be a decimal mark
# Made once: a reader would otherwise build its dialect anew for each line.
_DIALECTS = {d: csv.reader([], delimiter=d, skipinitialspace=True).dialect for d in _DELIMITERS}
_LIKE_A_NAME = re.compile(r"(?<=[\d\s(\[])K(?=[)\]])|a\.u\.")  # units, not the columns k and A
_MICROMETRE = re.compile(r"([µμ]|\bmu)\W*m\b")  # with a space, or in TeX
_NOT_NM = r"wavenumbers?|cm|ev|thz|å|angstroms?|[uµμ]m|microns?|e1e2|permittivity"
SCALED = re.compile(r"[\^²×*⁻]|x ?10|\b10[-−]\d|\b1e[-−+]?\d|\b1/|\bn ?[-−] ?1\b")  # in a heading


class _Column(NamedTuple):
    lines: list[int]
    wavelengths_nm: list[float]
    cells: list[str]


class _Block(NamedTuple):
    header: list[str]  # empty if there is none
    rows: dict[int, list[str]]  # by line number

    def holds(self, cells: list[str]) -> bool:
        """Return whether a line is meant as a row, though it may have a bad cell, or is a note."""
        pattern = self.header or next(iter(self.rows.values()), [])
        if _is_data(cells) or not pattern:
            return _is_data(cells)
        pieces = re.split(f"[{_DELIMITERS}]+", " ".join(cells).strip())
        if len(pieces) > 1 and all(map(_NUMBER.fullmatch, pieces)):
            return True  # a row with another delimiter
        numeric = [column for column, cell in enumerate(cells) if _NUMBER.fullmatch(cell)]
        wavelength = _wavelength_position(self.header) or 0
        return wavelength in numeric or (bool(numeric) and len(cells) == len(pattern))


class Table:
    """Columns of cells by wavelength. Titles, comments and notes around them are skipped.

    Parameters
    ----------
    text : str
        Cells apart by commas, semicolons, tabs, bars or spaces. Each header starts a new block.
    source : str
        What to call the table in messages.
    headings : list of str
        Those of the columns after the wavelength, for a table that has no header.
    unit : str, optional
        That of the wavelengths, for a table whose header has none.

    Attributes
    ----------
    headings : list of str
        Those of the columns that hold numbers, but the wavelength's.
    """

    def __init__(self, text: str, source: str, headings: list[str], unit: str | None = None):
        self._source = source
        if unit is not None and _nm_per_unit(unit) is None:
            raise ValueError(f'unit must be "nm", "um", "mm", "m" or "angstrom", not {unit!r}.')
        self._columns: dict[str, _Column] = {}
        for header, rows in _blocks(text):
            if not (header or unit) and has_word(text, _NOT_NM):
                raise ValueError(
                    f"{source} has no header, and its title or notes speak of other units. Put a "
                    f'line like "wavelength (nm),{",".join(headings)}" above its numbers.'
                )
            width = len(next(iter(rows.values())))
            self._add(header or ["wavelength", *headings][:width], rows, unit)
        self.headings = [
            heading
            for heading, column in self._columns.items()
            if any(map(_NUMBER.fullmatch, column.cells))
        ]
        if not self.headings:
            raise ValueError(
                f"{source} has no rows of a wavelength and a value. It must be text in UTF-8."
            )

    def find(self, words: str, *, but: str | None = None) -> str | None:
        """Return the heading that has a word which matches the regular expression `words`."""
        found = [name for name in self._columns if name != but and has_word(name, words)]
        if len(found) > 1:
            raise ValueError(f"{self._source} has the columns {found}; keep only one of them.")
        return found[0] if found else None

    def curve(self, heading: str) -> Curve:
        """Return a column. A % in its heading or in a cell means hundredths."""
        lines, wavelengths_nm, cells = self._columns[heading]
        is_percent = "%" in heading or has_word(heading, r"percent\w*|pct")
        values, text = self._numbers(lines, cells), "".join(cells)
        if is_percent or "%" in text:
            values[[is_percent or "%" in cell for cell in cells]] /= 100
        if "," in text and "." in text:
            row = next(row for row, cell in enumerate(cells) if "," in cell)
            raise self._error(lines[row], f"{cells[row]!r} has a comma, others a point.")
        return Curve.through(self._source, wavelengths_nm, values)

    def _add(self, header: list[str], rows: dict[int, list[str]], unit: str | None) -> None:
        position = self._check_header(header)
        for line, cells in rows.items():
            if len(cells) != len(header):
                if any(cells[len(header) :]):
                    raise self._error(line, f"{cells} has more cells than the columns {header}.")
                cells += [""] * (len(header) - len(cells))
        lines = list(rows)
        columns = [[row[column] for row in rows.values()] for column in range(len(header))]
        wavelengths = self._numbers(lines, columns[position])
        scale = self._scale(header[position], unit, wavelengths.min())
        if scale == 1 and (cell := next(filter(_THOUSANDS.fullmatch, columns[position]), None)):
            line = lines[columns[position].index(cell)]
            raise self._error(line, f"{cell!r} nm is ambiguous; drop the thousands separator.")
        # Rounded, so that a table which starts at 0.43 µm covers 430 nm.
        wavelengths_nm = (wavelengths * scale).round(9).tolist()
        for column, (heading, cells) in enumerate(zip(header, columns, strict=True)):
            if column > position or (column < position and heading):  # but not pandas' index
                part = _Column(lines, wavelengths_nm, cells)
                self._extend(heading or f"column {column + 1}", part)

    def _check_header(self, header: list[str]) -> int:
        """Return the position of the wavelengths."""
        position = _wavelength_position(header)
        if position is None:
            raise ValueError(
                f'{self._source} has the columns {header}; call one of them "wavelength (nm)".'
            )
        if any(has_word(heading, _WAVELENGTH) for heading in header[position + 2 :]):
            raise ValueError(
                f"{self._source} has tables side by side, in {header}; put one under the other."
            )
        named = [heading for heading in header if heading]
        if len(set(named)) < len(named):
            raise ValueError(f"{self._source} repeats a heading in {header}.")
        return position

    def _extend(self, heading: str, part: _Column) -> None:
        """Add to a column. A repeated header may continue it, but not start another sample's."""
        column = self._columns.get(heading, _Column([], [], []))
        old, new = column.wavelengths_nm, part.wavelengths_nm
        if old and min(new) < max(old) and min(old) < max(new):
            raise self._error(part.lines[0], f"a second table of {heading!r} starts; keep one.")
        self._columns[heading] = _Column(*map(operator.add, column, part))

    def _scale(self, heading: str, unit: str | None, shortest: float) -> float:
        """Return how many nm the unit of the wavelengths is."""
        stated, given = _nm_per_unit(heading), _nm_per_unit(unit or "")
        if stated and given and stated != given:
            raise ValueError(f"{self._source} has the column {heading!r}, but unit is {unit!r}.")
        if (scale := stated or given) and not SCALED.search(heading):
            return scale
        if re.fullmatch(_WAVELENGTH, heading, re.I) and shortest >= 100:
            return 1.0
        if heading == "wl":  # as in the CSV files of refractiveindex.info
            return 1e3
        raise ValueError(
            f"{self._source} does not give a known unit for its wavelengths, which start at "
            f'{shortest:g}. Head their column "wavelength (nm)" or "wavelength (um)".'
        )

    def _numbers(self, lines: list[int], cells: list[str]) -> Reals:
        if (cell := next(filterfalse(_NUMBER.fullmatch, cells), None)) is not None:
            problem = f"{cell!r} is not a number." if cell else "a cell is empty."
            raise self._error(lines[cells.index(cell)], problem)
        return np.array(" ".join(cells).translate(_AS_PYTHON).split(), dtype=float)

    def _error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self._source}, line {line}: {problem}")


def read_text(path: FilePath) -> str:
    """Return the text of a file. A stray byte is harmless in a title, and refused in a number."""
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


def has_word(heading: str, words: str) -> bool:
    """Return whether a word of `heading`, in any case, matches the regular expression `words`."""
    plain = _MICROMETRE.sub("µm", _LIKE_A_NAME.sub("", heading))
    spaced = re.sub(r"(?<=[a-z])(?<!\b[de])(?=[A-Z])", " ", plain)  # camelCase, but not dB or eV
    return any(
        re.fullmatch(words, word, re.I) for word in re.findall(r"(?:[^\W_]|\ufffd)+", spaced)
    )


def _blocks(text: str) -> list[_Block]:
    lines = [line.strip(" \xa0") for line in text.splitlines()]
    sample = [line for line in lines if not _COMMENT.match(line)][-200:]
    delimiter = max(_DELIMITERS, key=lambda mark: sum(_is_data(_split(s, mark)) for s in sample))
    blocks = [_Block([], {})]
    above: list[str] = []
    for number, line in enumerate(lines, 1):
        is_comment = _COMMENT.match(line)
        cells = _split(line.lstrip("#") if is_comment else line, delimiter)
        header, rows = blocks[-1]
        is_note = is_comment and not _is_header(cells)
        if rows and not is_comment and _is_data(cells):  # as most lines are
            rows[number] = cells
        elif not (rows or is_note) and len(cells) == len(header) and _is_units(cells):
            header[:] = (" ".join(pair).strip() for pair in zip(header, cells, strict=True))
        elif _is_header(cells) and not (is_comment and rows):  # numpy.savetxt comments it out
            blocks.append(_Block(cells, {}))
        elif is_comment or not any(cells):
            continue
        elif blocks[-1].holds(cells):
            if not header and not rows and len(above) == len(cells) and all(above[1:]):
                # A header, but of no wavelength; pandas leaves that of its index empty.
                blocks.append(_Block([above[0] or "wavelength", *above[1:]], {}))
            blocks[-1].rows[number] = cells
        else:
            above = cells
    # What comes before the first header with data under it is a title, whatever numbers it has.
    headed = dropwhile(lambda block: not any(map(_is_data, block.rows.values())), blocks[1:])
    return [block for block in list(headed) or blocks[:1] if block.rows]


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return [cell.strip('"') for cell in _SPACED_CELL.findall(line)]
    cells = next(csv.reader([line], _DIALECTS[delimiter]))
    return list(map(str.strip, cells))


def _is_data(cells: list[str]) -> bool:
    return len(list(filter(_NUMBER.fullmatch, cells))) >= 2


def _is_header(cells: list[str]) -> bool:
    is_text = not any(map(_NUMBER.fullmatch, cells))
    return is_text and sum(map(bool, cells)) >= 2 and _wavelength_position(cells) is not None


def _is_units(cells: list[str]) -> bool:
    """Return whether a line under a header may hold its units, be it of one column alone."""
    return any(cells) and not any(_NUMBER.fullmatch(c) or has_word(c, _WAVELENGTH) for c in cells)


def _wavelength_position(header: list[str]) -> int | None:
    named = [i for i, heading in enumerate(header) if has_word(heading, _WAVELENGTH)]
    return next(
        iter(named or [i for i, heading in enumerate(header) if _nm_per_unit(heading)]), None
    )


def _nm_per_unit(text: str) -> float | None:
    found = [nm for words, nm in _NM_PER_UNIT.items() if has_word(text, words)]
    return found[0] if len(found) == 1 else None
