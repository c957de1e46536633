"""The standard problems, by name."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from binopt.objectives._alloy import AlloyLattice
from binopt.objectives._diode import GratingDiode
from binopt.objectives._filter import MultilayerFilter
from binopt.objectives._grating import Grating
from binopt.objectives._masks import BeamSplitter, Demultiplexer, SixPortSplitter
from binopt.objectives._material import Material
from binopt.objectives._problem import Problem
from binopt.objectives._synthetic import LowAutocorrelation, NKLandscape, SpinGlass
from binopt.objectives._types import Outputs, Reals
from binopt.space import Design, Levels, Seed, Values


def get_benchmark(name: str, seed: Seed = 0, **parameters: Any) -> Problem:
    """Return a standard problem. All are minimised, except that ``"window"`` has two goals.

    Parameters
    ----------
    name : str
        One of ``"alloy"``, ``"demux"``, ``"diode"``, ``"six-ports"``, ``"splitter"`` and
        ``"window"``. Or ``"filter2-N"``, ``"filter4-N"``, ``"labs-N"``, ``"glass-N"`` or
        ``"nk-N"``, with the number of bits in place of N. Or ``"deflector-λ-θ"``, with 900, 1000
        or 1100 nm in place of λ and 50, 60 or 70 degrees in place of θ.
    seed : int, default=0
        Draws the instance of ``glass-N`` and ``nk-N``. The other problems have only one.
    **parameters
        Replace those of the problem's `MultilayerFilter`, `Grating`, `GratingDiode` or
        `AlloyLattice`. For example, ``resolution=1`` makes a cheaper and less exact diode.

    Returns
    -------
    Problem

    Examples
    --------
    >>> barker = [1, 1, 1, 1, 1, 0, 0, 1, 1, 0, 1, 0, 1]
    >>> round(get_benchmark("labs-13")(barker), 2)
    -14.08
    """
    problem, defaults = _definition(str(name), seed)
    return problem(**defaults | parameters)


def _definition(name: str, seed: Seed) -> tuple[Callable[..., Problem], dict[str, Any]]:
    """Return the class of a benchmark, and its parameters."""
    match [int(part) if re.fullmatch("[1-9][0-9]*", part) else part for part in name.split("-")]:
        case ["alloy"]:
            return AlloyLattice, {"elements": ["Al", "Ti", "Cr", "Mo"], "pair_energies": _ALTICRMO}
        case ["deflector", 900 | 1000 | 1100 as wavelength_nm, 50 | 60 | 70 as angle_deg]:
            return Grating, _deflector(int(wavelength_nm), int(angle_deg))
        case ["demux"]:
            return Demultiplexer, {}
        case ["diode"]:
            return GratingDiode, {"metal": Material.constant(0.1241 + 3.7293j, name="Ag at 600 nm")}
        case ["filter2", int(n_bits)]:
            return MultilayerFilter, _solar_filter([_TIO2, _SIO2], n_bits)
        case ["filter4", int(n_bits)]:
            return MultilayerFilter, _solar_filter([_SIO2, _SI3N4, _AL2O3, _TIO2], n_bits)
        case ["glass", int(n_bits)]:
            return SpinGlass, {"n_bits": n_bits, "seed": seed}
        case ["labs", int(n_bits)]:
            return LowAutocorrelation, {"n_bits": n_bits}
        case ["nk", int(n_bits)]:
            return NKLandscape, {"n_bits": n_bits, "seed": seed}
        case ["six", "ports"]:
            return SixPortSplitter, {}
        case ["splitter"]:
            return BeamSplitter, {}
        case ["window"]:
            return Window, _definition("filter4-48", seed)[1]
    raise ValueError(
        f"There is no benchmark {name!r}. Choose from alloy, demux, diode, six-ports, splitter and "
        "window; filter2-N, filter4-N, labs-N, glass-N and nk-N, where N is the number of bits; "
        "and deflector-λ-θ, where λ is 900, 1000 or 1100 and θ is 50, 60 or 70."
    )


class Window(MultilayerFilter):
    """A coating with two goals: maximise the output "visible", and minimise "infrared".

    It has no single value. Calling it returns both outputs, and `evaluate_rows` two columns.
    """

    def __call__(self, design: Design) -> Any:
        """Return the outputs of one design."""
        return self.outputs(design)

    def score(self, outputs: Mapping[str, Any]) -> Any:
        """Return the two goals."""
        return {name: outputs[name] for name in ("visible", "infrared")}

    def _outputs(self, stacks: Levels, layers_nm: Reals) -> Outputs:
        return self.score(super()._outputs(stacks, layers_nm))

    def _evaluate(self, levels: Levels) -> Values:
        return np.stack(list(self._simulate(levels).values()), axis=-1)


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


def _solar_filter(materials: list[Material], n_bits: int) -> dict[str, Any]:
    n_layers, spare_bits = divmod(n_bits, (len(materials) - 1).bit_length())
    if spare_bits:
        raise ValueError(f"filter4-N has two bits a layer, so N must be even, not {n_bits}.")
    # The stack has MultilayerFilter's default thickness, 1,200 nm.
    return {"materials": materials, "n_layers": n_layers, "incident": 1.40, "substrate": 1.45}


def _deflector(wavelength_nm: int, angle_deg: int) -> dict[str, Any]:
    """Return a grating of Seo et al., ACS Photonics, doi:10.1021/acsphotonics.1c00839."""
    silicon = {900: 3.635, 1000: 3.58595, 1100: 3.55173}[wavelength_nm]
    return {
        "materials": [Material.constant(1.0, name="air"), Material.constant(silicon, name="Si")],
        "shape": 64,
        "period_nm": wavelength_nm / np.sin(np.radians(angle_deg)),
        "row_nm": 325,
        "wavelength_nm": wavelength_nm,
        "incident": 1.45,
        "substrate": 1.0,
    }
