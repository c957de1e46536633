"""Writing files whole or not at all, and tables as CSV or xlsx."""

import csv
import errno
import io
import math
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from binopt._tables._cells import read_number

MAX_XLSX_COLUMNS = 16_384
_FORMULA_STARTS = tuple("=+-@\t\r")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Rows = Iterable[Sequence[Any]]


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary file, which takes the place of `path` if the block ends without error."""
    target = Path(os.path.realpath(path))  # a link stays a link
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe has nothing to keep
        yield Path(path)
        return
    temporary = target.with_name(f".binopt-{secrets.token_hex(4)}{Path(path).suffix}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            if not os.access(target, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file)
        temporary.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Cannot write. {error.strerror}", str(path)) from error
    finally:
        if temporary.exists():
            temporary.unlink()


def write_atomically(path: str | PathLike[str], data: bytes) -> None:
    """Write a file. If that fails, an earlier file of that name is left as it was."""
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_table(path: str | PathLike[str], rows: Rows) -> None:
    """Write a .csv or .xlsx file, atomically. Text stays text, and numbers keep all digits."""
    write_atomically(path, converter(Path(path))(rows))


def converter(path: Path) -> Callable[[Rows], bytes]:
    """Return the function that turns rows into the format which a file's suffix names."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"The output must end in .csv or .xlsx, unlike {path}.")
    return as_csv if path.suffix.lower() == ".csv" else _as_xlsx


def as_csv(rows: Rows, for_excel: bool = True) -> bytes:
    """Return rows as UTF-8. Excel needs a byte-order mark to read anything but ASCII."""
    file = io.StringIO()
    csv.writer(file).writerows(map(_csv_cell, row) for row in rows)
    text = file.getvalue()
    return text.encode("utf-8-sig" if for_excel and not text.isascii() else "utf-8", "replace")


def _csv_cell(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula or a number."""
    if not isinstance(cell, str):
        return _complex_text(cell) if isinstance(cell, complex) else cell
    is_active = cell.lstrip(" ").startswith(_FORMULA_STARTS) or read_number(cell) is not None
    return f"'{cell}" if is_active else cell


def _complex_text(number: complex) -> str:
    return f"({number.real}{number.imag:+}j)"  # the brackets keep -1+2j from being a formula


def _as_xlsx(rows: Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    rows = list(rows)
    if (width := max(map(len, rows), default=0)) > MAX_XLSX_COLUMNS:
        raise ValueError(
            f"An xlsx file holds {MAX_XLSX_COLUMNS:,} columns, and this table has {width:,}. "
            "Write a .csv file."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("trials")
    sheet.freeze_panes = "B2"

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str | float | complex):
            return value
        text = _complex_text(value) if isinstance(value, complex) else str(value)
        cell = WriteOnlyCell(sheet, _NOT_XML.sub("\ufffd", text.encode(errors="replace").decode()))
        if isinstance(value, float) and math.isfinite(value):
            cell.data_type = "n"  # given the float itself, openpyxl would drop its 17th digit
        else:
            cell.data_type, cell.number_format = "s", "@"  # no formula, even once it is edited
        return cell

    for row in rows:
        sheet.append(list(map(as_cell, row)))
    book.save(file := io.BytesIO())
    return file.getvalue()
