"""Which trial each row of a sheet belongs to, and whether it is known, new or in conflict."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from binopt._study import Report, Study, Trial
from binopt.cli._cells import SAVED_DIGITS
from binopt.cli._columns import Columns
from binopt.cli._comparing import Comparison
from binopt.cli._results import Entry, Sheet
from binopt.cli._study import refuse, say

SHOWN_DIGITS = 3  # enough to recognize a rounded number, where a trial number says which is meant
OTHER_DESIGN = (
    "If the sheet says what was really run in place of pending trials, use --as-run; if its "
    "numbers are not this study's, use --by-design."
)
OTHER_RESULT = "If the sheet is a correction, use --replace; if it has new measurements, --repeat."
WHICH_TRIAL = "Give the row the number of the trial to correct, in a column named trial."
STILL_COUNT = "Earlier results still count; binopt discard sets a wrong one aside."

IfOther = Literal["refuse", "replace", "repeat"]  # what to do with a result that differs


class Matching:
    """Turns the entries of a sheet into reports. Call `check_numbers`, and then `reports`."""

    def __init__(self, study: Study, columns: Columns, sheet: Sheet, if_other: IfOther) -> None:
        self._study, self._entries, self._if_other = study, sheet.entries, if_other
        self._compare = Comparison(study, columns, sheet)
        self._results = defaultdict(list)  # all that each trial has had, the present one last
        for trial in study.log:
            if trial.has_result:
                self._results[trial.number].append(trial)
        self._run_instead: set[Entry] = set()  # the rows that stand for another, pending design
        self._n_rows: Counter[int | None] = Counter()  # with each trial number
        self._options: dict[Entry, list[Trial]] = {}  # the trials that each row may be
        self._used: set[int] = set()
        self.notes: list[str] = []  # to say once the reports are recorded

    def check_numbers(self, by_design: bool, as_run: bool) -> list[int]:
        """Drop or refuse wrong trial numbers, and return the pending trials not run as asked."""
        trials, digits = self._study.trials, SAVED_DIGITS if as_run else SHOWN_DIGITS
        wrong = {e: text for e in self._entries if (text := self._compare.other_design(e, digits))}
        has_designs = all(entry.values for entry in self._entries)
        if by_design and not has_designs:
            raise ValueError("--by-design needs the columns of a design.")
        # The numbers cannot come from a study that has never been asked.
        if by_design or (wrong and has_designs and not any(trial.asked_at for trial in trials)):
            for entry in self._entries:
                entry.number = None
            return []
        # An earlier import of this sheet may have cancelled the trial already.
        untold = {trial.number for trial in trials if as_run and not trial.has_result}
        faults = [f"Row {e.row}: {text}." for e, text in wrong.items() if e.number not in untold]
        refuse(faults, OTHER_DESIGN if has_designs else "")
        not_run = {trial.number for trial in self._study.pending} & {e.number for e in wrong}
        self._run_instead = {entry for entry in wrong if entry.number in not_run}
        for entry in wrong:
            entry.number = None
        return sorted(not_run)

    def reports(self) -> tuple[list[Report], bool]:
        """Return what to record with `skip_known`, and whether that replaces any result.

        Raises ValueError if a result is in conflict with a known one.
        """
        self._n_rows = Counter(entry.number for entry in self._entries)
        self._options = {entry: self._options_of(entry) for entry in self._entries}
        # Known results take their trials first, so that none of those is taken for a correction.
        known = {entry: trial for entry in self._entries if (trial := self._take_known(entry))}
        unknown = [entry for entry in self._entries if entry not in known]
        targets = self._take_targets(unknown, has_known=bool(known))
        self._note_left_as_they_are(known, targets)

        new = {entry: self._options[entry] for entry in unknown if entry not in targets}
        designs = [self._compare.designs[t[0].number] if t else e.values for e, t in new.items()]
        rows = dict(zip(new, self._study.rows_of(designs), strict=True)) if new else {}
        reports = []
        for entry in unknown:
            trial = targets.get(entry)
            number, y = trial.number if trial else None, self._result(entry, trial)
            reports.append(Report(y, number, rows.get(entry), entry.info, entry.error))
        extended = [  # where an old sheet has gained a column
            Report(entry.outputs | outputs, trial.number)
            for entry, trial in known.items()
            if entry.outputs.keys() - (outputs := _kept_outputs(trial)).keys() and outputs
        ]
        reports += extended
        # Naming the earlier trials of a design keeps its new result from being matched to them.
        earlier = {t.number: t for trials in new.values() for t in trials if t.has_result}
        for number in earlier.keys() - {report.number for report in reports}:
            reports.append(Report(earlier[number].outputs, number))
        return reports, self._if_other == "replace" or bool(extended)

    def _note_left_as_they_are(
        self, known: dict[Entry, Trial], targets: dict[Entry, Trial]
    ) -> None:
        """Name the results that the user may have meant to change, but that stay."""
        if rounded := [e.row for e, t in known.items() if self._is_only_rounded(e, t)]:
            self.notes.append(
                f"The rows {rounded} match their known results only after rounding; if they are "
                "corrections, use --replace."
            )
        if known and self._if_other == "repeat":
            self.notes.append(
                "A row that equals a known result is not added again; if it is a new measurement, "
                "write the row twice."
            )
        if self._if_other != "replace":
            return
        matched = {trial.number for trial in (known | targets).values()}
        absent = sorted(set().union(*self._copied_tables(matched)) - matched)
        if left := [n for n in absent if self._study.trials[n].state == "complete"]:
            self.notes.append(f"The trials {left} now have no result in this sheet. {STILL_COUNT}")
        elif not matched:
            self.notes.append(f"No row has the design of an earlier trial. {STILL_COUNT}")

    def _is_only_rounded(self, entry: Entry, trial: Trial) -> bool:
        results = self._results[trial.number]
        return not any(self._is_same_result(entry, each, SAVED_DIGITS) for each in results)

    def _copied_tables(self, numbers: set[int]) -> list[set[int]]:
        """Return the sets of trials told together of which `numbers` has at least half."""
        tables = defaultdict(set)
        for number, results in self._results.items():
            if results:
                tables[results[0].told_at].add(number)
        return [table for table in tables.values() if 2 * len(table & numbers) >= len(table)]

    def _is_only_row(self, entry: Entry) -> bool:
        return entry.number is not None and self._n_rows[entry.number] == 1

    def _options_of(self, entry: Entry) -> list[Trial]:
        """Return the trials of a row's design; with a number, that one and its later repeats."""
        if entry.number is None:
            return self._compare.same_design(entry)
        named = self._study.trials[entry.number]
        if self._is_only_row(entry) and (self._if_other == "replace" or not named.has_result):
            return [named]
        same = self._compare.same_design(entry)
        return [named, *(t for t in same if t.number > named.number and not t.asked_at)]

    def _free(self, entry: Entry) -> Iterator[Trial]:
        """Yield a row's options that no other row has taken or names."""
        for trial in self._options[entry]:
            is_named_elsewhere = trial.number != entry.number and self._n_rows[trial.number]
            if trial.number not in self._used and not is_named_elsewhere:
                yield trial

    def _take_known(self, entry: Entry) -> Trial | None:
        """Return the trial that has a row's result or, unless replacing, had it until corrected."""
        is_lenient = self._is_only_row(entry) and self._if_other == "refuse"
        digits = SHOWN_DIGITS if is_lenient else SAVED_DIGITS
        for trial in self._free(entry):
            results = self._results[trial.number][-1 if self._if_other == "replace" else 0 :]
            if any(self._is_same_result(entry, each, digits) for each in results):
                self._used.add(trial.number)
                return trial
        return None

    def _is_same_result(self, entry: Entry, trial: Trial, digits: int) -> bool:
        if entry.is_failure and (trial.state == "failed" or trial.outputs is None):
            return True
        if trial.outputs is None or not entry.outputs.keys() >= {*self._study.goal.needs}:
            return False
        is_comparable = trial.number == entry.number or entry.outputs.keys() & trial.outputs.keys()
        return bool(is_comparable) and not self._compare.other_output(entry, trial, digits)

    def _take_targets(self, entries: list[Entry], has_known: bool) -> dict[Entry, Trial]:
        """Return the trial that a row tells or corrects. The other rows become new trials."""
        options = self._options
        earlier = [{t.number for t in options[entry] if t.has_result} for entry in entries]
        # Any other sheet may be a corrected copy of an earlier one.
        is_new_sheet = not (has_known or all(earlier) or self._copied_tables(set().union(*earlier)))
        n_left = Counter(options[entry][0].number for entry in entries if options[entry])
        targets, faults = {}, []
        for entry in filter(options.get, entries):
            free = [options[entry][0]] if self._is_only_row(entry) else list(self._free(entry))
            waiting = [t for t in free if t.state == "pending"] or [
                t for t in free if t.number == entry.number and t.state in ("cancelled", "unusable")
            ]
            told = [t for t in free if t.state != "discarded" or t.number == entry.number]
            is_repeat = self._if_other == "repeat" or entry in self._run_instead or not told
            # Which trial is corrected does not matter if the sheet corrects all of them.
            is_clear = len(told) <= n_left[options[entry][0].number]
            n_left[options[entry][0].number] -= 1
            if waiting or (self._if_other == "replace" and is_clear and not is_repeat):
                targets[entry] = (waiting or told)[0]
                self._used.add(targets[entry].number)
            elif is_repeat:
                continue
            elif is_new_sheet and entry.number is None and self._if_other == "refuse":
                conflict = self._compare.conflict(entry, told)
                say(f"{conflict} Both are kept, as repeats; binopt discard removes a wrong one.")
            else:
                faults.append(self._compare.conflict(entry, told))
        refuse(faults, WHICH_TRIAL if self._if_other == "replace" else OTHER_RESULT)
        return targets

    def _result(self, entry: Entry, trial: Trial | None) -> Any:
        """Return what to report. A correction keeps the outputs that the sheet does not have."""
        if not entry.is_failure:
            return (_kept_outputs(trial) if trial else {}) | entry.outputs
        # A failure keeps its outputs if they show the cause, as a NaN does.
        needed: list[Any] = [entry.outputs.get(name) for name in self._study.goal.needs]
        if any(each is None for each in needed) or all(np.isfinite(each).all() for each in needed):
            return None
        return entry.outputs


def _kept_outputs(trial: Trial) -> dict[str, Any]:
    return dict(trial.outputs or {}) if trial.state in ("complete", "unusable") else {}
