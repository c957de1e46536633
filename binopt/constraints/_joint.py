"""Repairing a design under several rules at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from binopt.constraints._base import Constraint, Layout, Levels, Mask, Reluctance
from binopt.constraints._connected import Connected
from binopt.constraints._grid import HELD, GridRule
from binopt.constraints._sums import Floats, Sums
from binopt.constraints._symmetry import Orbits

# From our own tuning:
_MAX_ROUNDS = 32  # of repairs by each rule in turn
# While few designs miss the sums, each tries several steps at once, up to these sites in all.
_MAX_TRIALS, _TRIAL_SITES = 16, 2**15


class Effort(NamedTuple):
    """When the search for the sums stops."""

    max_steps: int
    share_left: float  # of the designs, which may be given up


FOR_DRAWS, FOR_MOVES = Effort(100, 0.0), Effort(40, 0.3)


class JointRepair:
    """Makes designs keep the symmetries in `orbits`, other `rules`, and folded `sums`.

    A design is first made symmetric. The rules then repair it in turn until all hold. Last, a local
    search among the designs that keep these rules brings the sums within their bounds.
    """

    def __init__(
        self, rules: Sequence[Constraint], orbits: Orbits, sums: Sums | None, layout: Layout
    ) -> None:
        self.rules, self.orbits, self.sums, self.layout = rules, orbits, sums, layout
        self._grid_rules = [rule for rule in rules if isinstance(rule, GridRule)]
        self._is_in_grid = np.zeros(layout.n_sites, dtype=bool)
        for rule in self._grid_rules:
            self._is_in_grid[rule.entry(layout).sites] = True
        is_small = all(not e.block.is_number and e.block.n_levels < 128 for e in layout.entries)
        self._fits_bytes = is_small and len(self._grid_rules) == len(rules) > 0
        # A bridge for one connected value may cut another, so only the first round builds them.
        blocks = [r.entry(layout).name for r in rules if isinstance(r, Connected)]
        self._later = [
            r.without_bridges()
            if isinstance(r, Connected) and blocks.count(r.entry(layout).name) > 1
            else r
            for r in rules
        ]

    def run(
        self, levels: Levels, reluctance: Reluctance, rng: np.random.Generator, effort: Effort
    ) -> tuple[Levels, Mask]:
        """Return the repaired levels, and whether each design now keeps everything."""
        if not self.layout.free.all():
            reluctance = np.where(self.layout.free, reluctance, np.uint8(HELD))
        levels = self.layout.nearest(levels)
        if self._fits_bytes:  # much of the time goes into copying
            levels = levels.astype(np.int8)
        levels, reluctance = self.orbits.tie(levels, reluctance)
        if self.rules:
            levels, holds = self._alternate(levels.copy(), reluctance.copy(), rng)
            if self.sums:
                levels[holds] = self._reach_sums(levels[holds], reluctance[holds], rng, effort)
                holds &= self.sums.hold(levels)
        elif self.sums:
            levels, holds = self.sums.restore(levels, reluctance, rng)
            levels = self.orbits.expand(levels)
        else:
            holds = np.ones(len(levels), dtype=bool)
        return levels, holds & self.layout.allows(levels)

    def _alternate(
        self, levels: Levels, reluctance: Reluctance, rng: np.random.Generator
    ) -> tuple[Levels, Mask]:
        """Let each rule repair in turn, in place; return the levels, and where all rules hold."""
        unchecked = np.ones((len(self.rules), len(levels)), dtype=bool)
        for rules in [self.rules] + [self._later] * _MAX_ROUNDS:
            for rule, pending in zip(rules, unchecked, strict=True):
                if not len(rows := np.flatnonzero(pending)):
                    continue
                pending[:] = False
                part = levels if len(rows) == len(levels) else levels[rows]
                if len(rows := rows[~rule.holds(part, self.layout)]):
                    levels[rows], reluctance[rows] = self._apply(
                        rule, levels[rows], reluctance[rows], rng
                    )
                    unchecked[:, rows] = True
            if not unchecked.any():
                break
        return levels, np.asarray(~unchecked.any(axis=0))

    def _apply(
        self, rule: Constraint, levels: Levels, reluctance: Reluctance, rng: np.random.Generator
    ) -> tuple[Levels, Reluctance]:
        """Return the levels after one rule's repair, still symmetric, and their new reluctance."""
        if isinstance(rule, GridRule):
            levels = rule.repair(levels, self.layout, rng, reluctance, self.orbits.next_tied)
            if not self.layout.free.all():  # it changes a fixed site as a last resort
                levels = self.orbits.expand(self.layout.nearest(levels))
            return levels, reluctance
        repaired = self.layout.nearest(rule.repair(levels.copy(), self.layout, rng, reluctance))
        return self.orbits.tie(repaired, _raised(reluctance, repaired != levels))

    def _reach_sums(
        self, levels: Levels, reluctance: Reluctance, rng: np.random.Generator, effort: Effort
    ) -> Levels:
        """Take steps that keep the rules and bring the sums no further from their bounds, in place.

        A changed site grows into a feature, so each step takes only a share of the changes that
        the sums ask for. That share is halved after a step that fails, and doubled after others.
        """
        violations, shares = self._violations(levels), np.full(len(levels), 0.25)
        n_given_up = effort.share_left * np.count_nonzero(violations)
        for _ in range(effort.max_steps):
            if len(rows := np.flatnonzero(violations)) <= n_given_up:
                break
            n_trials = _TRIAL_SITES // (len(rows) * max(256, self.layout.n_sites))
            each = np.repeat(rows, np.clip(n_trials, 1, _MAX_TRIALS))
            trials, holds = self._step(levels[each], reluctance[each], shares[each], rng)
            reached = np.where(holds, self._violations(trials), np.inf).reshape(len(rows), -1)
            best = reached.argmin(axis=1) + reached.shape[1] * np.arange(len(rows))
            is_taken = reached.ravel()[best] <= violations[rows]
            taken, best = rows[is_taken], best[is_taken]
            levels[taken], violations[taken] = trials[best], reached.ravel()[best]
            shares[rows] = np.minimum(1, shares[rows] * np.where(is_taken, 2, 0.5))
        return levels

    def _step(
        self, levels: Levels, reluctance: Reluctance, shares: Floats, rng: np.random.Generator
    ) -> tuple[Levels, Mask]:
        """Make a share of the changes that would restore the sums, and repair the other rules."""
        assert self.sums
        # A site on the outline of a feature goes first, since it takes few others with it. Some
        # trials ignore that, or no new feature could ever appear.
        order = _raised(reluctance, reluctance > 0)
        for rule in self._grid_rules:
            is_inside = rule.is_inside(levels, self.layout) & (rng.random((len(levels), 1)) < 0.8)
            order = _raised(order, is_inside)
        restored, _ = self.sums.restore(levels, order, rng)
        rows, sites = np.nonzero((restored != levels) & self._is_in_grid)
        draws, lowest = rng.random(len(rows)), np.ones(len(levels))
        np.minimum.at(lowest, rows, draws)
        left_out = draws > np.maximum(shares, lowest)[rows]
        restored[rows[left_out], sites[left_out]] = levels[rows[left_out], sites[left_out]]
        restored = self.orbits.expand(restored.astype(levels.dtype))
        return self._alternate(restored, _raised(reluctance, restored != levels), rng)

    def _violations(self, levels: Levels) -> Floats:
        """Return how far the sums of each design are outside their bounds, in all."""
        assert self.sums
        totals = self.sums.totals(levels)
        excess = np.maximum(self.sums.low - totals, totals - self.sums.high) - self.sums.tolerance
        return np.asarray(excess.clip(min=0).sum(axis=1))


def _raised(reluctance: Reluctance, where: Mask) -> Reluctance:
    return reluctance + (where & (reluctance < HELD - 1))
