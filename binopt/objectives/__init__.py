"""Problems to optimize: optical simulators, an alloy, and the benchmarks built on them."""

from binopt.objectives._alloy import AlloyLattice
from binopt.objectives._benchmarks import get_benchmark
from binopt.objectives._diode import GratingDiode
from binopt.objectives._filter import MultilayerFilter
from binopt.objectives._grating import Grating
from binopt.objectives._grating_solver import Diffraction
from binopt.objectives._material import Material
from binopt.objectives._problem import Problem
from binopt.objectives._tolerance import Spread, Tolerance

__all__ = [
    "AlloyLattice",
    "Diffraction",
    "Grating",
    "GratingDiode",
    "Material",
    "MultilayerFilter",
    "Problem",
    "Spread",
    "Tolerance",
    "get_benchmark",
]
