"""The base classes of the rules on the shapes that the values of one block form."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.constraints._base import Constraint, Entry, Layout, Levels, Mask, Reluctance

HELD = 255  # the reluctance of a site that must not change

Shape = tuple[int, ...]
Wraps = tuple[bool, ...]  # whether each axis is periodic
Table = NDArray[np.int16]  # of sites within a block, of which there are at most 10,000


class GridRule(Constraint, register=False):
    """A rule on the sites of one block of bits or categories that hold `value`."""

    def __init__(self, value: Any, periodic: bool | Sequence[bool], key: Any) -> None:
        self.value = value.item() if isinstance(value, np.generic) else value
        if isinstance(self.value, list | tuple | set | dict | np.ndarray):
            raise TypeError(f"{type(self).__name__} takes a single value, not {value!r}.")
        flags = np.asarray(periodic)
        if flags.dtype != bool or flags.ndim > 1:
            raise TypeError(f"periodic is True, False or one of those an axis, not {periodic!r}.")
        self.periodic, self.key = flags.tolist(), key

    def entries(self, layout: Layout) -> list[Entry]:
        """Return the entry that `key` names, or without it all arrays of bits or categories."""
        entries = super().entries(layout)
        grids = [each for each in entries if each.block.shape and not each.block.is_number]
        if not grids or (self.key is not None and grids != entries):
            blocks = ", ".join(repr(entry.block) for entry in entries)
            raise ValueError(f"{self!r} needs a Binary or Categorical with a shape, not {blocks}.")
        return grids

    def check(self, layout: Layout) -> None:
        """Refuse a value that the block lacks, and `periodic` for other axes than it has."""
        block = self.entry(layout).block
        if np.shape(self.periodic) not in ((), (len(block.shape),)):
            raise ValueError(f"In {self!r}, periodic needs one entry for each axis of {block!r}.")
        if self.level(layout) is None:
            raise ValueError(f"{self!r} names a value that is no category of {block!r}.")

    def level(self, layout: Layout) -> Any:
        """Return the level of `value`."""
        return self.entry(layout).block.level_of(self.value)

    def repair(
        self,
        levels: Levels,
        layout: Layout,
        rng: np.random.Generator,
        reluctance: Reluctance,
        next_tied: NDArray[np.int64] | None = None,
    ) -> Levels:
        """Repair `levels`, and raise the `reluctance` of the sites that are set, both in place.

        Given `next_tied` from `Orbits`, a symmetric design stays symmetric.
        """
        sites = self.entry(layout).sites
        next_tied = np.arange(layout.n_sites) if next_tied is None else next_tied
        states, reluctances = self._states(levels, layout), reluctance[:, sites].copy()
        self._repair(states, reluctances, layout, next_tied[sites] - sites.start, rng)
        levels[:, sites], reluctance[:, sites] = states, reluctances
        return levels

    def is_inside(self, levels: Levels, layout: Layout) -> Mask:
        """Return for each site of each design whether all its neighbours hold its level."""
        states, is_inside = self._states(levels, layout), np.zeros(levels.shape, dtype=bool)
        alike = [states == states.take(side, 1) for side in neighbors(*self._geometry(layout)).T]
        is_inside[:, self.entry(layout).sites] = np.logical_and.reduce(alike)
        return is_inside

    @abstractmethod
    def _repair(
        self,
        states: Levels,
        reluctances: Reluctance,
        layout: Layout,
        next_tied: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> None:
        """Repair the levels of the rule's own block, in place."""

    def _states(self, levels: Levels, layout: Layout) -> Levels:
        _, block, sites = self.entry(layout)
        return np.ascontiguousarray(levels[:, sites], np.int8 if block.n_levels < 128 else np.int64)

    def _geometry(self, layout: Layout) -> tuple[Shape, Wraps]:
        shape = self.entry(layout).block.shape
        is_list = isinstance(self.periodic, list)
        return shape, tuple(self.periodic) if is_list else (self.periodic,) * len(shape)


class SizeRule(GridRule, register=False):
    """A rule with a length in sites, for one value or for all."""

    def __init__(
        self,
        size: int,
        value: Any = None,
        periodic: bool | Sequence[bool] = False,
        *,
        key: Any = None,
    ) -> None:
        if isinstance(size, bool) or not isinstance(size, Integral) or size < 1:
            raise ValueError(f"size is a number of sites: whole, and 1 or more, not {size!r}.")
        self.size: int = int(size)
        super().__init__(value, periodic, key)

    def level(self, layout: Layout) -> Any:
        """Return the level of `value`, or -1 for all."""
        return -1 if self.value is None else super().level(layout)


def widened(levels: Levels, origins: Levels, layout: Layout, rng: np.random.Generator) -> Levels:
    """Spread each change of an array of categories by one site along every axis, in place."""
    for _, block, sites in layout.entries:
        if block.shape and not block.is_number:
            part, is_changed = levels[:, sites], levels[:, sites] != origins[:, sites]
            table = neighbors(block.shape, (False,) * len(block.shape)).T
            for axis in range(len(block.shape)):
                sources = table[2 * axis + rng.integers(2, size=len(levels))]
                is_reached = np.take_along_axis(is_changed, sources, axis=1)
                np.copyto(
                    part, np.take_along_axis(part, sources, axis=1), where=is_reached & ~is_changed
                )
                is_changed |= is_reached
    return levels


def windows(shape: Shape, wraps: Wraps, before: int, after: int) -> Table:
    """Return for each site the sites of the box around it. Past an edge, the edge site repeats."""
    sites = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    for axis, (side, wrap) in enumerate(zip(shape, wraps, strict=True)):
        sites = sites.take(np.arange(-before, side + after), axis, mode="wrap" if wrap else "clip")
    boxes = np.lib.stride_tricks.sliding_window_view(sites, (before + 1 + after,) * len(shape))
    return boxes.reshape(np.prod(shape), -1).copy()


@lru_cache(maxsize=16)
def neighbors(shape: Shape, wraps: Wraps) -> Table:
    """Return each site's next and previous one along each axis in turn; at an edge, itself."""
    sites = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    return np.column_stack(
        [
            sites.take(np.arange(side) + step, axis, mode="wrap" if wrap else "clip").ravel()
            for axis, (side, wrap) in enumerate(zip(shape, wraps, strict=True))
            for step in (1, -1)
        ]
    )
