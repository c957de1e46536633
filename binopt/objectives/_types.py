"""Names for the kinds of data that the optical simulators pass around."""

from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Reals: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[np.complex128]
Outputs: TypeAlias = dict[str, Any]
FilePath: TypeAlias = str | PathLike[str]
