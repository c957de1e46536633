"""Blocks of numbers in a range, each coded as one column from 0 to 1."""

import copy
import math
import numbers
from abc import abstractmethod
from typing import Any, Self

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
    """What `Integer` and `Real` share: the code, steps, and moves measured in the code."""

    is_number = True

    def __init__(
        self, low: Any, high: Any, step: Any, log: bool, shape: int | tuple[int, ...]
    ) -> None:
        super().__init__(shape, 1)
        if log not in (False, True):
            raise ValueError(f"log must be True or False, not {log!r}.")
        if log and low <= 0:
            raise ValueError(f"log=True needs a low above 0, not {low!r}.")
        self.low, self.high, self.step, self.log = low, high, step, bool(log)
        self.dtype = np.dtype(type(low))
        self._span = math.log(high) - math.log(low) if log else high - low
        self.level_range = low, high
        self.n_levels = self.n_allowed = high - low + 1 if self.dtype == int else math.inf
        if step is not None:
            slack = 0 if self.dtype == int else 1e-15 * max(-low, high) + 1e-7 * step
            self.n_levels = self.n_allowed = int((high - low + slack) // step) + 1
            if self.n_levels < 2:
                raise ValueError(f"The step of {self!r} is larger than its range.")
            self.level_range = 0.0, self.n_levels - 1.0
        # The values from `including`, and the level and the code of each, all in rising order.
        self._outside = self._outside_levels = self._outside_codes = np.empty(0)

    def values(self, levels: Levels) -> NDArray[Any]:
        """Return the number that each level stands for, rounded and within the bounds."""
        values = self._rounded(self.low + levels * self.step if self.step else levels)
        return _replaced(values, levels, self._outside_levels, self._outside)

    def encode(self, levels: Levels) -> Rows:
        """Turn levels into rows, unchecked."""
        codes = self._code(self._rounded(self.low + levels * self.step if self.step else levels))
        return _replaced(codes, levels, self._outside_levels, self._outside_codes)

    def decode(self, rows: Rows) -> Levels:
        """Turn rows into levels, unchecked. A value between two steps has a fractional level."""
        offsets = rows.clip(0, 1) * self._span
        values = np.exp(math.log(self.low) + offsets) if self.log else self.low + offsets
        levels = self._levels(self._rounded(values), 0)
        return _replaced(levels, rows, self._outside_codes, self._outside_levels)

    def read(self, values: NDArray[Any]) -> tuple[Levels, NDArray[np.bool_]]:
        """Return the level of each of a flat array of values, and which the block can code."""
        given = _as_floats(values)
        rounded, is_inside = self._read_inside(given)
        levels = self._levels(rounded, _SINGLE_PRECISION if self.dtype == float else 0)
        if not len(self._outside):
            return levels, is_inside
        given[~is_inside] = self._rounded_outside(given[~is_inside])
        levels = _replaced(levels, given, self._outside, self._outside_levels)
        return levels, is_inside | np.isin(given, self._outside)

    def including(self, values: NDArray[Any]) -> Self:
        """Return a block that also codes the `values` past the bounds, below 0 or above 1.

        The code goes on linearly for one range past a bound. Beyond that it grows very slowly, so
        that one wild value cannot dominate a model's inputs.
        """
        if not len(unknown := values[~self.read(values)[1]]):
            return self
        given = _as_floats(unknown)
        is_valid = np.abs(given) <= (10**DIGITS if self.dtype == int else 1e100)
        is_valid[is_valid] = (given[is_valid] % 1 == 0) | (self.dtype == float)
        if not is_valid.all():
            raise ValueError(f"{self!r} cannot hold {unknown.item(int(is_valid.argmin()))!r}.")
        wide = copy.copy(self)
        wide._outside = outside = np.union1d(self._outside, self._rounded_outside(given))
        wide._outside_levels = (outside - self.low) / self.step if self.step else outside
        if self.log:  # a value of 0 or less counts as far below every positive one
            logs = np.where(
                outside > 0, np.log(outside.clip(1e-300)), -700 - np.log1p(abs(outside))
            )
            offsets = (logs - math.log(self.low)) / (self._span or 1)
        else:
            offsets = (outside - self.low) / (self._span or 1)
        is_above = outside > self.high
        excess = np.where(is_above, offsets - bool(self._span), -offsets)
        excess = excess.clip(1e-12, 1) + np.log1p(np.log1p(4 * (excess - 1).clip(0))) / 4
        codes = np.where(is_above, 1 + excess, -excess)
        wide._outside_codes = codes + 1e-15 * (
            np.arange(len(codes)) - (~is_above).sum()
        )  # distinct
        return wide

    def is_outside(self, levels: Levels) -> NDArray[np.bool_]:
        """Return whether each level is that of a value past the bounds."""
        return np.isin(levels, self._outside_levels)

    def draw(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Levels:
        """Return random levels, uniform on the block's scale."""
        if self.n_levels == math.inf:
            return self.decode(rng.random(size))
        if self.log:
            half = min((self.step or 1) / 2, self.low / 2)
            ends = np.log([self.low - half, self.high + half])
            values = np.exp(rng.uniform(ends[0], ends[1], size))
            return self._whole(self._levels(self._rounded(values), 0))
        least, most = map(int, self.level_range)
        return rng.integers(least, most + 1, size).astype(type(self.level_range[0]), copy=False)

    def shift(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Move each value up or down, by a thousandth of the range to all of it."""
        least, most = self.level_range
        upward = (rng.random(len(levels)) < 0.5) & (levels < most) | (levels <= least)
        sizes = _FINEST_SHIFT ** rng.random(len(levels))
        return self.advance(levels, np.where(upward, sizes, -sizes))

    @property
    def strides(self) -> NDArray[Any]:
        """Changes of the code, from coarse to fine, up and down."""
        sizes = _STRIDES[: 1 + np.sum(_STRIDES[:-1] * (self.n_levels - 1) >= 1.5)]
        return np.outer(sizes, [1, -1]).ravel() if self.n_levels > 1 else np.empty(0)

    def advance(self, levels: Levels, strides: NDArray[Any]) -> Levels:
        """Return each level after a change of its code, by at least one step, up to the bounds."""
        values = self.low + levels * self.step if self.step else levels
        moved = self.decode(self._code(values) + strides)
        if self.n_levels == math.inf:
            return moved
        moved = self._whole(moved)
        return self._whole(moved + np.sign(strides) * (moved == levels))

    @abstractmethod
    def _rounded(self, values: Levels) -> NDArray[Any]:
        """Return the nearest values within the bounds that have the block's type and digits."""

    @abstractmethod
    def _read_inside(self, given: Levels) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return told floats rounded, and which of them are within the bounds."""

    def _levels(self, values: NDArray[Any], tolerance: float) -> Levels:
        """Return the levels of rounded values: whole if within a relative `tolerance` of a step."""
        if not self.step:
            return values
        levels = (values - self.low) / self.step
        whole = self._whole(levels)
        errors = np.abs(self._rounded(self.low + whole * self.step) - values)
        return np.where(errors <= np.minimum(tolerance * abs(values), self.step / 4), whole, levels)

    def _rounded_outside(self, values: Levels) -> Levels:
        """Round each value to `DIGITS` digits: its own, or the bounds' if those are larger."""
        least_size = 1e-300 if self.log else max(-self.low, self.high, 1e-300)
        decimals = _decimals(np.nan_to_num(np.fmax(abs(values), least_size))).astype(int)
        return np.array(list(map(round, values.tolist(), decimals.tolist()))) + 0.0

    def _whole(self, levels: Levels) -> Levels:
        return np.rint(levels).clip(*self.level_range).astype(type(self.level_range[0]))

    def _code(self, values: Levels) -> Rows:
        offsets = np.log(values) - math.log(self.low) if self.log else values - self.low
        return (offsets / (self._span or 1)).clip(0, 1)

    def check_codes(self, rows: Rows) -> None:
        """Raise ValueError if a column is the code of no value."""
        outside = ~((rows >= 0) & (rows <= 1))
        if outside.any() and (outside := outside & ~np.isin(rows, self._outside_codes)).any():
            row, column = np.argwhere(outside)[0]
            raise ValueError(f"Row {row}, column {column} is {rows[row, column]}, not from 0 to 1.")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Numbers):
            return NotImplemented
        return repr(self) == repr(other) and np.array_equal(self._outside, other._outside)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        step = f", step={self.step!r}" if self.step else ""
        log = ", log=True" if self.log else ""
        shape = f", shape={self._short_shape}" if self.shape else ""
        return f"{type(self).__name__}({self.low!r}, {self.high!r}{step}{log}{shape})"


class Integer(_Numbers):
    """An array of whole numbers in a range.

    In a row, each is one column: 0 for `low`, 1 for `high`, and in proportion between.

    Parameters
    ----------
    low, high : int
        The bounds, both inclusive, and at most 10**12 in size.
    step : int, optional
        Propose only `low` plus multiples of this. A told integer between two steps is accepted.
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
        self,
        low: int,
        high: int,
        *,
        step: int | None = None,
        log: bool = False,
        shape: int | tuple[int, ...] = (),
    ) -> None:
        if not all(
            _is_number(end) and abs(end) <= 10**DIGITS and end % 1 == 0 for end in (low, high)
        ):
            raise ValueError(
                f"Integer needs whole bounds within ±10**{DIGITS}, not {low!r} and {high!r}."
            )
        if low > high:
            raise ValueError(f"low must not be above high, but they are {low!r} and {high!r}.")
        if step is not None and not (_is_number(step) and 1 <= step < math.inf and step % 1 == 0):
            raise ValueError(f"The step of an Integer must be whole and above 0, not {step!r}.")
        step = None if step is None or step == 1 else int(step)
        super().__init__(int(low), int(high), step, log, shape)

    def _rounded(self, values: Levels) -> NDArray[Any]:
        return np.rint(values).clip(self.low, self.high).astype(np.int64)

    def check_codes(self, rows: Rows) -> None:
        """Raise ValueError if a column is the code of no value."""
        super().check_codes(rows)
        if (between := np.abs(self.encode(self.decode(rows)) - rows) > 1e-6).any():
            row, column = np.argwhere(between)[0]
            raise ValueError(
                f"Row {row}, column {column} is {rows[row, column]}, the code of no integer."
            )

    def _read_inside(self, given: Levels) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        rounded = self._rounded(np.fmax(given, self.low))  # which drops NaN
        return rounded, rounded == given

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
    step : float, optional
        Propose only `low` plus multiples of this. A told value between two steps is accepted.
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

    def __init__(
        self,
        low: float,
        high: float,
        *,
        step: float | None = None,
        log: bool = False,
        shape: int | tuple[int, ...] = (),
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
        self._magnitude = float(max(-low, high))
        if step is not None and not (_is_number(step) and 1e-9 * self._magnitude <= step < 1e300):
            raise ValueError(
                f"step must be a number above 0, and at least 1e-9 of the bounds, not {step!r}."
            )
        super().__init__(float(low), float(high), step and float(step), log, shape)
        if self.high - self.low < 1e-8 * self._magnitude:
            raise ValueError(
                f"{self!r} is too narrow for {DIGITS} digits; optimize the offset from {low!r}."
            )
        self._scales = None if log else _scales(_decimals(self._magnitude))
        # NumPy compares faster with 0-d arrays than with floats.
        self._rounded_bounds = tuple(map(np.array, self._round(np.array([self.low, self.high]))))
        # A bound may come back rounded to 12 digits, or to single precision.
        slack = np.maximum(
            10.0 ** (1 - DIGITS)
            * np.array([self.low if log else self._magnitude, self._magnitude]),
            _SINGLE_PRECISION * np.abs([self.low, self.high]),
        )
        self._accepted = np.array(self.low - slack[0]), np.array(self.high + slack[1])

    def _rounded(self, values: Levels) -> NDArray[Any]:
        inside = np.minimum(np.maximum(values, self.low), self.high)  # faster than clip
        rounded, (least, most) = self._round(inside), self._rounded_bounds
        rounded[rounded <= least], rounded[rounded >= most] = self.low, self.high
        return rounded + 0.0  # which turns −0.0 into 0.0

    def _round(self, values: Levels) -> Levels:
        scales = self._scales
        if scales is None:
            decimals = _decimals(values if self.log else self._magnitude)
            if (scales := _scales(decimals)) is None:
                return np.frompyfunc(round, 2, 1)(values, decimals.astype(int)).astype(float)
        up, down = scales
        return np.rint(values * up / down) * down / up

    def _read_inside(self, given: Levels) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        least, most = self._accepted
        return self._rounded(np.fmax(given, least)), (given >= least) & (given <= most)

    @property
    def allowed_values(self) -> str:
        """The range, in words."""
        return f"the numbers from {self.low} to {self.high}"


def _replaced(result: NDArray[Any], given: NDArray[Any], old: Levels, new: Levels) -> NDArray[Any]:
    """Put ``new[i]`` into `result` wherever `given` equals ``old[i]``, which is sorted."""
    if len(old):
        places = old.searchsorted(given).clip(max=len(old) - 1)
        is_old = old[places] == given
        result[is_old] = new[places[is_old]]
    return result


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
    if values.dtype.kind in "biuf":
        return values.astype(float)
    kinds: Any = float, numbers.Real
    return np.array(
        [v if isinstance(v, kinds) and abs(v) < 1e300 else np.nan for v in values], float
    )
