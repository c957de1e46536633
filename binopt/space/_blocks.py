"""Arrays of sites that each take one of a few values, and their binary code."""

import math
from collections.abc import Hashable, Iterable, Iterator, Set
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt.space._types import Design, Levels, Rows, Seed

MAX_COLUMNS = 10_000


class Categorical:
    """An array of sites, each of which holds one of the same categories.

    In a row, a category is its index in binary, high bit first, and sites follow in C order.

    Parameters
    ----------
    categories : sequence
        Distinct single values of any type: text, numbers, None, or hashable objects but tuples.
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
        self.shape = _checked_shape(shape)
        n_bits = max(1, (len(self.categories) - 1).bit_length())
        self.n_sites = math.prod(self.shape)
        self.n_columns = self.n_sites * n_bits
        if self.n_columns > MAX_COLUMNS:
            raise ValueError(
                f"This space has {self.n_columns:,} bits; the limit is {MAX_COLUMNS:,}."
            )

        self._place_values = 1 << np.arange(n_bits)[::-1]
        indices = np.arange(len(self.categories))
        self.codes = (indices[:, None] & self._place_values > 0).astype(float)

        one_numeric_type = {type(value) for value in self.categories} in ({bool}, {int}, {float})
        self._values = np.array(self.categories, dtype=None if one_numeric_type else object)
        self.dtype = self._values.dtype
        exact = {value: level for level, value in enumerate(self.categories)}
        self._level_of = _single_precision_aliases(exact) | exact

    def rvs(self, n_samples: int = 1, random_state: Seed = None) -> list[Design]:
        """Return a list of `n_samples` uniformly random designs."""
        rng = np.random.default_rng(random_state)
        return self._designs(rng.integers(len(self.categories), size=(n_samples, self.n_sites)))

    def transform(self, designs: Iterable[Design]) -> Rows:
        """Check a list of designs, and return them as a matrix of rows."""
        return self.encode(self.levels(designs))

    def inverse_transform(self, rows: ArrayLike) -> list[Design]:
        """Check a matrix of rows, and return them as a list of designs."""
        return self._designs(self.decode(self.check_rows(rows)))

    def levels(self, designs: Iterable[Design]) -> Levels:
        """Check a list of designs, and return the index of the category at each site."""
        levels = [self._levels_of_one(design, number) for number, design in enumerate(designs)]
        return np.array(levels, dtype=np.int64).reshape(-1, self.n_sites)

    def encode(self, levels: Levels) -> Rows:
        """Turn category indices into rows, unchecked."""
        return self.codes.take(levels, axis=0).reshape(len(levels), self.n_columns)

    def decode(self, rows: Rows) -> Levels:
        """Turn rows into category indices, unchecked. A column of 0.5 or more is a 1."""
        bits = (rows >= 0.5).reshape(len(rows), self.n_sites, len(self._place_values))
        return np.einsum("nsb,b->ns", bits, self._place_values)

    def check_rows(self, rows: ArrayLike) -> Rows:
        """Return `rows` as a float matrix, or raise ValueError if one codes no design."""
        matrix = np.asarray(rows, dtype=float)
        if matrix.shape == (0,):
            return matrix.reshape(0, self.n_columns)
        if matrix.ndim != 2 or matrix.shape[1] != self.n_columns:
            raise ValueError(
                f"Rows of {self!r} have shape (n, {self.n_columns}), not {matrix.shape}."
            )
        if (not_bits := (matrix != 0) & (matrix != 1)).any():
            row, column = np.argwhere(not_bits)[0]
            raise ValueError(f"Row {row}, column {column} is {matrix[row, column]}, not 0 or 1.")
        if not self.uses_every_code and (unused := self.decode(matrix) >= len(self.codes)).any():
            row, site = np.argwhere(unused)[0]
            raise ValueError(f"Row {row}, site {site} holds a code that no category has.")
        return matrix

    @property
    def uses_every_code(self) -> bool:
        """Whether every string of bits codes a design."""
        return len(self.codes) == 1 << len(self._place_values)

    def _designs(self, levels: Levels) -> list[Design]:
        values = self._values[levels].reshape(len(levels), *self.shape)
        return list(values) if self.shape else values.tolist()

    def _levels_of_one(self, design: Design, number: int) -> NDArray[np.int64]:
        values = np.array(as_plain(design), dtype=object)
        if values.shape != self.shape:
            raise ValueError(
                f"Design {number} has shape {values.shape}, but {self!r} needs {self.shape}."
            )
        try:
            found = map(self._level_of.get, values.flat, repeat(-1))
            levels = np.fromiter(found, np.int64, self.n_sites)
        except TypeError as error:
            raise ValueError(f"Design {number} must hold single values: {design!r}") from error
        if levels.min() < 0:
            site = levels.argmin()
            place = [int(index) for index in np.unravel_index(site, self.shape)]
            raise ValueError(
                f"Design {number} has {values.flat[site]!r} at position {place}; "
                f"the allowed values are {list(self.categories)}."
            )
        return levels

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Categorical):
            return NotImplemented
        return (self.categories, self.shape) == (other.categories, other.shape)

    def __hash__(self) -> int:
        return hash((self.categories, self.shape))

    def __repr__(self) -> str:
        return f"Categorical({list(self.categories)}, shape={_short(self.shape)})"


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
        return f"Binary({_short(self.shape)})"


def as_plain(data: Any) -> Any:
    """Replace arrays, tensors and iterators, at any depth, by Python lists and scalars."""
    if hasattr(data, "tolist"):
        holds_objects = getattr(getattr(data, "dtype", None), "kind", None) == "O"
        return as_plain(data.tolist()) if holds_objects else data.tolist()
    if isinstance(data, list | tuple | Iterator):
        return [item if type(item) in (int, float, str) else as_plain(item) for item in data]
    return data


def _checked_categories(categories: Iterable[Any]) -> tuple[Any, ...]:
    # The order of a set of strings changes from one process to the next, and the codes with it.
    if isinstance(categories, str | Set) or not isinstance(categories, Iterable):
        raise TypeError(f"categories must be a list of values, not {categories!r}.")
    values = tuple(map(as_plain, categories))
    if not values:
        raise ValueError("categories is empty.")
    seen = set()
    for value in values:
        if not isinstance(value, Hashable) or value != value:
            raise ValueError(f"A category must be a single value, no tuple or NaN: {value!r}.")
        if value in seen:
            raise ValueError(f"The category {value!r} equals an earlier one in {list(values)}.")
        seen.add(value)
    return values


def _checked_shape(shape: int | tuple[int, ...]) -> tuple[int, ...]:
    sides = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if any(isinstance(side, bool) or not isinstance(side, Integral) or side < 1 for side in sides):
        raise ValueError(f"shape must be one or more positive integers, not {shape!r}.")
    return tuple(map(int, sides))


def _single_precision_aliases(level_of: dict[Any, int]) -> dict[float, int]:
    """Let 0.1 be known again after a trip through a float32 tensor, unless that is ambiguous."""
    floats = [value for value in level_of if type(value) is float]
    with np.errstate(over="ignore"):
        aliases = {float(np.float32(value)): level_of[value] for value in floats}
    return aliases if len(aliases) == len(floats) else {}


def _short(shape: tuple[int, ...]) -> int | tuple[int, ...]:
    return shape[0] if len(shape) == 1 else shape
