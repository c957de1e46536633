"""The base class of blocks, which are arrays of sites that have the same choices."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt.space._types import Design, Levels, Rows, Seed

MAX_COLUMNS = 10_000
_PLAIN = {int, float, str}
_NESTED = {*_PLAIN, list, tuple}
_SEQUENCES = list, tuple, Iterator


class Coded(ABC):
    """Converts between three forms of a design: itself, its levels and its row.

    The level of a site is the index of its category or step; for a number without steps, its value.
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
        self.check_codes(matrix)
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
    def check_codes(self, rows: Rows) -> None:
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
    n_allowed : int or float
        How many of them may be proposed: fewer only after `including`.
    is_number : bool
        Whether this is an `Integer` or a `Real`, whose values have an order.
    level_range : tuple
        The least and the greatest level that may be proposed.
    """

    dtype: np.dtype[Any]
    n_levels: Any
    n_allowed: Any
    level_range: tuple[Any, Any]
    is_number = is_sequence = log = False
    step: Any = None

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
            return self.levels_of_sites(numbers)
        designs = list(designs)
        if len(designs) > 1 and _NESTED.issuperset(map(type, designs)):
            # Read them all at once if that works, and else one by one, which names the fault.
            with suppress(TypeError, ValueError):
                nested = [list(x) for x in designs] if self.is_sequence else designs
                values = np.array(nested, dtype=object)
                if values.shape[1:] == self.shape:
                    return self.levels_of_sites(values)
        levels = [self._levels_of_one(design, number) for number, design in enumerate(designs)]
        return np.array(levels, dtype=type(self.level_range[0])).reshape(-1, self.n_sites)

    def designs(self, levels: Levels) -> list[Design]:
        """Turn levels into designs, unchecked."""
        values = self.values(levels).reshape(len(levels), *self.shape)
        return list(values) if self.shape else values.tolist()

    def levels_of_sites(self, values: NDArray[Any]) -> Levels:
        """Check an array of (designs, sites) of values, and return their levels."""
        return self._checked_levels(values, 0).reshape(-1, self.n_sites)

    @abstractmethod
    def is_outside(self, levels: Levels) -> NDArray[np.bool_]:
        """Return whether each level stands for a value that `including` added."""

    def level_of(self, value: Any) -> Any:
        """Return the level of a single value that may be proposed, or None for any other."""
        (level,), (is_known,) = self.read(np.array([value], dtype=object))
        least, most = self.level_range
        is_allowed = is_known and least <= level <= most and not (self.step and level % 1)
        return level.item() if is_allowed else None

    @abstractmethod
    def including(self, values: NDArray[Any]) -> Self:
        """Return a block that also codes a flat array of `values`, but never proposes new ones."""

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
    def read(self, values: NDArray[Any]) -> tuple[Levels, NDArray[np.bool_]]:
        """Return the levels of a flat array of numbers or objects, and which are allowed."""

    @property
    @abstractmethod
    def allowed_values(self) -> str:
        """The allowed values, in words."""

    @property
    def _short_shape(self) -> int | tuple[int, ...]:
        return self.shape[0] if len(self.shape) == 1 else self.shape

    def _levels_of_one(self, design: Design, number: int) -> Levels:
        plain = as_plain(design)
        if self.is_sequence and isinstance(plain, str):
            plain = list(plain)
        values = np.array(plain, dtype=object)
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
        levels, allowed = self.read(values.ravel())
        if np.count_nonzero(allowed) < len(allowed):  # several times faster than all()
            wrong = int(allowed.argmin())
            number, site = divmod(wrong, self.n_sites)
            place = [int(index) for index in np.unravel_index(site, self.shape)]
            where = f" at position {place}" if place else ""
            raise ValueError(
                f"Design {first + number} has {values.item(wrong)!r}{where}; "
                f"the allowed values are {self.allowed_values}."
            )
        return levels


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


def _checked_shape(shape: int | tuple[int, ...]) -> tuple[int, ...]:
    sides = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if any(isinstance(side, bool) or not isinstance(side, Integral) or side < 1 for side in sides):
        raise ValueError(f"shape must be one or more positive integers, not {shape!r}.")
    return tuple(map(int, sides))
