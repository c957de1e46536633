"""Random feasible designs, and the moves from one feasible design to another."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt.constraints import Connected, ConstraintSet
from binopt.space._categories import Categorical
from binopt.space._layout import Layout, joined
from binopt.space._types import Levels, Rows

_N_GRADES = 8  # of the distance of a fractional bit from 0.5


class Moves:
    """Draws, repair, mutation and crossover. Each move ends in `settle`."""

    def __init__(self, layout: Layout, rules: ConstraintSet) -> None:
        self.layout, self.rules = layout, rules
        self.is_constrained = bool(rules.constraints) or layout.is_restricted
        is_free = layout.is_bit.all() and not self.is_constrained
        self.is_free_bits = bool(is_free) and layout.size == 2**layout.n_columns
        self._connected = [rule for rule in rules.constraints if isinstance(rule, Connected)]
        self.is_movable = layout.free & (rules.orbits.sources == np.arange(layout.n_sites))

    @cached_property
    def n_neighbors(self) -> int:
        """The number of moves that `step` knows."""
        return int(self.layout.per_site(lambda block: len(block.strides)) @ self.is_movable)

    def draw(self, n: int, rng: np.random.Generator) -> Rows:
        """Return those of `n` random rows that could be made feasible."""
        levels = self.draw_levels(n, rng)
        if self.is_constrained:
            levels = self.rules.repair_draws(self.layout.nearest(levels), rng)
        return self.layout.encode(levels)

    def draw_levels(self, n: int, rng: np.random.Generator) -> Levels:
        """Return `n` designs of independent random sites, whatever the constraints."""
        return joined([block.draw((n, block.n_sites), rng) for block in self.layout.blocks])

    def repair(self, rows: Rows, rng: np.random.Generator, parents: Rows | None = None) -> Rows:
        """Return the feasible rows nearest to any real `rows`, changing few sites.

        Bits are rounded at 0.5, and the least certain are the first to give way to a constraint.
        A row that cannot be repaired is left out. With `parents`, the feasible rows that `rows`
        were made from, its parent takes its place, and what differs from a parent gives way last.
        """
        if self.is_free_bits:
            return (rows >= 0.5).astype(float)
        levels = self.layout.decode(rows)
        for block, part in self.layout.by_sites(levels):
            if isinstance(block, Categorical) and not block.uses_every_code:
                unused = part >= block.n_allowed
                part[unused] = block.draw(unused.sum(), rng)
        if not self.is_constrained:
            return self.layout.encode(levels)
        origins = None if parents is None else self.layout.decode(parents)
        return self.settle(levels, origins, rng, self._certainty(rows))

    def mutate(self, rows: Rows, rng: np.random.Generator, n_moves: ArrayLike = 1) -> Rows:
        """Return `rows` with `n_moves` random sites changed in each: one count, or one a row.

        Further sites change as the constraints demand: under a fixed count a move is a swap, and
        under a least feature size it is as large as a feature.
        """
        origins = self.layout.decode(rows)
        return self.settle(self.mutate_levels(origins, rng, n_moves), origins, rng)

    def mutate_levels(
        self, origins: Levels, rng: np.random.Generator, n_moves: ArrayLike
    ) -> Levels:
        """Return the levels with `n_moves` random sites changed, for `settle` to make feasible."""
        levels = origins.copy()
        # The sites with the lowest random numbers change; sorting is far faster than shuffling.
        draws = rng.random((len(levels), self.layout.n_sites + 1))
        draws[:, -1] = 1
        for rule in self._connected:
            # A change far from the piece is mostly undone, so half the moves are on its outline.
            is_late = rule.is_inside(origins, self.layout) & (rng.random((len(levels), 1)) < 0.5)
            np.copyto(draws[:, :-1], 0.999 + 0.001 * draws[:, :-1], where=is_late)
        if not self.is_movable.all():
            np.copyto(draws[:, :-1], 1, where=~self.is_movable)
        limits = np.sort(draws)[np.arange(len(levels)), np.minimum(n_moves, self.layout.n_sites)]
        chosen = draws[:, :-1] < limits[:, None]
        for (block, part), sites in zip(
            self.layout.by_sites(levels), self.layout.site_slices, strict=True
        ):
            part[chosen[:, sites]] = block.shift(part[chosen[:, sites]], rng)
        return levels

    def step(
        self, rows: Rows, moves: NDArray[np.int64], rng: np.random.Generator | None = None
    ) -> Rows:
        """Return the neighbour of each row that has the number in `moves`, modulo `n_neighbors`.

        `rng` picks the further sites that a constraint may need changed.
        """
        origins = self.layout.decode(rows)
        levels = origins.copy()
        if self.n_neighbors:
            sites, strides = (table[moves % self.n_neighbors] for table in self._moves)
            for block, own in zip(self.layout.blocks, self.layout.site_slices, strict=True):
                here = np.flatnonzero((own.start <= sites) & (sites < own.stop))
                levels[here, sites[here]] = block.advance(levels[here, sites[here]], strides[here])
        return self.settle(levels, origins, rng)

    def neighbors(self, row: Rows, rng: np.random.Generator | None = None) -> Rows:
        """Return the other rows that one `step` leads to from the single `row`."""
        rows = self.step(np.tile(row, (self.n_neighbors, 1)), np.arange(self.n_neighbors), rng)
        return rows[(rows != row).any(axis=1)]

    def mix(
        self,
        rows: Rows,
        others: Rows,
        take_other: NDArray[np.bool_],
        rng: np.random.Generator | None = None,
    ) -> Rows:
        """Cross rows pairwise: where `take_other` (designs, sites) holds, the site is `others`'.

        `rng` picks the further sites that a constraint may need changed.
        """
        origins = self.layout.decode(rows)
        return self.settle(np.where(take_other, self.layout.decode(others), origins), origins, rng)

    def average_tied(self, rows: Rows) -> Rows:
        """Return real `rows` or gradients, averaged over the columns that a symmetry ties."""
        if self.rules.orbits.largest == 1:
            return rows
        sources, sums = self.source_columns, np.zeros(rows.shape[::-1])
        np.add.at(sums, sources, rows.T)
        return np.ascontiguousarray(sums[sources].T) / np.bincount(sources)[sources]

    @cached_property
    def source_columns(self) -> NDArray[np.int64]:
        """For each column, the one of a free site that it equals under the symmetries."""
        widths = self.layout.per_site(lambda block: block.n_columns // block.n_sites)
        firsts = np.cumsum(widths) - widths
        offsets = np.repeat(firsts[self.rules.orbits.sources] - firsts, widths)
        return np.arange(self.layout.n_columns) + offsets

    def settle(
        self,
        levels: Levels,
        origins: Levels | None,
        rng: np.random.Generator | None,
        reluctance: Any = 0,
    ) -> Rows:
        """Make `levels` feasible; those that fail go back to their origins, or are left out."""
        if not self.is_constrained:
            return self.layout.encode(levels)
        levels, holds = self.rules.repair(levels, origins, rng, reluctance)
        if origins is None:
            return self.layout.encode(levels[holds])
        levels[~holds] = origins[~holds]
        return self.layout.encode(levels)

    def _certainty(self, rows: Rows) -> Any:
        """Grade each site by how far its least certain bit is from 0.5; 0 if all bits are whole."""
        bits = rows if self.layout.is_bit.all() else rows[:, self.layout.is_bit]
        if ((bits == 0) | (bits == 1)).all():
            return 0
        grades = (np.abs(2 * rows.clip(0, 1) - 1) * _N_GRADES).astype(np.uint8) * self.layout.is_bit
        parts = self.layout.by_columns(grades)
        return joined([part.reshape(len(rows), b.n_sites, -1).min(axis=2) for b, part in parts])

    @cached_property
    def _moves(self) -> tuple[NDArray[np.int64], NDArray[Any]]:
        """The site and the stride of each move, in an order that visits every site soon."""
        moves = [
            (turn, site, stride)
            for block, own in zip(self.layout.blocks, self.layout.site_slices, strict=True)
            for turn, stride in enumerate(block.strides.tolist())
            for site in range(own.start, own.stop)
            if self.is_movable[site]
        ]
        _, sites, strides = zip(*sorted(moves), strict=True)
        return np.array(sites), np.array(strides)
