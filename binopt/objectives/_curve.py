"""A quantity that is known at some wavelengths."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives._checks import check_covered
from binopt.objectives._types import Reals


@dataclass(frozen=True, eq=False)
class Curve:
    """A piecewise linear function of the wavelength. A repeated wavelength makes a step."""

    name: str
    wavelengths_nm: Reals
    values: Reals

    @classmethod
    def through(cls, name: str, wavelength_nm: ArrayLike, values: ArrayLike) -> "Curve":
        """Return the curve through points that are given in any order."""
        x, y = np.array(wavelength_nm, dtype=float), np.array(values, dtype=float)
        if x.ndim != 1 or not x.size or y.shape not in (x.shape, ()):
            raise ValueError(
                f"{name} needs a list of wavelengths and one value for each, "
                f"not the shapes {x.shape} and {y.shape}."
            )
        y = np.broadcast_to(y, x.shape)
        if (bad := ~(np.isfinite(x) & (x > 0) & np.isfinite(y))).any():
            raise ValueError(
                f"{name} has {y[bad][0]:g} at {x[bad][0]:g} nm; "
                "values must be finite, and wavelengths positive."
            )
        if x[0] > x[-1]:
            x, y = x[::-1], y[::-1]
        order = np.argsort(x, kind="stable")
        x, y = x[order], y[order]
        if (clash := (np.diff(x) == 0) & (np.diff(y) != 0) & (np.diff(order) > 1)).any():
            raise ValueError(f"{name} has two different values at {x[1:][clash][0]:g} nm.")
        return cls(name, x, y)

    @property
    def range_nm(self) -> tuple[float, float]:
        """The first and the last wavelength."""
        return float(self.wavelengths_nm[0]), float(self.wavelengths_nm[-1])

    def __call__(self, wavelength_nm: Reals) -> Reals:
        """Interpolate, but never extrapolate."""
        check_covered(self.name, self.range_nm, wavelength_nm)
        return np.interp(wavelength_nm, self.wavelengths_nm, self.values)
