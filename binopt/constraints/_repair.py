"""The user's own repair function as a constraint."""

from collections.abc import Callable
from typing import Any

import numpy as np

from binopt.constraints._base import Constraint, Layout, Levels, Mask, Reluctance
from binopt.constraints._predicate import name_of


class Repair(Constraint, register=False):
    """What ``Space(repair=function)`` adds: the allowed designs are those that it leaves alone."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether the function leaves each design as it is."""
        return np.asarray((self._apply(levels, layout) == levels).all(axis=1))

    def repair(
        self, levels: Levels, layout: Layout, rng: np.random.Generator, reluctance: Reluctance
    ) -> Levels:
        """Apply the function to each design."""
        return self._apply(levels, layout)

    def _apply(self, levels: Levels, layout: Layout) -> Levels:
        designs = list(map(self.function, layout.designs(levels)))
        try:
            return layout.levels(designs)
        except ValueError as error:
            raise ValueError(f"repair must return a design of the space. {error}") from None

    def __repr__(self) -> str:
        return f"repair={name_of(self.function)}"
