"""Refractive indices as functions of wavelength."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives import _dispersion
from binopt.objectives._checks import ROUNDING, check_covered
from binopt.objectives._curve import Curve
from binopt.objectives._fits import FITS
from binopt.objectives._material_files import joined, read_index
from binopt.objectives._types import Complexes, FilePath, Reals

_MAX_INCIDENT_K = 1e-4  # real glass has less; it is neglected in an incident medium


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
    source : str, optional
        The publication or the file that the data are from.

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
    source: str = field(default="", repr=False)
    _range_hint: str = field(default="", repr=False)  # added to the error for other wavelengths

    def __post_init__(self) -> None:
        if np.shape(self.range_nm) != (2,) or not 0 <= self.range_nm[0] <= self.range_nm[1]:
            raise ValueError(f"range_nm of {self.name} must be (low, high), not {self.range_nm}.")

    @classmethod
    def constant(cls, index: complex, *, name: str | None = None) -> Self:
        """Return a material with the same `index` at every wavelength."""
        if not isinstance(index, Number):
            raise TypeError(
                f"A material is a Material or a refractive index, not {index!r}. "
                "See Material.builtin and Material.from_file."
            )
        material = cls(name or f"n={index:g}", partial(_dispersion.constant, complex(index)))
        material.index(1.0)  # an impossible index is refused now, not at its first use
        return material

    @classmethod
    def table(cls, wavelength_nm: ArrayLike, n: ArrayLike, k: ArrayLike = 0, *, name: str) -> Self:
        """Return the material whose `n` and `k` are linear between the given wavelengths.

        A complex `n` stands for n + ik.
        """
        if np.iscomplexobj(n):
            n, k = np.real(np.asarray(n)), np.imag(np.asarray(n)) + np.asarray(k)
        fit = joined(name, *(Curve.through(name, wavelength_nm, part) for part in (n, k)))
        return cls(name, fit.formula, fit.range_nm)

    @classmethod
    def from_file(
        cls,
        path: FilePath,
        *,
        name: str | None = None,
        unit: str | None = None,
        ignore_k: bool = False,
    ) -> Self:
        """Read a file of the refractiveindex.info database, or a table such as a CSV file.

        Parameters
        ----------
        path : str or path
            A ``.yml`` or ``.yaml`` file is the database's, with any of its formulas and tables.
            Any other has the columns wavelength, n and, optionally, k.
        name : str, optional
            By default, the file's name without its suffix.
        unit : {"nm", "um", "mm", "m", "angstrom"}, optional
            That of a table's wavelengths, if its header does not say.
        ignore_k : bool, default=False
            Leave out the absorption, so that the material is defined wherever n is.

        Returns
        -------
        Material
            Defined where the file gives both n and, if it has any, k.
        """
        fit, hint = read_index(path, unit, ignore_k), ""
        if not ignore_k and (n_range := read_index(path, unit, True).range_nm) != fit.range_nm:
            hint = (
                f"Its file has n alone from {n_range[0]:g} to {n_range[1]:g} nm; "
                "Material.from_file(..., ignore_k=True) uses that, without absorption."
            )
        return cls(name or Path(path).stem, fit.formula, fit.range_nm, str(path), hint)

    @classmethod
    def sellmeier(
        cls, terms: Iterable[tuple[float, float]], *, name: str, range_nm: tuple[float, float]
    ) -> Self:
        """Return the material with n² = 1 + Σ B λ² / (λ² − C²), from `terms` (B, C in µm).

        Glass catalogues list C², in µm²; pass its root.
        """
        coefficients = np.append(0, _terms(terms, "(B, C)"))
        return cls(name, partial(_dispersion.numbered, 1, coefficients), range_nm)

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
        formula = partial(_dispersion.lorentz_drude, plasma_ev, _terms(terms, "(f, ω0, Γ)"))
        return cls(name, formula, range_nm)

    @staticmethod
    def builtin(name: str) -> "Material":
        """Return a published fit by its name.

        The metals are Ag and Au; the glasses BK7, SiO2 and soda-lime; and the other dielectrics
        Al2O3, AlN, HfO2, MgF2, Si3N4, TiO2, Y2O3, ZnS and ZrO2.
        """
        if name not in FITS:
            raise ValueError(f"There is no built-in {name!r}; choose from {sorted(FITS)}.")
        return Material(name, *FITS[name])

    def index(self, wavelength_nm: ArrayLike) -> Complexes:
        """Return the complex index at each vacuum wavelength, in the shape of the argument."""
        wavelengths = np.asarray(wavelength_nm, dtype=float)
        check_covered(self.name, self.range_nm, wavelengths, self._range_hint)
        with np.errstate(divide="ignore", invalid="ignore"):  # a pole is reported below
            indices = np.full(wavelengths.shape, self.formula(wavelengths), dtype=complex)
        for part in (indices.real, indices.imag):
            part[(part < 0) & (part >= -ROUNDING)] = 0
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


def with_distinct_names(materials: Iterable[MaterialLike]) -> tuple[Material, ...]:
    """Return the materials, renaming files of the same name after the folders that differ.

    The database of refractiveindex.info has both Ag/nk/Johnson.yml and Au/nk/Johnson.yml. Together
    they become "Ag/Johnson.yml" and "Au/Johnson.yml".
    """
    given = [as_material(material) for material in materials]
    counts = Counter(material.name for material in given)
    renamed: list[Material] = []
    for material in given:
        path = Path(material.source)
        if counts[material.name] > 1 and path.stem == material.name:
            files = [Path(m.source) for m in given if Path(m.source).stem == m.name == path.stem]
            folders = [
                folder
                for depth, folder in enumerate(path.parent.parts)
                if any(file.parts[depth : depth + 1] != (folder,) for file in files)
            ]
            material = replace(material, name=Path(*folders, path.name).as_posix())
        if any(material.name == earlier.name for earlier in renamed):
            raise ValueError(f"Two materials are called {material.name!r}; give one another name=.")
        renamed.append(material)
    return tuple(renamed)


def lossless_index(material: Material, wavelength_nm: ArrayLike, role: str) -> Reals:
    """Return the real index of an incident medium.

    Incident power is undefined in an absorber, so a small k is dropped and a large one refused.
    """
    indices = material.index(wavelength_nm)
    if indices.imag.max() > _MAX_INCIDENT_K:
        raise ValueError(
            f"{material.name} absorbs (k up to {indices.imag.max():g}), but {role} must not: "
            "light arrives through it."
        )
    return indices.real


def _terms(terms: Iterable[tuple[float, ...]], columns: str) -> Reals:
    rows = list(terms)
    width = columns.count(",") + 1
    if any(np.shape(row) != (width,) for row in rows):
        raise ValueError(f"Each term must be {columns}; got {rows}.")
    return np.array(rows, dtype=float).reshape(-1, width)
