"""Telling an outage, in which every call fails, from designs that fail by themselves.

Only a suspicious streak of errors costs further calls. If the streak goes on, a design that has
worked before is evaluated as a control; if that fails too, the run ends. Once the objective is
known to work, one design of the streak is retested; if that works now, the others are retried.
"""

import logging
from collections.abc import Callable
from itertools import chain

from binopt._execution._backlog import Backlog
from binopt._execution._calls import Call
from binopt._execution._returns import MissingReturn, NoneMeans
from binopt._execution._streaks import LONG_STREAK, SHORT_STREAK, Streak, Streaks
from binopt._execution._task import Outcome
from binopt._study import Study, Trial

CONTROL_STREAK = 5  # the shortest that is worth a control, which costs a full evaluation
N_CONTROLS = 3  # that must fail before an outage ends the run
MAX_PAUSE = 300.0  # seconds between two controls; the pause is otherwise as long as a call
logger = logging.getLogger("binopt")


class OutageGuard:
    """Watches one run. `evaluate` makes a call that is not recorded, after a pause in seconds."""

    def __init__(
        self,
        study: Study,
        backlog: Backlog,
        evaluate: Callable[[Call, float], None],
        none_means: NoneMeans,
    ) -> None:
        self._study, self._backlog, self._evaluate = study, backlog, evaluate
        self._none_means, self._streaks = none_means, Streaks(study)
        self._retests: dict[int, list[int]] = {}  # the trials to retry if the key's trial works
        self._has_news = False

    @property
    def has_doubts(self) -> bool:
        """Whether a signal now would make `settle` take failures back."""
        return bool(self._streaks.recent() or self._retests)

    def on_start(self, call: Call) -> None:
        number = call.trial.number
        if number not in self._backlog.retried and number not in self._retests:
            self._streaks.on_start(call)

    def on_end(self, call: Call) -> None:
        """Take note of a call that is about to be recorded."""
        if self._none_means == "mistake" and call.outcome.y is call.outcome.error is None:
            raise MissingReturn("func returns None for every design. Is its `return` missing?")
        self._has_news |= self._streaks.on_end(call)
        if (others := self._retests.pop(call.trial.number, None)) is None:
            return
        if not call.has_value:
            self._streaks.on_false_alarm(len(others) + 1)
        else:
            logger.warning("Trial %d works now, so %s are retried too.", call.trial.number, others)
            self._backlog.put_back(others)

    def check(self, is_last: bool = False) -> bool:
        """Act on the latest streak, and tell whether a trial is now waiting for its retest."""
        has_news, self._has_news = self._has_news, False
        if not (has_news or is_last) or not (streak := self._streaks.latest()).calls:
            return False
        if (control := self._backlog.quickest_call()) is None:
            self._check_first_calls(streak, is_last)
            return False
        is_ripe = streak.is_over or is_last or len(streak.calls) >= CONTROL_STREAK
        if not (is_ripe and self._streaks.is_suspicious(streak)):
            return False
        if not streak.is_over:
            self._check_control(*control, streak)
        suspects = self._streaks.take(streak)
        retest = suspects.pop(len(streak.calls) // 2)  # one at an end may be a true failure
        self._retests |= dict.fromkeys(self._backlog.put_back([retest]), suspects)
        return True

    def settle(self, is_signal: bool) -> None:
        """Make the failures that are still in doubt pending, for the next run to decide."""
        streak, numbers = self._streaks.latest(), list(chain(*self._retests.values()))
        if is_signal:
            numbers += self._streaks.recent()
        is_cut_off = is_signal and not streak.is_over and len(streak.calls) >= SHORT_STREAK
        if is_cut_off or (self._streaks.is_suspicious(streak) and self._backlog.quickest_call()):
            numbers += self._streaks.take(streak)
        if numbers and (numbers := self._backlog.put_back(sorted(set(numbers)))):
            logger.warning("Trials %s may not be to blame, and are left pending.", numbers)

    def _check_control(self, control: Trial, seconds: float, streak: Streak) -> None:
        """Evaluate `control` until it works, and end the run if it does not."""
        logger.warning("Trial %d is evaluated again, to check for an outage.", control.number)
        for attempt in range(N_CONTROLS):
            # A new number, so that a program does not overwrite the files of the trial itself.
            call = Call(control, control_number=-len(self._study.log) - attempt)
            self._evaluate(call, min(seconds, MAX_PAUSE) if attempt else 0)
            if call.has_value:
                return
        n_pending = len(self._backlog.put_back(self._streaks.take(streak)))
        raise _error_of(
            call.outcome,
            f"{len(streak.calls)} calls in a row failed, and so did trial {control.number}, which "
            f"had worked before. The designs are not to blame, so {n_pending} are left pending.",
        )

    def _check_first_calls(self, streak: Streak, is_last: bool) -> None:
        """End the run if its first calls have all failed, and there is no control."""
        outcomes = [call.outcome for call in streak.calls]
        if not streak.is_first or streak.is_over or any(each.y is not None for each in outcomes):
            return
        if self._none_means == "failure" and not all(each.error for each in outcomes):
            return
        if len(outcomes) >= LONG_STREAK or (is_last and all(each.exception for each in outcomes)):
            # They are withdrawn, so that a rerun tries others in case these do fail by themselves.
            self._study.cancel(None, self._backlog.put_back(self._streaks.take(streak)))
            raise _error_of(
                outcomes[-1],
                f"Each of the first {len(outcomes)} calls failed, so none of them is counted. If "
                "such designs really have no value, report that with NaN.",
            )


def _error_of(outcome: Outcome, note: str) -> BaseException:
    """Return the exception with which `outcome` ends a run."""
    error: BaseException = MissingReturn("func has returned None. Is a `return` missing?")
    if outcome.y is not None:
        error = RuntimeError("The objective no longer gives a value.")
    if outcome.error is not None:
        error = outcome.exception or RuntimeError(outcome.error)
    error.add_note(note)
    return error
