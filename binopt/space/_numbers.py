"""Blocks of numbers in a range, each coded as one column from 0 to 1."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.space._blocks import Block
from binopt.space._types import Levels, Rows

DIGITS = 12  # few enough to survive the code, a logarithm, JSON and a spreadsheet unchanged
_SINGLE_PRECISION = 2.0**-23
_FINEST_SHIFT = 1e-3  # of the range
_STRIDES = np.array([0.3, 0.1, 0.03, 0.01, 0.003, 0.001])  # of the range
_EXACT_DECIMALS = 22  # 10**22 is the last power of ten that a float holds


class _Numbers(Block):
    """What `Integer` and `Real` share: the code, and moves measured in it."""

    is_number = True

    def __init__(self, low: Any, high: Any, log: bool, shape: int | tuple[int, ...]) -> None:
        super().__init__(shape, 1)
        if log not in (False, True):
            raise ValueError(f"log must be True or False, not {log!r}.")
        if log and low <= 0:
            raise ValueError(f"log=True needs a low above 0, not {low!r}.")
        self.low, self.high, self.log = low, high, bool(log)
        self.level_range = low, high
        self.dtype = np.dtype(type(low))
        self._span = math.log(high) - math.log(low) if log else high - low

    def encode(self, levels: Levels) -> Rows:
        """Turn values into rows, unchecked."""
        return self._code(self.values(levels))

    def decode(self, rows: Rows) -> Levels:
        """Turn rows into the nearest values, unchecked."""
        codes = rows.clip(0, 1)
        if self.log:
            return self.values(np.exp(math.log(self.low) + codes * self._span))
        return self.values(self.low + codes * self._span)

    def shift(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Move each value up or down, by a thousandth of the range to all of it."""
        upward = (rng.random(len(levels)) < 0.5) & (levels < self.high) | (levels <= self.low)
        sizes = _FINEST_SHIFT ** rng.random(len(levels))
        return self.advance(levels, np.where(upward, sizes, -sizes))

    @property
    def strides(self) -> NDArray[Any]:
        """Changes of the code, from coarse to fine, up and down."""
        sizes = _STRIDES[: 1 + np.sum(_STRIDES[:-1] * (self.n_levels - 1) >= 1.5)]
        return np.outer(sizes, [1, -1]).ravel() if self.n_levels > 1 else np.empty(0)

    def advance(self, levels: Levels, strides: NDArray[Any]) -> Levels:
        """Return each value after a change of its code, stopping at the bounds."""
        return self.decode(self._code(levels) + strides)

    def _code(self, values: Levels) -> Rows:
        offsets = np.log(values) - math.log(self.low) if self.log else values - self.low
        return (offsets / (self._span or 1)).clip(0, 1)

    def check_codes(self, rows: Rows) -> None:
        """Raise ValueError if a column is the code of no value."""
        if (outside := ~((rows >= 0) & (rows <= 1))).any():
            row, column = np.argwhere(outside)[0]
            raise ValueError(f"Row {row}, column {column} is {rows[row, column]}, not from 0 to 1.")

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other) if isinstance(other, _Numbers) else NotImplemented

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        log = ", log=True" if self.log else ""
        shape = f", shape={self._short_shape}" if self.shape else ""
        return f"{type(self).__name__}({self.low!r}, {self.high!r}{log}{shape})"


class Integer(_Numbers):
    """An array of whole numbers in a range.

    In a row, each is one column: 0 for `low`, 1 for `high`, and in proportion between.

    Parameters
    ----------
    low, high : int
        The bounds, both inclusive, and at most 10**12 in size.
    log : bool, default=False
        Code, draw and move the logarithm.
    shape : int or tuple of int, default=()
        The shape of a design. Without it, a design is one ``int``.

    Examples
    --------
    >>> Integer(1, 9, shape=3).transform([[1, 3, 9]])
    array([[0.  , 0.25, 1.  ]])
    """

    def __init__(
        self, low: int, high: int, *, log: bool = False, shape: int | tuple[int, ...] = ()
    ) -> None:
        if not all(
            _is_number(end) and abs(end) <= 10**DIGITS and end % 1 == 0 for end in (low, high)
        ):
            raise ValueError(
                f"Integer needs whole bounds within ±10**{DIGITS}, not {low!r} and {high!r}."
            )
        if low > high:
            raise ValueError(f"low must not be above high, but they are {low!r} and {high!r}.")
        super().__init__(int(low), int(high), log, shape)
        self.n_levels = self.n_allowed = self.high - self.low + 1

    def values(self, levels: Levels) -> NDArray[Any]:
        """Return the nearest allowed integers."""
        return np.rint(levels).clip(self.low, self.high).astype(np.int64)

    def draw(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Levels:
        """Return random integers, uniform on the block's scale."""
        if self.log:
            ends = np.log([self.low - 0.5, self.high + 0.5])
            return self.values(np.exp(rng.uniform(ends[0], ends[1], size)))
        return rng.integers(self.low, self.high + 1, size)

    def advance(self, levels: Levels, strides: NDArray[Any]) -> Levels:
        """Return each integer after a change of its code: by 1 at least, but for the bounds."""
        moved = super().advance(levels, strides)
        return self.values(moved + np.sign(strides) * (moved == levels))

    def check_codes(self, rows: Rows) -> None:
        """Raise ValueError if a column is the code of no value."""
        super().check_codes(rows)
        if (between := np.abs(self.encode(self.decode(rows)) - rows) > 1e-6).any():
            row, column = np.argwhere(between)[0]
            raise ValueError(
                f"Row {row}, column {column} is {rows[row, column]}, the code of no integer."
            )

    def read(self, values: NDArray[Any]) -> tuple[Levels, NDArray[np.bool_]]:
        """Return the level of each of a flat array of values, and which are in the range."""
        given = _as_floats(values)
        levels = self.values(np.fmax(given, self.low))  # which drops NaN
        return levels, levels == given

    @property
    def allowed_values(self) -> str:
        """The range, in words."""
        return f"the integers from {self.low} to {self.high}"


class Real(_Numbers):
    """An array of real numbers in a range.

    In a row, each is one column: 0 for `low`, 1 for `high`, and in proportion between. Values are
    rounded to 12 digits, those of the larger bound or with `log` their own. So a design that comes
    back through text or a spreadsheet is still the same design.

    Parameters
    ----------
    low, high : float
        The bounds, both inclusive.
    log : bool, default=False
        Code, draw and move the logarithm.
    shape : int or tuple of int, default=()
        The shape of a design. Without it, a design is one ``float``.

    Examples
    --------
    >>> rate = Real(1e-4, 1, log=True)
    >>> rate.inverse_transform([[0], [0.25], [1]])
    [0.0001, 0.001, 1.0]
    """

    n_levels = n_allowed = math.inf

    def __init__(
        self, low: float, high: float, *, log: bool = False, shape: int | tuple[int, ...] = ()
    ) -> None:
        if not all(
            _is_number(end) and (end == 0 or 1e-100 <= abs(float(end)) <= 1e100)
            for end in (low, high)
        ):
            raise ValueError(
                f"Real needs bounds that are 0 or from 1e-100 to 1e100 in size, not {low!r} and "
                f"{high!r}."
            )
        if low >= high:
            raise ValueError(f"low must be below high, but they are {low!r} and {high!r}.")
        super().__init__(float(low), float(high), log, shape)
        self._magnitude = max(-self.low, self.high)
        if self.high - self.low < 1e-8 * self._magnitude:
            raise ValueError(
                f"{self!r} is too narrow for {DIGITS} digits; optimize the offset from {low!r}."
            )
        self._scales = None if log else _scales(_decimals(self._magnitude))
        # NumPy compares faster with 0-d arrays than with floats.
        self._rounded_bounds = tuple(map(np.array, self._round(np.array(self.level_range))))
        # A bound may come back rounded to 12 digits, or to single precision.
        slack = np.maximum(
            10.0 ** (1 - DIGITS)
            * np.array([self.low if log else self._magnitude, self._magnitude]),
            _SINGLE_PRECISION * np.abs(self.level_range),
        )
        self._accepted = np.array(self.low - slack[0]), np.array(self.high + slack[1])

    def values(self, levels: Levels) -> NDArray[Any]:
        """Return the nearest allowed reals."""
        inside = np.minimum(np.maximum(levels, self.low), self.high)  # quicker than clip
        rounded, (least, most) = self._round(inside), self._rounded_bounds
        rounded[rounded <= least], rounded[rounded >= most] = self.low, self.high
        return rounded + 0.0  # which turns −0.0 into 0.0

    def draw(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Levels:
        """Return random reals, uniform on the block's scale."""
        return self.decode(rng.random(size))

    def _round(self, values: Levels) -> Levels:
        scales = self._scales
        if scales is None:
            decimals = _decimals(values if self.log else self._magnitude)
            if (scales := _scales(decimals)) is None:
                return np.frompyfunc(round, 2, 1)(values, decimals.astype(int)).astype(float)
        up, down = scales
        return np.rint(values * up / down) * down / up

    def read(self, values: NDArray[Any]) -> tuple[Levels, NDArray[np.bool_]]:
        """Return the level of each of a flat array of values, and which are in the range."""
        given, (least, most) = _as_floats(values), self._accepted
        return self.values(np.fmax(given, least)), (given >= least) & (given <= most)

    @property
    def allowed_values(self) -> str:
        """The range, in words."""
        return f"the numbers from {self.low} to {self.high}"


def _decimals(sizes: Any) -> Any:
    """Return how many decimal places leave `DIGITS` digits to numbers of these sizes."""
    return DIGITS - 1 - np.floor(np.log10(sizes))


def _scales(decimals: Any) -> tuple[Any, Any] | None:
    """Return 10**decimals as a numerator and a denominator, or None if they are not exact."""
    if (np.abs(decimals) > _EXACT_DECIMALS).any():
        return None
    return np.array(10 ** np.maximum(decimals, 0)), np.array(10 ** np.maximum(-decimals, 0))


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _as_floats(values: NDArray[Any]) -> NDArray[np.float64]:
    """Return NaN for whatever is no number, text included, or too large for a float."""
    if values.dtype != object:
        return values.astype(float)
    kinds: Any = float, numbers.Real
    return np.array(
        [v if isinstance(v, kinds) and abs(v) < 1e300 else np.nan for v in values], float
    )
