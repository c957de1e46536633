"""Text and xlsx files as rows of cells."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

MAX_BYTES = 512_000_000  # an export of 1,000 trials with 10,000 complex numbers each has 430 MB
MAX_UNPACKED_BYTES = 256_000_000  # of the XML inside an xlsx file
MAX_CELLS = 32_000_000
_PERCENT_FORMAT = re.compile(r'(?:"[^"]*"|[\\_].|[^"\\_])*%')  # a % that is not quoted or escaped


class Grid(NamedTuple):
    """A worksheet, or a text as split at one delimiter. Its rows can be read once."""

    rows: Iterator[Sequence[Any]]
    sheet: str | None = None
    delimiter: str | None = None


def read_text(
    path: str | PathLike[str], limit: int = MAX_BYTES, encoding: str = "", errors: str = "strict"
) -> str:
    """Return the text of a file. Without `encoding` or a UTF-16 byte-order mark, it is UTF-8."""
    data = _read_bytes(Path(path), limit)
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode(encoding or ("utf-16" if is_wide else "utf-8"), errors).lstrip("\ufeff")


def read_grids(path: Path, encoding: str = "", sheet: str | None = None) -> list[Grid]:
    """Return each worksheet of a file, or its text as split at each of the usual delimiters."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path.suffix} files cannot be read; save {path} as xlsx or CSV.")
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            grids = _worksheets(path)
        else:
            text = read_text(path, MAX_BYTES, encoding)
            grids = [split_text(text, delimiter) for delimiter in ",;\t|"]
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as CSV UTF-8 or xlsx, or "
            "name its encoding, such as --encoding cp1252."
        ) from error
    except LookupError as error:
        raise ValueError(f"There is no encoding {encoding!r}.") from error
    if not (grids := [grid for grid in grids if sheet in (None, grid.sheet)]):
        raise ValueError(f"{path} has no worksheet {sheet!r}.")
    return grids


def split_text(text: str, delimiter: str, strict: bool = True) -> Grid:
    """Split text into cells. Unless `strict`, a quote that is never closed takes all the rest."""

    def rows() -> Iterator[Sequence[Any]]:
        csv.field_size_limit(MAX_BYTES)  # a note may be long
        lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|.+", text))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        try:
            yield from reader
        except csv.Error as error:
            raise ValueError(f"Line {reader.line_num} is not CSV: {error}.") from error

    return Grid(rows(), delimiter=delimiter)


def _read_bytes(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        size = path.stat().st_size  # 0 for a pipe, whose size shows only once it is read
        if size > limit or len(data := file.read(-1 if path.is_file() else limit + 1)) > limit:
            raise ValueError(f"{path} is larger than the limit of {limit // 10**6} MB.")
    return data


def _worksheets(path: Path) -> list[Grid]:
    from openpyxl import load_workbook

    data = _read_bytes(path, MAX_BYTES)

    @cache
    def sheets(calculated: bool) -> list[Any]:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=calculated)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state a wrong size
        return book.worksheets

    try:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB, the limit")
        return [
            Grid(_xlsx_rows(sheet, partial(lambda i: sheets(True)[i].rows, i)), sheet.title)
            for i, sheet in enumerate(sheets(False))
        ]
    except Exception as error:  # each layer of the format has its own exceptions
        raise ValueError(f"{path} cannot be read as an xlsx file: {error}.") from error


def _xlsx_rows(sheet: Any, calculated_rows: Callable[[], Any]) -> Iterator[Sequence[Any]]:
    """Yield a sheet's rows. Only if it has formulas is it read twice, for their results."""
    n_cells, results = 0, None
    try:
        for number, row in enumerate(sheet.rows):
            if (n_cells := n_cells + len(row)) > MAX_CELLS:
                raise ValueError(f"it has more than {MAX_CELLS:,} cells, the limit")
            calculated = row
            if any(cell.data_type == "f" for cell in row):
                results = results or enumerate(calculated_rows())
                calculated = next(cells for place, cells in results if place == number)
            yield list(map(_xlsx_value, calculated, row))
    except Exception as error:
        raise ValueError(f"The sheet {sheet.title!r} cannot be read: {error}.") from error


def _xlsx_value(cell: Any, typed: Any) -> Any:
    if cell.data_type != "n":
        return cell.value
    if cell.value is None:
        return typed.value  # a formula that was never calculated must not pass for a blank
    # A percentage is the text that the user sees, since 99.5% may stand for 0.995 or for 99.5.
    return f"{100 * cell.value:.15g}%" if _PERCENT_FORMAT.match(cell.number_format) else cell.value
