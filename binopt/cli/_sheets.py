"""CSV and xlsx files as grids of cells, with no knowledge of what the cells mean."""

import csv
import io
import os
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import click

from binopt.cli._numbers import read_number

MAX_BYTES = 64_000_000
MAX_UNPACKED_BYTES = 256_000_000  # of the XML inside an xlsx file
MAX_CELLS = 32_000_000
DELIMITERS = ",;\t|"
ACTIVE = tuple("=+-@\t\r")  # a spreadsheet program takes text that starts so for a formula


@dataclass
class Grid:
    """A worksheet, or a CSV file as split at one delimiter. Its rows can be read once."""

    rows: Iterator[Sequence[Any]]
    sheet: str | None = None
    delimiter: str | None = None


def read_grids(path: Path, encoding: str, sheet: str | None) -> list[Grid]:
    """Return each way to read the file, or that worksheet of it, as a table."""
    grids = [grid for grid in _all_grids(path, encoding) if sheet in (None, grid.sheet)]
    if not grids:
        raise ValueError(f"{path} has no worksheet {sheet!r}.")
    return grids


def _all_grids(path: Path, encoding: str) -> list[Grid]:
    data = read_bytes(path, MAX_BYTES)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _worksheets(path, data)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path.suffix} files cannot be read; save {path} as xlsx or CSV.")
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}). Save it as CSV UTF-8 or xlsx, or name its "
            "encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except LookupError as error:
        raise ValueError(f"There is no encoding {encoding!r}.") from error
    csv.field_size_limit(MAX_BYTES)  # an export's info may be long
    return [Grid(_csv_rows(text, each), delimiter=each) for each in DELIMITERS]


def read_bytes(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:  # a pipe has no size until it is read
        if path.stat().st_size > limit or len(data := file.read(limit + 1)) > limit:
            raise ValueError(f"{path} is larger than the limit of {limit // 10**6} MB.")
    return data


def sheet_writer(path: Path | None, force: bool) -> Callable[[Iterable[Sequence[Any]]], Any]:
    """Return what writes rows to `path` or to standard output, or raise before any work is done."""
    if path is None:
        return lambda rows: click.echo(_as_csv(rows), nl=False)
    convert = {".csv": _as_csv, ".xlsx": _as_xlsx}.get(path.suffix.lower())
    if convert is None:
        raise ValueError(f"The output must end in .csv or .xlsx, unlike {path}.")
    if path.exists() and not force:
        raise ValueError(f"{path} exists, and may hold results; use --force to overwrite it.")
    if not os.access(path.parent, os.W_OK):
        raise ValueError(f"There is no folder {path.parent} to write to.")
    return lambda rows: path.write_bytes(convert(rows))


def _as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode(errors="replace")


def _as_xlsx(rows: Iterable[Sequence[Any]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("trials")
    sheet.freeze_panes = "B2"

    def as_text(text: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        cell.data_type, cell.number_format = "s", "@"  # no formula, even once it is edited
        return cell

    for row in rows:
        sheet.append([as_text(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


@lru_cache(maxsize=4096)
def _inert(text: str) -> str:
    """Mark text with an apostrophe if it would be taken for a formula or a number."""
    is_active = text.lstrip(" ").startswith(ACTIVE) or read_number(text) is not None
    return f"'{text}" if is_active else text


def _csv_rows(text: str, delimiter: str) -> Iterator[Sequence[Any]]:
    # Strict, or a quote that is never closed would swallow the rest of the file.
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise ValueError(f"Line {reader.line_num} is not CSV: {error}.") from error


def _worksheets(path: Path, data: bytes) -> list[Grid]:
    from openpyxl import load_workbook

    @cache
    def sheets(calculated: bool) -> list[Any]:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=calculated)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state a wrong size
        return book.worksheets

    def results(index: int) -> Iterator[Sequence[Any]]:
        yield from sheets(True)[index].rows  # a second reading, which only formulas need

    try:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB, the limit")
        typed = sheets(False)
    except Exception as error:  # each layer of the format has errors of its own
        raise ValueError(f"{path} cannot be read as an xlsx file: {error}.") from error
    return [Grid(_xlsx_rows(sheet, results(i)), sheet.title) for i, sheet in enumerate(typed)]


def _xlsx_rows(sheet: Any, results: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    n_cells, numbered = 0, enumerate(results)
    try:
        for number, row in enumerate(sheet.rows):
            if (n_cells := n_cells + len(row)) > MAX_CELLS:
                raise ValueError(f"it has more than {MAX_CELLS:,} cells, the limit")
            calculated = row
            if any(cell.data_type == "f" for cell in row):
                calculated = next(cells for place, cells in numbered if place == number)
            # A formula that was never calculated must not pass for a blank.
            yield [
                typed.value if cell.value is None and cell.data_type == "n" else cell.value
                for cell, typed in zip(calculated, row, strict=True)
            ]
    except Exception as error:
        raise ValueError(f"The sheet {sheet.title!r} cannot be read: {error}.") from error
