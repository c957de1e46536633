"""Which trial each row of a sheet belongs to, and whether it is known, new or in conflict."""

import math
from collections import Counter, defaultdict
from typing import Any, Literal

import numpy as np

from binopt._study import Report, Study, Trial
from binopt.cli._columns import SAVED_DIGITS, site_cells, site_names, site_values
from binopt.cli._results import Entry, Sheet
from binopt.cli._study import MAX_FAULTS, refuse, say
from binopt.space import Integer, Real

# Differences that count as rounding, as shares of a real's range, with and without a trial number.
NUMBERED_TOLERANCE, TOLERANCE = 1e-6, 1e-11
SHOWN_DIGITS = 3  # enough to recognize a number, where a trial number says which is meant
OTHER_DESIGN = (
    "If the sheet says what was really run in place of pending trials, use --as-run; if its "
    "numbers are not this study's, use --by-design."
)
OTHER_RESULT = "If the sheet is a correction, use --replace; if it has new measurements, --repeat."

IfOther = Literal["refuse", "replace", "repeat"]  # what to do with another result for a told trial


class Matching:
    """Compares the entries of a sheet with the trials of a study."""

    def __init__(self, study: Study, sheet: Sheet) -> None:
        self._study, self._sheet, self._trials = study, sheet, study.trials
        self._designs = site_values(study, study.trials)
        self._blocks: list[Any] = [cells.block for cells in site_cells(study)]
        self._numeric = [i for i, b in enumerate(self._blocks) if isinstance(b, Integer | Real)]
        self._others = sorted(set(range(len(self._blocks))) - set(self._numeric))
        self._numbers = np.array([[x[i] for i in self._numeric] for x in self._designs], float)
        groups = defaultdict(list)
        for number, values in enumerate(self._designs):
            groups[tuple(values[i] for i in self._others)].append(number)
        self._by_categories = {key: np.array(numbers) for key, numbers in groups.items()}
        # Past results are kept, so that an old sheet does not undo a correction.
        self._past: dict[int, list[Trial]] = defaultdict(list)
        for trial in study.log:
            self._past[trial.number] += [trial] * trial.is_told
        self._run_instead: set[Entry] = set()

    def ignore_numbers(self) -> None:
        """Match all rows by their designs."""
        for entry in self._sheet.entries:
            if entry.values is None:
                raise ValueError("--by-design needs the columns of a design.")
            entry.number = None

    def check_numbers(self, as_run: bool) -> list[int]:
        """Compare rows with the trials that they name; return those not run as asked."""
        entries, digits = self._sheet.entries, SAVED_DIGITS if as_run else SHOWN_DIGITS
        differences = {each: text for each in entries if (text := self._difference(each, digits))}
        has_designs = all(entry.values is not None for entry in entries)
        # The numbers cannot come from a study that has never been asked.
        if differences and has_designs and not any(trial.asked_at for trial in self._trials):
            self.ignore_numbers()
            return []
        # An earlier import of this sheet may have cancelled the trial already.
        untold = {t.number for t in self._trials if as_run and t.state in ("pending", "cancelled")}
        faults = [
            f"Row {e.row}: {text}." for e, text in differences.items() if e.number not in untold
        ]
        refuse(faults[: MAX_FAULTS + 1], OTHER_DESIGN if has_designs else "")
        pending = {trial.number for trial in self._study.pending}
        self._run_instead = {entry for entry in differences if entry.number in pending}
        not_run = pending & {entry.number for entry in differences}
        for entry in differences:
            entry.number = None
        return sorted(not_run)

    def reports(self, if_other: IfOther) -> list[Report]:
        """Return what is to be recorded with `skip_known`, or raise ValueError on a conflict."""
        entries = self._sheet.entries
        counts = Counter(entry.number for entry in entries)
        twins = {entry: self._twins(entry, counts[entry.number], if_other) for entry in entries}
        used: set[int] = set()

        def free(entry: Entry) -> list[Trial]:
            unused = (trial for trial in twins[entry] if trial.number not in used)
            return [t for t in unused if t.number == entry.number or not counts[t.number]]

        # Known results claim their trials first, so that none of those is taken for a correction.
        unknown = []
        for entry in entries:
            is_named = counts[entry.number] == 1 and entry.number is not None
            digits = SHOWN_DIGITS if is_named and if_other == "refuse" else SAVED_DIGITS
            known = (t for t in free(entry) if self._has_had(t, entry, digits, if_other))
            if trial := next(known, None):
                used.add(trial.number)
            else:
                unknown.append(entry)
        # A sheet with new designs and no known result is no corrected copy of an earlier one.
        is_new_sheet = len(unknown) == len(entries) and not all(twins.values())

        numbers, faults = {}, []
        for entry in unknown:
            named = [trial for trial in free(entry) if trial.number == entry.number]
            untold = [t for t in named if t.state == "cancelled"]
            untold += [t for t in free(entry) if t.state == "pending"]
            told = named if entry.number is not None else [t for t in free(entry) if t.is_told]
            if not untold and (not told or if_other == "repeat" or entry in self._run_instead):
                continue
            if untold or (if_other == "replace" and len(told) == 1):
                numbers[entry] = (untold or told)[0].number
                used.add(numbers[entry])
            elif is_new_sheet and entry.number is None and if_other == "refuse":
                say(f"{_conflict(entry, told)} The row is recorded as a repeat.")
            else:
                faults.append(_conflict(entry, told))
        which = "Give the row the number of the trial to correct, in a column named trial."
        refuse(faults[: MAX_FAULTS + 1], which if if_other == "replace" else OTHER_RESULT)

        new = [entry for entry in unknown if entry not in numbers]
        designs: Any = [self._designs[twins[e][0].number] if twins[e] else e.values for e in new]
        space = self._study.space
        rows = dict(zip(new, space.transform(space.unflatten(designs)), strict=True))
        # Naming the earlier trials of a design keeps its new result from being matched to them.
        earlier = {t.number: t for entry in new for t in twins[entry] if t.is_told}
        return [
            *(Report(e.y, numbers.get(e), rows.get(e), e.info, e.error) for e in unknown),
            *(Report(earlier[n].value, n) for n in earlier.keys() - numbers.values()),
        ]

    def _twins(self, entry: Entry, n_rows: int, if_other: IfOther) -> list[Trial]:
        """Return the trials that a row may be: its own and later repeats, or its design's."""
        if entry.number is None:
            return self._with_design(entry)
        named = self._trials[entry.number]
        if n_rows == 1 and (if_other == "replace" or not named.is_told):
            return [named]
        later = (t for t in self._with_design(entry) if t.number > named.number and not t.asked_at)
        return [named, *later]

    def _with_design(self, entry: Entry) -> list[Trial]:
        is_named = entry.number is not None
        values: Any = entry.values if entry.number is None else self._designs[entry.number]
        numbers = self._by_categories.get(tuple(values[i] for i in self._others), np.empty(0, int))
        for column, site in enumerate(self._numeric):
            if len(numbers):
                slack = 0 if is_named else self._slack(entry, site, SAVED_DIGITS, TOLERANCE)
                numbers = numbers[abs(self._numbers[numbers, column] - values[site]) <= slack]
        return [self._trials[n] for n in numbers if self._trials[n].state != "cancelled"]

    def _difference(self, entry: Entry, digits: int) -> str | None:
        """Say where a row first differs from the trial that it names, if it does."""
        if entry.number is None:
            return None
        if entry.number >= len(self._trials):
            return f"this study has no trial {entry.number}"
        pairs = zip(entry.values or (), self._designs[entry.number], strict=False)
        for site, (written, asked) in enumerate(pairs):
            if written != asked and not (
                isinstance(self._blocks[site], Integer | Real)
                and abs(written - asked) <= self._slack(entry, site, digits, NUMBERED_TOLERANCE)
            ):
                return (
                    f"{site_names(self._study)[site]} is {_shown(written)}, but {_shown(asked)} in "
                    f"the {self._trials[entry.number].state} trial {entry.number}"
                )
        return None

    def _slack(self, entry: Entry, site: int, digits: int, tolerance: float) -> float:
        """Return by how much a row's number may differ from a trial's through rounding."""
        block, values = self._blocks[site], entry.values or []
        scale = abs(values[site]) if block.log else block.high - block.low
        rounding = self._sheet.rounding(entry, self._sheet.header.sites[site], digits)
        return max(rounding, tolerance * scale if isinstance(block, Real) else 0)

    def _has_had(self, trial: Trial, entry: Entry, digits: int, if_other: IfOther) -> bool:
        """Return whether a result is the trial's or, unless replacing, was before a correction."""
        versions = self._past[trial.number][-1 if if_other == "replace" else 0 :]
        if not math.isfinite(entry.y):
            return any(each.state == "failed" for each in versions)
        slack = self._sheet.rounding(entry, self._sheet.header.own["y"], digits)
        # Spreadsheet programs keep 15 digits.
        return any(math.isclose(entry.y, t.value, rel_tol=1e-14, abs_tol=slack) for t in versions)


def _conflict(entry: Entry, told: list[Trial]) -> str:
    def shown(value: float) -> str:
        return _shown(float(value)) if math.isfinite(value) else "a failure"

    earlier = ", ".join(f"{shown(trial.value)} in trial {trial.number}" for trial in told[:5])
    return f"Row {entry.row}: the sheet has {shown(entry.y)}, but this design has {earlier}."


def _shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else repr(value)
