"""Which trial each reported value belongs to."""

import dataclasses
import json
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from binopt._study._index import Index
from binopt._study._trial import Report, Trial

# What to do with a value for a trial that has one. Without a trial number, "refuse" is "add".
IfTold = Literal["refuse", "replace", "add"]


class Telling:
    """Turns the reports of one `tell` into entries for the log, and changes nothing itself."""

    def __init__(self, log: list[Trial], now: Index, if_told: IfTold, skip_known: bool) -> None:
        self._log, self._now, self._if_told, self._skip_known = log, now, if_told, skip_known
        self._used: set[int] = set()  # the trials that a report has been matched to
        self._n_trials = len(now.trials)

    def entries(self, reports: Sequence[Report], designs: Sequence[Trial | None]) -> list[Trial]:
        """Return the trials that change. `designs` has an unnumbered trial for each given row."""
        self._used = {report.number for report in reports if report.number is not None}
        # Known values are matched first, so that none of their trials is taken for a correction.
        new = [i for i, report in enumerate(reports) if not self._claim_known(report, designs[i])]
        entries = []
        for index in new:
            report, design = reports[index], designs[index]
            if report.number is not None:
                trial = self._by_number(self._now.trials[report.number])
            else:
                assert design is not None
                trial = self._by_design(design, index)
            self._used.add(trial.number)
            entries.append(_told(trial, report))
        return entries

    def known(
        self, reports: Sequence[Report], designs: Sequence[Trial], used: set[int]
    ) -> dict[int, Trial]:
        """Return the trial that each report repeats, by its index. Each is matched at most once."""
        self._used = set(used)
        matches = enumerate(map(self._claim_known, reports, designs))
        return {index: trial for index, trial in matches if trial is not None}

    def _claim_known(self, report: Report, design: Trial | None) -> Trial | None:
        """Return the told trial that a report repeats, if such reports are to be skipped."""
        if not self._skip_known:
            return None
        if report.number is not None:
            trial = self._now.trials[report.number]
            return trial if trial.is_told and self._has_had(trial, report.y) else None
        assert design is not None
        for trial in self._unused_told(design):
            if self._has_had(trial, report.y):
                self._used.add(trial.number)
                return trial
        return None

    def _by_number(self, trial: Trial) -> Trial:
        if trial.is_told and self._if_told == "refuse":
            raise ValueError(
                f"Trial {trial.number} has been told already; to correct its value, "
                "pass replace=True."
            )
        return self._new(trial) if trial.is_told and self._if_told == "add" else trial

    def _by_design(self, design: Trial, index: int) -> Trial:
        if self._if_told == "replace":
            told = self._unused_told(design)
            if told or not self._skip_known:
                return _only(told, index)
        for number in self._now.pending_by_key.get(design.key, []):
            if number not in self._used:
                return self._now.trials[number]
        return self._new(design)

    def _unused_told(self, design: Trial) -> list[Trial]:
        return [each for each in self._told_by_key[design.key] if each.number not in self._used]

    def _new(self, design: Trial) -> Trial:
        self._n_trials += 1
        return Trial(self._n_trials - 1, design.row, design.key, design.class_key)

    def _has_had(self, trial: Trial, value: float) -> bool:
        """Tell whether a value is the trial's, or unless replacing, one that was corrected."""
        known = [trial.value] if self._if_told == "replace" else self._past_values[trial.number]
        if not math.isfinite(value):
            return any(map(math.isnan, known))
        # Spreadsheet programs keep 15 digits.
        return any(math.isclose(value, other, rel_tol=1e-14) for other in known)

    @cached_property
    def _told_by_key(self) -> dict[bytes, list[Trial]]:
        trials = defaultdict(list)
        for trial in self._now.told:
            trials[trial.key].append(trial)
        return trials

    @cached_property
    def _past_values(self) -> dict[int, list[float]]:
        values = defaultdict(list)
        for entry in self._log:
            if entry.is_told:
                values[entry.number].append(entry.value)
        return values


def _only(told: list[Trial], index: int) -> Trial:
    if not told:
        raise ValueError(f"Design {index} has no earlier value to replace.")
    if len(told) > 1:
        raise ValueError(
            f"Design {index} was told as trials {[trial.number for trial in told]}; "
            "say which to replace with trial=."
        )
    return told[0]


def _told(trial: Trial, report: Report) -> Trial:
    failed, info = not math.isfinite(report.y), trial.info
    if info == {"error": trial.error}:  # a run's copy of the reason changes with the reason
        info = {"error": report.error} if failed and report.error else None
    return dataclasses.replace(
        trial,
        state="failed" if failed else "complete",
        value=np.nan if failed else report.y,
        error=report.error if failed else None,
        info=info if report.info is None else _json_copy(report.info),
        told_at=time.time(),
    )


def _json_copy(info: Any) -> Any:
    try:
        return json.loads(json.dumps(info, default=lambda array: array.tolist()))
    except (AttributeError, TypeError, ValueError) as error:
        raise TypeError(f"info must be JSON data, not {info!r}.") from error
