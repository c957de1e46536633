"""The least feature size."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from binopt.constraints._base import Layout, Levels, Mask, Reluctance
from binopt.constraints._grid import Shape, SizeRule, Table, Wraps, neighbors, windows

_MAX_TABLE = 50_000_000  # entries in the table of nearby sites


class MinFeature(SizeRule):
    """Every site that holds `value` lies in a run, square or cube that holds only its value.

    In terms of morphology, these sites equal their own opening by that square.

    Parameters
    ----------
    size : int
        The side of the square, in sites.
    value : object, optional
        A bit or a category. By default the rule holds for all, which bounds widths and gaps alike.
    periodic : bool or sequence of bool, default=False
        Whether a square may wrap around the edge of the block: for all axes, or for each.
    key : str or int, optional
        The entry of a dict or list space. By default, the only array of bits or categories.

    Examples
    --------
    >>> from binopt.space import Space
    >>> space = Space(5, constraints=[MinFeature(2)])
    >>> space.feasible(space.transform([[0, 0, 1, 1, 1], [0, 0, 1, 0, 0]]))
    array([ True, False])
    """

    def check(self, layout: Layout) -> None:
        """Also refuse a square that does not fit in the block."""
        super().check(layout)
        block = self.entry(layout).block
        if self.size > min(block.shape):
            raise ValueError(f"{self!r} needs {self.size} sites along every axis of {block!r}.")
        if block.n_sites * (2 * self.size - 1) ** len(block.shape) > _MAX_TABLE:
            raise ValueError(f"{self!r} is too large for {block!r}. Use fewer, larger sites.")

    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether each design is free of smaller features."""
        return np.asarray(~self._uncovered(self._states(levels, layout), layout).any(axis=0))

    def coarsen(self, levels: Levels, layout: Layout, rng: np.random.Generator) -> None:
        """Cut the block into tiles about a feature wide, and fill each from one site, in place.

        Repairing finer noise would favour one value, and leave random designs much alike.
        """
        entry, n = self.entry(layout), len(levels)
        sources = np.zeros((n, 1), dtype=np.int64)
        for side in entry.block.shape:
            width = rng.uniform(self.size, 1.25 * self.size, (n, 1))
            offset = width * rng.random((n, 1))
            firsts = np.ceil((np.arange(side) + offset) // width * width - offset).clip(0, side - 1)
            sources = sources[:, :, None] * side + firsts.astype(np.int64)[:, None]
            sources = sources.reshape(n, sources.shape[1] * side)
        levels[:, entry.sites] = np.take_along_axis(levels[:, entry.sites], sources, axis=1)

    def _uncovered(self, states: Levels, layout: Layout) -> Mask:
        """Return, as (sites, designs), where the rule is broken: an erosion, then a dilation."""
        states = states.T.copy()  # so that a shift copies whole rows
        table = neighbors(*self._geometry(layout)).T
        is_covered = np.ones(states.shape, dtype=bool)
        for following in table[::2]:
            has_next = following != np.arange(len(states))
            continues = (states == states.take(following, axis=0)) & has_next[:, None]
            for _ in range(self.size - 1):
                is_covered &= continues & is_covered.take(following, axis=0)
        for previous in table[1::2]:
            for _ in range(self.size - 1):
                is_covered |= is_covered.take(previous, axis=0)
        level = self.level(layout)
        return ~is_covered if level < 0 else ~is_covered & (states == level)

    def _repair(
        self,
        states: Levels,
        reluctances: Reluctance,
        layout: Layout,
        next_tied: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> None:
        from binopt.constraints._grid_kernels import cover  # numba takes long to import

        uncovered = self._uncovered(states, layout).T.copy()
        grid, order = _squares(*self._geometry(layout), self.size), rng.permutation(len(next_tied))
        cover(states, reluctances, uncovered, self.level(layout), grid, next_tied, order, rng)


@lru_cache(maxsize=8)
def _squares(shape: Shape, wraps: Wraps, size: int) -> tuple[Table, Table, Table]:
    """Return each square's sites, each site's squares (padded with -1), and the sites near it."""
    ends = [side if wrap else side - size + 1 for side, wrap in zip(shape, wraps, strict=True)]
    is_corner = (ends > np.indices(shape).reshape(len(shape), -1).T).all(axis=1)
    squares = windows(shape, wraps, 0, size - 1)[is_corner]
    covering = np.full((np.prod(shape), squares.shape[1]), -1, dtype=np.int16)
    covering[squares, np.arange(squares.shape[1])] = np.arange(len(squares))[:, None]
    return squares, covering, windows(shape, wraps, size - 1, size - 1)
