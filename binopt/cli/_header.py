"""Where the results are in a sheet, and what each of its columns holds."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from binopt._study import Study
from binopt.cli._columns import own_names, site_names
from binopt.cli._numbers import loosely
from binopt.cli._sheets import Grid

MAX_TITLE_ROWS = 30
MAX_TITLES = 30  # in a message; the last ones, since results follow the designs
RESULT_NAMES = ["result", "value"]  # which will do for y
BIT_STRING_NAMES = ["x", "bits", "bitstring", "bit_string", "design"]

Line = tuple[int, Sequence[Any]]  # the number of a row, as a spreadsheet shows it, and its cells


class Table(NamedTuple):
    """A header, and the rows below it that are not blank."""

    grid: Grid
    titles: Sequence[Any]
    lines: list[Line]


def result_names(history: Study, chosen: str | None) -> list[str]:
    """Return the names that the column of results may have, the best first."""
    if chosen is not None:
        return [chosen]
    sites = set(map(as_name, site_names(history)))
    return [own_names(history)["y"], *(name for name in RESULT_NAMES if name not in sites)]


def find_table(grids: list[Grid], wanted: list[str], or_else: Sequence[str] = ()) -> Table:
    """Return the table that has one of the `wanted` columns, or else all of the others."""
    found, second_best, errors = [], [], []
    results, others = set(map(as_name, wanted)), set(map(as_name, or_else))
    widest: list[str] = []
    for grid in grids:
        lines = enumerate(grid.rows, 1)
        try:
            for _, cells in islice(lines, MAX_TITLE_ROWS):
                titles = [as_text(cell) for cell in cells if as_name(cell)]
                names, widest = set(map(as_name, titles)), max(widest, titles, key=len)
                if len(titles) > 1 and names & results:
                    found.append((grid, cells, lines))
                    break
                if others and others <= names:
                    second_best.append((grid, cells, lines))
                    break
        except ValueError as error:  # split at the wrong delimiter, perhaps
            errors.append(error)
    if not (found := found or second_best):
        if len(errors) == len(grids):
            raise errors[0]
        if not widest:
            raise ValueError("It is empty.")
        listed = "…, " * (len(widest) > MAX_TITLES) + ", ".join(map(repr, widest[-MAX_TITLES:]))
        raise ValueError(
            f"It has no column {wanted[0]!r}, but {listed}. Name that of the results with --result."
        )
    if len(found) > 1 and found[0][0].sheet is not None:
        sheets = [grid.sheet for grid, _, _ in found]
        raise ValueError(f"The worksheets {sheets} all have results; choose one with --sheet.")
    grid, header, lines = max(found, key=lambda each: len(each[1]))
    return Table(grid, header, [(n, c) for n, c in lines if any(map(as_name, c)) and c != header])


class Header:
    """The columns of a table by their meaning, each as its index."""

    def __init__(self, history: Study, cells: Sequence[Any], wanted: list[str]) -> None:
        self.titles = list(map(as_text, cells))
        self._left = {index: as_name(cell) for index, cell in enumerate(cells) if as_name(cell)}
        self._by_name: dict[str, list[int]] = {}
        for index, name in self._left.items():
            self._by_name.setdefault(name, []).append(index)
        self.width = max(self._left) + 1

        self.own = {"y": self._take(*wanted)}
        self.own |= {
            key: self._take(name) for key, name in own_names(history).items() if key != "y"
        }
        self.sites: list[int] = []
        self.bit_string: int | None = None
        self.is_by_order = False  # whether nothing but their order tells the sites apart
        self._find_design(history)
        self.notes = sorted(self._left.keys() - {*self.sites, self.bit_string})
        self._refuse_further_sites()

    def _take(self, *names: str) -> int | None:
        """Return the column of the first of these names that there is, and use it up."""
        for name in names:
            found = self._by_name.get(as_name(name), [])
            if len(found) > 1:  # sites may differ by case alone
                found = [index for index in found if self.titles[index] == name] or found
            if len(found) > 1:
                raise ValueError(f"There are {len(found)} columns named {name!r}.")
            if found and found[0] in self._left:
                del self._left[found[0]]
                return found[0]
        return None

    def _find_design(self, history: Study) -> None:
        """Find the column of each site, or else that of the bit strings, or neither."""
        space, names, others = history.space, site_names(history), dict(self._left)
        found = [self._take(*each) for each in zip(names, space.site_names, strict=True)]
        named = [column for column in found if column is not None]
        may_be_string, has_numbers = not named and space.is_bit.all(), self.own["trial"] is not None
        if len(named) == len(found):
            self.sites = named
        elif may_be_string and (column := self._take(*BIT_STRING_NAMES)) is not None:
            self.bit_string = column
        elif space.form is not dict and (series := _series(others, space.n_sites)):
            self.sites = series
        elif not named and space.form is not dict and len(others) == space.n_sites:
            self.sites, self.is_by_order = list(others), True
        elif may_be_string and len(others) == 1 and not has_numbers:
            (self.bit_string,) = others
        # Enough columns to hold a design under other names must not pass for notes.
        elif named or not has_numbers or len(others) >= space.n_sites:
            missing = [name for name, column in zip(names, found, strict=True) if column is None]
            raise ValueError(
                f"The header lacks {len(missing)} of the {len(names)} columns of a design: "
                f"{', '.join(missing[:5])}{', …' * (len(missing) > 5)}."
            )

    def _refuse_further_sites(self) -> None:
        """Raise if a note is numbered like the sites, as in a sheet of a larger space."""
        patterns = {_without_numbers(self.titles[column]) for column in self.sites}
        for title in (self.titles[column] for column in self.notes):
            if re.search("[0-9]", title) and _without_numbers(title) in patterns:
                raise ValueError(
                    f"The column {title!r} looks like a site, but this study has only "
                    f"{len(self.sites)}. If it is a note, rename it."
                )


def _series(columns: dict[int, str], n: int) -> list[int]:
    """Return `n` columns such as b1, b2, … in the order of their numbers, or none."""
    groups: dict[str, list[tuple[int, int]]] = {}
    for index, name in columns.items():
        if found := re.fullmatch(r"(\D*)([0-9]+)", name):
            groups.setdefault(found[1], []).append((int(found[2]), index))
    for group in map(sorted, groups.values()):
        if [number for number, _ in group] in (list(range(n)), list(range(1, n + 1))):
            return [index for _, index in group]
    return []


def _without_numbers(title: str) -> str:
    return re.sub("[0-9]+", "0", as_name(title))


def cell_at(cells: Sequence[Any], column: int | None) -> Any:
    return None if column is None or column >= len(cells) else cells[column]


def as_text(cell: Any) -> str:
    """Return a cell as text, without spaces around it or the apostrophe that marks text."""
    return "" if cell is None else str(cell).strip().removeprefix("'")


def as_name(cell: Any) -> str:
    """Return a name or a word in the form in which it is compared."""
    return loosely(as_text(cell)).casefold().replace(" ", "_")
