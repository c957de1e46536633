"""Formulas for a refractive index. Each takes its parameters, then vacuum wavelengths in nm."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives._types import Complexes, Reals

_EV_NM = 1239.84198  # a photon's energy in eV times its wavelength in nm


def constant(index: complex, wavelength_nm: Reals) -> complex:
    """Return `index`, whatever the wavelength."""
    return index


def n_plus_ik(
    n: Callable[[Reals], ArrayLike], k: Callable[[Reals], ArrayLike], wavelength_nm: Reals
) -> Complexes:
    """Join two functions that give the real and the imaginary part."""
    return np.add(n(wavelength_nm), np.multiply(1j, k(wavelength_nm)))


def lorentz_drude(plasma_ev: float, terms: Reals, wavelength_nm: Reals) -> Complexes:
    """Return the root of ε = 1 + Σ f ωp² / (ω0² − ω² − iΓω), for rows (f, ω0, Γ) in eV."""
    strength, resonance, damping = terms.T
    energy = _EV_NM / wavelength_nm[..., None]
    responses = strength / (resonance**2 - energy**2 - 1j * damping * energy)
    return np.sqrt(1 + plasma_ev**2 * responses.sum(axis=-1))


def tauc_lorentz_below_gap(terms: Reals, wavelength_nm: Reals) -> Reals:
    """Return n of Tauc-Lorentz oscillators, rows (A, E0, C, Eg) in eV, below all their gaps Eg.

    Im ε is that of Jellison and Modine, Appl. Phys. Lett. 69, 371 (1996). Re ε is its
    Kramers-Kronig integral, which has no pole below the gap, by Gauss quadrature in Eg / E.
    """
    strength, center, width, gap = terms.T[:, :, None]
    points, weights = np.polynomial.legendre.leggauss(64)
    energy = 2 * gap / (points + 1)
    lorentz = strength * center * width / ((energy**2 - center**2) ** 2 + (width * energy) ** 2)
    residues = lorentz * (energy - gap) ** 2 * weights * energy**2 / (np.pi * gap)
    photon = (_EV_NM / wavelength_nm) ** 2
    poles = zip(residues.flat, energy.flat, strict=True)
    return np.sqrt(1 + sum(residue / (pole**2 - photon) for residue, pole in poles))


# How many coefficients each formula of the refractiveindex.info database may have.
N_COEFFICIENTS = {1: 17, 2: 17, 3: 17, 4: 17, 5: 11, 6: 11, 7: 6, 8: 4, 9: 6}


def numbered(number: int, coefficients: Reals, wavelength_nm: Reals) -> ArrayLike:
    """Evaluate a formula of refractiveindex.info, as its "Dispersion formulas" sheet defines it.

    The sheet's C1 is ``coefficients[0]``, those left out are zero, and its λ is in µm.
    """
    c = np.pad(coefficients, (0, max(0, N_COEFFICIENTS[number] - len(coefficients))))
    um = wavelength_nm / 1000
    um2 = um**2
    match number:
        case 1:  # Sellmeier
            squared = 1 + c[0] + sum(b * um2 / (um2 - pole**2) for b, pole in _terms(c[1:]))
        case 2:  # Sellmeier, with the poles already squared
            squared = 1 + c[0] + sum(b * um2 / (um2 - pole) for b, pole in _terms(c[1:]))
        case 3:  # polynomial
            squared = c[0] + _powers(c[1:], um)
        case 4:  # the database's own
            poles = sum(b * um**p / (um2 - pole**q) for b, p, pole, q in _terms(c[1:9], 4))
            squared = c[0] + poles + _powers(c[9:], um)
        case 5:  # Cauchy
            return c[0] + _powers(c[1:], um)
        case 6:  # gases
            return 1 + c[0] + sum(b / (pole - 1 / um2) for b, pole in _terms(c[1:]))
        case 7:  # Herzberger
            pole = 1 / (um2 - 0.028)
            return c[0] + c[1] * pole + c[2] * pole**2 + c[3] * um2 + c[4] * um2**2 + c[5] * um2**3
        case 8:  # "retro", for (n² − 1) / (n² + 2)
            ratio = c[0] + c[1] * um2 / (um2 - c[2]) + c[3] * um2
            squared = (1 + 2 * ratio) / (1 - ratio)
        case 9:  # "exotic"
            squared = c[0] + c[1] / (um2 - c[2]) + c[3] * (um - c[4]) / ((um - c[4]) ** 2 + c[5])
    return np.sqrt(squared + 0j)


def _terms(coefficients: Reals, width: int = 2) -> Iterator[Reals]:
    """Yield the terms whose first coefficient is not zero; the others could evaluate to 0 / 0."""
    return (term for term in coefficients.reshape(-1, width) if term[0])


def _powers(coefficients: Reals, um: Reals) -> Reals | float:
    return sum(factor * um**power for factor, power in _terms(coefficients))
