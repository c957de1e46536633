"""Reading the results of evaluations."""

import sys
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.space import Values, as_plain


def read_values(y: Any, n_designs: int) -> Values:
    """Return a float for each design, with NaN for a missing one."""
    items = np.array(as_plain(y), dtype=object)
    if items.size != n_designs or (items.ndim and len(items) != n_designs):
        raise ValueError(
            f"Got {n_designs} design(s) but {items.size} value(s). Each design takes one number; "
            "several objectives at once are not supported."
        )
    return np.array([_as_float(item, index) for index, item in enumerate(items.flat)], dtype=float)


def read_value(y: Any) -> float:
    """Return the result of one evaluation as a float."""
    return y if type(y) is float else float(read_values(y, 1)[0])


def unmeasured(y: Any, n_designs: int) -> NDArray[np.bool_]:
    """Return which results are blanks in a pandas column, as in a sheet that is partly filled."""
    return np.ravel(y.isna()) if hasattr(y, "isna") else np.zeros(n_designs, dtype=bool)


def check_same_order(y: Any, **others: Any) -> None:
    """Raise if pandas would pair `y` with one of `others` differently than their positions do."""
    for name, other in others.items():
        differ = hasattr(y, "loc") and hasattr(other, "loc") and not y.index.equals(other.index)
        if differ and Counter(y.index) == Counter(other.index):
            raise ValueError(
                f"{name} and y have the same index labels in different orders. Pass "
                f"y.loc[{name}.index] to pair them by label, or y.to_numpy() to pair them by "
                "position."
            )


def is_missing(item: Any) -> bool:
    """Tell whether `item` is None, NaN or pandas' NA."""
    is_na = "pandas" in sys.modules and item is sys.modules["pandas"].NA
    return is_na or item is None or item != item


def _as_float(item: Any, index: int) -> float:
    if isinstance(item, str | complex) or not (hasattr(item, "__float__") or is_missing(item)):
        raise ValueError(f"Value {index} is {item!r}; it must be a real number, or None.")
    return np.nan if is_missing(item) else float(item)
