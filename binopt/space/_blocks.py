"""Blocks: arrays of like sites. Here are their base class, and those with categories."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt.space._types import Design, Levels, Rows, Seed

MAX_COLUMNS = 10_000
_PLAIN = {int, float, str}
_SEQUENCES = list, tuple, Iterator


class Coded(ABC):
    """Converts between three forms of a design: itself, its levels and its row.

    The level of a site is the index of its category, or for an `Integer` or `Real` its value.
    """

    n_sites: int
    n_columns: int

    def transform(self, designs: Iterable[Design]) -> Rows:
        """Check a list of designs, and return them as a matrix of rows."""
        return self.encode(self.levels(designs))

    def inverse_transform(self, rows: ArrayLike) -> list[Design]:
        """Check a matrix of rows, and return them as a list of designs."""
        return self.designs(self.decode(self.check_rows(rows)))

    def check_rows(self, rows: ArrayLike) -> Rows:
        """Return `rows` as a float matrix, or raise ValueError if one codes no design."""
        matrix = np.asarray(rows, dtype=float)
        if matrix.shape == (0,):
            return matrix.reshape(0, self.n_columns)
        if matrix.ndim != 2 or matrix.shape[1] != self.n_columns:
            raise ValueError(
                f"Rows of {self!r} have shape (n, {self.n_columns}), not {matrix.shape}."
            )
        self._check_codes(matrix)
        return matrix

    @abstractmethod
    def levels(self, designs: Iterable[Design]) -> Levels:
        """Check a list of designs, and return the level of each site."""

    @abstractmethod
    def designs(self, levels: Levels) -> list[Design]:
        """Turn levels into designs, unchecked."""

    @abstractmethod
    def encode(self, levels: Levels) -> Rows:
        """Turn levels into rows, unchecked."""

    @abstractmethod
    def decode(self, rows: Rows) -> Levels:
        """Turn rows into the nearest levels, unchecked. A bit of 0.5 or more is a 1."""

    @abstractmethod
    def _check_codes(self, rows: Rows) -> None:
        """Raise ValueError if a row of the right length codes no design."""


class Block(Coded):
    """An array of sites that all have the same choices.

    Attributes
    ----------
    shape : tuple of int
        Of a design.
    dtype : numpy.dtype
        Of a design.
    n_sites, n_columns : int
        The number of values in a design, and of numbers in a row.
    n_levels : int or float
        The number of choices at a site; infinite for a `Real`.
    level_range : tuple
        The least and the greatest level.
    """

    dtype: np.dtype[Any]
    n_levels: Any
    level_range: tuple[Any, Any]

    def __init__(self, shape: int | tuple[int, ...], columns_per_site: int) -> None:
        self.shape = _checked_shape(shape)
        self.n_sites = math.prod(self.shape)
        self.n_columns = checked_width(self.n_sites * columns_per_site)

    def rvs(self, n_samples: int = 1, random_state: Seed = None) -> list[Design]:
        """Return a list of `n_samples` random designs, uniform on the block's scale."""
        rng = np.random.default_rng(random_state)
        return self.designs(self.draw((n_samples, self.n_sites), rng))

    def levels(self, designs: Iterable[Design]) -> Levels:
        """Check a list of designs, and return the level of each site."""
        numbers = as_numbers(designs)
        if numbers is not None and numbers.shape[1:] == self.shape:
            return self._checked_levels(numbers, 0).reshape(-1, self.n_sites)
        levels = [self._levels_of_one(design, number) for number, design in enumerate(designs)]
        return np.array(levels, dtype=type(self.level_range[0])).reshape(-1, self.n_sites)

    def designs(self, levels: Levels) -> list[Design]:
        """Turn levels into designs, unchecked."""
        values = self.values(levels).reshape(len(levels), *self.shape)
        return list(values) if self.shape else values.tolist()

    @abstractmethod
    def values(self, levels: Levels) -> NDArray[Any]:
        """Return the value that each level stands for, in a new array of the same shape."""

    @abstractmethod
    def draw(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Levels:
        """Return random levels."""

    @abstractmethod
    def shift(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Return another level, at random, for each of a flat array."""

    @property
    @abstractmethod
    def strides(self) -> NDArray[Any]:
        """The changes of one site that lead to a design's neighbours."""

    @abstractmethod
    def advance(self, levels: Levels, strides: NDArray[Any]) -> Levels:
        """Return each level of a flat array after its stride."""

    @abstractmethod
    def _read(self, values: NDArray[Any]) -> tuple[Levels, NDArray[np.bool_]]:
        """Return the levels of a flat array of numbers or objects, and which are allowed."""

    @property
    @abstractmethod
    def _allowed(self) -> str:
        """The allowed values, in words."""

    @property
    def _short_shape(self) -> int | tuple[int, ...]:
        return self.shape[0] if len(self.shape) == 1 else self.shape

    def _levels_of_one(self, design: Design, number: int) -> Levels:
        values = np.array(as_plain(design), dtype=object)
        if values.shape != self.shape:
            raise ValueError(
                f"Design {number} has shape {values.shape}, but {self!r} needs {self.shape}."
            )
        try:
            return self._checked_levels(values, number)
        except TypeError as error:
            raise ValueError(f"Design {number} must hold single values: {design!r}") from error

    def _checked_levels(self, values: NDArray[Any], first: int) -> Levels:
        """Return the levels, flat, of one design or of several, which count from `first`."""
        levels, allowed = self._read(values.ravel())
        if np.count_nonzero(allowed) < len(allowed):  # several times as quick as all()
            wrong = int(allowed.argmin())
            number, site = divmod(wrong, self.n_sites)
            place = [int(index) for index in np.unravel_index(site, self.shape)]
            where = f" at position {place}" if place else ""
            raise ValueError(
                f"Design {first + number} has {values.item(wrong)!r}{where}; "
                f"the allowed values are {self._allowed}."
            )
        return levels


class Categorical(Block):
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
        self.n_levels = len(self.categories)
        self.level_range = 0, self.n_levels - 1
        n_bits = max(1, (self.n_levels - 1).bit_length())
        super().__init__(shape, n_bits)

        self._place_values = 1 << np.arange(n_bits)[::-1]
        indices = np.arange(len(self.categories))
        self.codes = (indices[:, None] & self._place_values > 0).astype(float)

        one_numeric_type = {type(value) for value in self.categories} in ({bool}, {int}, {float})
        self._values = np.array(self.categories, dtype=None if one_numeric_type else object)
        self.dtype = self._values.dtype
        exact = {value: level for level, value in enumerate(self.categories)}
        self._level_of = _single_precision_aliases(exact) | exact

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
        return rng.integers(self.n_levels, size=size)

    def shift(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Return any other index for each of a flat array."""
        return self.advance(levels, rng.integers(1, max(2, self.n_levels), size=len(levels)))

    @property
    def strides(self) -> NDArray[Any]:
        """The distances to all other indices, counted round a ring."""
        return np.arange(1, self.n_levels)

    def advance(self, levels: Levels, strides: NDArray[Any]) -> Levels:
        """Return each index after its stride."""
        return (levels + strides) % self.n_levels

    @property
    def uses_every_code(self) -> bool:
        """Whether every string of bits codes a design."""
        return len(self.codes) == 1 << len(self._place_values)

    def _check_codes(self, rows: Rows) -> None:
        if (not_bits := (rows != 0) & (rows != 1)).any():
            row, column = np.argwhere(not_bits)[0]
            raise ValueError(f"Row {row}, column {column} is {rows[row, column]}, not 0 or 1.")
        if not self.uses_every_code and (unused := self.decode(rows) >= self.n_levels).any():
            row, site = np.argwhere(unused)[0]
            raise ValueError(f"Row {row}, site {site} holds a code that no category has.")

    def _read(self, values: NDArray[Any]) -> tuple[Levels, NDArray[np.bool_]]:
        if values.dtype != object and self.categories == (0, 1):
            levels = (values == 1).astype(np.int64)
            return levels, levels == values
        found = map(self._level_of.get, values.tolist(), repeat(-1))
        levels = np.fromiter(found, np.int64, len(values))
        return levels, levels >= 0

    @property
    def _allowed(self) -> str:
        return str(list(self.categories))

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


def as_plain(data: Any) -> Any:
    """Replace arrays, tensors and iterators, at any depth, by Python lists and scalars."""
    if hasattr(data, "tolist"):
        holds_objects = getattr(getattr(data, "dtype", None), "kind", None) == "O"
        return as_plain(data.tolist()) if holds_objects else data.tolist()
    if isinstance(data, _SEQUENCES):
        return [item if type(item) in _PLAIN else as_plain(item) for item in data]
    if isinstance(data, Mapping):
        return {key: as_plain(item) for key, item in data.items()}
    return data


def as_numbers(data: Any) -> NDArray[Any] | None:
    """Return an array of numbers, or a list of like ones, as one array; None for other data.

    No value changes its type, so the array holds just what `as_plain` would give.
    """
    parts = data if type(data) is list else [data]
    if set(map(type, parts)) != {np.ndarray} or len({(p.dtype, p.shape) for p in parts}) > 1:
        return None
    numbers = np.asarray(data)
    return numbers if numbers.dtype.kind in "biuf" and numbers.ndim and numbers.size else None


def checked_width(n_columns: int) -> int:
    """Return the length of a row, or raise ValueError if it is over the limit."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"This space has {n_columns:,} bits and numbers; the limit is {MAX_COLUMNS:,}."
        )
    return n_columns


def _checked_categories(categories: Iterable[Any]) -> tuple[Any, ...]:
    # The order of a set of strings changes from one process to the next, and the codes with it.
    if isinstance(categories, str | Set | Mapping) or not isinstance(categories, Iterable):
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
