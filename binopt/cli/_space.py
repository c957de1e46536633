"""``binopt space``."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import click

from binopt._inputs import guess_block
from binopt._study import STATES
from binopt._tables import as_name, as_text, normalize, read_grids, read_number, write_atomically
from binopt.cli._cells import BIT_WORDS
from binopt.cli._columns import OWN_COLUMNS, PREDICTED
from binopt.cli._header import (
    BIT_STRING_NAMES,
    RESULT_NAMES,
    ROW_LABELS,
    SEQUENCE_NAMES,
    find_results,
)
from binopt.cli._import import sheet_options
from binopt.cli._study import output_options, refuse_overwrite, to_json
from binopt.space import Block, Categorical, Space

PREFACE = """\
# A draft, of only the choices and ranges that the sheet holds. Delete the blocks that you do not
# control, widen the ranges, and make an "integer" a "real" if it may have fractions.
direction = "minimize"  # or "maximize"\
"""


@click.command()
@sheet_options
@output_options
def space(
    file: Path,
    result: str | None,
    sheet: str | None,
    decimal: str | None,
    encoding: str,
    output: Path | None,
    force: bool,
) -> None:
    """Draft a space file for the columns of a sheet, to edit and give to init."""
    refuse_overwrite(output, force)
    wanted = [result] if result else ["y", *RESULT_NAMES]
    table = find_results(read_grids(file, encoding, sheet), wanted, [])
    if twice := [title for title, count in Counter(table.titles).items() if title and count > 1]:
        raise ValueError(f"{file} has several columns named {twice[0]!r}; rename them.")
    comments = table.drop_units_and_totals({*BIT_WORDS, "failed"})
    decimal = decimal or table.decimal_mark()
    names = list(map(as_name, table.titles))
    results = next(names.index(name) for name in map(as_name, wanted) if name in names)

    blocks: dict[str, Block] = {}
    left_out = defaultdict(list)
    for index, title in enumerate(table.titles):
        cells = [row[index] for _, row in table.rows if as_text(row[index])]
        if index == results or not (title or cells):
            continue
        values = _values(title, cells, decimal)
        if _are_sequences(names[index], values, len(table.rows)):
            letters = sorted(set("".join(values)))
            blocks[normalize(title)] = Categorical(letters, shape=len(values[0]))
        elif reason := _why_no_block(names[index], values, len(table.rows)):
            left_out[reason].append(title or f"column {index + 1}")
        else:
            blocks[normalize(title)] = guess_block(values)
    if not blocks:
        raise ValueError(f"No column of {file} holds numbers, or choices that recur.")
    comments += [f"Left out, as {reason}: {titles}" for reason, titles in left_out.items()]

    lines = [PREFACE, *(f"# {comment}" for comment in comments)]
    for block in Space(blocks).describe()["blocks"]:
        lines.append("\n[[blocks]]")
        counts = Counter(map(as_name, block.get("categories", [])))
        if alike := [each for each in block.get("categories", []) if counts[as_name(each)] > 1]:
            lines.append(f"# These differ only by case; if they are one, keep one: {alike}")
        # These values are the same in JSON and in TOML.
        lines += [f"{key} = {to_json(value, ensure_ascii=False)}" for key, value in block.items()]
    if output:
        write_atomically(output, "\n".join([*lines, ""]).encode())
    else:
        click.echo("\n".join(lines))


def _values(title: str, cells: list[Any], decimal: str) -> list[Any]:
    """Return the numbers and bits in a column if it mostly has those, or else its text."""
    texts = [normalize(as_text(cell)) for cell in cells]
    is_bit_string = all(re.fullmatch("[01]{3,}", text) for text in texts)
    if as_name(title) in BIT_STRING_NAMES and is_bit_string and len(set(map(len, texts))) == 1:
        raise ValueError(  # 0011 would pass for the integer 11
            f"The column {title!r} holds strings of bits, which need no space file; start the "
            f"study with --bits {len(texts[0])}."
        )
    numbers = [BIT_WORDS.get(as_name(cell), read_number(cell, decimal)) for cell in cells]
    known = [n if n % 1 else int(n) for n in numbers if n is not None and math.isfinite(n)]
    return known if 2 * len(known) > len(cells) else texts  # an import names the other cells


def _are_sequences(name: str, values: list[Any], n_rows: int) -> bool:
    """Tell strings such as VDGV, which seldom recur, from categories such as THF and DMF."""
    are_letters = all(re.fullmatch("[A-Z]{2,}", str(each)) for each in values)
    is_likely = name in SEQUENCE_NAMES or len(set(values)) > max(5, n_rows / 2)
    return are_letters and is_likely and len(set(map(len, values))) == 1


def _why_no_block(name: str, values: list[Any], n_rows: int) -> str | None:
    are_distinct = len(set(values)) == n_rows
    is_own = name in OWN_COLUMNS and (name != "state" or set(values) <= {*STATES})
    if not name:
        return "without a title"
    is_label = ROW_LABELS.fullmatch(name) and are_distinct and float not in map(type, values)
    if is_own or is_label or name.startswith(PREDICTED) or name in ("date", "timestamp"):
        return "a record of the row and no setting"
    if 2 * len(values) <= n_rows or (are_distinct and all(type(each) is str for each in values)):
        return "mostly blank or different in every row"
    if all(re.fullmatch(r"[-+0-9.,]+ ?%", str(each)) for each in values):
        return "percentages, which must be written as plain numbers"
    return None
