"""A window coating that passes one band of sunlight and reflects the rest."""

from collections.abc import Iterable

import numpy as np

from binopt.objectives._checks import count, positive
from binopt.objectives._material import MaterialLike, Reals, as_material, lossless_index
from binopt.objectives._problem import Problem
from binopt.objectives._transfer_matrix import layer_matrices, transmittances
from binopt.space import Categorical, Design, Levels, Values


class MultilayerFilter(Problem):
    """Choose the material of each layer so that a stack transmits only one band of sunlight.

    The value is 10 Σ [S (T − T_ideal)]² / Σ S² over 300, 301, … 2500 nm, where S is the solar
    irradiance and T the coherent transmittance at normal incidence. Nothing may absorb.

    Parameters
    ----------
    materials : sequence of Material or float
        What a layer can be made of. A design holds their names, the lit layer first.
    n_layers : int
        The number of layers, all equally thick.
    thickness_nm : float, default=1200
        The thickness of the whole stack.
    incident, substrate : Material or float, default=1.0 and 1.45
        The half-spaces that the light comes from and goes into.
    band_nm : (float, float), default=(400, 750)
        The wavelengths to transmit, ends included.

    Attributes
    ----------
    space : Categorical
        The names of the materials, in shape ``(n_layers,)``.
    wavelengths_nm : ndarray of shape (2201,)
        Where the spectra are sampled.
    irradiance : ndarray of shape (2201,)
        S: the global-tilt spectrum of ASTM G173, in W / (m² nm).
    ideal_transmittance : ndarray of shape (2201,)
        T_ideal: 1 in the band and 0 elsewhere.

    Examples
    --------
    A quarter-wave layer of index √1.45 reflects nothing at 600 nm:

    >>> from binopt.objectives import Material
    >>> n = 1.45**0.5
    >>> coating = MultilayerFilter([Material.constant(n, name="AR")], 1, thickness_nm=150 / n)
    >>> coating.transmittance(["AR"])[coating.wavelengths_nm == 600]
    array([1.])
    """

    _chunk_size = 32

    def __init__(
        self,
        materials: Iterable[MaterialLike],
        n_layers: int,
        *,
        thickness_nm: float = 1200.0,
        incident: MaterialLike = 1.0,
        substrate: MaterialLike = 1.45,
        band_nm: tuple[float, float] = (400.0, 750.0),
    ) -> None:
        self.materials = tuple(map(as_material, materials))
        self.n_layers = count("n_layers", n_layers, 10_000)
        self.thickness_nm = positive("thickness_nm", thickness_nm)
        self.incident, self.substrate = as_material(incident), as_material(substrate)
        self.space = Categorical([material.name for material in self.materials], shape=n_layers)

        self.wavelengths_nm = np.arange(300.0, 2501.0)
        self.ideal_transmittance = _band(self.wavelengths_nm, band_nm)
        indices = np.array(
            [
                lossless_index(material, self.wavelengths_nm, "the materials of a MultilayerFilter")
                for material in (self.incident, self.substrate, *self.materials)
            ]
        )
        self._n_in, self._n_out = indices[:2]
        self._matrices = layer_matrices(indices[2:], thickness_nm / n_layers, self.wavelengths_nm)
        self.irradiance = _solar_irradiance(self.wavelengths_nm)
        self._weights = 10 * self.irradiance**2 / np.sum(self.irradiance**2)

    def transmittance(self, design: Design) -> Reals:
        """Return the transmitted share of the power at each of `wavelengths_nm`."""
        return self._transmittances(self.space.levels([design]))[0]

    def _transmittances(self, levels: Levels) -> Reals:
        return transmittances(levels, self._matrices, self._n_in, self._n_out)

    def _evaluate(self, levels: Levels) -> Values:
        errors = self._transmittances(levels)
        errors -= self.ideal_transmittance
        # One dot product a design, so that its value does not depend on the batch it is in.
        return np.vecdot(np.square(errors, out=errors), self._weights)

    def __repr__(self) -> str:
        names = list(self.space.categories)
        return f"MultilayerFilter({names}, {self.n_layers}, thickness_nm={self.thickness_nm:g})"


def _band(wavelengths_nm: Reals, band_nm: tuple[float, float]) -> Reals:
    if np.shape(band_nm) == (2,):
        inside = (wavelengths_nm >= band_nm[0]) & (wavelengths_nm <= band_nm[1])
        if inside.any():
            return inside.astype(float)
    raise ValueError(
        f"band_nm must be (low, high) and overlap {wavelengths_nm[0]:g} to "
        f"{wavelengths_nm[-1]:g} nm, not {band_nm!r}."
    )


def _solar_irradiance(wavelengths_nm: Reals) -> Reals:
    from pvlib.spectrum import get_reference_spectra  # slow to import, and only filters need it

    spectrum = get_reference_spectra(standard="ASTM G173-03")["global"]
    return np.interp(wavelengths_nm, spectrum.index, spectrum)
