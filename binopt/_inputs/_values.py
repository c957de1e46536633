"""Reading the results of many evaluations."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._inputs._outputs import OutputError, array_columns, read_outputs
from binopt.space import Values


def split_results(y: Any, n_designs: int, scalars: Collection[str] = ()) -> list[Any]:
    """Return the result of each design, from a list, an array, a dict of columns or a data frame.

    The columns of a data frame are outputs. Those named in `scalars` are no part of an array.
    """
    if hasattr(y, "columns"):
        groups = array_columns(list(map(str, y.columns)), scalars)
        y = {
            name: y.iloc[:, np.ravel(place)].to_numpy().reshape(len(y), *np.shape(place))
            for name, place in groups.items()
        }
    if isinstance(y, Mapping):
        columns = [split_results(column, n_designs) for column in y.values()]
        return [dict(zip(y, values, strict=True)) for values in zip(*columns, strict=True)]
    try:
        results = [y] if isinstance(y, str) else list(y)
    except TypeError:  # a single number
        results = [y]
    if len(results) != n_designs:
        raise ValueError(
            f"Got {n_designs} design(s) but {len(results)} value(s). Each design takes one number, "
            "or one dict of outputs."
        )
    return results


def read_values(y: Any, n_designs: int) -> Values:
    """Return a float for each design, with NaN for a failure."""
    outputs = [read_outputs(each) or {"y": np.nan} for each in split_results(y, n_designs)]
    if not all(isinstance(each.get("y"), float) for each in outputs):
        raise OutputError("Each design takes one real number here.")
    return np.array([each["y"] for each in outputs])


def unmeasured(y: Any, n_designs: int, needed: Collection[Any] = ()) -> NDArray[np.bool_]:
    """Return which rows of a pandas table are blank in all columns, or in one that is `needed`."""
    if (isinstance(y, Mapping) or hasattr(y, "columns")) and len(names := list(y)):
        blanks = np.array([unmeasured(y[name], n_designs) for name in names])
        is_needed = [name in needed for name in names]
        return np.asarray(blanks.all(axis=0) | blanks[is_needed].any(axis=0))
    if not (hasattr(y, "isna") and n_designs):
        return np.zeros(n_designs, dtype=bool)
    return np.asarray(np.reshape(np.asarray(y.isna()), (n_designs, -1)).all(axis=1))


def check_same_order(y: Any, **others: Any) -> None:
    """Raise if pandas would pair `y` with one of `others` differently than their positions do."""
    for column in y.values() if isinstance(y, Mapping) else ():
        check_same_order(column, **others)
    for name, other in others.items():
        differ = hasattr(y, "loc") and hasattr(other, "loc") and not y.index.equals(other.index)
        if differ and Counter(y.index) == Counter(other.index):
            raise ValueError(
                f"{name} and y have the same index labels in different orders. Pass "
                f"y.loc[{name}.index] to pair them by label, or y.to_numpy() to pair them by "
                "position."
            )
