"""The standard problems, by name."""

import re
from collections.abc import Callable

import numpy as np

from binopt.objectives._alloy import AlloyLattice
from binopt.objectives._diode import GratingDiode
from binopt.objectives._filter import MultilayerFilter
from binopt.objectives._material import Material
from binopt.objectives._problem import Problem
from binopt.objectives._synthetic import LowAutocorrelation, NKLandscape, SpinGlass
from binopt.objectives._types import Reals
from binopt.space import Seed


def get_benchmark(name: str, seed: Seed = 0) -> Problem:
    """Return a standard problem. All of them are minimised.

    Parameters
    ----------
    name : str
        ``"diode"`` or ``"alloy"``; or ``"filter2-N"``, ``"filter4-N"``, ``"labs-N"``, ``"glass-N"``
        or ``"nk-N"``, with the number of bits in place of N.
    seed : int, default=0
        Draws the instance of ``glass-N`` and ``nk-N``. The other problems have only one.

    Returns
    -------
    Problem

    Examples
    --------
    >>> barker = [1, 1, 1, 1, 1, 0, 0, 1, 1, 0, 1, 0, 1]
    >>> round(get_benchmark("labs-13")(barker), 2)
    -14.08
    """
    if name == "diode":
        return GratingDiode(metal=Material.constant(0.1241 + 3.7293j, name="Ag at 600 nm"))
    if name == "alloy":
        return AlloyLattice(["Al", "Ti", "Cr", "Mo"], _ALTICRMO, n_cells=4)
    sized = re.fullmatch(r"(\w+)-([1-9][0-9]*)", str(name))
    if sized is None or sized[1] not in _FAMILIES:
        names = ", ".join(f"{family}-N" for family in _FAMILIES)
        raise ValueError(
            f"There is no benchmark {name!r}. Choose from diode, {names} and alloy, "
            "where N is the number of bits."
        )
    return _FAMILIES[sized[1]](int(sized[2]), seed)


def _titania_index(wavelength_nm: Reals) -> Reals:
    # Devore's formula for rutile with an extra λ² in the numerator. It reproduces the paper's
    # published data but describes no real material, so it stays private to the benchmarks.
    squared = (wavelength_nm / 1000) ** 2
    return np.sqrt(5.913 + 0.2441 * squared / (squared - 0.0803))


# The benchmarks are defined by these formulas over all of this range, whatever the fits cover.
_SOLAR_NM = (300.0, 2500.0)
_TIO2 = Material("TiO2", _titania_index, _SOLAR_NM)
_SIO2 = Material.builtin("SiO2")
_SI3N4 = Material.sellmeier(  # Luke 2015
    [(3.0249, 0.1353406), (40314, 1239.842)], name="Si3N4", range_nm=_SOLAR_NM
)
_AL2O3 = Material.sellmeier(  # Malitson and Dodge 1972, extraordinary ray
    [(1.5039759, 0.0740288), (0.55069141, 0.1216529), (6.5927379, 20.072248)],
    name="Al2O3",
    range_nm=_SOLAR_NM,
)


# The first two shells of the AlTiCrMo example of BraWl (arXiv:2503.13235), in its units.
_ALTICRMO = [
    [
        [-0.724, -2.393, -0.527, 3.645],
        [-2.393, 5.149, -0.732, -2.023],
        [-0.527, -0.732, 1.178, 0.081],
        [3.645, -2.023, 0.081, -1.703],
    ],
    [
        [1.540, 0.367, 0.226, -2.133],
        [0.367, 1.288, -0.509, -1.145],
        [0.226, -0.509, 1.007, -0.724],
        [-2.133, -1.145, -0.724, 4.002],
    ],
]


def _solar_filter(materials: list[Material], n_bits: int) -> MultilayerFilter:
    n_layers, spare_bits = divmod(n_bits, (len(materials) - 1).bit_length())
    if spare_bits:
        raise ValueError(f"filter4-N has two bits a layer, so N must be even, not {n_bits}.")
    return MultilayerFilter(materials, n_layers, thickness_nm=1200, incident=1.40, substrate=1.45)


_FAMILIES: dict[str, Callable[[int, Seed], Problem]] = {
    "filter2": lambda n_bits, seed: _solar_filter([_TIO2, _SIO2], n_bits),
    "filter4": lambda n_bits, seed: _solar_filter([_SIO2, _SI3N4, _AL2O3, _TIO2], n_bits),
    "labs": lambda n_bits, seed: LowAutocorrelation(n_bits),
    "glass": SpinGlass,
    "nk": NKLandscape,
}
