"""A study as the columns of a sheet, and each value of a site as a cell."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from binopt._inputs import unused_name
from binopt._study import Study, Trial
from binopt._tables import as_name, as_text, read_number, rounding
from binopt.space import Block, Categorical, Integer, Real

OWN_COLUMNS = ["trial", "y", "state", "error", "info", "asked_at", "told_at"]
BIT_WORDS = {"no": 0, "yes": 1, "false": 0, "true": 1}
SAVED_DIGITS = 6  # the fewest that Excel saves of a number in its General format


class Cells:
    """Converts between the values of one block and the cells of a sheet."""

    def __init__(self, block: Block) -> None:
        self.block = block
        categories = block.categories if isinstance(block, Categorical) else ()
        self._others = {each: each for each in categories if not isinstance(each, str)}
        texts = [each for each in categories if isinstance(each, str)]
        # An apostrophe marks text that would be read as something else, such as "1" beside 1.
        self._marked = {text for text in texts if self._spelled(text) or text[:1] in ("", "'")}
        bare = [text for text in texts if text not in self._marked]
        self._texts = {f"'{text}": text for text in texts} | {text: text for text in bare}
        counts = Counter(map(as_name, texts))
        self._names = {as_name(text): text for text in bare if counts[as_name(text)] == 1}

    def write(self, value: Any) -> Any:
        """Return the cell for a value."""
        return "None" if value is None else f"'{value}" if value in self._marked else value

    def read(self, cell: Any, decimal: str) -> Any:
        """Return the value in a cell, or raise ValueError."""
        text = "" if cell is None else str(cell)
        for spelling in (text, text.strip()):
            if spelling in self._texts:
                return self._texts[spelling]
        if found := self._spelled(cell, decimal):
            return found[0]
        if as_name(cell) in self._names:
            return self._names[as_name(cell)]
        if not text.strip():
            raise ValueError("is blank")
        if not isinstance(self.block, Integer | Real):
            listed = list(self.block.categories)  # type: ignore[attr-defined]
            words = ", or no and yes" if listed == [0, 1] else ""
            raise ValueError(f"has {cell!r}; the allowed values are {listed}{words}")
        low, high, number = self.block.low, self.block.high, read_value(cell, decimal)
        nearest = min(max(number, low), high)
        if not abs(nearest - number) <= rounding(cell, decimal, SAVED_DIGITS):
            raise ValueError(f"has {cell!r}; the allowed values are from {low} to {high}")
        if isinstance(self.block, Integer) and nearest % 1:
            raise ValueError(f"has {cell!r}, which is not a whole number")
        return nearest

    def _spelled(self, cell: Any, decimal: str = ".") -> list[Any]:
        """Return the number, bool or None among the categories that a cell spells, in a list."""
        if not self._others:
            return []
        number = BIT_WORDS.get(as_name(cell), read_number(_unmarked(cell), decimal))
        if number in self._others and (number is not None or as_name(cell) == "none"):
            return [self._others[number]]
        if number is None or not (slack := rounding(cell, decimal, SAVED_DIGITS)):
            return []
        near = [each for each in self._others if each is not None and abs(each - number) <= slack]
        return near if len(near) == 1 else []


def read_value(cell: Any, decimal: str) -> float:
    """Return the number in a cell, or raise ValueError."""
    if (number := read_number(_unmarked(cell), decimal)) is not None:
        return number
    if as_text(cell).endswith("%"):
        raise ValueError(
            f"has the percentage {as_text(cell)}, which may count out of 100 or out of 1. Write it "
            "as a plain number, in a cell that is not formatted as a percentage"
        )
    raise ValueError(f"has {as_text(cell)!r}, which is no number with the decimal mark {decimal!r}")


def _unmarked(cell: Any) -> Any:
    return as_text(cell) if isinstance(cell, str) else cell


def site_cells(study: Study) -> list[Cells]:
    return [cells for cells in map(Cells, study.space.blocks) for _ in range(cells.block.n_sites)]


def site_names(study: Study) -> list[str]:
    return list(map(str, study.columns or study.space.site_names))


def site_values(study: Study, trials: Sequence[Trial]) -> list[list[Any]]:
    """Return the design of each trial as a list with a value for each site."""
    rows = np.reshape([trial.row for trial in trials], (-1, study.space.n_columns))
    return study.space.flatten(study.space.inverse_transform(rows))


def own_names(study: Study) -> dict[str, str]:
    """Return the header of each of `OWN_COLUMNS`: ``y_`` for y if a site is called that."""
    taken = set(map(as_name, site_names(study)))
    return {column: unused_name(column, taken) for column in OWN_COLUMNS}


def blank_sheet(study: Study, trials: Sequence[Trial]) -> Iterator[list[Any]]:
    """Yield the rows of a sheet for the laboratory to fill in."""
    n_columns = study.space.n_sites + 2
    return (row[:n_columns] for row in full_sheet(study, trials))


def full_sheet(study: Study, trials: Sequence[Trial]) -> Iterator[list[Any]]:
    """Yield a header, and a row for each trial."""
    number, *others = own_names(study).values()
    yield [number, *site_names(study), *others]
    sites = site_cells(study)
    for trial, values in zip(trials, site_values(study, trials), strict=True):
        info = json.dumps(trial.info, ensure_ascii=False).encode(errors="backslashreplace").decode()
        yield [
            trial.number,
            *map(Cells.write, sites, values),
            "failed"
            if trial.state == "failed"
            else None
            if math.isnan(trial.value)
            else trial.value,
            trial.state,
            trial.error,
            None if trial.info is None else info,
            as_time(trial.asked_at),
            as_time(trial.told_at),
        ]


def as_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
