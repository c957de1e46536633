"""Which column of a sheet holds what."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from binopt._inputs import refuse_further_sites
from binopt._tables import Grid, Table, as_name, find_table
from binopt.cli._columns import PREDICTED, Columns

RESULT_NAMES = ["result", "value"]  # accepted in place of y
BIT_STRING_NAMES = ["x", "bits", "bitstring", "bit_string", "design"]
SEQUENCE_NAMES = ["sequence", "seq", "variant", "variants", "design"]
ROW_LABELS = re.compile(
    r"((run|exp|experiment|sample|entry|row|new)_?)?(id|no\.?|nr\.?|number|index|#)?"
)


def find_results(grids: list[Grid], wanted: list[str], or_else: list[str]) -> Table:
    """Return the table that has one of the `wanted` columns, or else all of the others."""
    first, second = set(map(as_name, wanted)), set(map(as_name, or_else))
    first |= {f"{name}_{index}" for name in first for index in ("0", "1", "0_0", "0_0_0")}

    def rank(names: set[str]) -> int:
        return (
            0 if len(names) < 2 else 2 if names & first else int(bool(second) and second <= names)
        )

    missing = f"It has no column {wanted[0]!r}, but {{}}. Name that of the results with --result."
    return find_table(grids, rank, missing)


class Header:
    """The index of each column of a table, by its meaning.

    `wanted` has the titles that each known output may have, the best first.

    Attributes
    ----------
    sites : list of int
        The column of each site; the sites of a sequence share one. Empty if there are none.
    strings : dict
        The sites that each column of sequences holds.
    outputs, others : dict
        The columns, in the shape of the array, of each wanted output and of what else there is.
    """

    def __init__(
        self, columns: Columns, titles: list[str], wanted: Mapping[str, Sequence[str]]
    ) -> None:
        self.titles = titles
        self._unused = {index: as_name(title) for index, title in enumerate(titles) if title}
        self._by_name = defaultdict(list)
        for index, name in self._unused.items():
            self._by_name[name].append(index)

        self._output_titles = set(columns.outputs.values())
        self.outputs: dict[str, NDArray[np.int64]] = {}
        for name, choices in wanted.items():
            if (column := self._take(*choices)) is not None:
                self.outputs[name] = np.array(column)
        missing = {t: n for n in wanted if n not in self.outputs for t in wanted[n]}
        by_name = {as_name(title): name for title, name in missing.items()}
        arrays = self._take_arrays(by_name)
        self.outputs |= {missing[title]: arrays.pop(title) for title in missing if title in arrays}
        for title in list(arrays):  # in another case, unless that is another output, as T and t
            if title not in self._output_titles and by_name[as_name(title)] not in self.outputs:
                self.outputs[by_name[as_name(title)]] = arrays.pop(title)
        sites = set(map(as_name, columns.sites))
        for column, name in list(self._unused.items()):
            if name.startswith(PREDICTED) and name not in sites:
                del self._unused[column]
        # In the export of another study, an output may have had the plain name.
        self.own = {
            key: self._take(*(each for each in (f"{name}_", name) if each not in sites))
            for key, name in columns.own.items()
        }
        if None not in self.own.values():  # an export has scores, which the goal computes anew
            for title in columns.scores.values():
                self._take(title)
        self.sites: list[int] = []
        self.strings: dict[int, slice] = {}
        self.bit_string: int | None = None
        self.is_by_order = False  # whether only their order tells the sites apart
        self._find_design(columns)
        for column in self.sites:
            self._unused.pop(column, None)
        refuse_further_sites(list(self._unused.values()), [as_name(titles[i]) for i in self.sites])
        self.others = arrays | self._take_arrays(None)
        self.others |= {titles[column]: np.array(column) for column in self._unused}

    def _take(self, *names: str) -> int | None:
        """Return the column of the first of these names that is there, and mark it as used."""
        for name in names:
            found = self._by_name.get(as_name(name), [])
            found = [i for i in found if self.titles[i] == name] or [  # Co and CO
                i for i in found if self.titles[i] not in self._output_titles
            ]
            if len(found) > 1:
                raise ValueError(f"There are {len(found)} columns named {name!r}.")
            if found and found[0] in self._unused:
                del self._unused[found[0]]
                return found[0]
        return None

    def _take_arrays(self, names: Collection[str] | None) -> dict[str, NDArray[np.int64]]:
        """Return the columns of each whole array, such as map_0_0 to map_2_2, by its title.

        Those of the given `names` may also be numbered from 1.
        """
        groups: dict[tuple[int, str], dict[tuple[int, ...], int]] = defaultdict(dict)
        for column in self._unused:
            title, index = self.titles[column], tuple[int, ...]()
            while found := re.fullmatch("(.+)[_ ](0|[1-9][0-9]{0,8})", title):
                title, index = found[1], (int(found[2]), *index)
                if names is None or as_name(title) in names:
                    groups[len(index), title][index] = column
        arrays = {}
        for (_, title), group in sorted(groups.items(), reverse=True):
            indices = np.array(list(group))
            indices -= int(names is not None and indices.min() == 1)
            shape = indices.max(axis=0) + 1
            if shape.prod(dtype=float) == len(group) and self._unused.keys() >= {*group.values()}:
                arrays[title] = np.reshape([group[index] for index in sorted(group)], shape)
                for column in group.values():
                    del self._unused[column]
        return dict(sorted(arrays.items(), key=lambda item: item[1].min()))

    def _find_design(self, columns: Columns) -> None:
        """Find the column of each site, or else that of the bit strings, or neither."""
        space, names, others = columns.space, columns.sites, dict(self._unused)
        found = [self._take(*each) for each in zip(names, space.site_names, strict=True)]
        for title, sites in columns.sequences.items():
            aliases = [] if space.form else SEQUENCE_NAMES
            if None in found[sites] and (at := self._take(title, *aliases)) is not None:
                found[sites], self.strings[at] = [at] * len(found[sites]), sites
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
