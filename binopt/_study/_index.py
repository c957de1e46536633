"""The present state of a study, worked out from its log at a constant cost for each entry."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._study._trial import Trial


class Index:
    """What the first `n_entries` entries of a log add up to."""

    def __init__(self, n_columns: int) -> None:
        self.n_entries = 0
        self.trials: list[Trial] = []
        self.told: list[Trial] = []
        self.pending: dict[int, Trial] = {}
        self.pending_by_key: dict[bytes, list[int]] = {}
        self.taken: set[bytes] = set()
        self.feasible = np.empty(0, dtype=bool)  # of the first `rows`; the history fills it in
        self.n_complete = self.n_corrections = self.n_calls = 0
        self._places: dict[int, int] = {}  # of each told trial in `told`
        self._holders: dict[bytes, int] = {}  # how many trials keep each of `taken` there
        self._rows, self._values = np.empty((0, n_columns)), np.empty(0)

    @property
    def rows(self) -> NDArray[np.float64]:
        return _read_only(self._rows[: len(self.told)])

    @property
    def values(self) -> NDArray[np.float64]:
        return _read_only(self._values[: len(self.told)])

    def add(self, trial: Trial) -> None:
        """Take in the next entry: a new trial, or a later state of an old one."""
        if trial.number == len(self.trials):
            self.trials.append(trial)
        else:
            self._count(self.trials[trial.number], -1)
            self.trials[trial.number] = trial
        self._count(trial, 1)
        self._track_pending(trial)
        if trial.is_told:
            self._place(trial)
        self.n_entries += 1

    def _count(self, trial: Trial, step: int) -> None:
        if trial.state == "cancelled":
            return
        self.n_complete += step * (trial.state == "complete")
        self.n_calls += step * (trial.run is not None)
        self._holders[trial.class_key] = self._holders.get(trial.class_key, 0) + step
        if self._holders[trial.class_key]:
            self.taken.add(trial.class_key)
        else:
            self.taken.remove(trial.class_key)

    def _track_pending(self, trial: Trial) -> None:
        if trial.state == "pending":
            if trial.number not in self.pending:
                self.pending_by_key.setdefault(trial.key, []).append(trial.number)
            self.pending[trial.number] = trial
        elif self.pending.pop(trial.number, None):
            self.pending_by_key[trial.key].remove(trial.number)
            if not self.pending_by_key[trial.key]:
                del self.pending_by_key[trial.key]

    def _place(self, trial: Trial) -> None:
        place = self._places.setdefault(trial.number, len(self.told))
        if place < len(self.told):
            self.told[place] = trial
            self.n_corrections += 1
            self._values = self._values.copy()  # views of it have been given out
        else:
            self.told.append(trial)
            if place == len(self._values):
                self._rows, self._values = _grown(self._rows), _grown(self._values)
            self._rows[place] = trial.row
        self._values[place] = trial.value


def _grown(array: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([array, np.empty((len(array) // 2 + 8, *array.shape[1:]))])


def _read_only(view: NDArray[Any]) -> NDArray[Any]:
    view.flags.writeable = False
    return view
