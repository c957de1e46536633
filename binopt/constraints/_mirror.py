"""Mirror symmetry."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.constraints._symmetry import Symmetry, checked_axis


class Mirror(Symmetry):
    """The block equals its mirror image: ``x == np.flip(x, axis)``.

    Parameters
    ----------
    axis : int
        The axis that is reversed. In a mask, 0 swaps top and bottom, and 1 left and right.
    key : str, int or list of those, optional
        The entries of a dict or list space to mirror. By default, the only one with a shape.

    Examples
    --------
    >>> from binopt.space import Binary, Space
    >>> Space(Binary((2, 4)), constraints=[Mirror(1)]).size
    16
    """

    def __init__(self, axis: int, *, key: Any = None) -> None:
        self.axis = checked_axis(axis)
        self.key = list(key) if isinstance(key, tuple) else key

    def image(self, grid: NDArray[Any]) -> NDArray[Any]:
        """Return the mirror image."""
        return np.flip(grid, self.axis)
