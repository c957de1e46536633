"""``binopt space``."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import click

from binopt._guessing import guess_block
from binopt.cli._columns import BIT_WORDS, OWN_COLUMNS
from binopt.cli._exchange import sheet_options
from binopt.cli._header import BIT_STRING_NAMES, RESULT_NAMES, as_name, as_text, cell_at, find_table
from binopt.cli._numbers import decimal_mark, loosely, read_number
from binopt.cli._sheets import read_grids
from binopt.cli._study import to_json
from binopt.space import Space

PREFACE = """\
# A draft, of only the choices and ranges that the sheet holds. Delete the blocks that you do not
# control, widen the ranges, and make an "integer" a "real" if it may have fractions.
direction = "minimize"  # or "maximize"\
"""


@click.command()
@sheet_options
def space(
    file: Path, result: str | None, sheet: str | None, decimal: str | None, encoding: str
) -> None:
    """Print a space file for the columns of a sheet, to edit and give to init."""
    wanted = ["y", *RESULT_NAMES] if result is None else [result]
    grid, titles, lines = find_table(read_grids(file, encoding, sheet), wanted)
    names = list(map(as_name, titles))
    results = next(name for name in map(as_name, wanted) if name in names)
    own = {"", results, *(name for name in OWN_COLUMNS if name != "y")}
    columns = {
        as_text(title): [(row, cell_at(cells, index)) for row, cells in lines]
        for index, title in enumerate(titles)
        if names[index] not in own
    }
    texts = (pair for pairs in columns.values() for pair in pairs if isinstance(pair[1], str))
    decimal = decimal or decimal_mark(texts, grid.delimiter)

    blocks = {}
    for title, pairs in columns.items():
        cells = [cell for _, cell in pairs if as_name(cell)]
        _refuse_bit_strings(title, cells)
        values = _values(cells, decimal)
        are_labels = len(set(values)) == len(lines) and all(type(each) is str for each in values)
        if 2 * len(values) > len(lines) and not are_labels:
            blocks[title] = guess_block(values)
    if not blocks:
        raise ValueError(f"No column of {file} holds numbers, or choices that recur.")
    description = Space(blocks).describe()

    click.echo(PREFACE)
    if notes := [title for title in columns if title not in blocks]:
        click.echo(f"# Left out, as mostly blank or different in every row: {notes}".encode())
    for block in description["blocks"]:
        click.echo("\n[[blocks]]")
        if twins := _alike(block.get("categories", [])):
            click.echo(f"# These differ only by case; if they are one, keep one: {twins}".encode())
        for key, value in block.items():  # these values are the same in JSON and in TOML
            click.echo(f"{key} = {to_json(value, ensure_ascii=False)}".encode())


def _refuse_bit_strings(title: str, cells: list[Any]) -> None:
    """Raise if a column holds whole designs, since 0011 would pass for the integer 11."""
    texts = list(map(as_text, cells))
    are_bits = all(re.fullmatch("[01]{3,}", text) for text in texts)
    if as_name(title) in BIT_STRING_NAMES and are_bits and len(set(map(len, texts))) == 1:
        raise ValueError(
            f"The column {title!r} holds strings of bits, which need no space file; start the "
            f"study with --bits {len(texts[0])}."
        )


def _alike(categories: list[Any]) -> list[Any]:
    """Return those that may be one choice, as THF and thf are but Co and CO are not."""
    counts = Counter(str(each).casefold() for each in categories)
    return [each for each in categories if counts[str(each).casefold()] > 1]


def _values(cells: list[Any], decimal: str) -> list[Any]:
    """Return the numbers and bits in a column if it mostly has those, or else its text."""
    numbers = [
        cell
        if type(cell) in (int, float)
        else BIT_WORDS.get(as_name(cell), read_number(as_text(cell), decimal))
        for cell in cells
    ]
    known = [n if n % 1 else int(n) for n in numbers if n is not None and math.isfinite(n)]
    if 2 * len(known) > len(cells):  # the others are slips, which an import will name
        return known
    return [loosely(as_text(cell)) for cell in cells]
