"""Blocks of categories, each coded as its index in binary."""

import copy
import numbers
from collections.abc import Hashable, Iterable, Mapping, Set
from functools import cache
from itertools import islice, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from binopt.space._blocks import Block, as_plain
from binopt.space._descriptors import principal_components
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
    descriptors : array-like or DataFrame, optional
        Numbers that say which categories are alike: a row for each, in order, or a data frame
        whose index or one column holds the categories. Further rows, and columns that are text,
        constant or redundant, do no harm, and entries may be missing.

    Attributes
    ----------
    codes : ndarray of shape (n_categories, bits_per_site)
        The bits of each category.
    descriptors : ndarray of shape (n_categories, n_components) or None
        At most 16 principal components of the standardised columns, with a total variance of 1.
    is_sequence : bool
        Whether a design may be given as one string, with a character for each site.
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

    def __init__(
        self,
        categories: Iterable[Any],
        *,
        shape: int | tuple[int, ...] = (),
        descriptors: Any = None,
    ) -> None:
        self._set_categories(_checked_categories(categories), shape)
        self.n_allowed = self.n_levels
        self.level_range = 0, self.n_levels - 1
        self.dtype, self._allowed_values = self._values.dtype, self._values
        self.is_sequence = len(self.shape) == 1 and all(
            isinstance(value, str) and len(value) == 1 for value in self.categories
        )
        self.descriptors: NDArray[np.float64] | None = None
        if descriptors is not None:
            self.descriptors = principal_components(descriptors, self.categories)

    def _set_categories(self, categories: tuple[Any, ...], shape: int | tuple[int, ...]) -> None:
        self.categories, self.n_levels = categories, len(categories)
        n_bits = max(1, (self.n_levels - 1).bit_length())
        super().__init__(shape, n_bits)
        self._place_values = 1 << np.arange(n_bits)[::-1]
        self.codes = (np.arange(self.n_levels)[:, None] & self._place_values > 0).astype(float)
        self._level_of = {value: level for level, value in enumerate(categories)}
        one_numeric_type = {type(value) for value in categories} in ({bool}, {int}, {float})
        self._values = np.array(categories, dtype=None if one_numeric_type else object)
        float_levels = np.flatnonzero([type(value) is float for value in categories])
        floats = self._values[float_levels].astype(float)
        self._floats = np.sort(floats), float_levels[floats.argsort()]

    def including(self, values: NDArray[Any]) -> Self:
        """Return a block with the unknown `values` appended as categories."""
        if not (unknown := list(dict.fromkeys(values[~self.read(values)[1]].tolist()))):
            return self
        wide = copy.copy(self)
        wide._set_categories(self.categories + _checked_categories(unknown), self.shape)
        if self.descriptors is not None:
            wide.descriptors = np.pad(self.descriptors, [(0, len(unknown)), (0, 0)])
        return wide

    def is_outside(self, levels: Levels) -> NDArray[np.bool_]:
        """Return whether each index is that of a category that `including` added."""
        return levels >= self.n_allowed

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
        indices = np.asarray(levels, dtype=np.int64)
        has_outside = self.n_levels > self.n_allowed and (indices >= self.n_allowed).any()
        return (self._values if has_outside else self._allowed_values)[indices]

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
        if len(self._floats[0]) and len(unknown := np.flatnonzero(levels < 0)):
            levels[unknown] = list(map(cache(self._nearest_float), values[unknown].tolist()))
        return levels, levels >= 0

    def _nearest_float(self, value: Any) -> int:
        """Return the index of the category that equals `value` in single precision, or -1."""
        floats, levels = self._floats
        if not isinstance(value, float) or not np.isfinite(value):
            return -1
        place = int(floats.searchsorted(value))
        around = slice(max(0, place - 1), place + 1)
        gap = np.ptp(floats[around])
        is_near = np.abs(floats[around] - value) <= _SINGLE_PRECISION * abs(value)
        if abs(value) < 1e-12 * gap:  # noise around 0
            is_near |= floats[around] == 0
        return int(levels[around][is_near][0]) if is_near.sum() == 1 else -1

    @property
    def allowed_values(self) -> str:
        """The categories, in words."""
        return _listed(self.categories[: self.n_allowed])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Categorical):
            return NotImplemented
        return self._identity() == other._identity()

    def _identity(self) -> tuple[Any, ...]:
        descriptors = None if self.descriptors is None else self.descriptors.tobytes()
        return self.categories, self.n_allowed, self.shape, descriptors

    def __hash__(self) -> int:
        return hash((self.categories, self.shape))

    def __repr__(self) -> str:
        table = (
            "" if self.descriptors is None else f", descriptors=<{self.descriptors.shape} array>"
        )
        categories = list(self.categories[: self.n_allowed])
        return f"Categorical({categories}, shape={self._short_shape}{table})"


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


class Fidelity(Categorical):
    """The accuracy at which a design is evaluated, as one entry of a dict space.

    Parameters
    ----------
    costs : dict
        The cost of one evaluation at each level, in any unit. The dearest level is the true one.

    Attributes
    ----------
    categories : tuple
        The levels, in the given order.
    costs : ndarray of shape (n_levels,)
        The cost of each.
    target : int
        The index of the dearest.

    Examples
    --------
    >>> mesh = Fidelity({"coarse": 1, "fine": 20})
    >>> mesh.categories[mesh.target]
    'fine'
    """

    def __init__(self, costs: Mapping[Any, float]) -> None:
        try:
            pairs = list(costs.items() if isinstance(costs, Mapping) else costs)
            levels, given = zip(*pairs, strict=True)
        except (TypeError, ValueError):
            levels = given = ()
        if len(levels) < 2:
            raise ValueError(
                'Fidelity needs two or more levels with their costs, such as {"coarse": 1, '
                f'"fine": 20}}, not {costs!r}.'
            )
        for cost in given:
            if (
                isinstance(cost, bool)
                or not isinstance(cost, numbers.Real)
                or not 0 < float(cost) < np.inf
            ):
                raise ValueError(f"A cost of Fidelity must be a number above 0, not {cost!r}.")
        super().__init__(levels)
        self.costs = np.array(given, dtype=float)
        self.target = int(self.costs.argmax())
        if (self.costs == self.costs.max()).sum() > 1:
            raise ValueError(f"One level of {self!r} must cost the most: only that one can win.")

    def including(self, values: NDArray[Any]) -> Self:
        """Return a block with the unknown `values` appended as levels of the lowest cost."""
        wide = super().including(values)
        wide.costs = np.pad(self.costs, (0, wide.n_levels - self.n_levels), "minimum")
        return wide

    def _identity(self) -> tuple[Any, ...]:
        return *super()._identity(), self.costs.tobytes()

    def __repr__(self) -> str:
        costs = zip(self.categories[: self.n_allowed], self.costs.tolist(), strict=False)
        return f"Fidelity({dict(costs)})"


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
