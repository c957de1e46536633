"""What gratings made of rows of pixels share: their mesh, and solving them."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from numbers import Real
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt._blas import one_blas_thread
from binopt.objectives._checks import angles, count, positive, thicknesses
from binopt.objectives._errors import Errors
from binopt.objectives._etching import etch_grating
from binopt.objectives._grating_solver import Diffraction, GratingSolver, Layer, Polarization
from binopt.objectives._material import Material, lossless_index
from binopt.objectives._problem import Simulator
from binopt.objectives._types import Outputs, Reals
from binopt.space import Design, Levels

Media: TypeAlias = NDArray[np.int64]  # positions in a grating's list of materials
Wave: TypeAlias = tuple[float, float, Polarization]  # wavelength in nm, angle in degrees

_EDGE = 0.125  # the width of the cell at each edge of a pixel, as a share of the pixel
_UNKNOWNS_PER_WAVELENGTH = 24  # for resolution=None; our own tuning


class PixelGrating(Simulator):
    """A periodic stack of pixel rows and uniform spacers, under a plane wave from above.

    A subclass defines its space, `_pixels`, `_outputs` and `score`. `spacers` maps the number of
    rows above a spacer to its material (a position in `media`) and its thickness. `is_metal` says
    which of `media` get necks at their corners. The other parameters are those of `Grating`.
    """

    _chunk_size = 4

    def __init__(
        self,
        media: Mapping[str, Material],
        is_metal: ArrayLike,
        *,
        shape: tuple[int, int],
        period_nm: float,
        row_nm: ArrayLike,
        spacers: Mapping[int, tuple[int, float]],
        half_spaces: tuple[Material, Material],
        wave: Wave,
        neck: float,
        resolution: int | None,
    ) -> None:
        self._media, self._is_metal = dict(media), np.asarray(is_metal)
        self._half_spaces = half_spaces
        self.n_pixels = count("n_pixels", shape[1], 1000)
        self.period_nm = positive("period_nm", period_nm)
        self.wavelength_nm: float = positive("wavelength_nm", wave[0])
        self.angle_deg, self.polarization = wave[1:]
        if self.period_nm < self.wavelength_nm / 100:
            raise ValueError(
                f"period_nm={period_nm!r} is under 1% of the wavelength. Lengths are in nm."
            )
        rows_nm = thicknesses("row_nm", row_nm, shape[0])
        self.row_nm = rows_nm if np.ndim(row_nm) else float(rows_nm[0])
        self._splits = sorted(spacers)
        self._spacers = np.array([spacers[above][0] for above in self._splits], dtype=np.int64)
        self._layers_nm = np.insert(rows_nm, self._splits, [spacers[i][1] for i in self._splits])

        if not isinstance(neck, Real) or not (neck == 0 or 0.01 <= float(neck) <= 0.4):
            raise ValueError(f"neck must be 0, or from 0.01 to 0.4 of a pixel, not {neck!r}.")
        self.neck: float = float(neck)
        # Narrow cells at both edges of a pixel hold the necks, and resolve the field at corners.
        edge = self.neck or _EDGE
        shares = [edge, 1 - 2 * edge, edge] if self._is_metal.any() else [1.0]
        self._cells_nm: Reals = np.tile(shares, self.n_pixels) * self.period_nm / self.n_pixels
        self.resolution: int = count(
            "resolution", self._default_resolution() if resolution is None else resolution, 20
        )
        is_default = resolution is None and self.resolution == 3
        self._corrects_corners: bool = is_default and self._has_high_contrast_dielectrics()
        self._solver: GratingSolver = self._make_solver(self._cells_nm, wave)
        # Raises now, not at the first design, if a layer is too thick.
        self._solver.n_slices(self._layers_nm.max())
        # The spacers are the same in every design, so they are solved once.
        self._solved_spacers: dict[int, Layer] = {
            above + i: self._solver.layer(spacers[above][1], np.full(len(self._cells_nm), medium))
            for i, (above, medium) in enumerate(zip(self._splits, self._spacers, strict=True))
        }

    def diffraction(
        self,
        design: Design,
        wavelength_nm: float | None = None,
        *,
        angle_deg: float | None = None,
        polarization: Polarization | None = None,
    ) -> Diffraction:
        """Return the power and the amplitude of each diffraction order.

        Parameters
        ----------
        design : Design
            A design of `space`.
        wavelength_nm, angle_deg, polarization : optional
            One incident wave. By default, the problem's own.

        Returns
        -------
        Diffraction
        """
        cells = self._cells(self.space.levels([design])[0])
        wave = (
            self.wavelength_nm if wavelength_nm is None else wavelength_nm,
            self.angle_deg if angle_deg is None else angle_deg,
            self.polarization if polarization is None else polarization,
        )
        if wave == (self.wavelength_nm, self.angle_deg, self.polarization):
            return self._solve(self._solver, cells, self._layers_nm, self._solved_spacers)
        return self._solve(self._make_solver(self._cells_nm, wave), cells, self._layers_nm, {})

    def cross_section(self, design: Design) -> tuple[Reals, Reals, NDArray[np.str_]]:
        """Return one period as it is simulated, necks included: a grid of rectangles.

        Returns
        -------
        widths_nm, heights_nm : ndarray
            Of its columns, and of its rows and spacers from the top.
        media : ndarray of shape (rows, columns)
            The name of what fills each rectangle. In a `GratingDiode` the names are "metal",
            "dielectric", "cover" and "spacer".
        """
        cells = self._cells(self.space.levels([design])[0])
        return self._cells_nm.copy(), self._layers_nm.copy(), np.take(list(self._media), cells)

    @abstractmethod
    def _pixels(self, levels: Levels) -> Media:
        """Return the medium of each pixel of one design, as (rows, pixels)."""

    @abstractmethod
    def _outputs(self, diffractions: list[Diffraction]) -> Outputs:
        """Return the outputs, with one entry for each of `diffractions`."""

    def _simulate(self, levels: Levels) -> Outputs:
        return self._outputs(
            [
                self._solve(self._solver, cells, self._layers_nm, self._solved_spacers)
                for cells in map(self._cells, levels)
            ]
        )

    def _simulate_with_errors(self, levels: Levels, errors: Errors) -> Outputs:
        cells, diffractions = self._cells(levels), []
        background = self._cells(np.zeros_like(levels))[:, :1]
        if errors.etch_nm and self.space.n_columns != self.space.n_sites:
            raise ValueError("etch_nm needs a grating of two materials, a ridge and a groove.")
        wave = self.wavelength_nm, self.angle_deg, self.polarization
        for layers_nm, bias_nm in zip(*errors.draw(self._layers_nm), strict=True):
            solver, etched = self._solver, cells
            if bias_nm:
                cells_nm, is_ridge = etch_grating(self._cells_nm, cells != background, bias_nm)
                solver, etched = (
                    self._make_solver(cells_nm, wave),
                    np.where(is_ridge, 1, background),
                )
            diffractions.append(self._solve(solver, etched, layers_nm, {}))
        return self._outputs(diffractions)

    def _has_high_contrast_dielectrics(self) -> bool:
        pixel_media = list(self._media.values())[: len(self._is_metal)]
        indices = np.abs([medium.index(self.wavelength_nm) for medium in pixel_media])
        return not self._is_metal.any() and indices.max() > 3 * indices.min()

    def _default_resolution(self) -> int:
        n = max(abs(medium.index(self.wavelength_nm)) for medium in self._media.values())
        wavelengths = min(n * self._cells_nm.max() / self.wavelength_nm, 1 / 3)  # in one element
        return max(1 + math.ceil(_UNKNOWNS_PER_WAVELENGTH * wavelengths), 3)

    @one_blas_thread()
    def _make_solver(self, cells_nm: Reals, wave: Wave) -> GratingSolver:
        wavelength_nm, angle_deg, polarization = wave
        if angles(angle_deg).ndim:
            raise ValueError(f"angle_deg must be one number, not {angle_deg!r}.")
        if polarization not in ("TE", "TM"):
            raise ValueError(f'polarization must be "TE" or "TM", not {polarization!r}.')
        wavelength_nm = positive("wavelength_nm", wavelength_nm)
        n_top, n_bottom = self._half_space_indices(wavelength_nm)
        return GratingSolver(
            cells_nm,
            np.array([medium.index(wavelength_nm) for medium in self._media.values()]),
            n_top=n_top,
            n_bottom=n_bottom,
            wavelength_nm=wavelength_nm,
            angle_deg=angle_deg,
            polarization=polarization,
            degree=self.resolution,
            correct_corners=self._corrects_corners and polarization == "TM",
        )

    def _half_space_indices(self, wavelength_nm: float) -> tuple[float, complex]:
        top, bottom = self._half_spaces
        n_top = float(lossless_index(top, wavelength_nm, "the incident medium"))
        return n_top, complex(bottom.index(wavelength_nm))

    def _cells(self, levels: Levels) -> Media:
        """Return the medium of each cell of each layer, necks and spacers included."""
        pixels = self._pixels(levels)
        cells = np.repeat(pixels, len(self._cells_nm) // self.n_pixels, axis=1)
        if self.neck and self._is_metal.any():
            metal = self._is_metal[pixels]
            upper, lower = metal[:-1], metal[1:]
            in_contact = ~np.isin(np.arange(1, len(pixels)), self._splits)[:, None]
            for edge, shift in ((0, 1), (2, -1)):
                is_neck = in_contact & upper & ~lower & np.roll(lower & ~upper, shift, axis=1)
                np.copyto(cells[1:, edge::3], np.roll(pixels[1:], shift, axis=1), where=is_neck)
        return np.insert(cells, self._splits, self._spacers[:, None], axis=0)

    @staticmethod
    @one_blas_thread()
    def _solve(
        solver: GratingSolver, cells: Media, layers_nm: Reals, solved: Mapping[int, Layer]
    ) -> Diffraction:
        return solver.solve(
            [solved.get(i) or solver.layer(nm, cells[i]) for i, nm in enumerate(layers_nm) if nm]
        )
