"""The value of a site as the cell of a sheet."""

import math
import re
from collections import Counter
from typing import Any

from binopt._tables import as_name, as_text, normalize, read_number, rounding
from binopt.space import Block, Categorical, Integer, Real

TRUTH_VALUES = {"false": 0.0, "true": 1.0}  # as outputs
BIT_WORDS = {"no": 0, "yes": 1, "false": 0, "true": 1}
SAVED_DIGITS = 6  # the fewest that Excel saves of a number in its General format
NO_VALUE = re.compile(r"n/?a|nan|null|[-–?]*|#.+")  # as a name; #DIV/0! is a spreadsheet's error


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
        self.names = Counter(map(as_name, texts))
        self._by_name = {as_name(text): text for text in bare if self.names[as_name(text)] == 1}

    def write(self, value: Any) -> Any:
        """Return the cell for a value."""
        return "None" if value is None else f"'{value}" if value in self._marked else value

    def read(self, cell: Any, decimal: str) -> Any:
        """Return the value in a cell, which may lie outside the block, or raise ValueError."""
        if found := self.category(cell, decimal):
            return found[0]
        if not as_text(cell):
            raise ValueError("is blank")
        if not isinstance(self.block, Integer | Real):
            return self._new_category(cell, decimal)
        number = read_value(cell, decimal)
        nearest = min(max(number, self.block.low), self.block.high)
        if abs(nearest - number) <= rounding(cell, decimal, SAVED_DIGITS):
            number = nearest
        if not math.isfinite(number) or (self.block.log and number <= 0):
            raise ValueError(f"has {cell!r}; the allowed values are {self.block.allowed_values}")
        if isinstance(self.block, Integer) and number % 1:
            raise ValueError(f"has {cell!r}, which is not a whole number")
        return number

    def category(self, cell: Any, decimal: str) -> list[Any]:
        """Return the category in a cell as a list of one, or an empty list."""
        text = "" if cell is None else str(cell)
        for spelling in (text, text.strip()):
            if spelling in self._texts:
                return [self._texts[spelling]]
        name = as_name(cell)
        return self._spelled(cell, decimal) or [self._by_name.get(name)] * (name in self._by_name)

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

    def _new_category(self, cell: Any, decimal: str) -> Any:
        """Return a category that the block lacks, unless the cell looks like a mistake."""
        name, number = as_name(cell), read_number(_unmarked(cell), decimal)
        is_bit = not self.names and set(self._others) == {0, 1}
        if self.names and name.strip("._") not in self.names and not NO_VALUE.fullmatch(name):
            return normalize(as_text(cell))
        if not self.names and not is_bit and number is not None and math.isfinite(number):
            return number if number % 1 else int(number)
        allowed = f"{self.block.allowed_values}{', or no and yes' * is_bit}"
        raise ValueError(f"has {cell!r}; the allowed values are {allowed}")


def read_value(cell: Any, decimal: str) -> float:
    """Return the number in a cell, or raise ValueError."""
    if (number := read_number(_unmarked(cell), decimal)) is not None:
        return float(number)
    if as_text(cell).endswith("%"):
        raise ValueError(
            f"has the percentage {as_text(cell)}, which may count out of 100 or out of 1. Write it "
            "as a plain number, in a cell that is not formatted as a percentage"
        )
    raise ValueError(f"has {as_text(cell)!r}, which is no number with the decimal mark {decimal!r}")


def _unmarked(cell: Any) -> Any:
    return as_text(cell) if isinstance(cell, str) else cell
