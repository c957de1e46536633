"""The interface of an acquisition, and how acquisitions are combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from binopt.space import Rows, Values


class Acquisition(Protocol):
    """Rates each row on its own; lower is better."""

    def __call__(self, rows: Rows) -> Values: ...


@dataclass(frozen=True)
class Sum:
    """The sum of acquisitions. For negative logarithms, this multiplies what they stand for."""

    parts: Sequence[Acquisition]

    def __call__(self, rows: Rows) -> Values:
        return np.sum([part(rows) for part in self.parts], axis=0)


@dataclass(frozen=True)
class Compressed:
    """An acquisition that keeps its order, but grows only logarithmically.

    −log EI grows with the square of the distance from the best value, and would outweigh any
    penalty that is added to it.
    """

    part: Acquisition

    def __call__(self, rows: Rows) -> Values:
        return 2 * np.arcsinh(self.part(rows))


def as_predictor(acquisition: Acquisition, gradient: Callable[[Rows], Any] | None = None) -> Any:
    """Return an acquisition in the form that solvers take.

    The `gradient` is that of the model's mean. It only leads a solver to candidates, and the
    acquisition chooses among them.
    """
    return SimpleNamespace(
        predict=acquisition, **{"predict_gradient": gradient} if gradient else {}
    )
