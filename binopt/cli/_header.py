"""Which column of a sheet holds what."""

import re
from collections import defaultdict

from binopt._inputs import refuse_further_sites
from binopt._study import Study
from binopt._tables import Grid, Table, as_name, find_table
from binopt.cli._columns import own_names, site_names

RESULT_NAMES = ["result", "value"]  # accepted in place of y
BIT_STRING_NAMES = ["x", "bits", "bitstring", "bit_string", "design"]


def find_results(grids: list[Grid], wanted: list[str], or_else: list[str]) -> Table:
    """Return the table that has one of the `wanted` columns, or else all of the others."""
    first, second = set(map(as_name, wanted)), set(map(as_name, or_else))

    def rank(names: set[str]) -> int:
        return (
            0 if len(names) < 2 else 2 if names & first else int(bool(second) and second <= names)
        )

    missing = f"It has no column {wanted[0]!r}, but {{}}. Name that of the results with --result."
    return find_table(grids, rank, missing)


class Header:
    """The index of each column of a table, by its meaning."""

    def __init__(self, study: Study, titles: list[str], results: list[str]) -> None:
        self.titles = titles
        self._unused = {index: as_name(title) for index, title in enumerate(titles) if title}
        self._by_name = defaultdict(list)
        for index, name in self._unused.items():
            self._by_name[name].append(index)

        self.own = {"y": self._take(*results)}
        self.own |= {key: self._take(name) for key, name in own_names(study).items() if key != "y"}
        self.sites: list[int] = []
        self.bit_string: int | None = None
        self.is_by_order = False  # whether only their order tells the sites apart
        self._find_design(study)
        self.notes = sorted(self._unused.keys() - {*self.sites})
        sites = [as_name(titles[column]) for column in self.sites]
        refuse_further_sites([as_name(titles[column]) for column in self.notes], sites)

    def _take(self, *names: str) -> int | None:
        """Return the column of the first of these names that is there, and mark it as used."""
        for name in names:
            found = self._by_name.get(as_name(name), [])
            found = [index for index in found if self.titles[index] == name] or found  # Co and CO
            if len(found) > 1:
                raise ValueError(f"There are {len(found)} columns named {name!r}.")
            if found and found[0] in self._unused:
                del self._unused[found[0]]
                return found[0]
        return None

    def _find_design(self, study: Study) -> None:
        """Find the column of each site, or else that of the bit strings, or neither."""
        space, names, others = study.space, site_names(study), dict(self._unused)
        found = [self._take(*each) for each in zip(names, space.site_names, strict=True)]
        named = [column for column in found if column is not None]
        if len(named) == len(found):
            self.sites = named
        elif not named and space.is_bit.all() and (at := self._take(*BIT_STRING_NAMES)) is not None:
            self.bit_string = at
        elif space.form is not dict and (series := _series(others, space.n_sites)):
            self.sites = series
        elif not named and space.form is not dict and len(others) == space.n_sites:
            self.sites, self.is_by_order = list(others), True
        # Enough columns to hold a design under other names must not be taken for notes.
        elif named or self.own["trial"] is None or len(others) >= space.n_sites:
            missing = [name for name, column in zip(names, found, strict=True) if column is None]
            raise ValueError(
                f"The header lacks {len(missing)} of the {len(names)} columns of a design: "
                f"{', '.join(missing[:5])}{', …' * (len(missing) > 5)}."
            )


def _series(columns: dict[int, str], n: int) -> list[int]:
    """Return `n` columns such as b1, b2, … in the order of their numbers, or none."""
    groups = defaultdict(list)
    for index, name in columns.items():
        if found := re.fullmatch(r"(\D*)([0-9]+)", name):
            groups[found[1]].append((int(found[2]), index))
    for group in map(sorted, groups.values()):
        if [number for number, _ in group] in (list(range(n)), list(range(1, n + 1))):
            return [index for _, index in group]
    return []
