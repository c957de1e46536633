"""Continuous piecewise polynomials across one period of a grating."""

from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from numpy.typing import NDArray

from binopt.objectives._types import Complexes, Reals


def _basis(points: Reals, degree: int) -> tuple[Reals, Reals]:
    """Return the basis on 0 ≤ x ≤ 1 and its derivatives, at `points` = 2 x − 1.

    The basis is hierarchical: 1 − x, `degree` − 1 bubble functions that vanish at both ends, and x.
    The bubbles are integrated Legendre polynomials, so their derivatives are orthonormal.
    """
    legendre = legvander(points, degree)
    norms = np.sqrt(2 * np.arange(1, degree) + 1)
    bubbles = (legendre[:, 2:] - legendre[:, :-2]) / (2 * norms)
    values = np.column_stack([(1 - points) / 2, bubbles, (1 + points) / 2])
    return values, np.column_stack([-legendre[:, 0], legendre[:, 1:-1] * norms, legendre[:, 0]])


@cache
def reference_element(degree: int) -> tuple[Reals, Reals, Reals]:
    """Return the integrals of f g, f g' and f' g' over [0, 1], for f and g in the basis."""
    points, weights = leggauss(degree + 1)
    values, derivatives = _basis(points, degree)

    def integral(f: Reals, g: Reals) -> Reals:
        # Rounding restores the exact zeros, which the elimination kernel skips.
        products = f.T * weights / 2 @ g
        return np.where(np.abs(products) < 1e-13, 0.0, products)

    return (
        integral(values, values),
        integral(values, derivatives),
        integral(derivatives, derivatives),
    )


class PeriodicElements:
    """The fields w(x) exp(i `kx` x), with w periodic and a polynomial on each element.

    Factoring out the phase makes the incident wave a constant w, which the basis holds exactly.
    `softening` multiplies the stiffness of the last bubble function of each element.

    Attributes
    ----------
    size : int
        The number of basis functions.
    """

    def __init__(self, widths: Reals, degree: int, kx: float, softening: float = 1.0) -> None:
        self.size = len(widths) * degree
        mass, mixed, stiffness = reference_element(degree)
        stiffness = stiffness.copy()
        stiffness[-2, -2] *= softening
        h = widths[:, None, None]
        self._mass = h * mass
        self._stiffness = stiffness / h + 1j * kx * (mixed.T - mixed) + kx**2 * self._mass

        # The node on the period's edge is numbered last, so that only its row and column fill in.
        unknowns = (degree * np.arange(len(widths))[:, None] + np.arange(-1, degree)) % self.size
        self._entries = (unknowns[:, :, None] * self.size + unknowns[:, None, :]).ravel()
        self._widths, self._degree, self._unknowns = widths, degree, unknowns

    def fourier(self, orders: NDArray[np.int64]) -> Complexes:
        """Return ∫ f exp(−2πi m x / L) dx / √L for each order m (rows) and basis function f."""
        points, weights = leggauss(self._degree + 8)
        period, h = self._widths.sum(), self._widths[:, None]
        x = h.cumsum(axis=0) + h * (points - 1) / 2
        waves = np.exp(-2j * np.pi * orders[:, None, None] * x / period) * (h * weights / 2)
        integrals = np.zeros((self.size, len(orders)), dtype=complex)
        parts = np.einsum("mep,pf->efm", waves, _basis(points, self._degree)[0])
        np.add.at(integrals, self._unknowns, parts)
        return integrals.T / np.sqrt(period)

    def matrix(self, *, mass: Complexes | float = 0, stiffness: Complexes | float = 0) -> Complexes:
        """Return the matrix of ∫ (mass v̄ u + stiffness v̄' u') dx, given per element or for all."""
        parts = np.reshape(mass, (-1, 1, 1)) * self._mass
        parts = parts + np.reshape(stiffness, (-1, 1, 1)) * self._stiffness
        matrix = np.zeros(self.size**2, dtype=complex)
        np.add.at(matrix, self._entries, parts.ravel())
        return matrix.reshape(self.size, self.size)
