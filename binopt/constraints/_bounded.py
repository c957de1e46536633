"""What `Count` and `Linear` share: a sum over sites, held between two bounds."""

import math
from abc import abstractmethod
from numbers import Integral, Real
from typing import Any

import numpy as np

from binopt.constraints._base import Constraint, Layout, Levels, Mask, Reluctance
from binopt.constraints._sums import Sums, Terms, as_sums


class BoundedSum(Constraint, register=False):
    """A rule ``low <= sum <= high``. A space repairs all such rules together, as one `Sums`."""

    def __init__(self, low: float | None, high: float | None, key: Any) -> None:
        self.low, self.high = _checked_bound("low", low), _checked_bound("high", high)
        self.key = list(key) if isinstance(key, list | tuple) else key
        if self.low is None and self.high is None:
            raise ValueError(f"{self!r} needs low, high or both; for an exact value set both.")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"No design can keep {self!r}: low is above high.")

    @abstractmethod
    def terms(self, layout: Layout) -> Terms:
        """Check that the rule fits the blocks, and return what each site adds to the sum."""

    @property
    def bounds(self) -> tuple[float, float]:
        """`low` and `high`, infinite where not given."""
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether the sum of each design is within the bounds."""
        return self._sums(layout).hold(levels)

    def repair(
        self, levels: Levels, layout: Layout, rng: np.random.Generator, reluctance: Reluctance
    ) -> Levels:
        """Change few sites, so that the sum is within the bounds."""
        return self._sums(layout).restore(levels, reluctance, rng)[0]

    def _sums(self, layout: Layout) -> Sums:
        return as_sums([self.terms(layout)], layout)


def _checked_bound(name: str, bound: Any) -> float | None:
    if bound is None or bound == {"low": -math.inf, "high": math.inf}[name]:
        return None
    if isinstance(bound, bool) or not isinstance(bound, Real) or not math.isfinite(bound):
        raise ValueError(f"{name} must be a number or None, not {bound!r}.")
    return int(bound) if isinstance(bound, Integral) else float(bound)
