"""A metal grating that passes light one way."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt.objectives._checks import count, positive
from binopt.objectives._grating import GratingSolver, Layer, Polarization, Powers
from binopt.objectives._material import Material, MaterialLike, Reals, as_material, lossless_index
from binopt.objectives._problem import Problem
from binopt.space import Binary, Design, Levels, Values

_DIELECTRIC, _METAL, _AIR = range(3)
_SILVER = Material.builtin("Ag")


class GratingDiode(Problem):
    """Place metal pixels so that a grating transmits from the air but not from the substrate.

    The value is 1 − (T_forward − T_backward), where T sums all propagating orders. From the top
    come air, two rows of pixels, a dielectric spacer, two more rows, and a dielectric half-space.
    A 1 is metal; a 0 is air in the first row and dielectric in the others.

    Parameters
    ----------
    n_pixels : int, default=10
        The number of pixels in a period.
    period_nm, row_nm, spacer_nm : float, default=450, 20 and 50
        The period, and the thickness of a row of pixels and of the spacer.
    metal : Material or complex, default=Material.builtin("Ag")
        What a 1 is made of.
    dielectric : Material or float, default=1.45
        The spacer, the substrate and the filling. It must not absorb.
    wavelength_nm : float, default=600
        The vacuum wavelength.
    angle_deg : float, default=0
        The angle of the forward light from the normal, in the air and across the grooves; a
        positive one moves towards later pixels. Backward light retraces the zero order's path.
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
    space : Binary
        The pixels, in shape ``(4, n_pixels)``, top row first.

    Examples
    --------
    Without metal only the surface of the glass is left, which passes 4 n / (1 + n)² both ways:

    >>> diode = GratingDiode()
    >>> forward, backward = diode.transmittance([[0] * 10] * 4, [500, 600])
    >>> forward.round(4), backward.round(4)
    (array([0.9663, 0.9663]), array([0.9663, 0.9663]))
    """

    _chunk_size = 4

    def __init__(
        self,
        *,
        n_pixels: int = 10,
        period_nm: float = 450.0,
        row_nm: float = 20.0,
        spacer_nm: float = 50.0,
        metal: MaterialLike = _SILVER,
        dielectric: MaterialLike = 1.45,
        wavelength_nm: float = 600.0,
        angle_deg: float = 0.0,
        polarization: Polarization = "TM",
        neck: float = 0.125,
        resolution: int = 3,
    ) -> None:
        self.space = Binary((4, count("n_pixels", n_pixels, 200)))
        self.period_nm = positive("period_nm", period_nm)
        self.row_nm = positive("row_nm", row_nm)
        self.spacer_nm = positive("spacer_nm", spacer_nm)
        self.metal, self.dielectric = as_material(metal), as_material(dielectric)
        self.wavelength_nm = positive("wavelength_nm", wavelength_nm)
        if self.period_nm < self.wavelength_nm / 100:
            raise ValueError(
                f"period_nm={period_nm!r} is under 1% of the wavelength. Lengths are in nm."
            )
        self.angle_deg, self.polarization = angle_deg, polarization
        if not isinstance(neck, Real) or not (neck == 0 or 0.01 <= float(neck) <= 0.4):
            raise ValueError(f"neck must be 0, or from 0.01 to 0.4 of a pixel, not {neck!r}.")
        self.neck: float = float(neck)
        self.resolution: int = count("resolution", resolution, 20)
        self._lit: tuple[GratingSolver, Layer] = self._illuminate(
            wavelength_nm, angle_deg, polarization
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
        design : array-like of shape (4, n_pixels)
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
        levels = self.space.levels([design])[0]
        waves = np.broadcast(
            self.wavelength_nm if wavelength_nm is None else wavelength_nm,
            self.angle_deg if angle_deg is None else angle_deg,
        )
        polarization = self.polarization if polarization is None else polarization
        powers = [
            self._powers(levels, *self._illuminate(wavelength, angle, polarization))
            for wavelength, angle in waves
        ]
        forward = np.reshape([power.forward for power in powers], waves.shape)
        backward = np.reshape([power.backward for power in powers], waves.shape)
        return forward[()], backward[()]

    def _evaluate(self, levels: Levels) -> Values:
        powers = [self._powers(design, *self._lit) for design in levels]
        return np.array([1 - (power.forward - power.backward) for power in powers])

    def _illuminate(
        self, wavelength_nm: float, angle_deg: float, polarization: Polarization
    ) -> tuple[GratingSolver, Layer]:
        """Return what all designs share under one wave: the solver, and the spacer."""
        if not isinstance(angle_deg, Real) or not abs(angle_deg) <= 89.99:
            raise ValueError(f"angle_deg must be from -89.99 to 89.99, not {angle_deg!r}.")
        if polarization not in ("TE", "TM"):
            raise ValueError(f'polarization must be "TE" or "TM", not {polarization!r}.')
        dielectric = float(lossless_index(self.dielectric, wavelength_nm, "the dielectric"))
        # Narrow cells at both edges of a pixel hold the necks, and resolve the field at corners.
        edge = self.neck or 0.125
        n_pixels = self.space.shape[1]
        cells_nm = np.tile([edge, 1 - 2 * edge, edge], n_pixels) * self.period_nm / n_pixels
        solver = GratingSolver(
            cells_nm,
            np.array([dielectric, self.metal.index(wavelength_nm), 1.0]),
            n_top=1.0,
            n_bottom=dielectric,
            wavelength_nm=positive("wavelength_nm", wavelength_nm),
            angle_deg=angle_deg,
            polarization=polarization,
            degree=self.resolution,
        )
        solver.n_slices(self.row_nm)  # refuses too thick a row before the first design does
        return solver, solver.layer(self.spacer_nm, np.full(len(cells_nm), _DIELECTRIC))

    def _powers(self, levels: Levels, solver: GratingSolver, spacer: Layer) -> Powers:
        cells = _cell_materials(levels.reshape(self.space.shape), necks=self.neck > 0)
        rows = [solver.layer(self.row_nm, materials) for materials in cells]
        return solver.solve([*rows[:2], spacer, *rows[2:]])

    def __repr__(self) -> str:
        return (
            f"GratingDiode(n_pixels={self.space.shape[1]}, period_nm={self.period_nm:g}, "
            f"metal={self.metal!r}, wavelength_nm={self.wavelength_nm:g}, "
            f"angle_deg={self.angle_deg:g}, polarization={self.polarization!r}, "
            f"resolution={self.resolution})"
        )


def _cell_materials(pixels: Levels, *, necks: bool) -> NDArray[np.int64]:
    """Return the material in the left edge, middle and right edge of each pixel, row by row."""
    metal = pixels == 1
    cells = np.repeat(metal[:, :, None], 3, axis=2)
    if necks:
        upper, lower = metal[0::2], metal[1::2]
        for edge, shift in ((0, 1), (2, -1)):
            cells[1::2, :, edge] |= upper & np.roll(lower & ~upper, shift, axis=1)
    background = np.array([_AIR, _DIELECTRIC, _DIELECTRIC, _DIELECTRIC])
    return np.where(cells.reshape(4, -1), _METAL, background[:, None])
