"""One evaluation of a design, and the report of its result."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from binopt._inputs import Outputs
from binopt.space import Rows, Space

# A "discarded" result was spoilt. An "unusable" one lacks what the present goal needs.
State = Literal["complete", "failed", "pending", "cancelled", "discarded", "unusable"]
STATES = get_args(State)


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    """One design, asked for or told, as it stood at one time."""

    number: int
    row: Rows
    key: bytes
    class_key: bytes  # shared by the designs that the space holds equivalent
    state: State = "pending"
    value: Any = np.nan  # under the goal: a float, or an array of objectives; NaN unless complete
    outputs: Outputs | None = None
    error: str | None = None  # why it failed, or is unusable
    broken_rule: str | None = None  # when it was told, for readers that lack the rule's function
    info: Any = None
    asked_at: float | None = None  # in seconds since 1970; None if it was told unasked
    told_at: float | None = None
    run: int | None = None  # the call of `minimize` that evaluates it

    @property
    def is_told(self) -> bool:
        """Whether models learn from it."""
        return self.state in ("complete", "failed")

    @property
    def has_result(self) -> bool:
        return self.state not in ("pending", "cancelled")

    def restarted(self, run: int) -> "Trial":
        """Return this failed trial as a pending one of `run`."""
        info = None if self.info == {"error": self.error} else self.info
        return Trial(
            self.number,
            self.row,
            self.key,
            self.class_key,
            info=info,
            asked_at=self.asked_at,
            run=run,
        )


@dataclass(frozen=True)
class Report:
    """A result to record for a trial's number, a design, or both.

    `y` is what the simulator returned. None, NaN or an infinity is a failure.
    """

    y: Any
    number: int | None = None
    row: Rows | None = None
    info: Any = None
    error: str | None = None


def new_trials(rows: Rows, space: Space) -> list[Trial]:
    """Return a pending trial for each row, as yet without a number."""
    keyed = zip(rows, space.keys(rows), space.class_keys(rows), strict=True)
    return [Trial(-1, row.copy(), key, class_key) for row, key, class_key in keyed]
