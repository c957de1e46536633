"""Checks of the numbers that describe a structure."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives._types import Reals

_ATOM_NM = 0.3
ROUNDING = 1e-9  # a value this little outside its range, such as k = −1e-17, is on the bound


def positive(name: str, value: float) -> float:
    """Return `value` as a float, or raise ValueError unless it is finite and above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def count(name: str, value: int, most: int, *, least: int = 1) -> int:
    """Return `value` as an int, or raise ValueError unless it is from `least` to `most`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise ValueError(f"{name} must be an integer from {least} to {most:,}, not {value!r}.")
    return int(value)


def numbers(name: str, values: ArrayLike) -> Reals:
    """Return `values` as a new, read-only array of floats, or raise ValueError."""
    try:
        array = np.asarray(values)
    except ValueError:  # rows of different lengths
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a number or an array of numbers, not {values!r}.")
    array = array.astype(float)
    array.flags.writeable = False
    return array


def thicknesses(name: str, values: ArrayLike, n: int) -> Reals:
    """Return `n` thicknesses, from one for all or from one for each."""
    array = numbers(name, values)
    if array.shape not in ((), (n,)) or not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(f"{name} must be a positive number, or {n} of them, not {values!r}.")
    check_in_nm(name, array.max())
    return np.broadcast_to(array, n)


def check_in_nm(name: str, thickest: float) -> None:
    """Raise ValueError for layers thinner than an atom, which suggests a wrong unit."""
    if thickest < _ATOM_NM:
        raise ValueError(
            f"{name} makes layers of {thickest:g} nm, thinner than an atom. Lengths are in nm."
        )


def angles(values: ArrayLike) -> Reals:
    """Return angles of incidence in degrees, or raise ValueError at grazing incidence."""
    array = numbers("angle_deg", values)
    if not array.size or not (np.abs(array) <= 89.99).all():
        raise ValueError(f"angle_deg must be from -89.99 to 89.99, not {values!r}.")
    return array


def check_covered(
    name: str, range_nm: tuple[float, float], wavelengths_nm: Reals, hint: str = ""
) -> None:
    """Raise ValueError if the data called `name` would have to be extrapolated."""
    low, high = range_nm
    inside = (wavelengths_nm >= low) & (wavelengths_nm <= high) & (wavelengths_nm > 0)
    if not inside.all():
        raise ValueError(
            f"{name} is defined from {low:g} to {high:g} nm, "
            f"not at {wavelengths_nm[~inside][0]:g} nm. {hint}".rstrip()
        )
