"""Problems to optimize: optical simulators, and the benchmarks built on them."""

from binopt.objectives._benchmarks import get_benchmark
from binopt.objectives._diode import GratingDiode
from binopt.objectives._filter import MultilayerFilter
from binopt.objectives._material import Material
from binopt.objectives._problem import Problem

__all__ = ["GratingDiode", "Material", "MultilayerFilter", "Problem", "get_benchmark"]
