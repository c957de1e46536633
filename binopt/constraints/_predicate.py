"""A user's function of a design as a constraint."""

from collections.abc import Callable
from typing import Any

import numpy as np

from binopt.constraints._base import Constraint, Layout, Levels, Mask, Reluctance


class Predicate(Constraint, register=False):
    """Keeps the designs for which `function` returns True. It can only reject."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Call the function on a new copy of each design."""
        answers = list(map(self.function, layout.designs(levels)))
        if not {bool, np.bool_}.issuperset(map(type, answers)):
            answers = list(map(self._as_bool, answers))
        return np.array(answers, dtype=bool)

    def repair(
        self, levels: Levels, layout: Layout, rng: np.random.Generator, reluctance: Reluctance
    ) -> Levels:
        """Return `levels` unchanged."""
        return levels

    def _as_bool(self, answer: Any) -> bool:
        """Refuse a margin in the style of g(x) <= 0, whose truth value has the opposite meaning."""
        array = np.asarray(answer)
        if array.size != 1 or array.dtype.kind not in "biu" or array.item() not in (0, 1):
            raise TypeError(f"The constraint {self!r} must return True or False, not {answer!r}.")
        return bool(array.item())

    def __repr__(self) -> str:
        return name_of(self.function)


def name_of(function: Callable[..., Any]) -> str:
    """Return a name for a function that is the same in every process."""
    function = getattr(function, "func", function)  # of a partial
    return getattr(function, "__name__", type(function).__name__)
