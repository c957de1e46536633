"""A study as the columns of a sheet, and each value of a site as a cell."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._study import Study, Trial
from binopt.cli._numbers import loosely, read_number
from binopt.space import Block, Categorical, Levels

OWN_COLUMNS = ["trial", "y", "state", "error", "info", "asked_at", "told_at"]
BIT_WORDS = {"no": 0, "yes": 1, "false": 0, "true": 1}


class Cells:
    """How the values of one block are written into cells, and known again."""

    def __init__(self, block: Block) -> None:
        self.block = block
        categories = block.categories if isinstance(block, Categorical) else ()
        texts = [each for each in categories if isinstance(each, str)]
        self._by_word = {str(e).lower(): e for e in categories if e is None or type(e) is bool}
        self._numbers = {each: each for each in categories if isinstance(each, int | float)}
        self.has_fractions = not categories or any(each % 1 for each in self._numbers)
        # Text that could be another of the categories, such as "1" beside 1, is always marked.
        marked = [text for text in texts if self._other(text) or text[:1] in ("", "'")]
        self._written: dict[Any, Any] = {None: "None"} | {text: f"'{text}" for text in marked}
        bare = [text for text in texts if text not in self._written]
        self._by_text = {loosely(text): text for text in bare} | {text: text for text in bare}
        self._by_text |= {f"'{text}": text for text in texts}
        alike = Counter(map(_caseless, texts))
        self._by_caseless: dict[str, Any] = {
            _caseless(text): text for text in bare if alike[_caseless(text)] == 1
        }
        self._is_bit = set(categories) == {0, 1}
        if self._is_bit:
            self._by_caseless = {word: self._numbers[bit] for word, bit in BIT_WORDS.items()}

    def write(self, levels: Levels) -> NDArray[np.object_]:
        """Return the cell for each of an array of levels."""
        if not isinstance(self.block, Categorical):
            return self.block.values(levels).astype(object)
        cells = [self._written.get(each, each) for each in self.block.categories]
        return np.array(cells, dtype=object)[levels.astype(int)]

    def read(self, cell: Any, decimal: str) -> Any:
        """Return the value in a cell, or raise ValueError. A number's range is not checked."""
        if cell in self._numbers:
            return cell
        text = "" if cell is None else str(cell)
        for spelling in (text, loosely(text)):
            if spelling in self._by_text:
                return self._by_text[spelling]
        decimal = decimal if isinstance(cell, str) else "."
        if found := self._other(text, decimal):
            return found[0]
        if _caseless(text) in self._by_caseless:
            return self._by_caseless[_caseless(text)]
        if not text.strip():
            raise ValueError("is blank")
        if isinstance(self.block, Categorical) or (number := read_number(text, decimal)) is None:
            raise self._refusal(cell)
        return number

    def check(self, cell: Any, decimal: str) -> None:
        """Raise ValueError unless the block allows what is in a cell."""
        _, is_allowed = self.block._read(np.array([self.read(cell, decimal)], dtype=object))
        if not is_allowed.all():
            raise self._refusal(cell)

    def _refusal(self, cell: Any) -> ValueError:
        words = ", or no and yes" if self._is_bit else ""
        return ValueError(f"has {cell!r}; the allowed values are {self.block._allowed}{words}")

    def _other(self, text: str, decimal: str | None = None) -> list[Any]:
        """Return the category that `text` spells and is not, as a list of one or none."""
        word = text.strip().lower()
        if word in self._by_word:
            return [self._by_word[word]]
        number = {"true": 1, "false": 0}.get(word, read_number(text, decimal))
        return [self._numbers[number]] if number in self._numbers else []


def _caseless(text: str) -> str:
    return loosely(text).casefold()


def site_cells(history: Study) -> list[Cells]:
    blocks = history.space.blocks
    return [cells for cells in map(Cells, blocks) for _ in range(cells.block.n_sites)]


def site_names(history: Study) -> list[str]:
    return list(map(str, history.columns or history.space.site_names))


def own_names(history: Study) -> dict[str, str]:
    """Return the header of each of `OWN_COLUMNS`: ``y_`` for y if a site is called that."""
    taken, names = {name.lower() for name in site_names(history)}, {}
    for column in OWN_COLUMNS:
        names[column] = column
        while names[column] in taken:
            names[column] += "_"
    return names


def blank_sheet(history: Study, trials: Sequence[Trial]) -> Iterator[list[Any]]:
    """Yield the rows of a sheet for the laboratory to fill in."""
    n_columns = history.space.n_sites + 2
    return (row[:n_columns] for row in full_sheet(history, trials))


def full_sheet(history: Study, trials: Sequence[Trial]) -> Iterator[list[Any]]:
    """Yield a header, and a row for each trial."""
    number, *others = own_names(history).values()
    yield [number, *site_names(history), *others]
    space = history.space
    levels = space.decode(np.reshape([trial.row for trial in trials], (-1, space.n_columns)))
    blocks = zip(space.blocks, space.site_slices, strict=True)
    designs = np.hstack([Cells(block).write(levels[:, own]) for block, own in blocks])
    for trial, cells in zip(trials, designs, strict=True):
        yield [
            trial.number,
            *cells,
            {"complete": trial.value, "failed": "failed"}.get(trial.state),
            trial.state,
            trial.error,
            None if trial.info is None else json.dumps(trial.info, ensure_ascii=False),
            as_time(trial.asked_at),
            as_time(trial.told_at),
        ]


def as_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
