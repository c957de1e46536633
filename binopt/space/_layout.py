"""How the blocks of a space make up a design, a row and the columns of a table."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from binopt.constraints import Entry
from binopt.space._blocks import Block, Coded, as_plain, checked_width
from binopt.space._categories import Binary, Categorical, Fidelity
from binopt.space._types import Design, Levels, Rows

WHOLE_CHANGE = 0.1  # of its range: a real that differs by this much is one site away


class Layout(Coded):
    """One block, or a list or dict of them, side by side. It knows nothing of constraints."""

    def __init__(self, blocks: Any) -> None:
        self.form: type | None = None
        self.names: tuple[Any, ...] = (None,)
        entries = [blocks]
        if isinstance(blocks, Mapping):
            self.form, self.names, entries = dict, tuple(blocks), list(blocks.values())
            if not all(isinstance(name, str) and name for name in self.names):
                raise TypeError(f"The keys of a space must be text, not {list(self.names)}.")
        elif isinstance(blocks, list):
            self.form, self.names, entries = list, tuple(range(len(blocks))), blocks
        if not entries:
            raise ValueError("A space needs at least one block.")
        self.blocks = tuple(map(_as_block, entries))
        self.n_columns = checked_width(sum(block.n_columns for block in self.blocks))
        self.n_sites = sum(block.n_sites for block in self.blocks)
        self.slices = _consecutive(block.n_columns for block in self.blocks)
        self.site_slices = _consecutive(block.n_sites for block in self.blocks)
        self.entries: tuple[Any, ...] = tuple(map(Entry, self.names, self.blocks, self.site_slices))
        self.least, self.most = self.per_site(lambda b: b.level_range).astype(float).T.copy()
        self.free = np.ones(self.n_sites, dtype=bool)
        self._has_steps = self.per_site(lambda block: block.step is not None)
        # Whether rows can code designs that may not be proposed, whatever the constraints are.
        self.is_restricted = bool(self._has_steps.any())
        self.fidelity = self._fidelity()

        self.is_bit = np.repeat(
            [isinstance(block, Categorical) for block in self.blocks],
            [block.n_columns for block in self.blocks],
        )
        self._is_real = self.per_site(lambda block: block.n_levels == math.inf)
        self.size = self.size_over(self.free)
        if self.form is dict:
            [(name, count)] = Counter(self.site_names).most_common(1)
            if count > 1:
                raise ValueError(f"Two sites would have the column {name!r}; rename a key.")

    def including(self, site_values: Iterable[Sequence[Any]]) -> "Layout":
        """Return a layout that also codes these designs; itself if it already does."""
        parts = [part.ravel() for _, part in self.by_sites(self._table(site_values))]
        blocks = self._each_entry(lambda block, part: block.including(part), parts)
        if all(new is old for new, old in zip(blocks, self.blocks, strict=True)):
            return self
        wide = Layout(self._arrange(blocks))
        wide.least, wide.most, wide.free, wide.size = self.least, self.most, self.free, self.size
        wide.is_restricted = True
        return wide

    def fixing(self, fixed: Mapping[Any, Any]) -> Self:
        """Return a layout in which the named entries or sites may hold only the given values."""
        held = copy.copy(self)
        held.least, held.most, held.free = self.least.copy(), self.most.copy(), self.free.copy()
        for name, value in fixed.items():
            block, sites = self._named(name)
            try:
                is_entry = sites.stop - sites.start == block.n_sites and name in self.names
                design = value if is_entry else np.full(block.shape, _single(value), dtype=object)
                levels = block.levels([design])[0, : sites.stop - sites.start]
                # A value may lie between the last step and the upper bound.
                most = np.where(held.free & self._has_steps, np.inf, held.most)[sites]
                is_allowed = (levels >= held.least[sites]).all() and (levels <= most).all()
                is_allowed = is_allowed and not block.is_outside(levels).any()
            except ValueError:
                is_allowed = False
            if not is_allowed:
                shape = f", in the shape {block.shape}" if is_entry and block.shape else ""
                why = f"the allowed values are {block.allowed_values}{shape}"
                why = why if held.free[sites].all() else "it is already fixed"
                raise ValueError(f"{name!r} cannot be fixed at {value!r}: {why}.")
            held.least[sites], held.most[sites], held.free[sites] = levels, levels, False
        held.is_restricted, held.size = True, held.size_over(held.free)
        return held

    def _named(self, name: Any) -> tuple[Block, slice]:
        """Return the block and the sites of an entry, or of a single site."""
        for key, block, own in zip(self.names, self.blocks, self.site_slices, strict=True):
            if self.form and name == key:
                return block, own
            if name in self.site_names[own]:
                site = self.site_names.index(name)
                return block, slice(site, site + 1)
        entries = f"the entries {list(self.names)}" if self.form else "one block"
        raise ValueError(
            f"{name!r} is no entry or site of the space, which has {entries}, with the sites "
            f"{self.site_names[0]} to {self.site_names[-1]}."
        )

    def size_over(self, varied: NDArray[np.bool_]) -> Any:
        """Return the number of ways to set the `varied` sites."""
        if (self._is_real & varied).any():
            return math.inf
        counts = [int(varied[sites].sum()) for sites in self.site_slices]
        return math.prod(b.n_allowed**n for b, n in zip(self.blocks, counts, strict=True) if n)

    def _fidelity(self) -> str | None:
        """Return the key of the `Fidelity` block, if there is one."""
        keys = [name for name, block, _ in self.entries if isinstance(block, Fidelity)]
        if keys and self.form is not dict:
            raise ValueError(
                'Fidelity needs a dict space, such as {"x": 48, "mesh": Fidelity(...)}.'
            )
        if len(keys) > 1:
            raise ValueError(f"A space takes at most one Fidelity, but {keys} all are.")
        if keys and len(self.blocks) == 1:
            raise ValueError("A space needs a block to optimize besides its Fidelity.")
        return keys[0] if keys else None

    @property
    def arranged(self) -> Any:
        """The blocks in the form in which they were given: one block, a list or a dict."""
        return self._arrange(self.blocks)

    def _arrange(self, blocks: Sequence[Block]) -> Any:
        if self.form is dict:
            return dict(zip(self.names, blocks, strict=True))
        return list(blocks) if self.form else blocks[0]

    @cached_property
    def site_names(self) -> list[str]:
        """The name of each site as a column of a table: ``x0``, ``x0_0``, ``key`` or ``key_0``."""
        if self.form is None:
            return ["x" + "_".join(map(str, index)) for index in np.ndindex(self.blocks[0].shape)]
        return [
            "_".join(map(str, [name if self.form is dict else f"x{name}", *index]))
            for name, block in zip(self.names, self.blocks, strict=True)
            for index in np.ndindex(block.shape)
        ]

    def per_site(self, fact: Callable[[Block], Any]) -> NDArray[Any]:
        """Return ``fact(block)`` for the block of each site."""
        counts = [block.n_sites for block in self.blocks]
        return np.repeat([fact(block) for block in self.blocks], counts, axis=0)

    def flatten(self, designs: Iterable[Design]) -> list[list[Any]]:
        """Check designs, and return each as a list of plain values, one for each site name."""
        return self._site_values(self.levels(designs))

    def unflatten(self, values: Iterable[Sequence[Any]]) -> list[Design]:
        """Check lists of values, one for each site name, and return them as designs."""
        return self.designs(self._levels_of_sites(values))

    def values_of(self, rows: Rows) -> list[list[Any]]:
        """Return each row as a list of plain values, one for each site name."""
        return self._site_values(self.decode(np.reshape(rows, (-1, self.n_columns))))

    def rows_of(self, values: Iterable[Sequence[Any]]) -> Rows:
        """Check lists of values, one for each site name, and return them as rows."""
        return self.encode(self._levels_of_sites(values))

    def _site_values(self, levels: Levels) -> list[list[Any]]:
        parts = self.by_sites(levels)
        return np.hstack([block.values(part).astype(object) for block, part in parts]).tolist()

    def _levels_of_sites(self, values: Iterable[Sequence[Any]]) -> Levels:
        parts = [part for _, part in self.by_sites(self._table(values))]
        return joined(self._each_entry(Block.levels_of_sites, parts))

    def _table(self, values: Iterable[Sequence[Any]]) -> NDArray[Any]:
        """Return lists of site values as an array of plain objects."""
        lines = as_plain(values if hasattr(values, "tolist") else list(values))
        table = np.array(lines, dtype=object) if lines else np.empty((0, self.n_sites))
        if table.shape[1:] != (self.n_sites,):
            raise ValueError(f"Each design takes {self.n_sites} values; got shape {table.shape}.")
        return table

    def levels(self, designs: Iterable[Design]) -> Levels:
        """Check a list of designs, and return the level of each site."""
        if self.form is None:
            return self.blocks[0].levels(designs)
        entries = [self._entries(design, number) for number, design in enumerate(designs)]
        return self._levels_of_parts([[e[i] for e in entries] for i in range(len(self.blocks))])

    def designs(self, levels: Levels) -> list[Design]:
        """Turn levels into designs, unchecked."""
        parts = [block.designs(part) for block, part in self.by_sites(levels)]
        if self.form is None:
            return parts[0]
        if self.form is list:
            return list(map(list, zip(*parts, strict=True)))
        return [dict(zip(self.names, each, strict=True)) for each in zip(*parts, strict=True)]

    def encode(self, levels: Levels) -> Rows:
        """Turn levels into rows, unchecked."""
        return joined([block.encode(part) for block, part in self.by_sites(levels)])

    def decode(self, rows: Rows) -> Levels:
        """Turn rows into the nearest levels, unchecked: floats if there is a `Real`."""
        return joined([block.decode(part) for block, part in self.by_columns(rows)])

    def nearest(self, levels: Levels) -> Levels:
        """Return the nearest levels that may be proposed, constraints aside."""
        if not self.is_restricted:
            return levels
        whole = np.where(self._has_steps, np.rint(levels), levels)
        return whole.clip(self.least, self.most).astype(levels.dtype, copy=False)

    def allows(self, levels: Levels) -> NDArray[np.bool_]:
        """Return whether each design may be proposed, constraints aside."""
        if not self.is_restricted:
            return np.ones(len(levels), dtype=bool)
        return np.asarray((self.nearest(levels) == levels).all(axis=1))

    def outside(self, levels: Levels) -> NDArray[np.bool_]:
        """Return for each site of each design whether only `including` lets it be coded."""
        return joined([block.is_outside(part) for block, part in self.by_sites(levels)])

    def keys(self, rows: Rows) -> list[bytes]:
        """Return a hashable key for each row, equal exactly where the designs are the same."""
        parts = [
            np.packbits(part >= 0.5, axis=1)
            if isinstance(block, Categorical)
            else np.ascontiguousarray(block.decode(part)).view(np.uint8)
            for block, part in self.by_columns(rows)
        ]
        packed = np.ascontiguousarray(joined(parts))
        return packed.view(f"V{packed.shape[1]}").ravel().tolist()

    def distances(self, rows: Rows, others: Rows) -> NDArray[Any]:
        """Return the number of sites at which each of `rows` differs from each of `others`.

        A real counts in full from a tenth of its range on, and in proportion below that.
        """
        if self.n_columns == self.n_sites and self.is_bit.all():
            # As spins of ±1, equal bits add 1 to a dot product and others −1; float32 is exact.
            spins, other_spins = ((each >= 0.5) * np.float32(2) - 1 for each in (rows, others))
            return (self.n_sites - (spins @ other_spins.T).astype(np.int64)) // 2
        whole = ~self._is_real
        total = np.zeros((len(rows), len(others)), dtype=np.int64 if whole.all() else float)
        if whole.any():
            # Unlike an index, `compress` keeps each design together in memory.
            levels = (self.decode(each).compress(whole, axis=1) for each in (rows, others))
            shares = scipy.spatial.distance.cdist(*levels, "hamming")
            total += np.rint(shares * whole.sum()).astype(np.int64)
        for block, columns in zip(self.blocks, self.slices, strict=True):
            for column in range(columns.start, columns.stop) if block.n_levels == math.inf else ():
                gaps = np.abs(rows[:, column, None] - others[:, column])
                total += np.minimum(gaps / WHOLE_CHANGE, 1)
        return total

    def rows_at(self, numbers: NDArray[np.int64]) -> Rows:
        """Return the rows that have these numbers in lexicographic order, feasible or not."""
        if not self.free.all():
            return self.encode(self.levels_at(numbers, self.free))
        parts = []
        for block in reversed(self.blocks):
            part, numbers = _last_digits(block, numbers)
            parts.append(part)
        return np.ascontiguousarray(joined(parts[::-1]))

    def levels_at(self, numbers: NDArray[np.int64], varied: NDArray[np.bool_]) -> Levels:
        """Return those settings of the `varied` sites, with all others at their least level."""
        levels = np.tile(self.least, (len(numbers), 1))
        for site in np.flatnonzero(varied)[::-1]:
            numbers, digits = np.divmod(numbers, int(self.most[site] - self.least[site]) + 1)
            levels[:, site] += digits
        return levels

    def by_sites(self, levels: Levels) -> list[tuple[Block, Levels]]:
        """Return each block with a view of its part of `levels`."""
        return [(b, levels[:, s]) for b, s in zip(self.blocks, self.site_slices, strict=True)]

    def by_columns(self, rows: Rows) -> list[tuple[Block, Rows]]:
        """Return each block with a view of its part of `rows`."""
        return [(b, rows[:, s]) for b, s in zip(self.blocks, self.slices, strict=True)]

    def check_codes(self, rows: Rows) -> None:
        """Raise ValueError if a row of the right length codes no design."""
        self._each_entry(lambda b, part: b.check_codes(part), [rows[:, s] for s in self.slices])

    def _levels_of_parts(self, parts: list[Any]) -> Levels:
        return joined(self._each_entry(lambda block, part: block.levels(part), parts))

    def _each_entry(self, check: Callable[[Block, Any], Any], parts: list[Any]) -> list[Any]:
        """Return ``check(block, part)`` for each block, naming the entry in any error."""
        results = []
        for name, block, part in zip(self.names, self.blocks, parts, strict=True):
            try:
                results.append(check(block, part))
            except TypeError as error:  # a list or dict in place of one value
                raise ValueError(f"Each site takes a single value: {error}.") from None
            except ValueError as error:
                if self.form is None:
                    raise
                raise ValueError(f"In entry {name!r}: {error}") from None
        return results

    def _entries(self, design: Design, number: int) -> list[Any]:
        plain = design if type(design) is self.form else as_plain(design)  # blocks do the rest
        if self.form is dict:
            if not isinstance(plain, dict) or plain.keys() != set(self.names):
                found = f"has the keys {list(plain)}" if isinstance(plain, dict) else "is no dict"
                raise ValueError(f"Design {number} {found}; it needs the keys {list(self.names)}.")
            return [plain[name] for name in self.names]
        if not isinstance(plain, list) or len(plain) != len(self.blocks):
            raise ValueError(
                f"Design {number} must be a list of {len(self.blocks)} entries, not {design!r}."
            )
        return plain


def joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Return matrices side by side; a single one is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _single(value: Any) -> Any:
    if isinstance(plain := as_plain(value), list | dict):
        raise ValueError
    return plain


def _consecutive(lengths: Iterable[int]) -> tuple[slice, ...]:
    return tuple(slice(*ends) for ends in pairwise(accumulate(lengths, initial=0)))


def _last_digits(block: Block, numbers: NDArray[np.int64]) -> tuple[Rows, NDArray[np.int64]]:
    """Return the block's columns for the last digits of `numbers`, and the digits before those."""
    if not isinstance(block, Categorical):
        levels = np.empty((len(numbers), block.n_sites), dtype=np.int64)
        for site in reversed(range(block.n_sites)):
            numbers, levels[:, site] = np.divmod(numbers, block.n_levels)
        return block.encode(levels + block.level_range[0]), numbers
    # One division and one look-up fill several sites, which is what makes this cheap.
    group = max(1, 8 // block.codes.shape[1])
    levels = np.indices((block.n_allowed,) * group).reshape(group, -1).T
    table = block.codes[levels].reshape(len(levels), -1)
    digits = np.empty((len(numbers), -(-block.n_sites // group)), dtype=np.int64)
    for place in reversed(range(digits.shape[1])):
        base = len(table) if place else block.n_allowed ** ((block.n_sites - 1) % group + 1)
        quotients = numbers // base
        digits[:, place] = numbers - quotients * base
        numbers = quotients
    padded = table.take(digits, axis=0).reshape(len(digits), digits.shape[1] * table.shape[1])
    return padded[:, -block.n_columns :], numbers


def _as_block(entry: object) -> Block:
    if isinstance(entry, Block):
        return entry
    if isinstance(entry, Integral) and not isinstance(entry, bool):
        return Binary(int(entry))
    if isinstance(entry, tuple):
        raise TypeError(
            f"The tuple {entry} could be a shape or a range. For an array of bits write "
            f"Binary({entry}); for a range Integer(low, high) or Real(low, high); for a choice of "
            "values Categorical([...]); for several blocks a list."
        )
    raise TypeError(
        "A space is a number of bits, a Binary, Categorical, Integer or Real, or one flat list or "
        f"dict of those, not {entry!r}."
    )
