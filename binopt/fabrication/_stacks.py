"""A stack of layers as the table that a deposition run follows."""

import math
from collections.abc import Iterable
from itertools import groupby
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any

from binopt._tables import write_table

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["layer", "material", "thickness_nm"]


def stack_table(layers: Iterable[tuple[Any, float]]) -> "pd.DataFrame":
    """Return a stack as a table, with neighbouring layers of one material merged.

    Parameters
    ----------
    layers : iterable of (material, thickness in nm)
        Such as ``MultilayerFilter.layers(design)``. Layers of 0 nm are left out.

    Returns
    -------
    DataFrame
        The columns "layer" (from 1, in the given order), "material" and "thickness_nm".

    Examples
    --------
    >>> stack_table([("SiO2", 50), ("SiO2", 50), ("TiO2", 30)])
       layer material  thickness_nm
    0      1     SiO2         100.0
    1      2     TiO2          30.0
    """
    import pandas as pd

    return pd.DataFrame(_merged(layers), columns=_COLUMNS)


def write_stack(layers: Iterable[tuple[Any, float]], path: str | PathLike[str]) -> None:
    """Write the `stack_table` of `layers` to a ``.csv`` or ``.xlsx`` file, replacing any."""
    write_table(path, [_COLUMNS, *_merged(layers)])


def _merged(layers: Iterable[tuple[Any, float]]) -> list[tuple[int, str, float]]:
    present: list[tuple[str, float]] = []
    for layer in layers:
        nm = layer[1] if isinstance(layer, tuple | list) and len(layer) == 2 else None
        if not isinstance(nm, Real) or not 0 <= float(nm) < math.inf:
            raise ValueError(f"A layer is (material, thickness of 0 nm or more), not {layer!r}.")
        if nm:
            present.append((str(layer[0]), float(nm)))
    films = enumerate(groupby(present, key=lambda layer: layer[0]), start=1)
    # Rounding to 12 digits removes the noise of the sum: 0.1 + 0.2 is written as 0.3.
    return [(i, name, float(f"{sum(nm for _, nm in film):.12g}")) for i, (name, film) in films]
