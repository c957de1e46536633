"""Benchmarks whose design is a two-dimensional mask, with simple scalar physics."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import hankel1

from binopt._blas import one_blas_thread
from binopt.constraints import Connected, MinFeature, Mirror
from binopt.objectives._problem import Simulator
from binopt.objectives._types import Complexes, Outputs
from binopt.space import Binary, Levels, Space


class Demultiplexer(Simulator):
    """Thin rods that should send 1.31 µm to one point and 1.55 µm to another.

    The rods are point scatterers in two dimensions, coupled by the Foldy-Lax equations (Foldy,
    Phys. Rev. 67, 107, 1945). The output "intensity" is |field|² at the points A and B for 1.31 µm,
    and then for 1.55 µm. Lengths are in µm here.
    """

    _chunk_size = 64

    def __init__(self) -> None:
        self.space = Binary((10, 10))
        rods = 0.3 * (np.indices((10, 10)).reshape(2, -1).T - 4.5)
        points = np.vstack([rods, [(2.5, -0.8), (2.5, 0.8)]])
        k = 2 * np.pi / np.array([[1.31], [1.55]])
        distances = np.linalg.norm(points[:, None] - rods, axis=-1)
        green = np.where(distances > 0, hankel1(0, k[:, None] * distances), 0)
        incident = np.exp(1j * k * points[:, 0])
        t = 1j * np.sin(0.35) * np.exp(0.35j)  # a lossless rod with a phase shift of 0.35
        self._coupling = np.eye(len(rods)) / t - green[:, :-2]
        self._to_probes = green[:, -2:]
        self._at_rods, self._at_probes = incident[:, :-2, None], incident[:, -2:, None]

    def score(self, outputs: Mapping[str, Any]) -> Any:
        """Return minus the smaller of the two contrasts."""
        a_short, b_short, a_long, b_long = np.moveaxis(np.asarray(outputs["intensity"]), -1, 0)
        return -np.minimum(a_short - b_short, b_long - a_long)

    @one_blas_thread()
    def _simulate(self, levels: Levels) -> Outputs:
        fields = []
        for rods in map(np.flatnonzero, levels):
            coupling = self._coupling.take(rods, axis=1).take(rods, axis=2)
            amplitudes = np.linalg.solve(coupling, self._at_rods[:, rods])
            fields.append(self._at_probes + self._to_probes[:, :, rods] @ amplitudes)
        return {"intensity": np.abs(np.reshape(fields, (-1, 4))) ** 2}


class BeamSplitter(Simulator):
    """A binary phase mask that should split a beam equally into the nine central orders.

    The output "power" holds the orders (−1…1, −1…1) in the Fraunhofer approximation.
    """

    def __init__(self) -> None:
        self.space = Binary((12, 12))
        self._dft = _dft_rows(12, [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)])

    def score(self, outputs: Mapping[str, Any]) -> Any:
        """Return the mean squared relative deviation from equal shares."""
        return 9 * np.square(np.asarray(outputs["power"]) - 1 / 9).sum(axis=(-2, -1))

    def _simulate(self, levels: Levels) -> Outputs:
        amplitudes = np.vecdot(2.0 * levels[:, None] - 1, self._dft)
        return {"power": np.abs(amplitudes).reshape(-1, 3, 3) ** 2}


class SixPortSplitter(Simulator):
    """A phase mask that should feed six orders equally over a band, under fabrication rules.

    The output "power" has a row for each of 1450, 1470, … 1650 nm, and a column for each of the
    orders (0, −2), (0, 2), (−1, −1), (−1, 1), (1, −1) and (1, 1).
    """

    def __init__(self) -> None:
        rules = [Mirror(1), MinFeature(2), Connected(1)]
        self.space = Space(Binary((16, 16)), constraints=rules)
        self._dft = _dft_rows(16, [(0, -2), (0, 2), (-1, -1), (-1, 1), (1, -1), (1, 1)])
        # For bits, exp(iφx) = 1 + (exp(iφ) − 1) x, and the constant reaches only the zero order.
        phases = np.pi * 1550 / np.arange(1450, 1651, 20)
        self._contrasts = np.abs(np.exp(1j * phases[:, None]) - 1) ** 2

    def score(self, outputs: Mapping[str, Any]) -> Any:
        """Return −6 times the mean, over the wavelengths, of the weakest order."""
        return -6 * np.asarray(outputs["power"]).min(axis=-1).mean(axis=-1)

    def _simulate(self, levels: Levels) -> Outputs:
        powers = np.abs(np.vecdot(levels[:, None], self._dft)) ** 2
        return {"power": self._contrasts * powers[:, None]}


def _dft_rows(n: int, orders: list[tuple[int, int]]) -> Complexes:
    """Return the rows that map a flattened n × n mask to `orders` of its DFT, divided by n²."""
    cycles = np.dot(orders, np.indices((n, n)).reshape(2, -1)) / n
    return np.exp(-2j * np.pi * cycles) / n**2
