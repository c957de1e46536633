"""Which trial each row of a sheet belongs to, and whether it is known, new or in conflict."""

from collections import Counter, defaultdict
from typing import Any, Literal

import numpy as np

from binopt._study import Report, Study, Trial
from binopt.cli._cells import SAVED_DIGITS
from binopt.cli._columns import Columns, site_values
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

    def __init__(self, study: Study, columns: Columns, sheet: Sheet) -> None:
        self._study, self._sheet, self._trials = study, sheet, study.trials
        self._designs = site_values(study, study.trials)
        self._blocks: list[Any] = [cells.block for cells in columns.cells]
        self._site_names = columns.sites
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
            self._past[trial.number] += [trial] * trial.has_result
        self._run_instead: set[Entry] = set()

    def ignore_numbers(self) -> None:
        """Match all rows by their designs."""
        for entry in self._sheet.entries:
            if not entry.values:
                raise ValueError("--by-design needs the columns of a design.")
            entry.number = None

    def check_numbers(self, as_run: bool) -> list[int]:
        """Compare rows with the trials that they name; return those not run as asked."""
        entries, digits = self._sheet.entries, SAVED_DIGITS if as_run else SHOWN_DIGITS
        differences = {each: text for each in entries if (text := self._difference(each, digits))}
        has_designs = all(entry.values for entry in entries)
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

    def reports(self, if_other: IfOther) -> tuple[list[Report], bool]:
        """Return what to record with `skip_known`, and whether it replaces anything.

        Raises ValueError if a result is in conflict with a known one.
        """
        entries = self._sheet.entries
        counts = Counter(entry.number for entry in entries)
        twins = {entry: self._twins(entry, counts[entry.number], if_other) for entry in entries}
        used: set[int] = set()

        def free(entry: Entry) -> list[Trial]:
            unused = (trial for trial in twins[entry] if trial.number not in used)
            return [t for t in unused if t.number == entry.number or not counts[t.number]]

        # Known results claim their trials first, so that none of those is taken for a correction.
        unknown, extended = [], []
        for entry in entries:
            is_named = counts[entry.number] == 1 and entry.number is not None
            digits = SHOWN_DIGITS if is_named and if_other == "refuse" else SAVED_DIGITS
            known = (t for t in free(entry) if self._has_had(t, entry, digits, if_other))
            if (trial := next(known, None)) is None:
                unknown.append(entry)
                continue
            used.add(trial.number)
            added = entry.outputs.keys() - _outputs(trial).keys()
            if added and trial.state in ("complete", "unusable"):  # the sheet has a new column
                extended.append(Report(entry.outputs | _outputs(trial), trial.number))
        # A sheet with new designs and no known result is no corrected copy of an earlier one.
        is_new_sheet = len(unknown) == len(entries) and not all(twins.values())

        numbers, faults = {}, []
        for entry in unknown:
            named = [trial for trial in free(entry) if trial.number == entry.number]
            untold = [t for t in named if t.state in ("cancelled", "unusable")]
            untold += [t for t in free(entry) if t.state == "pending"]
            told = (
                named
                if entry.number is not None
                else [t for t in free(entry) if t.state != "discarded"]
            )
            if not untold and (not told or if_other == "repeat" or entry in self._run_instead):
                continue
            if untold or (if_other == "replace" and len(told) == 1):
                numbers[entry] = (untold or told)[0].number
                used.add(numbers[entry])
            elif is_new_sheet and entry.number is None and if_other == "refuse":
                say(f"{self._conflict(entry, told)} The row is recorded as a repeat.")
            else:
                faults.append(self._conflict(entry, told))
        which = "Give the row the number of the trial to correct, in a column named trial."
        refuse(faults[: MAX_FAULTS + 1], which if if_other == "replace" else OTHER_RESULT)

        new = [entry for entry in unknown if entry not in numbers]
        designs = [self._designs[twins[e][0].number] if twins[e] else e.values for e in new]
        rows = dict(zip(new, self._study.rows_of(designs), strict=True)) if new else {}
        reports = [
            Report(self._result(e, numbers.get(e)), numbers.get(e), rows.get(e), e.info, e.error)
            for e in unknown
        ]
        reports += extended
        # Naming the earlier trials of a design keeps its new result from being matched to them.
        earlier = {t.number: t for entry in new for t in twins[entry] if t.has_result}
        for number in earlier.keys() - {report.number for report in reports}:
            reports.append(Report(earlier[number].outputs, number))
        return reports, if_other == "replace" or bool(extended)

    def _result(self, entry: Entry, number: int | None) -> Any:
        """Return what to report. A correction keeps the outputs that the sheet does not have."""
        if entry.is_failure:
            needed = [entry.outputs.get(name, np.nan) for name in self._study.goal.needs]
            is_whole = entry.outputs.keys() >= {*self._study.goal.needs}
            return (
                entry.outputs
                if is_whole and not all(np.isfinite(v).all() for v in needed)
                else None
            )
        is_kept = number is not None and self._trials[number].state in ("complete", "unusable")
        return (_outputs(self._trials[number or 0]) if is_kept else {}) | entry.outputs

    def _twins(self, entry: Entry, n_rows: int, if_other: IfOther) -> list[Trial]:
        """Return the trials that a row may be: its own and later repeats, or its design's."""
        if entry.number is None:
            return self._with_design(entry)
        named = self._trials[entry.number]
        if n_rows == 1 and (if_other == "replace" or not named.has_result):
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
        pairs = zip(entry.values, self._designs[entry.number], strict=False)
        for site, (written, asked) in enumerate(pairs):
            if written != asked and not (
                isinstance(self._blocks[site], Integer | Real)
                and abs(written - asked) <= self._slack(entry, site, digits, NUMBERED_TOLERANCE)
            ):
                return (
                    f"{self._site_names[site]} is {_shown(written)}, but {_shown(asked)} in "
                    f"the {self._trials[entry.number].state} trial {entry.number}"
                )
        return None

    def _slack(self, entry: Entry, site: int, digits: int, tolerance: float) -> float:
        """Return by how much a row's number may differ from a trial's through rounding."""
        block, values = self._blocks[site], entry.values
        scale = abs(values[site]) if block.log else block.high - block.low
        rounding = float(self._sheet.rounding(entry, self._sheet.header.sites[site], digits))
        return max(rounding, tolerance * scale if isinstance(block, Real) else 0)

    def _has_had(self, trial: Trial, entry: Entry, digits: int, if_other: IfOther) -> bool:
        """Return whether a result is the trial's or, unless replacing, was before a correction."""
        versions = self._past[trial.number][-1 if if_other == "replace" else 0 :]
        if entry.is_failure and any(each.state == "failed" for each in versions):
            return True
        if not entry.outputs.keys() >= {*self._study.goal.needs}:
            return False
        return any(
            (entry.outputs.keys() & outputs.keys() or trial.number == entry.number)
            and not self._other_output(entry, outputs, digits)
            for outputs in map(_outputs, versions)
            if outputs
        )

    def _other_output(self, entry: Entry, outputs: dict[str, Any], digits: int) -> str | None:
        """Return the name of the first output in which a row differs by more than rounding."""
        for name, value in entry.outputs.items():
            known = outputs.get(name, value)
            if np.array_equal(value, known, equal_nan=True):
                continue
            slack = self._sheet.rounding(entry, self._sheet.outputs[name], digits)
            if np.shape(value) != np.shape(known):
                return name
            # Spreadsheet programs keep 15 digits.
            if not np.allclose(value, known, rtol=1e-14, atol=slack, equal_nan=True):
                return name
        return None

    def _conflict(self, entry: Entry, told: list[Trial]) -> str:
        name = self._other_output(entry, _outputs(told[0]), SAVED_DIGITS)
        name = name or next(iter(entry.outputs), "y")

        def shown(outputs: dict[str, Any], is_failure: bool) -> str:
            value = "a failure" if is_failure else outputs.get(name, "no value")
            return value if isinstance(value, str) else _shown(value)

        earlier = [f"{shown(_outputs(t), t.state == 'failed')} in trial {t.number}" for t in told]
        return (
            f"Row {entry.row}: {name} is {shown(entry.outputs, entry.is_failure)}, but this design "
            f"has {', '.join(earlier[:5])}."
        )


def _outputs(trial: Trial) -> dict[str, Any]:
    return trial.outputs or {}


def _shown(value: Any) -> str:
    if np.ndim(value):
        return np.array2string(value, threshold=6)
    return f"{value:.10g}" if isinstance(value, float) else repr(value)
