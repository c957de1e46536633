"""`Count` and `Linear` in one form: bounded sums of a term for each site."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binopt.constraints._base import Layout, Levels

_DIGITS = 12  # of a real
_MAX_TABLED = 1000  # levels of an Integer under a Count
_CHUNK_NUMBERS = 2**19  # levels listed at a time
_MAX_PARTIAL_SUMS = 5000
_SPREAD_ROUNDS = 12

Floats = NDArray[np.float64]


class Terms(NamedTuple):
    """One rule: ``low <= Σ weights * values + Σ (levels == counted) <= high``, over all sites."""

    weights: Floats
    counted: Floats  # NaN where nothing is counted
    low: float
    high: float


class Sums(NamedTuple):
    """Rules of the form ``low <= Σ term(site, level) <= high``, scaled to terms of about 1.

    A site with ``n_tabled > 0`` has the terms ``table[site, level - least]``. Any other site has
    ``slopes[site] * level``, plus 1 if the level is ``counted[site]``. The last axis of all three
    runs over the rules.
    """

    table: Floats
    slopes: Floats
    n_tabled: NDArray[np.int64]
    least: Floats
    most: Floats
    is_whole: NDArray[np.bool_]
    involved: NDArray[np.int64]  # the sites that have a term
    low: Floats
    high: Floats
    tolerance: Floats  # for rounding
    counted: Floats  # NaN where nothing is counted, or the table does it
    is_number: NDArray[np.bool_]
    log_offsets: Floats  # the site is drawn uniformly in log(level + offset); NaN if in the level

    def totals(self, levels: Levels) -> Floats:
        """Return each sum for each design."""
        sites = np.flatnonzero(self.n_tabled)
        places = (levels[:, sites] - self.least[sites]).astype(int) + sites * self.table.shape[1]
        tabled = [terms.ravel()[places].sum(axis=1) for terms in np.moveaxis(self.table, 2, 0)]
        totals = np.transpose(tabled) + levels @ self.slopes
        for rule in np.flatnonzero(~np.isnan(self.counted).all(axis=0)):
            totals[:, rule] += (levels == self.counted[:, rule]).sum(axis=1)
        return totals

    def hold(self, levels: Levels) -> NDArray[np.bool_]:
        """Return whether each design keeps every rule."""
        totals = self.totals(levels)
        return self._may_hold(totals, totals)

    def restore(
        self, levels: Levels, reluctance: NDArray[np.uint8], rng: np.random.Generator
    ) -> tuple[Levels, NDArray[np.bool_]]:
        """Change few sites, the least reluctant first; return the levels, and which now hold."""
        from binopt.constraints._kernels import restore  # numba takes long to import

        restored = np.array(levels, dtype=float, order="C")
        if not np.isnan(self.counted).all():
            self._fill_counts(restored, reluctance)
        if self.slopes.any():
            self._spread(restored, reluctance)
        holds = restore(restored, np.ascontiguousarray(reluctance), (*self,), self.involved, rng)
        return restored, holds

    def listed(self, max_work: float = math.inf) -> Iterator[Levels]:
        """Yield in chunks all levels that hold; raise OverflowError after `max_work` numbers."""
        n_sites = len(self.least)
        ahead = self._ahead()
        stack = [(np.empty((1, 0), dtype=np.int64), np.zeros((1, len(self.low))))]
        while stack:
            heads, totals = stack.pop()
            if (site := heads.shape[1]) == n_sites:
                yield heads
                continue
            max_work -= len(heads) * (self.most[site] - self.least[site] + 1) * (site + 1)
            if max_work < 0:
                raise OverflowError
            parents, levels, totals = self._extend(totals, site, ahead)
            heads = np.column_stack([heads[parents], levels])
            widest = (self.most - self.least)[site + 1 : site + 2].sum() + 1
            size = max(1, int(_CHUNK_NUMBERS / n_sites / widest))
            starts = reversed(range(0, len(heads), size))
            stack.extend((heads[i : i + size], totals[i : i + size]) for i in starts)

    def n_designs(self) -> float:
        """Return how many designs of whole levels hold, or infinity if that is hard to tell."""
        ahead = self._ahead()
        counts: NDArray[Any]
        totals, counts = np.zeros((1, len(self.low))), np.ones(1)
        for site, width in enumerate(self.most - self.least + 1):
            if len(totals) > _MAX_PARTIAL_SUMS or len(totals) * width > _CHUNK_NUMBERS:
                return math.inf
            parents, _, totals = self._extend(totals, site, ahead)
            _, first, group = np.unique(
                totals.round(_DIGITS), axis=0, return_index=True, return_inverse=True
            )
            totals, counts = totals[first], np.bincount(group.ravel(), counts[parents])
            if counts.sum() > 2**53:
                return math.inf
        return int(counts.sum())

    def term_ranges(self) -> tuple[Floats, Floats]:
        """Return the least and the greatest term of each site in each rule."""
        ends = self.slopes * self.least[:, None], self.slopes * self.most[:, None]
        return (
            self.table.min(axis=1) + np.minimum(*ends),
            self.table.max(axis=1) + np.maximum(*ends) + ~np.isnan(self.counted),
        )

    def linear_slopes(self) -> Floats:
        """Return `slopes` for the numbers that can move, including those that have a table."""
        slopes = self.slopes.copy()
        for site in np.flatnonzero(self.is_number & (self.n_tabled > 1)):
            rises = np.diff(self.table[site, : self.n_tabled[site]], axis=0)
            slopes[site] = np.where(np.ptp(rises, axis=0) < 1e-9, rises.mean(axis=0), 0)
        return slopes * (self.most > self.least)[:, None]

    def _may_hold(self, least: Floats, most: Floats) -> NDArray[np.bool_]:
        within = (most >= self.low - self.tolerance) & (least <= self.high + self.tolerance)
        return np.asarray(within.all(axis=-1))

    def _ahead(self) -> Floats:
        """Return the least and the most that the sites after each one can add to each sum."""
        ranges = np.array(self.term_ranges())
        return ranges[:, ::-1].cumsum(axis=1)[:, ::-1] - ranges

    def _extend(
        self, totals: Floats, site: int, ahead: Floats
    ) -> tuple[NDArray[np.intp], Levels, Floats]:
        """Add each level of `site` to partial sums; return parent, level and sum if feasible."""
        levels = np.arange(int(self.most[site] - self.least[site]) + 1) + self.least[site]
        levels = levels.astype(np.int64) if self.is_whole[site] else levels
        n_tabled = self.n_tabled[site]
        terms = self.table[site, :n_tabled] if n_tabled else np.outer(levels, self.slopes[site])
        sums = totals[:, None] + terms + (levels[:, None] == self.counted[site])
        parents, chosen = self._may_hold(sums + ahead[0, site], sums + ahead[1, site]).nonzero()
        return parents, levels[chosen], sums[parents, chosen]

    def _fill_counts(self, levels: Floats, reluctance: NDArray[np.uint8]) -> None:
        """Where a count of numbers is too low, set the nearest ones to its value, in place."""
        for rule in np.flatnonzero(~np.isnan(self.counted).all(axis=0)):
            sites = np.flatnonzero(~np.isnan(self.counted[:, rule]) & (self.most > self.least))
            counted, numbers = self.counted[sites, rule], levels[:, sites]
            gaps = np.abs(numbers - counted) / (self.most - self.least)[sites]
            ranks = np.where(gaps > 0, gaps + reluctance[:, sites], np.inf).argsort().argsort()
            n_missing = self.low[rule] - self.totals(levels)[:, [rule]]
            levels[:, sites] = np.where(ranks < n_missing, counted, numbers)

    def _spread(self, levels: Floats, reluctance: NDArray[np.uint8]) -> None:
        """Share each violation among the numbers in place, in proportion to their room to move."""
        sites = np.flatnonzero(self.slopes.any(axis=1))
        slopes, least, most = self.slopes[sites], self.least[sites], self.most[sites]
        rules = slopes.any(axis=0)
        slopes, tolerance = slopes[:, rules], self.tolerance[rules]
        low, high = self.low[rules], self.high[rules]
        margin = np.minimum(2 * tolerance, (high - low) / 2)  # rounding must not cross a bound
        numbers, totals = levels[:, sites], self.totals(levels)[:, rules]
        ease = reluctance[:, sites].astype(float)
        ease = np.where(ease > ease.min(axis=1, keepdims=True), 1e-6, 1.0)
        if not np.isnan(self.counted).all():  # a zero amount stays zero
            ease[(numbers[:, :, None] == self.counted[sites]).any(axis=2)] = 0
        active = np.zeros(totals.shape, dtype=bool)
        for _ in range(_SPREAD_ROUNDS):
            missed = (totals < low - tolerance / 2) | (totals > high + tolerance / 2)
            if not len(rows := np.flatnonzero(missed.any(axis=1))):
                break
            active |= missed
            misses, old = (
                totals[rows].clip(low + margin, high - margin) - totals[rows],
                numbers[rows],
            )
            upward = _least_change(slopes, ease[rows] * (most - least), active[rows], misses) > 0
            room = ease[rows] * np.where(upward, most - old, old - least)
            numbers[rows] = (old + _least_change(slopes, room, active[rows], misses)).clip(
                least, most
            )
            totals[rows] += (numbers[rows] - old) @ slopes
        levels[:, sites] = np.where(self.is_whole[sites], np.rint(numbers), numbers)


def _least_change(
    slopes: Floats, ease: Floats, active: NDArray[np.bool_], misses: Floats
) -> Floats:
    """Return the change of least ``Σ change² / ease`` that adds `misses` to the active sums."""
    gram = (ease[:, None] * slopes.T) @ slopes * (active[:, None] & active[:, :, None])
    rules = np.arange(slopes.shape[1])
    diagonal = gram[:, rules, rules]
    gram[:, rules, rules] = np.where(diagonal > 0, diagonal * (1 + 1e-13), 1)  # rules may repeat
    return ease * (np.linalg.solve(gram, misses[:, :, None])[:, :, 0] @ slopes.T)


def as_sums(rules: Sequence[Terms], layout: Layout) -> Sums:
    """Put rules on the sites of `layout` in one form."""
    weights, counted, low, high = (
        np.array(part, dtype=float).T for part in zip(*rules, strict=True)
    )
    least, most = layout.least, layout.most
    n_tabled = np.zeros(layout.n_sites, dtype=np.int64)
    is_whole, is_number = np.zeros((2, layout.n_sites), dtype=bool)
    log_offsets = np.full(layout.n_sites, np.nan)
    # The value of a number is origin + unit * level.
    origins, units, precisions = (
        np.zeros(len(least)),
        np.ones(len(least)),
        np.full(len(least), 1e-14),
    )
    for _, block, sites in layout.entries:
        is_number[sites] = block.is_number
        is_whole[sites] = (block.n_levels < math.inf) & (least[sites] % 1 == 0)
        is_counted = not np.isnan(counted[sites]).all()
        if not block.is_number or (is_counted and not block.step and block.n_levels <= _MAX_TABLED):
            n_tabled[sites] = (most - least + 1)[sites]
        if block.step:
            origins[sites], units[sites] = block.values(np.zeros(1)), block.step
        if block.log:
            log_offsets[sites] = origins[sites] / units[sites]
        if block.is_number and block.dtype == float:
            precisions[sites] = 10.0 ** (1 - _DIGITS)

    table = np.zeros((layout.n_sites, max(1, n_tabled.max()), len(rules)))
    for _, block, sites in layout.entries:
        if n_tabled[sites].any():
            # The last level fills the rest of the table, so that its extremes are true ones.
            levels = np.minimum(least[sites, None] + np.arange(table.shape[1]), most[sites, None])
            table[sites] = levels[:, :, None] == counted[sites, None]
            if weights[sites].any():
                table[sites] += (
                    block.values(levels).astype(float)[:, :, None] * weights[sites, None]
                )
    slopes = weights * (units * (n_tabled == 0))[:, None]
    can_count = (n_tabled == 0)[:, None] & (least[:, None] <= counted) & (counted <= most[:, None])
    counted = np.where(can_count, counted, np.nan)

    sizes = np.abs(table).max(axis=1) + np.abs(slopes) * np.maximum(-least, most)[:, None]
    sizes += np.abs(weights * origins[:, None])
    swings = np.ptp(table, axis=1) + np.abs(slopes) * (most - least)[:, None] + ~np.isnan(counted)
    scale = 2.0 ** np.ceil(np.log2(np.where(swings.any(axis=0), swings.max(axis=0), 1)))  # exact
    return Sums(
        table=table / scale,
        slopes=np.ascontiguousarray(slopes / scale),
        n_tabled=n_tabled,
        least=least,
        most=most,
        is_whole=is_whole,
        involved=np.flatnonzero(swings.any(axis=1) & (most > least)),
        low=(low - origins @ weights) / scale,
        high=(high - origins @ weights) / scale,
        tolerance=precisions @ sizes / scale,
        counted=np.ascontiguousarray(counted),
        is_number=is_number,
        log_offsets=log_offsets,
    )
