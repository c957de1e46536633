"""The least distance between opposite corners."""

import numpy as np
from numpy.typing import NDArray

from binopt.constraints._base import Layout, Levels, Mask, Reluctance
from binopt.constraints._grid import SizeRule, neighbors


class MinDiagonal(SizeRule):
    """Two corners that face each other across `value` are at least `size` apart.

    `MinFeature` lets two squares touch or overlap at a corner, where the mask is narrower than
    either. Both rules together pass a fab's width and space checks in Euclidean distance.

    Parameters
    ----------
    size : int
        The distance, in sites. 1 only forbids two sites to touch at a corner alone.
    value : object, optional
        A bit or a category. By default the rule holds for all, which bounds widths and gaps alike.
    periodic : bool or sequence of bool, default=False
        Whether opposite edges of the block touch: for both axes, or for each.
    key : str or int, optional
        The entry of a dict or list space. By default, the only array of bits or categories.

    Examples
    --------
    >>> from binopt.space import Binary, Space
    >>> space = Space(Binary((2, 2)), constraints=[MinDiagonal(1)])
    >>> space.feasible(space.transform([[[1, 1], [0, 1]], [[1, 0], [0, 1]]]))
    array([ True, False])
    """

    def check(self, layout: Layout) -> None:
        """Also refuse a block that has not two axes."""
        super().check(layout)
        if len((block := self.entry(layout).block).shape) != 2:
            raise ValueError(f"{self!r} needs a block of two axes, not {block!r}.")

    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether each design is free of narrower necks."""
        from binopt.constraints._grid_kernels import has_neck  # numba takes long to import

        table = neighbors(*self._geometry(layout))
        return ~has_neck(self._states(levels, layout), self.level(layout), self.size, table)

    def _repair(
        self,
        states: Levels,
        reluctances: Reluctance,
        layout: Layout,
        next_tied: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> None:
        from binopt.constraints._grid_kernels import widen_necks

        table = neighbors(*self._geometry(layout))
        widen_necks(states, reluctances, self.level(layout), self.size, table, next_tied, rng)
