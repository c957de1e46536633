"""Refractive indices as functions of wavelength."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from numbers import Number
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Reals: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[np.complex128]

_EV_NM = 1239.84198  # a photon's energy in eV times its wavelength in nm


@dataclass(frozen=True)
class Material:
    """A refractive index n + ik over a range of wavelengths, where k > 0 absorbs.

    Parameters
    ----------
    name : str
        What the material is called in designs and in messages.
    formula : callable
        Maps an array of vacuum wavelengths in nm to indices.
    range_nm : (float, float), default=(0, inf)
        Where the formula holds. Any other wavelength is refused.

    Examples
    --------
    >>> silica = Material.builtin("SiO2")
    >>> print(silica.index(587.6).round(4))
    (1.4585+0j)
    >>> silica.index(0.5876)
    Traceback (most recent call last):
    ValueError: SiO2 is defined from 210 to 3710 nm, not at 0.5876 nm.
    """

    name: str
    formula: Callable[[Reals], ArrayLike] = field(repr=False)
    range_nm: tuple[float, float] = (0.0, math.inf)

    def __post_init__(self) -> None:
        if np.shape(self.range_nm) != (2,) or not 0 <= self.range_nm[0] <= self.range_nm[1]:
            raise ValueError(f"range_nm of {self.name} must be (low, high), not {self.range_nm}.")

    @classmethod
    def constant(cls, index: complex, *, name: str | None = None) -> Self:
        """Return a material with the same `index` at every wavelength."""
        if not isinstance(index, Number):
            raise TypeError(f"A material is a Material or a refractive index, not {index!r}.")
        material = cls(name or f"n={index:g}", partial(_constant, complex(index)))
        material.index(1.0)  # an impossible index is refused now, not at its first use
        return material

    @classmethod
    def sellmeier(
        cls, terms: Iterable[tuple[float, float]], *, name: str, range_nm: tuple[float, float]
    ) -> Self:
        """Return the material with n² = 1 + Σ B λ² / (λ² − C²), from `terms` (B, C in µm)."""
        return cls(name, partial(_sellmeier, _table(terms, "(B, C)")), range_nm)

    @classmethod
    def lorentz_drude(
        cls,
        plasma_ev: float,
        terms: Iterable[tuple[float, float, float]],
        *,
        name: str,
        range_nm: tuple[float, float],
    ) -> Self:
        """Return the metal with ε = 1 + Σ f ωp² / (ω0² − ω² − iΓω), from `terms` (f, ω0, Γ).

        Frequencies are in eV. The free electrons are the term with ω0 = 0.
        """
        return cls(name, partial(_lorentz_drude, plasma_ev, _table(terms, "(f, ω0, Γ)")), range_nm)

    @staticmethod
    def builtin(name: str) -> "Material":
        """Return a published fit: ``"Ag"`` (Rakić et al. 1998) or ``"SiO2"`` (Malitson 1965)."""
        if name not in _BUILTIN:
            raise ValueError(f"There is no built-in {name!r}; choose from {list(_BUILTIN)}.")
        return _BUILTIN[name]

    def index(self, wavelength_nm: ArrayLike) -> Complexes:
        """Return the complex index at each vacuum wavelength, in the shape of the argument."""
        wavelengths = np.asarray(wavelength_nm, dtype=float)
        low, high = self.range_nm
        inside = (wavelengths >= low) & (wavelengths <= high) & (wavelengths > 0)
        if not inside.all():
            raise ValueError(
                f"{self.name} is defined from {low:g} to {high:g} nm, "
                f"not at {wavelengths[~inside][0]:g} nm."
            )
        with np.errstate(divide="ignore", invalid="ignore"):  # a pole is reported below
            indices = np.full(wavelengths.shape, self.formula(wavelengths), dtype=complex)
        passive = np.isfinite(indices) & (indices.real >= 0) & (indices.imag >= 0) & (indices != 0)
        if not passive.all():
            raise ValueError(
                f"{self.name} has the index {indices[~passive][0]:g} at "
                f"{wavelengths[~passive][0]:g} nm. An index n + ik must be finite and not zero, "
                "with n ≥ 0 and k ≥ 0 (k > 0 absorbs)."
            )
        return indices[()]


MaterialLike: TypeAlias = Material | complex


def as_material(material: MaterialLike) -> Material:
    """Return a material as it is, and a number as the material of that constant index."""
    return material if isinstance(material, Material) else Material.constant(material)


def lossless_index(material: Material, wavelength_nm: ArrayLike, role: str) -> Reals:
    """Return the real index of a material whose `role` in a structure allows no absorption."""
    indices = material.index(wavelength_nm)
    if indices.imag.any():
        raise ValueError(
            f"{material.name} absorbs (k up to {indices.imag.max():g}), but {role} must not."
        )
    return indices.real


def _table(terms: Iterable[tuple[float, ...]], columns: str) -> Reals:
    rows = list(terms)
    width = columns.count(",") + 1
    if any(np.shape(row) != (width,) for row in rows):
        raise ValueError(f"Each term must be {columns}; got {rows}.")
    return np.array(rows, dtype=float).reshape(-1, width)


def _constant(index: complex, wavelength_nm: Reals) -> complex:
    return index


def _sellmeier(terms: Reals, wavelength_nm: Reals) -> Complexes:
    strength, resonance = terms.T
    squared = (wavelength_nm[..., None] / 1000) ** 2
    return np.sqrt(1 + (strength * squared / (squared - resonance**2)).sum(axis=-1) + 0j)


def _lorentz_drude(plasma_ev: float, terms: Reals, wavelength_nm: Reals) -> Complexes:
    strength, resonance, damping = terms.T
    energy = _EV_NM / wavelength_nm[..., None]
    responses = strength / (resonance**2 - energy**2 - 1j * damping * energy)
    return np.sqrt(1 + plasma_ev**2 * responses.sum(axis=-1))


_BUILTIN = {
    # Rakić, Djurišić, Elazar and Majewski, Appl. Opt. 37, 5271 (1998): the Lorentz-Drude fit.
    "Ag": Material.lorentz_drude(
        9.01,
        [
            (0.845, 0.0, 0.048),
            (0.065, 0.816, 3.886),
            (0.124, 4.481, 0.452),
            (0.011, 8.185, 0.065),
            (0.840, 9.083, 0.916),
            (5.646, 20.29, 2.419),
        ],
        name="Ag",
        range_nm=(248, 12_398),
    ),
    # Malitson, J. Opt. Soc. Am. 55, 1205 (1965): fused silica.
    "SiO2": Material.sellmeier(
        [(0.6961663, 0.0684043), (0.4079426, 0.1162414), (0.8974794, 9.896161)],
        name="SiO2",
        range_nm=(210, 3710),
    ),
}
