"""Reading the TOML file that describes a study, and the tables that it names."""

import math
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from binopt._tables import (
    Grid,
    Row,
    Table,
    as_name,
    as_text,
    find_table,
    read_grids,
    read_number,
    read_text,
)
from binopt.cli._cells import NO_VALUE, Cells
from binopt.cli._columns import Columns
from binopt.cli._designs import DesignReader
from binopt.cli._header import BIT_STRING_NAMES, SEQUENCE_NAMES, Header
from binopt.cli._study import MAX_FAULTS, refuse, say
from binopt.space import Categorical, Space

MAX_BYTES = 4_000_000
SETTINGS = ["objective", "direction", "limits", "seed", "method"]  # beside the keys of the space
KEYS = ["blocks", "constraints", "candidates", *SETTINGS]
TABLE_KEYS = ["file", "sheet", "decimal", "encoding"]


def read_space_file(path: Path) -> tuple[Space, dict[str, Any]]:
    """Return the space in a file, and those of `SETTINGS` that it has."""
    try:
        data = tomllib.loads(read_text(path, MAX_BYTES))
        if unknown := [key for key in data if key not in KEYS]:
            raise ValueError(f"the keys {unknown} are unknown; it takes {KEYS}.")
        settings = {key: data.pop(key) for key in SETTINGS if key in data}
        blocks = data.get("blocks")
        for block in blocks if isinstance(blocks, list) else [blocks]:
            if isinstance(block, dict) and (file := _file(block.get("descriptors"), path)):
                block["descriptors"] = _naming(file, _descriptors, block.get("categories", []))
        if file := _file(data.get("candidates"), path):
            space = Space.from_description({"blocks": blocks})
            data["candidates"] = _naming(file, _candidates, space)
        return Space.from_description(data), settings
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text, as TOML must be: {error}") from error
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path}: {error}") from error


def _file(value: Any, space_file: Path) -> dict[str, Any] | None:
    """Return how to read the file that a value names, or None if the value is the data itself."""
    options = {"file": value} if isinstance(value, str) else value
    if not isinstance(options, dict) or not isinstance(options.get("file"), str):
        return None
    if options.keys() - TABLE_KEYS or options.get("decimal", ".") not in (".", ","):
        raise ValueError(f'a table takes {TABLE_KEYS}, and decimal is "." or ","; not {value}.')
    return options | {"file": space_file.parent / Path(options["file"]).expanduser()}


def _naming(file: dict[str, Any], read: Any, subject: Any) -> Any:
    """Read a table. A message names its file, and gives options as a space file spells them."""
    try:
        grids = read_grids(file["file"], file.get("encoding", ""), file.get("sheet"))
        return read(grids, file.get("decimal"), subject)
    except ValueError as error:
        advice = f' Write an option as in {{file = "{file["file"].name}", decimal = "."}}.'
        raise ValueError(f"In {file['file']}: {error}{advice * (' --' in str(error))}") from error


def _candidates(grids: list[Grid], decimal: str | None, space: Space) -> dict[str, Any]:
    """Return a column of values for each site. Other columns of the table are ignored."""
    names = {*space.site_names, *Columns(space).sequences}
    names |= set() if space.form is dict else {*BIT_STRING_NAMES, *SEQUENCE_NAMES}
    wanted = set(map(as_name, names))
    table = find_table(
        grids,
        lambda titles: len(titles & wanted),
        f"It needs a column for each of {space.site_names[:10]}, but has {{}}.",
    )
    if space.fidelity is not None and as_name(space.fidelity) not in map(as_name, table.titles):
        others = zip(space.names, space.blocks, strict=True)
        space = Space({name: block for name, block in others if name != space.fidelity})
    columns = Columns(space)
    header = Header(columns, table.titles, {})
    for note in table.drop_units_and_totals(columns.words):
        say(note)
    read = DesignReader(columns, header, decimal or table.decimal_mark(header.sites))
    values = np.empty((len(table.rows), space.n_sites), dtype=object)
    for index, (row, cells) in enumerate(table.rows):
        design = read(row, cells)
        if not read.faults:
            values[index] = design
        elif len(read.faults) > MAX_FAULTS:
            break
    refuse(read.faults)
    return dict(zip(space.site_names, values.T, strict=True))


def _descriptors(grids: list[Grid], decimal: str | None, categories: Any) -> Any:
    """Return a row of numbers for each category, from the column that names the most of them."""
    cells = Cells(block := Categorical(categories))
    labelled: dict[tuple[int, int], dict[Any, list[Row]]] = {}  # by grid, column and category
    # The comma is tried last, since it may also be a decimal mark.
    grids = sorted(grids, key=lambda grid: grid.delimiter == ",")
    for index, grid in enumerate(grids):
        with suppress(ValueError):  # the wrong delimiter
            for row in list(enumerate(grid.rows, 1)):
                for column, cell in enumerate(row[1] if len(row[1]) > 1 else ()):
                    for category in cells.category(cell, decimal or "."):
                        found = labelled.setdefault((index, column), {})
                        found.setdefault(category, []).append(row)
    index, key = max(sorted(labelled), key=lambda place: len(labelled[place]), default=(0, 0))
    found = labelled.get((index, key), {})
    if missing := [each for each in block.categories if each not in found]:
        raise ValueError(f"No row is labelled with the categories {missing[:10]}.")
    for category, (first, *others) in found.items():
        if different := [number for number, values in others if values != first[1]]:
            raise ValueError(f"Rows {first[0]} and {different[0]} both describe {category!r}.")
    table = Table([], [found[each][0] for each in block.categories], grids[index].delimiter)
    decimal = decimal or table.decimal_mark()
    width = max(len(values) for _, values in table.rows)
    return np.transpose([_numbers(table, at, decimal) for at in range(width) if at != key])


def _numbers(table: Table, column: int, decimal: str) -> list[float]:
    """Return a column's numbers, with NaN for a missing one; of a column of text, only NaN."""
    cells = {row: values[column] if column < len(values) else None for row, values in table.rows}
    numbers = {row: read_number(cell, decimal) for row, cell in cells.items()}
    texts = [row for row, n in numbers.items() if n is None]
    if wrong := [row for row in texts if not NO_VALUE.fullmatch(as_name(cells[row]))]:
        if 2 * len(texts) >= len(cells):
            return [math.nan] * len(cells)
        cell = as_text(cells[wrong[0]])
        raise ValueError(f"Row {wrong[0]}: column {column + 1} has {cell!r} among numbers.")
    return [math.nan if number is None else number for number in numbers.values()]
