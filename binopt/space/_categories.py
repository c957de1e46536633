"""Blocks of categories, each coded as its index in binary."""

from collections.abc import Hashable, Iterable, Mapping, Set
from functools import cached_property
from itertools import islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.space._blocks import Block, as_plain
from binopt.space._types import Levels, Rows

MAX_CATEGORIES = 1_000_000
_SINGLE_PRECISION = 2.0**-23


class Categorical(Block):
    """An array of sites, each of which holds one of the same categories.

    In a row, a category is its index in binary, high bit first, and sites follow in C order.

    Parameters
    ----------
    categories : sequence
        Distinct single values of any type: text, numbers, None, or hashable objects but tuples.
        Floats lose their rounding noise, so that 7.299999999999995 becomes 7.3.
    shape : int or tuple of int, default=()
        The shape of a design. Without it, a design is one plain value.

    Attributes
    ----------
    codes : ndarray of shape (n_categories, bits_per_site)
        The bits of each category.
    dtype : numpy.dtype
        Of a design: ``object``, unless the categories are numbers of one type.
    n_sites, n_columns : int
        The number of values in a design, and of numbers in a row.

    Examples
    --------
    >>> layers = Categorical(["SiO2", "TiO2", "Ag"], shape=2)
    >>> layers.transform([["Ag", "TiO2"]])
    array([[1., 0., 0., 1.]])
    >>> layers.inverse_transform([[0, 0, 1, 0]])
    [array(['SiO2', 'Ag'], dtype=object)]
    """

    def __init__(self, categories: Iterable[Any], *, shape: int | tuple[int, ...] = ()) -> None:
        self.categories = _checked_categories(categories)
        self.n_levels = self.n_allowed = len(self.categories)
        self.level_range = 0, self.n_levels - 1
        n_bits = max(1, (self.n_levels - 1).bit_length())
        super().__init__(shape, n_bits)

        self._place_values = 1 << np.arange(n_bits)[::-1]
        indices = np.arange(len(self.categories))
        self.codes = (indices[:, None] & self._place_values > 0).astype(float)

        one_numeric_type = {type(value) for value in self.categories} in ({bool}, {int}, {float})
        self._values = np.array(self.categories, dtype=None if one_numeric_type else object)
        self.dtype = self._values.dtype
        self._level_of = {value: level for level, value in enumerate(self.categories)}

    def encode(self, levels: Levels) -> Rows:
        """Turn category indices into rows, unchecked."""
        indices = np.asarray(levels, dtype=np.int64)
        codes = indices.astype(float, "C") if self.n_levels == 2 else self.codes.take(indices, 0)
        return codes.reshape(len(levels), self.n_columns)

    def decode(self, rows: Rows) -> Levels:
        """Turn rows into category indices, unchecked. A column of 0.5 or more is a 1."""
        bits = (rows >= 0.5).reshape(len(rows), self.n_sites, len(self._place_values))
        levels = bits[:, :, 0].astype(np.int64)
        for place in range(1, bits.shape[2]):
            levels += levels + bits[:, :, place]
        return levels

    def values(self, levels: Levels) -> NDArray[Any]:
        """Return the category that each index stands for."""
        return self._values[np.asarray(levels, dtype=np.int64)]

    def draw(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Levels:
        """Return uniformly random indices."""
        return rng.integers(self.n_allowed, size=size)

    def shift(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Return any other index for each of a flat array."""
        return self.advance(levels, rng.integers(1, max(2, self.n_allowed), size=len(levels)))

    @property
    def strides(self) -> NDArray[Any]:
        """The distances to all other indices, modulo their number."""
        return np.arange(1, self.n_allowed)

    def advance(self, levels: Levels, strides: NDArray[Any]) -> Levels:
        """Return each index after its stride."""
        return (levels + strides) % self.n_allowed

    @property
    def uses_every_code(self) -> bool:
        """Whether every string of bits codes a design."""
        return self.n_allowed == 1 << len(self._place_values)

    def check_codes(self, rows: Rows) -> None:
        """Raise ValueError if a row holds anything but the codes of categories."""
        if (not_bits := (rows != 0) & (rows != 1)).any():
            row, column = np.argwhere(not_bits)[0]
            raise ValueError(f"Row {row}, column {column} is {rows[row, column]}, not 0 or 1.")
        if not self.uses_every_code and (unused := self.decode(rows) >= self.n_levels).any():
            row, site = np.argwhere(unused)[0]
            raise ValueError(f"Row {row}, site {site} holds a code that no category has.")

    def read(self, values: NDArray[Any]) -> tuple[Levels, NDArray[np.bool_]]:
        """Return the index of each of a flat array of values, and which are categories."""
        if values.dtype != object and self.categories == (0, 1):
            levels = (values == 1).astype(np.int64)
            return levels, levels == values
        found = map(self._level_of.get, values.tolist(), repeat(-1))
        levels = np.fromiter(found, np.int64, len(values))
        for index in np.flatnonzero(levels < 0):
            levels[index] = self._nearest_float(values.item(index))
        return levels, levels >= 0

    def _nearest_float(self, value: Any) -> int:
        """Return the index of the category that equals `value` in single precision, or -1."""
        floats, levels = self._floats
        if not isinstance(value, float) or not len(floats) or not np.isfinite(value):
            return -1
        place = int(floats.searchsorted(value))
        around = slice(max(0, place - 1), place + 1)
        gap = np.ptp(floats[around])
        is_near = np.abs(floats[around] - value) <= _SINGLE_PRECISION * abs(value)
        if abs(value) < 1e-12 * gap:  # noise around 0
            is_near |= floats[around] == 0
        return int(levels[around][is_near][0]) if is_near.sum() == 1 else -1

    @cached_property
    def _floats(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The categories that are floats, sorted, and their indices."""
        levels = np.flatnonzero([type(value) is float for value in self.categories])
        floats = self._values[levels].astype(float)
        return np.sort(floats), levels[floats.argsort()]

    @property
    def allowed_values(self) -> str:
        """The categories, in words."""
        return _listed(self.categories)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Categorical):
            return NotImplemented
        return (self.categories, self.shape) == (other.categories, other.shape)

    def __hash__(self) -> int:
        return hash((self.categories, self.shape))

    def __repr__(self) -> str:
        return f"Categorical({list(self.categories)}, shape={self._short_shape})"


class Binary(Categorical):
    """An array of bits. A design is an ``int64`` array of 0 and 1, and its row is the same, flat.

    Parameters
    ----------
    shape : int or tuple of int, default=()
        The shape of a design. Models see neighbours along each axis.

    Examples
    --------
    >>> Binary((2, 2)).transform([[[1, 0], [True, 1.0]]])
    array([[1., 0., 1., 1.]])
    """

    def __init__(self, shape: int | tuple[int, ...] = ()) -> None:
        super().__init__((0, 1), shape=shape)

    def __repr__(self) -> str:
        return f"Binary({self._short_shape})"


def _checked_categories(categories: Iterable[Any]) -> tuple[Any, ...]:
    if hasattr(categories, "columns"):
        raise TypeError(
            "categories must be a list of values, not a table. Pass one column or the index, and "
            "a table of their properties as descriptors=."
        )
    # The order of a set of strings changes from one process to the next, and the codes with it.
    if isinstance(categories, str | Set | Mapping) or not isinstance(categories, Iterable):
        raise TypeError(f"categories must be a list of values, not {categories!r}.")
    given = list(islice(categories, MAX_CATEGORIES + 1))
    if len(given) > MAX_CATEGORIES:
        raise ValueError(
            f"A block takes at most {MAX_CATEGORIES:,} categories; a range is an Integer."
        )
    if not (values := tuple(map(as_plain, given))):
        raise ValueError("categories is empty.")
    seen = set()
    for value in values:
        if not isinstance(value, Hashable) or value != value:
            raise ValueError(f"A category must be a single value, no tuple or NaN: {value!r}.")
        if value in seen:
            raise ValueError(f"The category {value!r} equals an earlier one in {_listed(values)}.")
        seen.add(value)
    return without_rounding_noise(values)


def without_rounding_noise(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Turn 7.299999999999995, as `numpy.arange` gives it, into 7.3. A value such as 1/3 stays."""
    floats = sorted(value for value in values if type(value) is float and np.isfinite(value))
    # In an evenly spaced list the noise is relative to the ends: its 0 may come as -2e-16.
    gaps = np.diff(floats)
    is_grid = len(gaps) > 1 and np.ptp(gaps) < 1e-9 * gaps.min()
    end = max(-floats[0], floats[-1]) if is_grid else 0.0
    noise = 1e-14 + 2e-16 * len(floats)  # relative; that of arange grows with its length
    clean = {}
    for value in floats:
        size = max(abs(value), end)
        short = round(value, 8 - int(np.floor(np.log10(size or 1)))) + 0.0
        clean[value] = short if abs(short - value) <= noise * size else value
    cleaned = tuple(clean.get(value, value) if type(value) is float else value for value in values)
    return cleaned if len(set(cleaned)) == len(values) else values


def _listed(values: tuple[Any, ...]) -> str:
    more = f" and {len(values) - 50:,} more" if len(values) > 50 else ""
    return f"{list(values[:50])}{more}"
