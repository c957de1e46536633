"""Whether the rows of a sheet are the trials whose numbers they carry."""

from dataclasses import replace
from typing import Any

import numpy as np

from binopt._study import Report, Study
from binopt.cli._columns import site_names
from binopt.cli._study import MAX_FAULTS, refuse

ROUNDING = 1e-6  # of a real's range, by which a sheet may differ from the trial that it names
ADVICE = (
    "If the sheet says what was really run in place of pending trials, use --as-run; if its "
    "numbers are not this study's, use --by-design."
)


def by_designs(reports: dict[int, Report]) -> list[Report]:
    """Return the reports of a sheet's rows without their trial numbers."""
    if any(report.row is None for report in reports.values()):
        raise ValueError("--by-design needs the columns of a design.")
    return [replace(report, number=None) for report in reports.values()]


def by_numbers(
    reports: dict[int, Report], history: Study, as_run: bool
) -> tuple[list[Report], list[int]]:
    """Return the reports to record, and the trials in whose place other designs were run."""
    trials = history.trials
    strays = {row: each.number or 0 for row, each in reports.items() if _is_stray(each, history)}
    # A study that has handed nothing out cannot be where a sheet's numbers come from.
    if strays and not any(trial.asked_at for trial in trials):
        return by_designs(reports), []
    # One that is cancelled may be so from an earlier import of the same sheet.
    untold = {trial.number for trial in trials if as_run and not trial.is_told}
    wrong = [row for row, number in strays.items() if number not in untold][: MAX_FAULTS + 1]
    refuse([f"Row {row}: {_difference(reports[row], history)}." for row in wrong], ADVICE)
    matched = [
        replace(each, number=None)
        if row in strays or each.number is None
        else replace(each, row=None)
        for row, each in reports.items()
    ]
    return matched, sorted(set(strays.values()))


def _is_stray(report: Report, history: Study) -> bool:
    if report.number is None or report.row is None:
        return False
    if report.number >= len(history.trials):
        return True
    return np.abs(history.trials[report.number].row - report.row).max() > ROUNDING


def _difference(report: Report, history: Study) -> str:
    """Say where a stray row first differs from the trial that it names."""
    assert report.number is not None
    assert report.row is not None
    if report.number >= len(history.trials):
        return f"this study has no trial {report.number}"
    space, trial = history.space, history.trials[report.number]
    column = np.argmax(np.abs(trial.row - report.row) > ROUNDING)
    ends = space.per_site(lambda block: block.n_columns // block.n_sites).cumsum()
    site = np.searchsorted(ends, column, side="right")
    designs = space.flatten(space.inverse_transform([report.row, trial.row]))
    written, asked = (_shown(values[site]) for values in designs)
    name = site_names(history)[site]
    return f"{name} is {written}, but {asked} in the {trial.state} trial {trial.number}"


def _shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else repr(value)
