"""One design, and what is said of it."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from binopt.space import Rows

State = Literal["complete", "failed", "pending", "cancelled"]
STATES = get_args(State)


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    """One design, asked for or told, as it stood at one time. Its value is NaN unless complete."""

    number: int
    row: Rows
    key: bytes
    class_key: bytes  # shared by the designs that the space holds equivalent
    state: State = "pending"
    value: float = np.nan
    error: str | None = None  # why it failed
    info: Any = None
    asked_at: float | None = None  # in seconds since 1970; None if it was told unasked
    told_at: float | None = None
    run: int | None = None  # the call of `minimize` that evaluates it

    @property
    def is_told(self) -> bool:
        return self.state in ("complete", "failed")


@dataclass(frozen=True)
class Report:
    """A value to record for a trial's number, a design, or both. NaN or ±inf is a failure."""

    value: float
    number: int | None = None
    row: Rows | None = None
    info: Any = None
    error: str | None = None
