"""Diffraction by a stack of layers that are periodic in x and uniform along the grooves.

The field along the grooves, u, obeys ∇·(p ∇u) + q u = 0 with lengths in units of λ / 2π:
(p, q) = (1, ε) in TE, where u is electric, and (1 / ε, 1) in TM, where it is magnetic.
The time convention is exp(−iωt). The method is finite elements across the period, with a
Dirichlet-to-Neumann map for each layer and half-space.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from binopt.objectives._elements import PeriodicElements
from binopt.objectives._slab import slab_blocks
from binopt.objectives._types import Complexes, Reals

Polarization: TypeAlias = Literal["TE", "TM"]

MAX_UNKNOWNS = 2000
MAX_SLICES = 1000
_MAX_DEPTH_DEGREE = 100


class Layer(NamedTuple):
    """A layer as `n_slices` equal slices, each with the blocks that `slab_blocks` returns."""

    near: Complexes
    far: Complexes
    n_slices: int


class Powers(NamedTuple):
    """Shares of the incident power. `backward` is for light from below, along the zero order."""

    forward: float
    backward: float
    reflected: float
    specular: float  # the zero order's part of `reflected`


class GratingSolver:
    """Solve any grating of given cells and materials for one plane wave from above.

    Parameters
    ----------
    cells_nm : ndarray
        The widths of the cells that make up a period. In a layer, a cell is of one material.
    indices : ndarray
        The refractive index of each material that layers may hold.
    n_top, n_bottom : float and complex
        The indices of the half-spaces. The backward power is defined only if both are real.
    wavelength_nm, angle_deg, polarization
        The wave, with its angle from the normal measured in the upper half-space.
    degree : int
        The degree of the polynomials across the period.
    """

    def __init__(
        self,
        cells_nm: Reals,
        indices: Complexes,
        *,
        n_top: float,
        n_bottom: complex,
        wavelength_nm: float,
        angle_deg: float,
        polarization: Polarization,
        degree: int,
    ) -> None:
        self._k0 = 2 * math.pi / wavelength_nm
        self._indices = indices
        media = np.array([*indices, n_top, n_bottom], dtype=complex)
        ones, permittivities = np.ones_like(media), media**2
        self._p: Complexes = ones if polarization == "TE" else 1 / permittivities
        self._q: Complexes = permittivities if polarization == "TE" else ones

        # No element is wider than a third of the shortest wavelength, or than two skin depths.
        splits = np.ceil(3 * cells_nm * np.abs(media).max() / wavelength_nm)
        if splits.sum() * degree > MAX_UNKNOWNS:
            raise ValueError(
                f"A period of {cells_nm.sum():g} nm at a wavelength of {wavelength_nm:g} nm and "
                f"resolution {degree} needs {splits.sum() * degree:,.0f} unknowns; the limit is "
                f"{MAX_UNKNOWNS:,}. Are all lengths in nm?"
            )
        self._cell_of = np.repeat(np.arange(len(cells_nm)), splits.astype(int))
        kx = n_top * math.sin(math.radians(angle_deg))
        self._elements = PeriodicElements(self._k0 * (cells_nm / splits)[self._cell_of], degree, kx)

        kx_squared, self._orders = _diffraction_orders(self._elements, kx)
        self._fastest_decay = math.sqrt(kx_squared.max() + np.abs(permittivities).max())
        kz = np.sqrt(permittivities[-2:, None] - kx_squared)
        self._y_top, self._y_bottom = self._p[-2:, None] * kz  # admittances, order by order
        self._top, self._bottom = (
            -1j * self._orders * y @ self._orders.conj().T for y in (self._y_top, self._y_bottom)
        )
        (
            self._propagating_top,
            self._propagating_bottom,
        ) = (  # the zero order, and all others that carry power
            np.union1d(0, np.flatnonzero(y.real > 0)) for y in (self._y_top, self._y_bottom)
        )

    def n_slices(self, thickness_nm: float) -> int:
        """Return how many slices a layer needs, or raise ValueError if it is too thick."""
        # The blocks have a pole where half a wave fits in, so slices stay under a quarter.
        quarter_waves = self._k0 * thickness_nm * self._indices.real.max() / (math.pi / 2)
        if quarter_waves > MAX_SLICES:
            raise ValueError(
                f"A layer of {thickness_nm:g} nm is {quarter_waves:,.0f} quarter-waves thick; "
                f"the limit is {MAX_SLICES:,}."
            )
        return max(1, math.ceil(quarter_waves))

    def layer(self, thickness_nm: float, materials: NDArray[np.int64]) -> Layer:
        """Return the layer whose cells hold `materials`, given as positions in ``indices``."""
        n_slices = self.n_slices(thickness_nm)
        thickness = self._k0 * thickness_nm / n_slices
        # A polynomial of degree m resolves a decay over 1 / m² of its interval.
        degree = 3 + math.ceil(math.sqrt(self._fastest_decay * thickness))
        p, q = self._p[materials[self._cell_of]], self._q[materials[self._cell_of]]
        near, far = slab_blocks(
            self._elements.matrix(stiffness=p, mass=-q),
            self._elements.matrix(mass=p),
            thickness,
            min(degree, _MAX_DEPTH_DEGREE),
        )
        return Layer(near, far, n_slices)

    def solve(self, layers: Sequence[Layer]) -> Powers:
        """Return where the power goes, for `layers` listed from the top."""
        # Sweep upwards. At each face, `below` is the admittance of everything under it, and
        # `to_bottom` maps its field to the amplitudes of the orders that leave at the bottom.
        below, to_bottom = self._bottom, self._orders[:, self._propagating_bottom].conj().T
        for near, far, n_slices in reversed(layers):
            for _ in range(n_slices):
                step_down = np.linalg.solve(near + below, -far)
                below, to_bottom = near + far @ step_down, to_bottom @ step_down

        # One column for each order that can arrive from above; column 0 is the incident wave.
        # Each is divided by its admittance, which vanishes at a Rayleigh anomaly.
        incoming = self._orders[:, self._propagating_top]
        fields = -2j * np.linalg.solve(self._top + below, incoming)
        y_top, y_bottom = (
            self._y_top[self._propagating_top].real,
            self._y_bottom[self._propagating_bottom].real,
        )
        transmitted = y_bottom[:, None] * np.abs(to_bottom @ fields) ** 2 * y_top
        on_top = incoming.conj().T @ fields[:, 0]
        on_top[0] -= 1 / y_top[0]  # take the incident wave out of the total field
        reflected = y_top * np.abs(on_top) ** 2 * y_top[0]
        # Reciprocity: T from order m above to order 0 below equals T along the reverse path.
        return Powers(transmitted[:, 0].sum(), transmitted[0].sum(), reflected.sum(), reflected[0])


def _diffraction_orders(elements: PeriodicElements, kx: float) -> tuple[Reals, Complexes]:
    """Return kx² of the plane waves that the elements can hold, the zero order first.

    The columns of the second result give their amplitudes: ``columns.conj().T @ field``.
    """
    mass = elements.matrix(mass=1.0)
    mean = mass @ elements.constant
    # Another order may share the zero order's kx²; shifting the latter to −1 keeps them unmixed.
    shift = (kx**2 + 1) * np.outer(mean, mean.conj()) / (elements.constant @ mean)
    kx_squared, waves = eigh(elements.matrix(stiffness=1.0) - shift, mass)
    kx_squared[0] = kx**2
    return kx_squared, mass @ waves
