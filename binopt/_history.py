"""What is known: every trial, its state and its value."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from binopt.space import Rows, Space, Values


@dataclass
class Trial:
    """One design, asked for or told. Its value is NaN unless it is complete."""

    number: int
    row: Rows
    key: bytes
    state: Literal["pending", "cancelled", "complete", "failed"] = "pending"
    value: float = np.nan
    info: Any = None

    @property
    def is_told(self) -> bool:
        return self.state in ("complete", "failed")


class History:
    """The trials of one study, with values in the user's own sign and units.

    Every method either changes all that it is given or raises and changes nothing.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.trials: list[Trial] = []
        self.told: list[Trial] = []  # in the order told
        self.revision = 0  # rises whenever the told data changes
        self.n_corrections = 0
        self.columns: list[Any] | None = None  # what the user's tables call the sites
        self._pending: dict[bytes, Trial] = {}
        self._told_by_key: dict[bytes, list[Trial]] = {}
        self._rows: Rows = np.empty((0, space.n_columns))

    @property
    def rows(self) -> Rows:
        """The told designs, as a read-only matrix."""
        if new := self.told[len(self._rows) :]:
            self._rows = np.vstack([self._rows, *(trial.row for trial in new)])
            self._rows.flags.writeable = False
        return self._rows

    @property
    def values(self) -> Values:
        """The told values, with NaN for a failure."""
        return np.array([trial.value for trial in self.told], dtype=float)

    @property
    def has_value(self) -> bool:
        return any(trial.state == "complete" for trial in self.told)

    @property
    def pending(self) -> list[Trial]:
        return list(self._pending.values())

    @property
    def pending_rows(self) -> Rows:
        return np.array([trial.row for trial in self.pending]).reshape(-1, self.space.n_columns)

    @property
    def taken(self) -> set[bytes]:
        """The keys of the designs that must not be proposed."""
        return self._told_by_key.keys() | self._pending.keys()

    def hand_out(self, rows: Rows) -> None:
        """Start a pending trial for each row."""
        for row, key in zip(rows, self.space.keys(rows), strict=True):
            self._pending[key] = self._add(row, key)

    def cancel(self, rows: Rows | None, numbers: Sequence[int] | None) -> None:
        """Withdraw the pending trials with these designs or these numbers."""
        if numbers is not None:
            trials = self._numbered(numbers, rows)
            for trial in trials:
                if trial.state != "pending":
                    raise ValueError(f"Trial {trial.number} is {trial.state}, not pending.")
        else:
            assert rows is not None
            keys = self.space.keys(rows)
            for index, key in enumerate(keys):
                if key not in self._pending:
                    raise ValueError(f"Design {index} is not pending.")
            trials = [self._pending[key] for key in keys]
        for trial in trials:
            trial.state = "cancelled"
            self._pending.pop(trial.key, None)

    def record(
        self,
        rows: Rows | None,
        numbers: Sequence[int] | None,
        values: Values,
        infos: Sequence[Any],
        replace: bool = False,
    ) -> None:
        """Record a value for each of these designs or trial numbers."""
        infos = [_json_copy(info) for info in infos]
        if numbers is not None:
            trials = self._numbered(numbers, rows)
            for trial in trials:
                if trial.is_told and not replace:
                    raise ValueError(
                        f"Trial {trial.number} has been told already; to correct its value, "
                        "pass replace=True."
                    )
        else:
            assert rows is not None
            keys = self.space.keys(rows)
            if replace:
                trials = [self._only_told(key, index) for index, key in enumerate(keys)]
            else:  # nothing can fail from here on
                trials = [
                    self._pending.pop(key) if key in self._pending else self._add(row, key)
                    for row, key in zip(rows, keys, strict=True)
                ]
        for trial, value, info in zip(trials, values, infos, strict=True):
            self._finish(trial, float(value), info)

    def _add(self, row: Rows, key: bytes) -> Trial:
        self.trials.append(Trial(len(self.trials), row.copy(), key))
        return self.trials[-1]

    def _finish(self, trial: Trial, value: float, info: Any) -> None:
        if self._pending.get(trial.key) is trial:
            del self._pending[trial.key]
        if trial.is_told:
            self.n_corrections += 1
        else:
            self.told.append(trial)
            self._told_by_key.setdefault(trial.key, []).append(trial)
        trial.state, trial.value = ("complete", value) if np.isfinite(value) else ("failed", np.nan)
        if info is not None:
            trial.info = info
        self.revision += 1

    def _numbered(self, numbers: Sequence[int], rows: Rows | None) -> list[Trial]:
        """Look trials up by number, and check that they are `rows` if those are given too."""
        for number in numbers:
            if type(number) is not int or not 0 <= number < len(self.trials):
                raise ValueError(
                    f"There is no trial {number!r}; there are {len(self.trials)}, numbered from 0."
                )
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"A trial is named twice in {list(numbers)}.")
        trials = [self.trials[number] for number in numbers]
        if rows is not None:
            if len(rows) != len(trials):
                raise ValueError(f"Got {len(rows)} designs but {len(trials)} trial numbers.")
            for trial, key in zip(trials, self.space.keys(rows), strict=True):
                if trial.key != key:
                    raise ValueError(f"Trial {trial.number} is not the design that was passed.")
        return trials

    def _only_told(self, key: bytes, index: int) -> Trial:
        earlier = self._told_by_key.get(key, [])
        if not earlier:
            raise ValueError(f"Design {index} has no earlier value to replace.")
        if len(earlier) > 1:
            raise ValueError(
                f"Design {index} was told as trials {[trial.number for trial in earlier]}; "
                "say which to replace with trial=."
            )
        return earlier[0]


def _json_copy(info: Any) -> Any:
    try:
        return json.loads(json.dumps(info, default=lambda array: array.tolist()))
    except (AttributeError, TypeError, ValueError) as error:
        raise TypeError(f"info must be JSON data, not {info!r}.") from error
