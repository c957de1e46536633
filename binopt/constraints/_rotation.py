"""Rotational symmetry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.constraints._symmetry import Symmetry, checked_axis


class Rotation(Symmetry):
    """The block equals itself turned about its centre: ``x == np.rot90(x, 4 // order, axes)``.

    Parameters
    ----------
    order : {2, 4}
        2 for a half turn, which reverses a block of one axis. 4 for a quarter turn, which needs
        two axes of equal length.
    axes : pair of int, default=(0, 1)
        The plane of the turn, in a block of three axes.
    key : str, int or list of those, optional
        The entries of a dict or list space to turn. By default, the only one with a shape.

    Examples
    --------
    >>> from binopt.space import Binary, Space
    >>> Space(Binary((4, 4)), constraints=[Rotation(4)]).size
    16
    """

    def __init__(self, order: int, *, axes: Sequence[int] = (0, 1), key: Any = None) -> None:
        if np.ndim(order) or order not in (2, 4):
            raise ValueError(f"order is 2 for a half turn or 4 for a quarter turn, not {order!r}.")
        if np.shape(axes) != (2,):
            raise ValueError(f"axes must be two axes, such as (0, 1), not {axes!r}.")
        self.order, self.axes = int(order), tuple(map(checked_axis, axes))
        self.key = list(key) if isinstance(key, tuple) else key

    def image(self, grid: NDArray[Any]) -> NDArray[Any]:
        """Return the turned array."""
        if (grid.ndim, self.order, self.axes) == (1, 2, (0, 1)):
            return grid[::-1]
        turned = np.rot90(grid, 4 // self.order, (self.axes[0], self.axes[1]))
        if turned.shape != grid.shape:
            raise ValueError("a quarter turn needs two axes of equal length.")
        return turned
