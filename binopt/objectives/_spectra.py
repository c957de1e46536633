"""The target spectrum of a coating, and the weight of each wavelength."""

from functools import cache
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives._checks import ROUNDING, numbers
from binopt.objectives._curve import Curve
from binopt.objectives._table import SCALED, Table, has_word, read_text
from binopt.objectives._types import FilePath, Reals

SOLAR_BANDS_NM = {"visible": (400, 750), "infrared": (751, 2500), "solar": (300, 2500)}

_HEADINGS = {
    "transmittance": r"t[sp]?|trans|transmi\w+",
    "reflectance": r"r[sp]?|refl|reflect\w+",
    "absorptance": r"a|absorpt\w+|emissivity|emittance",
    "weighting": r"w|weight\w*|irradiance",
}
_NO_SHARE = r"abs|absorbance|od|density|db|log\d*|cm|phase"  # most are logarithms


def read_spectrum(path: FilePath, role: str) -> Curve:
    """Return the column of a file that is headed as `role`, or else its only column of values."""
    table = Table(read_text(path), str(path), [role])
    is_target, own = role != "weighting", _HEADINGS[role]
    found = table.find(own + "|target" * is_target)
    heading, *others = [found] if found else table.headings
    is_another = has_word(heading, "|".join(_HEADINGS.values())) and not has_word(heading, own)
    if others or (is_target and is_another):
        raise ValueError(f"{path} has the columns {table.headings}, but none is {role!r}.")
    if (
        is_target
        and "%" not in heading
        and (has_word(heading, _NO_SHARE) or SCALED.search(heading))
    ):
        raise ValueError(f"{path} has the column {heading!r}; give the {role} as 0 to 1, or in %.")
    return table.curve(heading)


def samples(target: Curve) -> Reals:
    """Return the wavelengths of a target's file, or raise ValueError if it has a step."""
    wavelengths_nm = target.wavelengths_nm
    if (is_step := (np.diff(wavelengths_nm) == 0) & (np.diff(target.values) != 0)).any():
        raise ValueError(
            f"{target.name} has a step at {wavelengths_nm[1:][is_step][0]:g} nm, so its rows are "
            "corners and no samples. Give wavelengths_nm, the wavelengths to simulate."
        )
    return np.unique(wavelengths_nm)


def band(band_nm: ArrayLike, wavelengths_nm: Reals) -> Reals:
    """Return 1 within (low, high), or within any of several such bands, and 0 elsewhere."""
    ends = numbers("band_nm", band_nm)
    if ends.ndim in (1, 2) and ends.shape[-1] == 2 and ends.size:
        low, high = ends.reshape(-1, 2).T[:, :, None]
        inside = (wavelengths_nm >= low) & (wavelengths_nm <= high)
        if inside.any(axis=1).all():
            return inside.any(axis=0).astype(float)
    raise ValueError(
        f"band_nm must be (low, high), or a list of those, and overlap {wavelengths_nm.min():g} "
        f"to {wavelengths_nm.max():g} nm, not {band_nm!r}."
    )


def checked_target(target: ArrayLike | Curve, wavelengths_nm: Reals, n_angles: int) -> Reals:
    """Return shares of the power, by wavelength or by angle and wavelength."""
    values = _sampled("target", target, wavelengths_nm, n_angles)
    if (bad := ~((values >= -ROUNDING) & (values <= 1 + ROUNDING))).any():
        raise ValueError(
            f"target must be from 0 to 1, not {values[bad][0]:g}. "
            'In a file, put "%" in the heading of percentages.'
        )
    return values


def checked_weighting(
    weighting: ArrayLike | FilePath, wavelengths_nm: Reals, n_angles: int
) -> Reals:
    """Return the weights that a name, a file or an array stands for."""
    spectrum: ArrayLike | Curve
    if not isinstance(weighting, str | PathLike):
        spectrum = weighting
    elif weighting in ("solar", "uniform"):
        spectrum = sunlight() if weighting == "solar" else 1.0
    else:
        try:
            spectrum = read_spectrum(weighting, "weighting")
        except FileNotFoundError as error:
            raise FileNotFoundError(
                f'weighting is "solar", "uniform", an array or a file; there is no {weighting!r}.'
            ) from error
    values = _sampled("weighting", spectrum, wavelengths_nm, n_angles)
    if not (
        np.isfinite(values).all() and values.min() >= -ROUNDING * values.max() and values.any()
    ):
        raise ValueError(
            "weighting must be finite, never negative and somewhere positive, "
            f"but is from {values.min():g} to {values.max():g}."
        )
    return values


@cache
def sunlight() -> Curve:
    """Return the global-tilt irradiance of ASTM G173, in W / (m² nm)."""
    from pvlib.spectrum import get_reference_spectra  # slow to import, and only filters need it

    spectrum = get_reference_spectra(standard="ASTM G173-03")["global"]
    return Curve.through('Sunlight (weighting="solar")', spectrum.index, spectrum)


def solar_weights(wavelengths_nm: Reals) -> dict[str, Reals]:
    """Return, for each of `SOLAR_BANDS_NM` that is sampled, weights that average T under sunlight.

    The mean is Σ S T / Σ S in steps of 1 nm, with T linear between the given wavelengths. A band
    counts as sampled if 99% of its sunlight lies between wavelengths at most 100 nm apart.
    """
    known, first = np.unique(wavelengths_nm, return_index=True)
    weights: dict[str, Any] = {}
    if len(known) < 2:
        return weights
    for name, (low, high) in SOLAR_BANDS_NM.items():
        grid = np.arange(low, high + 1.0)
        sun = sunlight()(grid)
        left = np.searchsorted(known[1:-1], grid)
        gaps = np.diff(known)[left]
        is_sampled = (grid >= known[0]) & (grid <= known[-1]) & (gaps <= 100)
        if sun[is_sampled].sum() >= 0.99 * sun.sum():
            right_share = ((grid - known[left]) / gaps).clip(0, 1)
            positions = first[np.append(left, left + 1)]
            shares = np.append(sun * (1 - right_share), sun * right_share) / sun.sum()
            weights[name] = np.bincount(positions, shares, minlength=len(wavelengths_nm))
    return weights


def _sampled(name: str, spectrum: ArrayLike | Curve, wavelengths_nm: Reals, n_angles: int) -> Reals:
    values = spectrum(wavelengths_nm) if isinstance(spectrum, Curve) else numbers(name, spectrum)
    n = len(wavelengths_nm)
    if values.shape not in ((), (n,), (n_angles, 1), (n_angles, n)):
        raise ValueError(
            f"{name} must be one number, or have the shape ({n},) of the wavelengths, or "
            f"({n_angles}, {n}) with the angles, not {values.shape}."
        )
    return np.broadcast_to(values, (*values.shape[:-1], n))
