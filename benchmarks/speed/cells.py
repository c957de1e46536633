"""What is measured: a cell is one job at one size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Size(NamedTuple):
    bits: int
    n: int  # observations

    def __str__(self):
        return f"{self.bits}x{self.n}"


BASE = Size(48, 100)
BITS = [BASE._replace(bits=bits) for bits in (16, 48, 200, 1000)]
OBSERVATIONS = [BASE._replace(n=n) for n in (50, 500, 5000)]
BOTH = BITS + OBSERVATIONS
SHORT_CAP = 15  # for a peer that would spend many minutes of the grid on running out
TINY = Size(12, 30)  # at which a job is rehearsed, to load its code


@dataclass(frozen=True)
class Job:
    """A function of a stopwatch and a size, which may return a figure of quality."""

    name: str
    function: Callable
    box: float = 0.5  # CPU seconds after which no further lap is begun
    starts_cold: bool = False  # then the first lap is a figure of its own, and another follows
    designs: int = 1  # in a lap; the time of the later laps is given for one
    rehearse: bool = True
    cap: float = 60  # CPU seconds after which a cell is stopped, its preparation included

    def cell(self, size):
        return f"{self.name} @ {size}"


@dataclass(frozen=True)
class Row:
    """A feature, to be compared at each size with the fastest of its peers."""

    label: str
    job: Job
    peers: Sequence[Job] = ()
    sizes: Sequence[Size] = (BASE,)
    column: str = ""  # in a table whose columns are not sizes


def cells_of(rows):
    """Return the job and size of each cell by name, with a peer next to what it is compared to."""
    return {
        job.cell(size): (job, size)
        for row in rows
        for size in row.sizes
        for job in (row.job, *row.peers)
    }
