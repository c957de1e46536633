"""Tables of numbers by wavelength, as spreadsheets, instruments and databases write them."""

import csv
import re
from collections import defaultdict
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from binopt.objectives._curve import Curve
from binopt.objectives._types import FilePath

_NM_PER_UNIT = {
    "nm|nanomet(er|re)s?": 1.0,
    "[uµμ]m|microns?|micromet(er|re)s?": 1e3,
    "å|angstroms?": 0.1,
    "mm": 1e6,
    "m": 1e9,
}
_WAVELENGTH = "wavelengths?|lambda|λ|wl|wvl"
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d+)?|\d+\.|\.\d+)([ed][-+−]?\d+)?\s?%?", re.I)
_AS_PYTHON = str.maketrans(",−dD", ".-ee", "%")
_SPACED_CELL = re.compile(r"\S+(?:\s+[(\[][^)\]]{0,20}[)\]]|\s+in\s+\S+)?")  # "λ (nm)", "λ in nm"
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but a spreadsheet's #DIV/0! is a bad cell
_DELIMITERS = "\t;| ,"  # the comma is last, since it may also be a decimal mark
_LIKE_A_NAME = re.compile(r"(?<=[\d\s(\[])K(?=[)\]])|a\.u\.")  # units, not the columns k and A
_MICROMETRE = re.compile(r"([µμ]|\bmu)\W*m\b")  # with a space, or in TeX
_NOT_NM = r"wavenumbers?|cm|ev|thz|å|angstroms?|[uµμ]m|microns?|e1e2|permittivity"
SCALED = re.compile(r"[\^²×*⁻]|x ?10|\b10[-−]\d|\b1e[-−+]?\d|\b1/|\bn ?[-−] ?1\b")  # in a heading


class _Entry(NamedTuple):
    line: int
    wavelength_nm: float
    cell: str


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
        self._columns: dict[str, list[_Entry]] = defaultdict(list)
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
            for heading, entries in self._columns.items()
            if any(_NUMBER.fullmatch(entry.cell) for entry in entries)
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
        entries = self._columns[heading]
        is_percent = "%" in heading or has_word(heading, r"percent\w*|pct")
        values = [
            self._number(line, cell) / (100 if is_percent or "%" in cell else 1)
            for line, _, cell in entries
        ]
        with_comma = next((entry for entry in entries if "," in entry.cell), None)
        if with_comma and any("." in entry.cell for entry in entries):
            raise self._error(with_comma.line, f"{with_comma.cell!r} has a comma, others a point.")
        return Curve.through(self._source, [entry.wavelength_nm for entry in entries], values)

    def _add(self, header: list[str], rows: dict[int, list[str]], unit: str | None) -> None:
        position = self._check_header(header)
        for line, cells in rows.items():
            if any(cells[len(header) :]):
                raise self._error(line, f"{cells} has more cells than the columns {header}.")
            cells += [""] * (len(header) - len(cells))
        wavelengths = np.array([self._number(line, row[position]) for line, row in rows.items()])
        scale = self._scale(header[position], unit, wavelengths.min())
        for line, cells in rows.items():
            if scale == 1 and re.fullmatch(r"[1-9][.,]\d{3}", cells[position]):
                raise self._error(
                    line, f"{cells[position]!r} nm is ambiguous; drop the thousands separator."
                )
        # Rounded, so that a table which starts at 0.43 µm covers 430 nm.
        wavelengths = (wavelengths * scale).round(9)
        for column, heading in enumerate(header):
            if column > position or (column < position and heading):  # but not pandas' index
                cells = [row[column] for row in rows.values()]
                entries = list(map(_Entry, rows, wavelengths, cells))
                self._extend(heading or f"column {column + 1}", entries)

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

    def _extend(self, heading: str, entries: list[_Entry]) -> None:
        """Add to a column. A repeated header may continue it, but not start another sample's."""
        column = self._columns[heading]
        old, new = ([entry.wavelength_nm for entry in each] for each in (column, entries))
        if old and min(new) < max(old) and min(old) < max(new):
            raise self._error(entries[0].line, f"a second table of {heading!r} starts; keep one.")
        column += entries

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

    def _number(self, line: int, cell: str) -> float:
        if not _NUMBER.fullmatch(cell):
            raise self._error(line, f"{cell!r} is not a number." if cell else "a cell is empty.")
        return float(cell.translate(_AS_PYTHON))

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
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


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
