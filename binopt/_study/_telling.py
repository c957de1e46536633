"""Which trial each reported result belongs to."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

from binopt._inputs import Outputs, same_outputs
from binopt._study._index import Index
from binopt._study._trial import Report, Trial

# What to do with a result for a trial that has one. Without a trial number, "refuse" is "add".
IfTold = Literal["refuse", "replace", "add"]
SHEET_TOLERANCE = 1e-14  # spreadsheet programs keep 15 digits
TABLE_TOLERANCE = 1e-5  # a program may round a table, or keep it in single precision


class ReportMatcher:
    """Matches the reports of one `tell` to trials, and changes nothing itself.

    Each report's `y` has been read as outputs, and `designs` has a trial for each given row.
    """

    def __init__(self, log: list[Trial], state: Index, if_told: IfTold) -> None:
        self._log, self._state, self._if_told = log, state, if_told
        self._used: set[int] = set()  # the trials that a report has been matched to
        self._n_trials = len(state.trials)
        self._time = time.time()  # one for all, which shows that they were told together

    def known_table(
        self, reports: Sequence[Report], designs: Sequence[Trial | None], own: set[int]
    ) -> dict[int, Trial]:
        """Return the trial of each row that has been told before, but not among `own`, by index.

        One design with a known value may well be a real repeat, so it takes two to show that a
        table has been told before. Another value for one of its designs is then a correction.
        """
        self._used, pending = set(own), self._state.pending_by_key
        known = self._known(reports, designs, TABLE_TOLERANCE)
        if len({trial.key for trial in known.values()} - pending.keys()) < 2:
            self._used, known = set(), {}
        for index, design in enumerate(designs if known and self._if_told != "replace" else ()):
            if index in known or design is None or design.key in pending:
                continue
            if earlier := [trial for trial in self._unused_results(design) if trial.is_told]:
                raise ValueError(
                    f"This table has been told before, but its row {index} differs from trial "
                    f"{earlier[0].number}, which has {earlier[0].value}. To correct that, call "
                    "tell with replace=True. If it is a further measurement, tell it on its own."
                )
        return known

    def entries(
        self,
        reports: Sequence[Report],
        designs: Sequence[Trial | None],
        skip_known: bool,
        known: dict[int, Trial],
    ) -> dict[int, Trial]:
        """Return the trial that each new report changes, by index, as yet without a score."""
        self._used |= {report.number for report in reports if report.number is not None}
        # Known results are matched first, so that none of their trials is taken for a correction.
        if skip_known and not known:
            known = self._known(reports, designs, SHEET_TOLERANCE)
        entries = {}
        for index, (report, design) in enumerate(zip(reports, designs, strict=True)):
            if index in known:
                continue
            if report.number is not None:
                trial = self._by_number(self._state.trials[report.number])
            else:
                assert design is not None
                trial = self._by_design(design, index, skip_known or bool(known))
            self._used.add(trial.number)
            entries[index] = _with_report(trial, report, self._time)
        return entries

    def _known(
        self, reports: Sequence[Report], designs: Sequence[Trial | None], rtol: float
    ) -> dict[int, Trial]:
        matches = (self._find_known(*pair, rtol) for pair in zip(reports, designs, strict=True))
        return {index: trial for index, trial in enumerate(matches) if trial is not None}

    def _find_known(self, report: Report, design: Trial | None, rtol: float) -> Trial | None:
        if report.number is not None:
            trial = self._state.trials[report.number]
            return trial if trial.has_result and self._has_had(trial, report.y, rtol) else None
        assert design is not None
        for trial in self._unused_results(design):
            if self._has_had(trial, report.y, rtol):
                self._used.add(trial.number)
                return trial
        return None

    def _by_number(self, trial: Trial) -> Trial:
        if not trial.has_result or self._if_told == "replace":
            return trial
        if self._if_told == "add":
            return self._new(trial)
        if trial.state != "unusable":
            raise ValueError(
                f"Trial {trial.number} has been told already; to correct its value, "
                "pass replace=True."
            )
        return trial

    def _by_design(self, design: Trial, index: int, may_be_new: bool) -> Trial:
        if self._if_told == "replace":
            earlier = self._unused_results(design)
            earlier = [trial for trial in earlier if trial.state != "discarded"] or earlier
            if earlier or not may_be_new:
                return _only(earlier, index)
        for number in self._state.pending_by_key.get(design.key, []):
            if number not in self._used:
                return self._state.trials[number]
        return self._new(design)

    def _unused_results(self, design: Trial) -> list[Trial]:
        return [each for each in self._results_by_key[design.key] if each.number not in self._used]

    def _new(self, design: Trial) -> Trial:
        self._n_trials += 1
        return Trial(self._n_trials - 1, design.row, design.key, design.class_key)

    def _has_had(self, trial: Trial, outputs: Outputs | None, rtol: float) -> bool:
        """Tell whether a result is the trial's, or unless replacing, one that was corrected."""
        known = [trial.outputs] if self._if_told == "replace" else self._past_outputs[trial.number]
        return any(same_outputs(outputs, other, rtol) for other in known)

    @cached_property
    def _results_by_key(self) -> dict[bytes, list[Trial]]:
        trials = defaultdict(list)
        for trial in self._state.trials:
            if trial.has_result:
                trials[trial.key].append(trial)
        return trials

    @cached_property
    def _past_outputs(self) -> dict[int, list[Outputs | None]]:
        outputs = defaultdict(list)
        for entry in self._log:
            if entry.has_result:
                outputs[entry.number].append(entry.outputs)
        return outputs


def _only(told: list[Trial], index: int) -> Trial:
    if not told:
        raise ValueError(f"Design {index} has no earlier value to replace.")
    if len(told) > 1:
        raise ValueError(
            f"Design {index} was told as trials {[trial.number for trial in told]}; "
            "say which to replace with trial=."
        )
    return told[0]


def _with_report(trial: Trial, report: Report, told_at: float) -> Trial:
    info = trial.info
    if info == {"error": trial.error}:  # a run's copy of the reason changes with the reason
        info = {"error": report.error} if report.error else None
    info = info if report.info is None else _json_copy(report.info)
    return replace(
        trial, state="failed", outputs=report.y, error=report.error, info=info, told_at=told_at
    )


def _json_copy(info: Any) -> Any:
    try:
        return json.loads(json.dumps(info, default=lambda array: array.tolist()))
    except (AttributeError, TypeError, ValueError) as error:
        raise TypeError(f"info must be JSON data, not {info!r}.") from error
