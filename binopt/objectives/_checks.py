"""Checks of the numbers that describe a structure."""

import math
from numbers import Integral, Real


def positive(name: str, value: float) -> float:
    """Return `value` as a float, or raise ValueError unless it is finite and above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def count(name: str, value: int, most: int) -> int:
    """Return `value` as an int, or raise ValueError unless it is from 1 to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise ValueError(f"{name} must be an integer from 1 to {most:,}, not {value!r}.")
    return int(value)
