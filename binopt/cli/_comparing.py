"""Whether a row of a sheet has a trial's design or result, allowing for a spreadsheet's rounding.

`digits` is the fewest significant digits that a number must show to count as rounded.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from binopt._study import Study, Trial
from binopt.cli._cells import SAVED_DIGITS
from binopt.cli._columns import Columns, site_values
from binopt.cli._results import Entry, Sheet
from binopt.space import Real

# Differences that always count as rounding, as shares of a real's range.
TOLERANCE = 1e-11
NUMBERED_TOLERANCE = 1e-6  # where a trial number says which design is meant
RESULT_RTOL = 1e-14  # spreadsheet programs keep 15 digits


class Comparison:
    """Compares the entries of a sheet with the trials of a study."""

    def __init__(self, study: Study, columns: Columns, sheet: Sheet) -> None:
        self._trials, self._sheet, self._site_names = study.trials, sheet, columns.sites
        self.designs = site_values(study, study.trials)
        self._blocks: list[Any] = [cells.block for cells in columns.cells]
        self._numeric = [site for site, block in enumerate(self._blocks) if block.is_number]
        self._others = [site for site, block in enumerate(self._blocks) if not block.is_number]
        self._numbers = np.array([[x[i] for i in self._numeric] for x in self.designs], float)
        groups = defaultdict(list)
        for trial, values in zip(self._trials, self.designs, strict=True):
            if trial.state != "cancelled":
                groups[tuple(values[i] for i in self._others)].append(trial.number)
        self._by_categories = {key: np.array(numbers) for key, numbers in groups.items()}

    def same_design(self, entry: Entry) -> list[Trial]:
        """Return the trials, unless cancelled, with the design of a row or of its trial number."""
        is_named = entry.number is not None
        values = entry.values if entry.number is None else self.designs[entry.number]
        numbers = self._by_categories.get(tuple(values[i] for i in self._others), np.empty(0, int))
        for column, site in enumerate(self._numeric):
            if len(numbers):
                slack = 0 if is_named else self._slack(entry, site, SAVED_DIGITS, TOLERANCE)
                numbers = numbers[abs(self._numbers[numbers, column] - values[site]) <= slack]
        return [self._trials[number] for number in numbers.tolist()]

    def other_design(self, entry: Entry, digits: int) -> str | None:
        """Say where a row first differs from the trial that it names, if it does."""
        if entry.number is None:
            return None
        if entry.number >= len(self._trials):
            return f"this study has no trial {entry.number}"
        pairs = zip(entry.values, self.designs[entry.number], strict=False)
        for site, (written, asked) in enumerate(pairs):
            if written != asked and not (
                self._blocks[site].is_number
                and abs(written - asked) <= self._slack(entry, site, digits, NUMBERED_TOLERANCE)
            ):
                return (
                    f"{self._site_names[site]} is {_shown(written)}, but {_shown(asked)} in "
                    f"the {self._trials[entry.number].state} trial {entry.number}"
                )
        return None

    def other_output(self, entry: Entry, trial: Trial, digits: int) -> str | None:
        """Return the name of the first output that both have, and in which they differ."""
        for name, value in entry.outputs.items():
            known = (trial.outputs or {}).get(name, value)
            if np.shape(value) != np.shape(known):
                return name
            if not np.array_equal(value, known, equal_nan=True):
                slack = self._sheet.rounding(entry, self._sheet.outputs[name], digits)
                if not np.allclose(value, known, RESULT_RTOL, slack, equal_nan=True):
                    return name
        return None

    def conflict(self, entry: Entry, trials: list[Trial]) -> str:
        """Say how a row's result differs from those of trials with its design."""
        name = self.other_output(entry, trials[0], SAVED_DIGITS) or next(iter(entry.outputs), "y")

        def shown(outputs: Any, is_failure: bool) -> str:
            return "a failure" if is_failure else _shown((outputs or {}).get(name))

        known = [f"{shown(t.outputs, t.state == 'failed')} in trial {t.number}" for t in trials[:5]]
        return (
            f"Row {entry.row}: {name} is {shown(entry.outputs, entry.is_failure)}, but this design "
            f"has {', '.join(known)}."
        )

    def _slack(self, entry: Entry, site: int, digits: int, tolerance: float) -> float:
        """Return by how much a row's number may differ from a trial's through rounding."""
        block = self._blocks[site]
        scale = abs(entry.values[site]) if block.log else block.high - block.low
        rounding = float(self._sheet.rounding(entry, self._sheet.header.sites[site], digits))
        return max(rounding, tolerance * scale if isinstance(block, Real) else 0)


def _shown(value: Any) -> str:
    if np.ndim(value):
        return np.array2string(value, threshold=6)
    return f"{value:.10g}" if isinstance(value, float) else repr(value)
