"""A metal grating that passes light one way."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt.objectives._checks import check_in_nm, count, positive
from binopt.objectives._grating_solver import Diffraction, Polarization
from binopt.objectives._material import Material, MaterialLike, as_material, lossless_index
from binopt.objectives._pixel_grating import Media, PixelGrating
from binopt.objectives._types import Outputs, Reals
from binopt.space import Binary, Design, Levels, Space

_MEDIA = "dielectric", "metal", "cover", "spacer"
_DIELECTRIC, _METAL, _COVER, _SPACER = range(len(_MEDIA))
_SILVER = Material.builtin("Ag")


class GratingDiode(PixelGrating):
    """Place metal pixels so that a grating transmits from above but not from below.

    The value is 1 − (T_forward − T_backward), where T sums all propagating orders. From the top
    come the cover, rows of pixels, a spacer, more rows, and the substrate. A 1 is metal; a 0 is
    the cover in the first row and the dielectric in the others. The outputs are ``"forward"``,
    ``"backward"`` and ``"reflected"``.

    Parameters
    ----------
    n_pixels : int, default=10
        The number of pixels in a period.
    n_rows : (int, int), default=(2, 2)
        The number of rows above the spacer, and below it. The second may be 0.
    period_nm, spacer_nm : float, default=450 and 50
        The period, and the thickness of the spacer.
    row_nm : float or sequence of float, default=20
        The thickness of every row, or of each from the top.
    metal : Material or complex, default=Material.builtin("Ag")
        What a 1 is made of.
    dielectric : Material or complex, default=1.45
        What a 0 is made of, below the first row.
    spacer : Material or complex, optional
        By default, the dielectric.
    cover, substrate : Material or float, default=1.0 and the dielectric
        The half-spaces above and below. Light arrives through both, so they must not absorb.
    wavelength_nm : float, default=600
        The vacuum wavelength.
    angle_deg : float, default=0
        The angle of the forward light from the normal, in the cover and across the grooves; a
        positive one moves towards later pixels. Backward light comes along the zero order.
    polarization : {"TM", "TE"}, default="TM"
        Whether the magnetic or the electric field lies along the grooves.
    neck : float, default=0.125
        Where two metal pixels meet at a corner alone, the lower one is widened by this share of a
        pixel (0.01 to 0.4), to lie under the upper one. 0 leaves the bare contact, where the TM
        field is singular and T does not converge.
    resolution : int, default=3
        The degree of the polynomials across the period, up to 20. Time grows as its cube.

    Attributes
    ----------
    space : Space
        The pixels, as ``Binary((rows, n_pixels))``, top row first. Its canonical form makes the
        cyclic shifts of a design the same design, and at normal incidence its mirror image too.

    Examples
    --------
    Without metal only the surface of the glass is left, which passes 4 n / (1 + n)² both ways:

    >>> diode = GratingDiode()
    >>> forward, backward = diode.transmittance([[0] * 10] * 4, [500, 600])
    >>> forward.round(4), backward.round(4)
    (array([0.9663, 0.9663]), array([0.9663, 0.9663]))
    """

    def __init__(
        self,
        *,
        n_pixels: int = 10,
        n_rows: tuple[int, int] = (2, 2),
        period_nm: float = 450.0,
        row_nm: ArrayLike = 20.0,
        spacer_nm: float = 50.0,
        metal: MaterialLike = _SILVER,
        dielectric: MaterialLike = 1.45,
        spacer: MaterialLike | None = None,
        cover: MaterialLike = 1.0,
        substrate: MaterialLike | None = None,
        wavelength_nm: float = 600.0,
        angle_deg: float = 0.0,
        polarization: Polarization = "TM",
        neck: float = 0.125,
        resolution: int = 3,
    ) -> None:
        if np.shape(n_rows) != (2,):
            raise ValueError(f"n_rows must be (above the spacer, below it), not {n_rows!r}.")
        above, below = n_rows
        self.n_rows = count("n_rows[0]", above, 25), count("n_rows[1]", below, 25, least=0)
        self.spacer_nm = positive("spacer_nm", spacer_nm)
        check_in_nm("spacer_nm", self.spacer_nm)
        self.metal, self.dielectric = as_material(metal), as_material(dielectric)
        self.spacer = self.dielectric if spacer is None else as_material(spacer)
        self.cover = as_material(cover)
        self.substrate = self.dielectric if substrate is None else as_material(substrate)
        super().__init__(
            {name: getattr(self, name) for name in _MEDIA},
            [name == "metal" for name in _MEDIA],
            shape=(sum(self.n_rows), count("n_pixels", n_pixels, 200)),
            period_nm=period_nm,
            row_nm=row_nm,
            spacers={above: (_SPACER, self.spacer_nm)},
            half_spaces=(self.cover, self.substrate),
            wave=(wavelength_nm, angle_deg, polarization),
            neck=neck,
            resolution=resolution,
        )
        self.space = Space(
            Binary((sum(self.n_rows), self.n_pixels)),
            canonical=least_shift if angle_deg else least_shift_or_mirror,
        )

    def transmittance(
        self,
        design: Design,
        wavelength_nm: ArrayLike | None = None,
        *,
        angle_deg: ArrayLike | None = None,
        polarization: Polarization | None = None,
    ) -> tuple[Reals, Reals]:
        """Return the forward and the backward transmittance of a design.

        Parameters
        ----------
        design : array-like of shape (rows, n_pixels)
            The pixels.
        wavelength_nm, angle_deg : float or array-like, optional
            Broadcast against each other. By default, the problem's own.
        polarization : {"TM", "TE"}, optional
            By default, the problem's own.

        Returns
        -------
        forward, backward : float or ndarray
            In the shape of the wavelengths and angles.
        """
        powers = self._spectra(design, wavelength_nm, angle_deg, polarization)
        return powers["forward"], powers["backward"]

    def reflectance(
        self,
        design: Design,
        wavelength_nm: ArrayLike | None = None,
        *,
        angle_deg: ArrayLike | None = None,
        polarization: Polarization | None = None,
    ) -> Reals:
        """Return the share of the forward light that is reflected, into any order.

        The parameters are those of `transmittance`.
        """
        return self._spectra(design, wavelength_nm, angle_deg, polarization)["reflected"]

    def score(self, outputs: Mapping[str, Any]) -> Any:
        """Return 1 − (forward − backward)."""
        return 1 - (outputs["forward"] - outputs["backward"])

    def _spectra(
        self,
        design: Design,
        wavelength_nm: ArrayLike | None,
        angle_deg: ArrayLike | None,
        polarization: Polarization | None,
    ) -> Outputs:
        waves = np.broadcast(
            self.wavelength_nm if wavelength_nm is None else wavelength_nm,
            self.angle_deg if angle_deg is None else angle_deg,
        )
        diffractions = [
            self.diffraction(design, wavelength, angle_deg=angle, polarization=polarization)
            for wavelength, angle in waves
        ]
        outputs = self._outputs(diffractions)
        return {name: each.reshape(waves.shape)[()] for name, each in outputs.items()}

    def _outputs(self, diffractions: list[Diffraction]) -> Outputs:
        return {
            "forward": np.array([each.transmitted.sum() for each in diffractions]),
            "backward": np.array([each.backward for each in diffractions]),
            "reflected": np.array([each.reflected.sum() for each in diffractions]),
        }

    def _pixels(self, levels: Levels) -> Media:
        pixels = np.where(levels.reshape(-1, self.n_pixels) == 1, _METAL, _DIELECTRIC)
        pixels[0, pixels[0] == _DIELECTRIC] = _COVER
        return pixels

    def _half_space_indices(self, wavelength_nm: float) -> tuple[float, complex]:
        below = "the dielectric" if self.substrate is self.dielectric else "the substrate"
        return (
            float(lossless_index(self.cover, wavelength_nm, "the cover")),
            float(lossless_index(self.substrate, wavelength_nm, below)),
        )

    def __repr__(self) -> str:
        return (
            f"GratingDiode(n_pixels={self.n_pixels}, period_nm={self.period_nm:g}, "
            f"metal={self.metal!r}, wavelength_nm={self.wavelength_nm:g}, "
            f"angle_deg={self.angle_deg:g}, polarization={self.polarization!r}, "
            f"resolution={self.resolution})"
        )


def least_shift(design: Design) -> Design:
    """Return the cyclic shift of a grating that comes first in lexicographic order."""
    return _least(_shifts(design))


def least_shift_or_mirror(design: Design) -> Design:
    """Return the first of the cyclic shifts of a grating and of its mirror image."""
    shifts = _shifts(design)
    return _least(np.vstack([shifts, shifts[:, :, ::-1]]))


def _shifts(design: Design) -> NDArray[np.uint8]:
    pixels = np.asarray(design, dtype=np.uint8)
    columns = np.arange(pixels.shape[1])
    return pixels.take(columns[:, None] + columns, axis=1, mode="wrap").swapaxes(0, 1)


def _least(designs: NDArray[np.uint8]) -> Design:
    return min(designs, key=np.ndarray.tobytes).astype(np.int64)
