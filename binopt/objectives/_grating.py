"""A grating that sends light into one diffraction order."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives._checks import count, positive, thicknesses
from binopt.objectives._grating_solver import Diffraction, Polarization
from binopt.objectives._material import MaterialLike, as_material, with_distinct_names
from binopt.objectives._pixel_grating import Media, PixelGrating
from binopt.objectives._types import Outputs
from binopt.space import Binary, Categorical, Levels

_SIDES = {"transmittance": "transmitted", "reflectance": "reflected"}


class Grating(PixelGrating):
    """Choose the pixels of a periodic stack so that it sends light into one diffraction order.

    The value is minus the share of the incident power in that order. The outputs are the powers
    ``"transmitted"`` and ``"reflected"``, and the complex ``"transmitted_amplitude"`` and
    ``"reflected_amplitude"``, each with one entry for each order that propagates on its side.

    Parameters
    ----------
    materials : sequence of Material or complex
        What a pixel can be made of. With two, a design holds bits: 0 for the first and 1 for the
        second. With more it holds their names.
    shape : int or (int, int)
        The pixels in a period, or (rows, pixels). The first row faces the light.
    period_nm, wavelength_nm : float
        The period, and the vacuum wavelength.
    row_nm : float or sequence of float
        The thickness of every row, or of each.
    spacers : dict of int to (Material or complex, float), optional
        Uniform layers. The key is the number of rows before the layer, and the value is its
        material and its thickness in nm.
    incident, substrate : Material or complex, default=1.0 and 1.45
        The half-spaces that the light comes from and goes into. Only the second may absorb.
    angle_deg : float, default=0
        The angle from the normal, in the incident medium and across the grooves. A positive one
        moves towards later pixels.
    polarization : {"TM", "TE"}, default="TM"
        Whether the magnetic or the electric field lies along the grooves.
    order : int, default=1
        The order to maximise. A positive one is turned towards later pixels.
    quantity : {"transmittance", "reflectance"}, default="transmittance"
        On which side that order leaves.
    neck : float, default=0.125
        As for `GratingDiode`. It applies to materials of negative permittivity.
    resolution : int, optional
        The degree of the polynomials across the period, up to 20. Time grows as its cube. By
        default it follows from the width of a pixel in wavelengths, and narrow dielectric pixels
        with an index ratio over 3 get a correction for the singular field at their corners.

    Attributes
    ----------
    space : Binary or Categorical
        The pixels, in `shape`.
    transmitted_orders, reflected_orders : ndarray of int
        The order of each entry of the outputs.

    Examples
    --------
    A glass staircase with steps of a quarter-wave of phase is a blazed grating:

    >>> grating = Grating([1, 1.5], (3, 4), period_nm=5000, row_nm=300, wavelength_nm=600)
    >>> stairs = [[0, 0, 0, 1], [0, 0, 1, 1], [0, 1, 1, 1]]
    >>> round(-grating(stairs), 1)
    0.7
    """

    def __init__(
        self,
        materials: Iterable[MaterialLike],
        shape: int | tuple[int, int],
        *,
        period_nm: float,
        row_nm: ArrayLike,
        wavelength_nm: float,
        spacers: Mapping[int, tuple[MaterialLike, float]] | None = None,
        incident: MaterialLike = 1.0,
        substrate: MaterialLike = 1.45,
        angle_deg: float = 0.0,
        polarization: Polarization = "TM",
        order: int = 1,
        quantity: str = "transmittance",
        neck: float = 0.125,
        resolution: int | None = None,
    ) -> None:
        self.materials = with_distinct_names(materials)
        if len(self.materials) < 2 or np.shape(shape) not in ((), (1,), (2,)):
            raise ValueError(
                "A grating needs two materials or more, and the shape n_pixels or (n_rows, "
                f"n_pixels), not {len(self.materials)} and {shape!r}."
            )
        n_rows, n_pixels = [1, *np.ravel(shape).tolist()][-2:]
        n_rows = count("The number of rows", n_rows, 100)
        media = {material.name: material for material in self.materials}
        self.space = Binary(shape) if len(media) == 2 else Categorical(list(media), shape=shape)
        films = {}
        for above, spacer in (spacers or {}).items():
            if not isinstance(spacer, tuple | list) or len(spacer) != 2:
                raise ValueError(f"A spacer is (material, thickness in nm), not {spacer!r}.")
            count("The number of rows before a spacer", above, n_rows, least=0)
            films[above] = len(media), float(thicknesses("A spacer's thickness", spacer[1], 1)[0])
            material = as_material(spacer[0])
            media[f"{material.name} (spacer {above})"] = material

        self.incident, self.substrate = as_material(incident), as_material(substrate)
        wavelength_nm = positive("wavelength_nm", wavelength_nm)
        super().__init__(
            media,
            [(material.index(wavelength_nm) ** 2).real < 0 for material in self.materials],
            shape=(n_rows, n_pixels),
            period_nm=period_nm,
            row_nm=row_nm,
            spacers=films,
            half_spaces=(self.incident, self.substrate),
            wave=(wavelength_nm, angle_deg, polarization),
            neck=neck,
            resolution=resolution,
        )

        self._propagates = dict(zip(_SIDES.values(), self._solver.propagates, strict=True))
        self.transmitted_orders = self._solver.orders[self._propagates["transmitted"]]
        self.reflected_orders = self._solver.orders[self._propagates["reflected"]]
        if quantity not in _SIDES:
            raise ValueError(f"quantity must be one of {list(_SIDES)}, not {quantity!r}.")
        self.order, self.quantity = order, quantity
        orders = self._solver.orders[self._propagates[_SIDES[quantity]]].tolist()
        if order not in orders:
            raise ValueError(
                f"order={order!r} does not propagate; the {_SIDES[quantity]} orders are {orders}."
            )
        self._position = orders.index(order)

    def score(self, outputs: Mapping[str, Any]) -> Any:
        """Return minus the power in the chosen order."""
        return -np.asarray(outputs[_SIDES[self.quantity]])[..., self._position]

    def _pixels(self, levels: Levels) -> Media:
        return levels.reshape(-1, self.n_pixels).astype(np.int64)

    def _outputs(self, diffractions: list[Diffraction]) -> Outputs:
        return {
            name: np.array([getattr(each, name)[propagates] for each in diffractions])
            for side, propagates in self._propagates.items()
            for name in (side, f"{side}_amplitude")
        }

    def __repr__(self) -> str:
        return (
            f"Grating({[material.name for material in self.materials]}, {self.space.shape}, "
            f"period_nm={self.period_nm:g}, wavelength_nm={self.wavelength_nm:g}, "
            f"order={self.order}, resolution={self.resolution})"
        )
