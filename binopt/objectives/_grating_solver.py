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
from scipy.linalg import eigh, null_space

from binopt.objectives._elements import PeriodicElements
from binopt.objectives._slab import modal_blocks, slab_blocks
from binopt.objectives._types import Complexes, Reals

Polarization: TypeAlias = Literal["TE", "TM"]

MAX_UNKNOWNS = 2000
MAX_SLICES = 1000
_MAX_DEPTH_DEGREE = 100
# In TM the field is singular at the corners of dielectrics, where polynomials are too stiff; this
# shifts every resonance. On narrow elements the cubic term is excited almost only by the corners,
# so a lower stiffness for it stands in for the missing higher terms. The factor is our own tuning,
# against degree 8 on random silicon gratings.
_SOFTENING = 0.3


class Layer(NamedTuple):
    """A layer as `n_slices` equal slices, each with the blocks that `slab_blocks` returns."""

    near: Complexes
    far: Complexes
    n_slices: int


class Diffraction(NamedTuple):
    """The diffraction orders of a grating.

    Order m has the phase exp(i (k_x + 2π m / period) x), with x = 0 at the start of the first
    pixel. So positive orders are turned towards later pixels.

    Attributes
    ----------
    orders : ndarray of int
        Those that propagate in either half-space, in rising order.
    transmitted_amplitude, reflected_amplitude : ndarray of complex
        For each order, the field along the grooves on the face that it leaves, relative to the
        incident field on the first face. It is scaled so that its squared modulus is the share of
        the incident power, and is 0 for an order that does not propagate on that side.
    backward : float
        The total transmittance for light that comes back along the transmitted zero order.
    """

    orders: NDArray[np.int64]
    transmitted_amplitude: Complexes
    reflected_amplitude: Complexes
    backward: float

    @property
    def transmitted(self) -> Reals:
        """The share of the incident power in each transmitted order."""
        return np.abs(self.transmitted_amplitude) ** 2

    @property
    def reflected(self) -> Reals:
        """The share of the incident power in each reflected order."""
        return np.abs(self.reflected_amplitude) ** 2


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
    correct_corners : bool, default=False
        Apply `_SOFTENING`. It is meant for silicon and the like in TM, at degree 3.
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
        correct_corners: bool = False,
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
        widths = self._k0 * (cells_nm / splits)[self._cell_of]
        self._elements = PeriodicElements(widths, degree, kx, _SOFTENING if correct_corners else 1)

        # The grating equation gives kx of each order.
        step, n_largest = wavelength_nm / cells_nm.sum(), max(n_top, complex(n_bottom).real)
        self._zero = math.floor((n_largest + kx) / step)  # the position of order 0
        self.orders = np.arange(-self._zero, math.floor((n_largest - kx) / step) + 1)
        kx_squared, waves = _plane_waves(self._elements, self.orders)
        kx_squared = np.append((kx + step * self.orders) ** 2, kx_squared)
        self._fastest_decay = math.sqrt(kx_squared.max() + np.abs(permittivities).max())
        admittances = self._p[-2:, None] * np.sqrt(permittivities[-2:, None] - kx_squared)
        self._top, self._bottom = (-1j * waves * y @ waves.conj().T for y in admittances)
        self._waves = waves[:, : len(self.orders)]
        self._y_top, self._y_bottom = admittances[:, : len(self.orders)].real
        self.propagates = self._y_bottom > 0, self._y_top > 0  # transmitted, reflected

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
        n_slices, media = self.n_slices(thickness_nm), materials[self._cell_of]
        h = self._elements.matrix(stiffness=self._p[media], mass=-self._q[media])
        p = self._elements.matrix(mass=self._p[media])
        # Without loss the eigenproblem is Hermitian, and cheaper than several slices.
        if n_slices > 1 and not self._indices[materials].imag.any():
            return Layer(*modal_blocks(h, p, self._k0 * thickness_nm))
        thickness = self._k0 * thickness_nm / n_slices
        # A polynomial of degree m resolves a decay over 1 / m² of its interval.
        degree = 3 + math.ceil(math.sqrt(self._fastest_decay * thickness))
        return Layer(*slab_blocks(h, p, thickness, min(degree, _MAX_DEPTH_DEGREE)), n_slices)

    def solve(self, layers: Sequence[Layer]) -> Diffraction:
        """Return the diffraction orders of `layers`, listed from the top."""
        # Sweep upwards. At each face, `below` is the admittance of everything under it, and
        # `to_bottom` maps its field to the amplitudes of the orders that leave at the bottom.
        below, to_bottom = self._bottom, self._waves.conj().T
        for near, far, n_slices in reversed(layers):
            for _ in range(n_slices):
                step_down = np.linalg.solve(near + below, -far)
                below, to_bottom = near + far @ step_down, to_bottom @ step_down

        # One column for each order that may arrive from above, with unit power.
        top, bottom = np.sqrt(self._y_top), np.sqrt(self._y_bottom.clip(min=0))
        fields = -2j * np.linalg.solve(self._top + below, self._waves * top)
        transmitted = bottom[:, None] * (to_bottom @ fields)
        reflected = top * (self._waves.conj().T @ fields[:, self._zero])
        reflected[self._zero] -= 1  # the total field includes the incident wave
        # Reciprocity: T from order m above to order 0 below equals T along the reverse path.
        backward = float(np.sum(np.abs(transmitted[self._zero]) ** 2))
        return Diffraction(self.orders, transmitted[:, self._zero], reflected, backward)


def _plane_waves(elements: PeriodicElements, orders: NDArray[np.int64]) -> tuple[Reals, Complexes]:
    """Return an orthonormal basis of the half-spaces: `orders` first, then evanescent waves.

    The first result is kx² of the evanescent waves. The columns of the second give all amplitudes:
    ``columns.conj().T @ field``.
    """
    mass, fourier = elements.matrix(mass=1.0), elements.fourier(orders)
    # The elements hold the orders only approximately. Löwdin's symmetric orthonormalisation of
    # their projections makes the discrete problem conserve power exactly.
    overlaps, axes = eigh(fourier @ np.linalg.solve(mass, fourier.conj().T))
    propagating = fourier.conj().T @ (axes / np.sqrt(overlaps)) @ axes.conj().T
    rest = null_space(fourier)
    stiffness = elements.matrix(stiffness=1.0)
    kx_squared, waves = eigh(rest.conj().T @ stiffness @ rest, rest.conj().T @ mass @ rest)
    return kx_squared, np.hstack([propagating, mass @ rest @ waves])
