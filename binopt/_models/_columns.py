"""Between the outputs of trials and the columns of real numbers that a regressor learns."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._inputs import Outputs

OUTLIER = 100.0  # in widths of the middle 80% of a column; what lies further out is moved to there
QUANTILE_SAMPLES = 100
N_SWAPS = 6  # trials with which the latest exchanges each output


class Columns:
    """The columns of some named outputs. A complex entry has three: real, imaginary, magnitude."""

    def __init__(self, names: Sequence[str], trials: Sequence[Outputs]) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.places: dict[str, slice] = {}
        self.complex_names: set[str] = set()
        self.size = 0
        for name in names:
            values = [each[name] for each in trials if name in each]
            self.shapes[name], width = np.shape(values[0]), np.size(values[0])
            if np.iscomplexobj(values):
                self.complex_names.add(name)
                width *= 3
            self.places[name], self.size = slice(self.size, self.size + width), self.size + width

    def table(self, trials: Sequence[Outputs]) -> NDArray[np.float64]:
        """Return a row for each trial. An entry that is missing or not finite gets the median."""
        table = np.empty((len(trials), self.size))
        for name, place in self.places.items():
            missing = np.full(self.shapes[name], np.nan)
            entries = np.reshape([each.get(name, missing) for each in trials], (len(trials), -1))
            if name in self.complex_names:
                entries = np.hstack([entries.real, entries.imag, np.abs(entries)])
            table[:, place] = entries
        table[~np.isfinite(table)] = np.nan
        ordered = np.sort(table[:: math.ceil(len(table) / QUANTILE_SAMPLES)], axis=0)
        counts = (~np.isnan(ordered)).sum(axis=0)
        ranks = np.round(np.outer([0.1, 0.5, 0.9], counts - 1)).astype(int)
        low, median, high = np.nan_to_num(np.take_along_axis(ordered, ranks, 0)).clip(-1e150, 1e150)
        reach = np.where(high > low, OUTLIER * (high - low), 1e150)
        return np.where(np.isnan(table), median, table).clip(low - reach, high + reach)

    def output(self, table: NDArray[Any], name: str, by_magnitude: bool = False) -> NDArray[Any]:
        """Return one output as (rows, *shape).

        Where a complex entry's phase is uncertain, the mean of its parts is too near zero. With
        `by_magnitude`, they give only the phase.
        """
        entries = table[:, self.places[name]]
        if name in self.complex_names:
            real, imag, magnitude = np.split(entries, 3, axis=1)
            entries = real + 1j * imag
            if by_magnitude:
                entries *= magnitude / np.maximum(np.abs(entries), 1e-300)
        return entries.reshape(len(table), *self.shapes[name])

    def dicts(
        self, table: NDArray[Any], by_magnitude: Container[str], others: Outputs
    ) -> Iterator[Outputs]:
        """Yield the outputs of each row, with `others` for the names that have no columns."""
        arrays = [self.output(table, name, name in by_magnitude) for name in self.places]
        for values in zip(*(a if a.ndim > 1 else a.tolist() for a in arrays), strict=True):
            yield others | dict(zip(self.places, values, strict=True))


def value_or_nan(function: Callable[[Outputs], Any], outputs: Outputs) -> float:
    """Call the user's function on outputs that no simulation gave, and that it may refuse."""
    try:
        return float(np.asarray(function(outputs)).item())
    except Exception:
        return math.nan


@np.errstate(all="ignore")
def names_read(
    function: Callable[[Outputs], Any], trials: Sequence[Outputs], known: Sequence[str]
) -> list[str]:
    """Return the `known` names, and those whose exchange between two trials changes the value."""

    def value(outputs: Outputs) -> float:
        # Copies, so that the function may work in place.
        own = {n: v.copy() if isinstance(v, np.ndarray) else v for n, v in outputs.items()}
        return value_or_nan(function, own)

    def changing(own: Outputs, other: Outputs, names: list[str], before: float) -> list[str]:
        """Exchange the names all together, and if that has an effect, each half of them."""
        if not names or value(own | {name: other[name] for name in names}) == before:
            return []
        if len(names) == 1:
            return names
        halves = names[: len(names) // 2], names[len(names) // 2 :]
        return [name for half in halves for name in changing(own, other, half, before)]

    read = {name for name in known if any(name in each for each in trials)}
    for index in np.unique(np.linspace(0, len(trials) - 1, N_SWAPS, dtype=int))[:-1]:
        for own, other in (trials[index], trials[-1]), (trials[-1], trials[index]):
            if untried := sorted((own.keys() & other.keys()) - read):
                read.update(changing(own, other, untried, value(own)))
    return sorted(read)
