"""Bounds on how many sites hold a value."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from binopt.constraints._base import Layout, Levels, Mask
from binopt.constraints._bounded import BoundedSum
from binopt.constraints._sums import Terms


class Count(BoundedSum):
    """Bounds on how many sites hold a value.

    Parameters
    ----------
    value : object
        A category, a bit or a number. ``Count(0, low=n - k)`` lets at most `k` of `n` amounts be
        above zero.
    low, high : int, optional
        The fewest and the most such sites, both inclusive.
    key : str, int or list, optional
        The entries of a dict or list space to count in. By default, all that can hold `value`; but
        a `Real` without a step only if no other block can.

    Examples
    --------
    >>> from binopt.space import Space
    >>> int(Space(100, constraints=[Count(1, low=3, high=3)]).rvs()[0].sum())
    3
    """

    def __init__(
        self, value: Any, *, low: int | None = None, high: int | None = None, key: Any = None
    ) -> None:
        self.value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(self.value, Hashable):
            raise TypeError(f"Count takes a single value, not {value!r}.")
        super().__init__(low, high, key)
        if any(bound is not None and (bound < 0 or bound % 1) for bound in (self.low, self.high)):
            raise ValueError(f"The bounds of {self!r} are numbers of sites: whole, and 0 or more.")

    def terms(self, layout: Layout) -> Terms:
        """Return the level that is counted at each site."""
        counted, entries = np.full(layout.n_sites, np.nan), self.entries(layout)
        holders = [entry for entry in entries if entry.block.level_of(self.value) is not None]
        discrete = [entry for entry in holders if entry.block.n_levels < np.inf]
        for _, block, sites in discrete if discrete and self.key is None else holders:
            counted[sites] = block.level_of(self.value)
        if not holders:
            blocks = ", ".join(repr(entry.block) for entry in entries)
            raise ValueError(f"{self!r} counts a value that is no category or number of {blocks}.")
        return Terms(np.zeros(layout.n_sites), counted, *self.bounds)

    def tolerates(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether the count is within the bounds, for any levels that can be told."""
        _, counted, low, high = self.terms(layout)
        counts = (levels == counted).sum(axis=1)
        return np.asarray((low <= counts) & (counts <= high))
