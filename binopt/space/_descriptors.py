"""Reducing a table of properties of categories to a few principal components."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_COMPONENTS = 16
_DECIMALS = 6  # few enough that another machine computes the same description


def principal_components(table: Any, categories: tuple[Any, ...]) -> NDArray[np.float64]:
    """Return a matrix of (categories, components), centred and with a total variance of 1.

    Columns are standardised. Those that are text, constant or a multiple of another are left out,
    and a missing entry takes the mean of its column.
    """
    numbers = _numbers(table, categories)
    is_known = np.isfinite(numbers)
    numbers = np.where(is_known, numbers, 0)
    numbers /= np.abs(numbers).max(axis=0, initial=np.finfo(float).tiny)
    centred = (numbers - numbers.sum(axis=0) / is_known.sum(axis=0).clip(min=1)) * is_known
    spreads = centred.std(axis=0)
    if not (varies := spreads > 1e-12).any():
        raise ValueError("descriptors has no column of numbers that differ between the categories.")
    columns = _signed(centred[:, varies] / spreads[varies])
    distinct = {(each.round(_DECIMALS) + 0.0).tobytes(): each for each in columns.T}
    columns = np.column_stack(list(distinct.values()))

    is_wide = len(columns) < columns.shape[1]  # the smaller Gram matrix gives the same components
    variances, vectors = np.linalg.eigh(columns @ columns.T if is_wide else columns.T @ columns)
    kept = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1][:MAX_COMPONENTS]
    scores = vectors[:, kept] * variances[kept] ** 0.5 if is_wide else columns @ vectors[:, kept]
    return _signed(scores / scores.var(axis=0).sum() ** 0.5).round(_DECIMALS) + 0.0


def _signed(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    """Flip each column so that its first clearly nonzero entry is positive."""
    first = (np.abs(columns) > 1e-3 * np.abs(columns).max(axis=0)).argmax(axis=0)
    return columns * np.sign(columns[first, np.arange(columns.shape[1])])


def _numbers(table: Any, categories: tuple[Any, ...]) -> NDArray[np.float64]:
    """Return a row of floats for each category, with NaN for whatever is no number."""
    import pandas as pd  # takes long to import, and a stored study does not need it

    if isinstance(table, Mapping):
        frame = pd.DataFrame({key: pd.Series(row) for key, row in table.items()}).T
    elif isinstance(table, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(table)
    else:
        array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        if array.ndim not in (1, 2) or len(array) != len(categories):
            raise ValueError(
                f"descriptors needs a row for each of the {len(categories)} categories, or a data "
                f"frame indexed by category; it has the shape {array.shape}."
            )
        return _as_floats(pd.DataFrame(array))
    return _as_floats(_rows_by_category(frame, categories))


def _as_floats(frame: Any) -> NDArray[np.float64]:
    import pandas as pd

    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame.to_numpy(float, na_value=np.nan, copy=True)
    cells = pd.Series(frame.to_numpy(object).ravel())
    floats = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    return floats.reshape(frame.shape)


def _rows_by_category(frame: Any, categories: tuple[Any, ...]) -> Any:
    """Return the rows that the index, or else one column, labels with the categories."""
    import pandas as pd

    is_unlabelled = frame.index.equals(pd.RangeIndex(len(frame)))
    options = [(labels, place) for place, (_, labels) in enumerate(frame.items())]
    options.insert(len(options) if is_unlabelled else 0, (frame.index, -1))
    wanted = set(categories)
    labels, place = max(options, key=lambda option: len(wanted.intersection(option[0].tolist())))
    rows: dict[Any, int] = {}
    for row, label in enumerate(labels.tolist()):
        first = rows.setdefault(label, row)
        if first != row and label in wanted and not frame.iloc[row].equals(frame.iloc[first]):
            raise ValueError(f"descriptors has two different rows for the category {label!r}.")
    if missing := [each for each in categories if each not in rows]:
        is_text = any(isinstance(each, str) and each in rows for each in categories)
        if is_unlabelled and len(frame) == len(categories) and not is_text:
            return frame  # like an array, in the order of the categories
        raise ValueError(f"descriptors has no row for the categories {missing[:10]}.")
    return frame.iloc[[rows[each] for each in categories], np.arange(frame.shape[1]) != place]
