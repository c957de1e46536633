"""All the constraints of a space, checked and repaired together."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from binopt.constraints._base import Constraint, ConstraintLike, Layout, Levels, Mask
from binopt.constraints._bounded import BoundedSum
from binopt.constraints._connected import Connected
from binopt.constraints._contradictions import find_example
from binopt.constraints._grid import GridRule, widened
from binopt.constraints._hit_and_run import HitAndRun
from binopt.constraints._joint import FOR_DRAWS, FOR_MOVES, JointRepair
from binopt.constraints._min_feature import MinFeature
from binopt.constraints._predicate import Predicate
from binopt.constraints._repair import Repair
from binopt.constraints._sums import as_sums
from binopt.constraints._symmetry import Orbits, Symmetry

_N_WIDENINGS = 3  # of a move that the user's repair function undoes
_N_EXAMPLES = 32  # designs that are repaired to show that the rules can hold together


class ConstraintSet:
    """The constraints of one layout. Raises ValueError if they do not fit it, or contradict.

    Attributes
    ----------
    constraints : list of Constraint
        In the given order, with each function as a `Constraint`.
    orbits : Orbits
        The sites that `Mirror` and `Rotation` tie together.
    sums : Sums or None
        The `Count` and `Linear` constraints, as tables on the free sites of symmetric designs.
    example : ndarray of shape (0 or 1, n_sites)
        The levels of a design that about keeps the rules.
    move_size : int
        About how many sites the smallest move changes.
    """

    def __init__(self, constraints: Iterable[ConstraintLike], layout: Layout) -> None:
        self.layout = layout
        self.constraints = [c if isinstance(c, Constraint) else Predicate(c) for c in constraints]
        for each in self.constraints:
            each.check(layout)
        bounded, grid_rules = self._of_type(BoundedSum), self._of_type(GridRule)
        self._predicates = self._of_type(Predicate)
        kept_apart = BoundedSum | Predicate | Symmetry
        self._others = [c for c in self.constraints if not isinstance(c, kept_apart)]
        self.has_only_sums = len(bounded) == len(self.constraints) > 0
        self.orbits = Orbits(self._of_type(Symmetry), layout)
        self.sums = as_sums([each.terms(layout) for each in bounded], layout) if bounded else None
        self.example = np.empty((0, layout.n_sites))
        if self.sums:
            self.example = find_example(self.sums, bounded)
            self.sums = self.orbits.fold(self.sums)
        if grid_rules or self.orbits.largest > 1:
            self.example = self._example_with_shapes()
        self._joint = JointRepair(self._others, self.orbits, self.sums, layout)
        # A user's function may remove small features, and does not say how small.
        has_grid = any(e.block.shape and not e.block.is_number for e in layout.entries)
        self._n_widenings = _N_WIDENINGS if has_grid and self._of_type(Repair) else 0
        volumes = [c.size ** len(c.entry(layout).block.shape) for c in self._of_type(MinFeature)]
        self.move_size: int = self.orbits.largest * max(volumes, default=1)

    def holds(self, levels: Levels) -> Mask:
        """Return whether each design may be proposed."""
        holds = self.layout.allows(levels) & self.orbits.hold(levels)
        if self.sums:
            holds &= self.sums.hold(self.layout.nearest(levels))
        return self._narrow(holds, levels, self._others + self._predicates)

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
        rng = rng or np.random.default_rng(0)
        reluctance = np.zeros(levels.shape, dtype=np.uint8) + reluctance
        if origins is None:
            levels, holds = self._joint.run(levels, reluctance, rng, FOR_DRAWS)
        else:
            levels, holds = self._repair_moves(levels, origins, reluctance, rng, self._n_widenings)
            if self._predicates:
                holds &= (levels != origins).any(axis=1)
        return levels, self._narrow(holds, levels, self._predicates)

    def repair_draws(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Return those random designs that could be repaired.

        Repair leaves numbers on the bound of a sum, so a random walk then spreads them uniformly.
        """
        reluctance = np.zeros(levels.shape, dtype=np.uint8)
        levels = self.coarsen(levels, rng)
        if self.sums and self._walk:
            missed = ~self.sums.hold(levels)
            levels, holds = self.sums.restore(levels, reluctance, rng)
            levels[missed & holds] = self._walk.run(levels[missed & holds], rng)
            levels, reluctance = levels[holds], reluctance[holds]
        levels, holds = self._joint.run(levels, reluctance, rng, FOR_DRAWS)
        return levels[self._narrow(holds, levels, self._predicates)]

    def coarsen(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Return random `levels`, made in place no finer than the least feature size."""
        for rule in sorted(self._of_type(MinFeature), key=lambda rule: -rule.size):
            rule.coarsen(levels, self.layout, rng)
        return levels

    def n_designs(self) -> float:
        """Return a bound on the number of feasible designs in a finite layout, or infinity."""
        return self.sums.n_designs() if self.sums else math.inf

    def listed(self, max_work: float) -> Iterator[Levels]:
        """Yield in chunks all feasible levels of a finite layout that has sums."""
        assert self.sums
        for levels in map(self.orbits.expand, self.sums.listed(max_work)):
            kept = np.ones(len(levels), dtype=bool)
            yield levels[self._narrow(kept, levels, self._others + self._predicates)]

    @cached_property
    def _walk(self) -> HitAndRun | None:
        return HitAndRun.under(self.sums) if self.sums else None

    def _repair_moves(
        self,
        levels: Levels,
        origins: Levels,
        reluctance: Any,
        rng: np.random.Generator,
        n_widenings: int,
    ) -> tuple[Levels, Mask]:
        """Repair moves, and try those that this undoes again with wider changes."""
        moved = levels != origins
        repaired, holds = self._joint.run(levels, reluctance + moved, rng, FOR_MOVES)
        if n_widenings and (undone := moved.any(axis=1) & (repaired == origins).all(axis=1)).any():
            wider = widened(levels[undone], origins[undone], self.layout, rng)
            repaired[undone], holds[undone] = self._repair_moves(
                wider, origins[undone], reluctance[undone], rng, n_widenings - 1
            )
        return repaired, holds

    def _of_type(self, kind: Any) -> list[Any]:
        return [each for each in self.constraints if isinstance(each, kind)]

    def _example_with_shapes(self) -> Levels:
        """Return a design that keeps all rules but the user's own, or name those that conflict."""
        layout, grid_rules = self.layout, self._of_type(GridRule)
        if not self.sums and layout.free.all() and len(self._of_type(Connected)) < 2:
            return self.example  # a block of one value keeps them all
        with suppress(ValueError):
            examples = self.example
            if self.sums and self.orbits.largest > 1:
                examples = find_example(self.sums, self._of_type(BoundedSum))
            if self.sums and not grid_rules and layout.free.all():
                return self.orbits.expand(examples)
            rng = np.random.default_rng(0)
            levels = rng.uniform(layout.least, layout.most, (_N_EXAMPLES, layout.n_sites))
            levels = self.coarsen(levels.round().clip(layout.least, layout.most), rng)
            levels = np.vstack([examples, levels])
            joint = JointRepair(grid_rules, self.orbits, self.sums, layout)
            for part in np.split(levels, [2]):  # most spaces need only the first
                part, holds = joint.run(part, np.zeros(part.shape, np.uint8), rng, FOR_DRAWS)
                if holds.any():
                    return part[holds][:1]
        rules = self._of_type(BoundedSum | GridRule | Symmetry)
        for left_out in rules:  # raises if fewer rules conflict
            ConstraintSet([rule for rule in rules if rule is not left_out], layout)
        named = " and ".join(map(repr, rules)) + " together" * (len(rules) > 1)
        raise ValueError(f"No design of this space was found that can keep {named}.")

    def _narrow(self, holds: Mask, levels: Levels, rules: Iterable[Constraint]) -> Mask:
        """Clear `holds` where a rule is broken, asking each rule only about the designs left."""
        for rule in rules:
            if holds.any():
                holds[holds.copy()] = rule.holds(levels[holds], self.layout)
        return holds
