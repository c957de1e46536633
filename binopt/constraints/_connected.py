"""Connectivity."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from binopt.constraints._base import Layout, Levels, Mask, Reluctance
from binopt.constraints._grid import GridRule, neighbors


class Connected(GridRule):
    """The sites that hold `value` are exactly one piece, joined by edges and not by corners.

    Parameters
    ----------
    value : object, default=1
        A bit or a category.
    periodic : bool or sequence of bool, default=False
        Whether opposite edges of the block touch: for all axes, or for each.
    key : str or int, optional
        The entry of a dict or list space. By default, the only array of bits or categories.

    Examples
    --------
    >>> from binopt.space import Space
    >>> space = Space(4, constraints=[Connected()])
    >>> space.feasible(space.transform([[0, 1, 1, 0], [1, 0, 0, 1]]))
    array([ True, False])
    """

    _may_bridge = True

    def __init__(
        self, value: Any = 1, periodic: bool | Sequence[bool] = False, *, key: Any = None
    ) -> None:
        super().__init__(value, periodic, key)

    def without_bridges(self) -> Self:
        """Return a copy whose repair removes lesser pieces wherever it can, without joining."""
        rule = copy.copy(self)
        rule._may_bridge = False
        return rule

    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether each design has one piece."""
        from binopt.constraints._grid_kernels import count_pieces  # numba takes long to import

        table = neighbors(*self._geometry(layout))
        return count_pieces(self._states(levels, layout), self.level(layout), table) == 1

    def _repair(
        self,
        states: Levels,
        reluctances: Reluctance,
        layout: Layout,
        next_tied: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> None:
        from binopt.constraints._grid_kernels import connect

        table = neighbors(*self._geometry(layout))
        connect(states, reluctances, self.level(layout), table, next_tied, self._may_bridge, rng)
