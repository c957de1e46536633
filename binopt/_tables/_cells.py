"""Numbers and names, as programs print them and as people type them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

# Fortran writes D for E, and omits the letter before an exponent of three digits.
_EXPONENT = r"(?:[eEdD](?P<power>[+-]?[0-9]+)|(?P<bare>[+-][0-9]{3}))?"
_NUMBER = {
    decimal: re.compile(
        f"(?P<sign>[+-]?)(?P<whole>{grouped}[0-9]*)(?P<fraction>[{decimal or '.'}][0-9]*)?"
        + _EXPONENT
    )
    for decimal, grouped in {
        None: "",
        ".": "[1-9][0-9]{0,2}(?:[,'’ ][0-9]{3})+|",
        ",": "[1-9][0-9]{0,2}(?:[.'’ ][0-9]{3})+|",
    }.items()
}
_NOT_FINITE = re.compile(r"([+-]?(?:nan|inf|infinity))(\(\w*\))?", re.IGNORECASE)  # C: nan(ind)
_HALF_WIDTH = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}


def normalize(text: str) -> str:
    """Return text with composed accents, half-width characters and single spaces."""
    if not text.isascii():  # NFKC would also turn 10³ into 103
        text = unicodedata.normalize("NFC", text).translate(_HALF_WIDTH)
    return " ".join(text.split())


def as_text(cell: Any) -> str:
    """Return a cell as text, without spaces around it or the apostrophe that marks text."""
    return "" if cell is None else str(cell).strip().removeprefix("'")


def as_name(cell: Any) -> str:
    """Return a cell in the form in which names are compared: ``Yield A`` equals ``yield_a``."""
    return normalize(as_text(cell)).casefold().replace(" ", "_")


def read_number(cell: Any, decimal: str | None = None) -> float | None:
    """Return the number in a cell, or None. Thousands may be grouped if `decimal` is given."""
    if not isinstance(cell, str):
        return cell if type(cell) in (int, float) else None
    if decimal != "," and "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    text = normalize(cell).replace("−", "-")
    if found := _NOT_FINITE.fullmatch(text):
        return float(found[1])
    found = _NUMBER[decimal].fullmatch(text)
    if not found or (found["bare"] and not found["fraction"]):
        return None
    whole, fraction = re.sub("[^0-9]", "", found["whole"]), (found["fraction"] or "")[1:]
    power = found["power"] or found["bare"] or 0
    return float(f"{found['sign']}{whole}.{fraction}e{power}") if whole or fraction else None


def read_complex(cell: Any, decimal: str) -> complex | None:
    """Return a number such as ``(1+2j)`` or ``1+2i``, or None if the cell has no imaginary part."""
    if not isinstance(cell, str) or not cell.rstrip(") ").endswith(("j", "i")):
        return None
    text = as_text(cell).replace(" ", "").replace(decimal, ".").replace("−", "-").strip("()")
    try:
        return complex(f"{text[:-1]}j") if text[-2:-1] not in "+-" else None  # i alone is a word
    except ValueError:
        return None


def rounding(cell: Any, decimal: str, min_digits: int) -> float:
    """Return half a unit of a number's last digit, if a spreadsheet may have rounded it, or 0.

    Excel saves a CSV file with the digits that it shows: three in scientific notation, and
    otherwise at least six, unless the user chose fewer. A shorter number was probably typed.
    """
    found = _NUMBER[decimal].fullmatch(as_text(cell))
    if not found or not found["fraction"]:
        return 0.0
    digits = re.sub("[^0-9]", "", found["whole"] + found["fraction"]).lstrip("0")
    if len(digits) < (3 if found["power"] else min_digits):
        return 0.0
    return float(f"5.000001e{int(found['power'] or 0) - len(found['fraction'])}")


def decimal_mark(rows: Iterable[tuple[int, Iterable[Any]]], usual: str, advice: str) -> str:
    """Return the decimal mark of numbered rows, or raise ValueError if a number is ambiguous."""
    shown, ambiguous = [], []
    for row, cells in rows:
        for cell in cells:
            if isinstance(cell, str) and ("," in cell or "." in cell):
                point, comma = read_number(cell, "."), read_number(cell, ",")
                if (point is None) != (comma is None):
                    shown.append("," if point is None else ".")
                elif point is not None:
                    ambiguous.append((row, cell, point, comma))
    mark = max([usual, ".", ","], key=shown.count)
    for row, cell, point, comma in ambiguous:
        # One stray 2,5 must not turn each 1.234 into 1234, so thousands need all evidence to agree.
        if mark not in cell and set(shown) != {usual}:
            raise ValueError(f"Row {row}: {cell!r} may be {point:g} or {comma:g}. {advice}")
    return mark
