"""The user's own repair function as a constraint."""

from collections.abc import Callable
from typing import Any

import numpy as np

from binopt.constraints._base import Constraint, Layout, Levels, Mask, Reluctance
from binopt.constraints._predicate import name_of

_N_PROBES, _MAX_REPEATS = 8, 16
# How far the function may move a real of an allowed design, as a share of its range.
_ROUNDING, _TOLD_ROUNDING = 1e-9, 1e-3


class Repair(Constraint, register=False):
    """What ``Space(repair=function)`` adds: the allowed designs are those that it leaves alone."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def check(self, layout: Layout) -> None:
        """Refuse a function whose repeated use, on a few random designs, finds none to allow."""
        shape = _N_PROBES, layout.n_sites
        levels = np.random.default_rng(0).uniform(layout.least, layout.most, shape)
        first = levels = self._apply(np.where(_is_real(layout), levels, levels.round()), layout)
        for _ in range(_MAX_REPEATS):
            if (holds := self.holds(levels, layout)).all():
                break
            levels = self._apply(levels, layout)
        n_first, n_last = (len(np.unique(each, axis=0)) for each in (first, levels[holds]))
        if n_last == 0 or (n_last == 1 and n_first > _N_PROBES // 2):
            raise ValueError(
                f"{self!r} keeps changing the designs that it has repaired. It must return an "
                "allowed design as it is, as an opening does and a dilation does not."
            )

    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether the function leaves each design as it is."""
        return self._leaves(levels, layout, _ROUNDING)

    def tolerates(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether it does, apart from the rounding of told reals."""
        return self._leaves(levels, layout, _TOLD_ROUNDING)

    def repair(
        self, levels: Levels, layout: Layout, rng: np.random.Generator, reluctance: Reluctance
    ) -> Levels:
        """Apply the function to each design."""
        return self._apply(levels, layout)

    def _leaves(self, levels: Levels, layout: Layout, share: float) -> Mask:
        tolerances = share * (layout.most - layout.least) * _is_real(layout)
        return np.asarray((np.abs(self._apply(levels, layout) - levels) <= tolerances).all(axis=1))

    def _apply(self, levels: Levels, layout: Layout) -> Levels:
        designs = list(map(self.function, layout.designs(levels)))
        try:
            return layout.levels(designs)
        except ValueError as error:
            raise ValueError(f"repair must return a design of the space. {error}") from None

    def __repr__(self) -> str:
        return f"repair={name_of(self.function)}"


def _is_real(layout: Layout) -> Mask:
    blocks = [entry.block for entry in layout.entries]
    return np.repeat([b.n_levels == np.inf for b in blocks], [b.n_sites for b in blocks])
