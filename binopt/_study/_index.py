"""The present state of a study, worked out from its log at a constant cost for each entry."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._inputs import Shapes, add_shapes
from binopt._study._trial import Trial


class Index:
    """What the first `n_entries` entries of a log add up to."""

    def __init__(self) -> None:
        self.n_entries = 0
        self.trials: list[Trial] = []
        self.pending: dict[int, Trial] = {}
        self.pending_by_key: dict[bytes, list[int]] = {}
        self.taken: set[bytes] = set()
        self.n_complete = self.n_unusable = self.n_calls = 0
        self.n_additions = self.n_corrections = 0  # to the told trials
        self._is_from_run: list[bool] = []
        self._told: dict[int, Trial] = {}
        self._told_list: list[Trial] | None = []
        self._n_holders: Counter[bytes] = Counter()  # trials, for each class key in `taken`
        self._columns: dict[str, NDArray[Any]] = {}
        self._shapes: dict[int, Shapes] = {}
        self._n_shaped = 0

    @property
    def told(self) -> list[Trial]:
        if self._told_list is None:
            self._told_list = list(self._told.values())
        return self._told_list

    def shapes(self, level_of: Callable[[Trial], int]) -> dict[int, Shapes]:
        """Return the shapes of the outputs of the complete trials at each level of fidelity."""
        for trial in self.told[self._n_shaped :]:
            if trial.state == "complete":
                add_shapes(self._shapes.setdefault(level_of(trial), {}), trial.outputs or {})
        self._n_shaped = len(self.told)
        return self._shapes

    def column(self, name: str, compute: Callable[[list[Trial]], NDArray[Any]]) -> NDArray[Any]:
        """Return ``compute(told)``, read-only. Only trials told since the last call are passed."""
        known = self._columns.get(name)
        if known is None or len(known) < len(self.told):
            new = compute(self.told[0 if known is None else len(known) :])
            known = new if known is None else np.concatenate([known, new])
            known.flags.writeable = False
            self._columns[name] = known
        return known

    def is_call(self, trial: Trial) -> bool:
        return self._is_from_run[trial.number] and trial.state != "cancelled"

    def add(self, trial: Trial) -> None:
        """Take in the next entry: a new trial, or a later state of an old one."""
        if trial.number == len(self.trials):
            self.trials.append(trial)
            self._is_from_run.append(trial.run is not None)
        else:
            self._count(self.trials[trial.number], -1)
            self.trials[trial.number] = trial
        self._count(trial, 1)
        self._track_pending(trial)
        self._track_told(trial)
        self.n_entries += 1

    def _count(self, trial: Trial, step: int) -> None:
        self.n_calls += step * self.is_call(trial)
        if trial.state in ("cancelled", "discarded"):
            return  # and so its design may be asked for again
        self.n_complete += step * (trial.state == "complete")
        self.n_unusable += step * (trial.state == "unusable")
        self._n_holders[trial.class_key] += step
        if self._n_holders[trial.class_key]:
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

    def _track_told(self, trial: Trial) -> None:
        if trial.number in self._told:
            self.n_corrections += 1
            self._told_list, self._columns, self._shapes, self._n_shaped = None, {}, {}, 0
        elif trial.is_told:
            self.n_additions += 1
            if self._told_list is not None:
                self._told_list.append(trial)
        if trial.is_told:
            self._told[trial.number] = trial
        else:
            self._told.pop(trial.number, None)
