"""Names for the kinds of data that pass between the parts."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Design: TypeAlias = Any  # whatever the space holds: an array, one plain value, a list or a dict
Levels: TypeAlias = NDArray[Any]  # (designs, sites): the index of a category or step, or a number
Rows: TypeAlias = NDArray[np.float64]  # (designs, columns): what models see
Values: TypeAlias = NDArray[np.float64]  # (designs,)
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
