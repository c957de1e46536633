"""All the constraints of a space, checked and repaired together."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from binopt.constraints._base import Constraint, ConstraintLike, Layout, Levels, Mask
from binopt.constraints._bounded import BoundedSum
from binopt.constraints._contradictions import find_example
from binopt.constraints._hit_and_run import HitAndRun
from binopt.constraints._predicate import Predicate
from binopt.constraints._sums import as_sums

_MAX_ROUNDS = 8  # of repairs by each rule in turn


class ConstraintSet:
    """The constraints of one layout. Raises ValueError if they do not fit it, or contradict.

    Attributes
    ----------
    constraints : list of Constraint
        In the given order, with each function as a `Constraint`.
    sums : Sums or None
        The `Count` and `Linear` constraints, as tables.
    example : ndarray of shape (0 or 1, n_sites)
        The levels of a design that about keeps the sums.
    """

    def __init__(self, constraints: Iterable[ConstraintLike], layout: Layout) -> None:
        self.layout = layout
        self.constraints = [c if isinstance(c, Constraint) else Predicate(c) for c in constraints]
        for each in self.constraints:
            each.check(layout)
        bounded = [c for c in self.constraints if isinstance(c, BoundedSum)]
        self._predicates = [c for c in self.constraints if isinstance(c, Predicate)]
        self._others = [c for c in self.constraints if not isinstance(c, BoundedSum | Predicate)]
        self.has_only_sums = len(bounded) == len(self.constraints) > 0
        self.sums = as_sums([each.terms(layout) for each in bounded], layout) if bounded else None
        self.example = np.empty((0, layout.n_sites))
        if self.sums:
            self.example = find_example(self.sums, bounded)

    def holds(self, levels: Levels) -> Mask:
        """Return whether each design may be proposed."""
        return self._narrow(self._holds_but_predicates(levels), levels, self._predicates)

    def repair(
        self,
        levels: Levels,
        origins: Levels | None,
        rng: np.random.Generator | None,
        reluctance: Any = 0,
    ) -> tuple[Levels, Mask]:
        """Return the repaired levels, and whether each design may now be proposed.

        Sites that differ from `origins` change last, and so do those of high `reluctance`. A design
        that ends up equal to its origin may be reported as failed, which saves calls of functions.
        """
        moved = np.zeros(levels.shape, dtype=bool) if origins is None else levels != origins
        levels, holds = self._repair(levels, moved.view(np.uint8) + reluctance, rng)
        if origins is not None and self._predicates:
            holds &= (levels != origins).any(axis=1)
        return levels, self._narrow(holds, levels, self._predicates)

    def repair_draws(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Return those random designs that could be repaired.

        Repair leaves numbers on the bound of a sum, so a random walk then spreads them uniformly.
        """
        reluctance = np.zeros(levels.shape, dtype=np.uint8)
        if self.sums and self._walk:
            missed = ~self.sums.hold(levels)
            levels, holds = self.sums.restore(levels, reluctance, rng)
            levels[missed & holds] = self._walk.run(levels[missed & holds], rng)
            levels, reluctance = levels[holds], reluctance[holds]
        levels, holds = self._repair(levels, reluctance, rng)
        return levels[self._narrow(holds, levels, self._predicates)]

    def n_designs(self) -> float:
        """Return a bound on the number of feasible designs in a finite layout, or infinity."""
        return self.sums.n_designs() if self.sums else math.inf

    def listed(self, max_work: float) -> Iterator[Levels]:
        """Yield in chunks all feasible levels of a finite layout that has sums."""
        assert self.sums
        for levels in self.sums.listed(max_work):
            kept = np.ones(len(levels), dtype=bool)
            yield levels[self._narrow(kept, levels, self._others + self._predicates)]

    @cached_property
    def _walk(self) -> HitAndRun | None:
        return HitAndRun.under(self.sums) if self.sums else None

    def _repair(
        self, levels: Levels, reluctance: Any, rng: np.random.Generator | None
    ) -> tuple[Levels, Mask]:
        """Apply each rule's repair in turn, until all but the predicates hold."""
        levels, holds = self.layout.nearest(levels), np.ones(len(levels), dtype=bool)
        if not self._others:
            if self.sums:
                return self.sums.restore(levels, reluctance, rng or np.random.default_rng(0))
            return levels, holds
        rng = rng or np.random.default_rng(0)
        levels, holds = levels.copy(), self._holds_but_predicates(levels)
        for _ in range(_MAX_ROUNDS):
            if holds.all():
                break
            part, their_reluctance = levels[~holds], reluctance[~holds]
            for rule in self._others:
                part = self.layout.nearest(rule.repair(part, self.layout, rng, their_reluctance))
            if self.sums:
                part, _ = self.sums.restore(part, their_reluctance, rng)
            levels[~holds] = part
            holds[~holds] = self._holds_but_predicates(levels[~holds])
        return levels, holds

    def _holds_but_predicates(self, levels: Levels) -> Mask:
        holds = self.layout.allows(levels)
        if self.sums:
            holds &= self.sums.hold(self.layout.nearest(levels))
        return self._narrow(holds, levels, self._others)

    def _narrow(self, holds: Mask, levels: Levels, rules: Iterable[Constraint]) -> Mask:
        """Clear `holds` where a rule is broken, asking each rule only about the designs left."""
        for rule in rules:
            if holds.any():
                holds[holds.copy()] = rule.holds(levels[holds], self.layout)
        return holds
